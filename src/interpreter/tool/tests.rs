use std::path::Path;

use rspirv::spirv::ExecutionMode;

use super::*;
use crate::launch::{Arg, Launch};
use crate::spirv::{Instruction, Op, Operand};

const HEADER_WORDS: usize = 5;

fn kernel(folder: impl AsRef<Path>) -> Candidate {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kernels").join(folder);
    let module = Module::read(&folder.join("input.spv")).unwrap();
    Candidate { launch: Some(Launch::read(&folder.join("launch.toml")).unwrap()), module }
}

fn interpreter() -> Interpreter {
    Interpreter::new(&Settings::default()).unwrap()
}

fn ending(target: &Interpreter, candidate: &Candidate) -> Ending {
    target.run(candidate, &Limits::default()).unwrap().ending
}

#[test]
fn later_candidates_get_a_multiple_of_the_first_ones_steps() {
    let target = interpreter();
    assert_eq!(ending(&target, &kernel("clean/pointer_chase")), Ending::Succeeded);
    let Ending::Undefined { message } = ending(&target, &kernel("undefined/endless_loop")) else { panic!() };
    let limit: u64 = message.split(' ').find_map(|word| word.parse().ok()).unwrap();
    assert!((SPARE_STEPS.per_item..SPARE_STEPS.per_item * 2).contains(&limit), "{message}");
}

#[test]
fn a_cancelled_run_cannot_tell() {
    let limits = Limits::default();
    limits.cancel.cancel();
    let outcome = interpreter().run(&kernel("undefined/endless_loop"), &limits).unwrap();
    assert!(matches!(outcome.ending, Ending::CannotTell { .. }));
}

#[test]
fn a_launch_must_have_the_required_group_size() {
    let Candidate { module, launch } = kernel("clean/pointer_chase");
    let with_size = |size| {
        let entry = module.entry_points().next().unwrap();
        let operands = [Operand::Id(entry.function)]
            .into_iter()
            .chain([ExecutionMode::LocalSize as u32, size, 1, 1].map(Operand::Literal));
        let mut instructions = module.instructions().to_vec();
        instructions.insert(entry.position + 1, Instruction::new(Op::ExecutionMode, 0, 0, operands));
        let candidate = Candidate { module: Module::new(module.header, instructions), launch: launch.clone() };
        ending(&interpreter(), &candidate)
    };
    assert_eq!(with_size(8), Ending::Succeeded);
    assert!(matches!(with_size(4), Ending::Undefined { message } if message.starts_with("work-group size")));
}

#[test]
fn a_trace_holds_what_ran_and_which_values_varied() {
    let mut candidate = kernel("clean/pointer_chase");
    let full = interpreter().trace(&candidate, None).unwrap();
    candidate.launch.as_mut().unwrap().args[2] = Arg::value(vec![0; 4]);
    let no_hops = interpreter().trace(&candidate, None).unwrap();
    assert!(no_hops.blocks.is_subset(&full.blocks) && no_hops.blocks.len() < full.blocks.len());
    assert!(no_hops.edges.len() < full.edges.len());
    assert!(full.edges.iter().all(|(from, to)| full.blocks.contains(from) && full.blocks.contains(to)));

    let observed = |op| {
        let instruction = candidate.module.instructions().iter().find(|instruction| instruction.op == op).unwrap();
        &no_hops.values[&instruction.result]
    };
    assert_eq!((&observed(Op::SLessThan).first[..], observed(Op::SLessThan).varied), (&[0][..], false));
    assert!(observed(Op::CompositeExtract).varied);
    assert!(observed(Op::ConvertPtrToU).varied, "an address is no constant");
    assert!(interpreter().trace(&kernel("undefined/local_race"), None).is_none());
}

/// `MANGLED_MODULES` sets the number for each kernel.
#[test]
fn mangled_modules_end_without_a_panic() {
    let rounds = std::env::var("MANGLED_MODULES").map_or(150, |text| text.parse().unwrap());
    let settings = Settings { max_steps: Some(5_000), ..Settings::default() };
    let (mut random, mut seen) = (fastrand::Rng::with_seed(4), [0; 3]);
    for name in
        ["bit_mixer", "byvalue_params", "generic_sort", "group_reduce", "half_double", "histogram", "pointer_chase"]
    {
        let Candidate { module, mut launch } = kernel(Path::new("clean").join(name));
        launch.iter_mut().for_each(|launch| launch.global = launch.local.clone());
        for _ in 0..rounds {
            let mut bytes = module.to_bytes();
            let (words, _) = bytes.as_chunks_mut::<4>();
            for _ in 0..random.u8(1..4) {
                let at = random.usize(HEADER_WORDS..words.len());
                let old = u32::from_le_bytes(words[at]);
                let new = match random.u8(..4) {
                    // The first word of an instruction keeps its length, and gets another core opcode.
                    _ if old >> 16 != 0 => old & !0xffff | random.u32(..=Op::PtrDiff as u32),
                    0 => [0, 1, 63, 64, 65, 1 << 20, 1 << 31, u32::MAX][random.usize(..8)],
                    1 => old.wrapping_add_signed(random.i32(-3..4)),
                    _ => random.u32(..module.header.bound),
                };
                words[at] = new.to_le_bytes();
            }
            let Ok(module) = Module::from_bytes(&bytes) else { continue };
            seen[match ending(&Interpreter::new(&settings).unwrap(), &Candidate { module, launch: launch.clone() }) {
                Ending::Succeeded => 0,
                Ending::Undefined { .. } => 1,
                _ => 2,
            }] += 1;
        }
    }
    assert!(seen.iter().all(|&count| count > 10), "{seen:?}");
}
