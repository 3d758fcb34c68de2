//! What the fuzzers in `.fuzz/` call. Any input may be refused; none may panic, hang or exhaust memory.

use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::path::Path;

use crate::interpreter::{Checks, Interpreter};
use crate::launch::{Arg, Candidate, Launch, Trace};
use crate::passes::{Scene, Selection, Size, unlocking_rewrites};
use crate::run::Settings;
use crate::spirv::{Module, Sweep, repair};
use crate::{igc, input, oracle};

/// Larger modules are only read and checked, because editing them would slow the fuzzer down.
const MOST_INSTRUCTIONS_EDITED: usize = 300;
const PASSES_PER_MODULE: usize = 6;
/// Types of these sizes are within the limits, and take seconds to fill.
const SLOW_SIZES: RangeInclusive<u64> = 1 << 14..=1 << 30;
const MOST_STEPS: u64 = 5_000;

/// A binary is read, written, checked, repaired, renumbered and edited.
pub fn module(bytes: &[u8]) {
    let Ok(module) = Module::from_bytes(bytes) else { return };
    assert!(module.to_bytes() == bytes, "the module does not round-trip");
    module.flaws();
    let module = repair(&module).map_or(module, |(repaired, _)| repaired).with_compact_ids();
    if module.instructions().len() > MOST_INSTRUCTIONS_EDITED {
        return;
    }
    let mut random = fastrand::Rng::with_seed(rustc_hash::FxBuildHasher.hash_one(bytes));
    let launch = derive_launch(&module).filter(|_| random.bool());
    edit(&Candidate { module, launch }, &mut random);
}

/// For some of the passes, one edit or a group of them.
fn edit(candidate: &Candidate, random: &mut fastrand::Rng) {
    let (selection, traced) = (Selection::default(), std::cell::OnceCell::new());
    let run = || trace(candidate, Checks::SPECIFICATION);
    let scene = Scene { candidate, trace: &|| traced.get_or_init(run).as_ref(), selection: &selection };
    for pass in random.choose_multiple(selection.passes(), PASSES_PER_MODULE) {
        let mut edits = pass.edits(&scene);
        let Some(&pick) = random.choice(&edits) else { continue };
        let is_alone = random.bool();
        edits.retain(|edit| edit.choice == pick.choice && (edit.key == pick.key || !is_alone));
        let sweep = if random.u8(..4) == 0 { Sweep::Nothing } else { Sweep::Dead };
        if let Some(edited) = pass.apply(&scene, &edits, sweep) {
            Size::of(&edited);
            edited.module.added_flaw(&candidate.module);
            edited.module.with_compact_ids().to_bytes();
        }
    }
    if random.u8(..8) == 0 {
        unlocking_rewrites(scene).next();
    }
}

/// A binary's first kernel runs on a derived launch.
pub fn interpreter(bytes: &[u8]) {
    let Ok(module) = Module::from_bytes(bytes) else { return };
    trace(&Candidate { launch: derive_launch(&module), module }, Checks::SPECIFICATION);
}

/// One of IGC's LLVM dumps is lifted and run. A first line such as `; k blv` names the kernel and the kind of each
/// argument: buffer, local or value.
pub fn llvm(bytes: &[u8]) {
    let dump = String::from_utf8_lossy(bytes);
    let mut words = dump.lines().next().unwrap_or_default().split(' ').skip(1);
    let (Some(kernel), Some(kinds)) = (words.next(), words.next()) else { return };
    let add = |launch: Launch, kind| match kind {
        'b' => launch.with_buffer(vec![1; 256]),
        'l' => launch.with(Arg::Local(256)),
        _ => launch.with(Arg::value(vec![2, 0, 0, 0])),
    };
    let launch = kinds.chars().fold(Launch::new(kernel, &[2], &[2]), add);
    if let Ok(lifted) = igc::lift(&dump, &launch) {
        trace(&Candidate { module: lifted.module, launch: Some(launch) }, Checks::IGC_IR);
    }
}

/// The first byte says what the rest is: a launch file, an oracle file, a compiler's log, or a paste.
pub fn texts(bytes: &[u8]) {
    let Some((kind, rest)) = bytes.split_first() else { return };
    let text = String::from_utf8_lossy(rest);
    match kind {
        // With no `file` key, a launch reads nothing from this machine.
        b'l' if !text.contains("file") => drop(Launch::parse(&text, Path::new(""))),
        b'o' => oracle::fuzzing::file(&text),
        b'c' => oracle::fuzzing::log(&text),
        b'p' => input::fuzz(&text),
        _ => {}
    }
}

fn derive_launch(module: &Module) -> Option<Launch> {
    let kernel = module.entry_points().next()?.name;
    let mut layouts = module.globals().iter().filter_map(|global| module.layout(global.result));
    if layouts.any(|layout| SLOW_SIZES.contains(&layout.size)) {
        return None;
    }
    Launch::derive(module, Some(&kernel), &[4], &[], 0).ok()
}

fn trace(candidate: &Candidate, checks: Checks) -> Option<Trace> {
    Interpreter::with_checks(&Settings { max_steps: Some(MOST_STEPS), ..Settings::default() }, checks)
        .ok()?
        .trace(candidate, None)
}

/// A listing as IGA prints it.
pub fn listing(data: &[u8]) {
    crate::xe::fuzzing::listing(&String::from_utf8_lossy(data));
}

/// A zebin, which is read and linked.
pub fn zebin(data: &[u8]) {
    crate::xe::fuzzing::zebin(data);
}

/// A recording's journal, a NUL, and its contents.
pub fn recording(data: &[u8]) {
    crate::recorder::fuzz(data);
}
