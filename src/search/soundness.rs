//! Property tests on real modules: any group of edits that the search could try leaves a sound and valid module,
//! which is valid for Vulkan or OpenCL if its input is.
//!
//! `SPIRV_SHRINK_MODULES=DIR` walks the `.spv` files under DIR in place of the project's own, and
//! `SPIRV_SHRINK_SEED=N` takes other steps.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::interpreter::Interpreter;
use crate::launch::{Candidate, Launch};
use crate::passes::{Edit, Pass, Scene, Selection, catalogue};
use crate::process::Cancel;
use crate::run::Settings;
use crate::spirv::tools::{Style, Validator, disassemble};
use crate::spirv::{Flaw, Gate, Module, Op, Sweep, breaches, repair};

/// These leave it to the gate to say what an environment requires.
const BLIND_TO_ENVIRONMENTS: [&str; 3] = ["decorations", "execution-modes", "entry-points"];

fn modules() -> Vec<PathBuf> {
    let project = Path::new(env!("CARGO_MANIFEST_DIR"));
    let own = [
        "examples",
        "tests/kernels/miscompiled",
        "tests/kernels/machine-code/private_vector_store_offset",
        "tests/modules",
    ]
    .map(|folder| project.join(folder));
    let roots = std::env::var_os("SPIRV_SHRINK_MODULES").map_or(own.to_vec(), |root| vec![root.into()]);
    let files = roots
        .iter()
        .flat_map(|root| walkdir::WalkDir::new(root).sort_by_file_name())
        .map(|entry| entry.unwrap().into_path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "spv")).collect()
}

/// All, one or some of the edits that share a choice.
fn some_of(edits: &[Edit], random: &mut fastrand::Rng) -> Vec<Edit> {
    let Some(&pick) = random.choice(edits) else { return Vec::new() };
    let share = [1.0, 0.0, 0.3, 0.1][random.usize(..4)];
    edits
        .iter()
        .copied()
        .filter(|edit| edit.choice == pick.choice && (edit.key == pick.key || random.f64() < share))
        .collect()
}

fn uses_made_up_image(module: &Module) -> bool {
    let mut values = module.instructions().iter().filter(|value| matches!(value.op, Op::Undef | Op::ConstantNull));
    values.any(|value| module.holds_image(value.result_type) && !module.is_unused(value.result))
}

struct Walk {
    validator: Validator,
    /// For the environment of the module that is being walked.
    gate: Gate,
    random: fastrand::Rng,
    exercised: BTreeSet<&'static str>,
    faults: Vec<String>,
}

impl Walk {
    fn complaint(&self, module: &Module) -> Option<String> {
        self.validator.validate(module, &Cancel::default()).unwrap().map(|complaint| complaint.message)
    }

    /// Applies some of the pass's edits, and checks what they make.
    fn step(&mut self, path: &Path, before: &Candidate, was_valid: bool, pass: &Pass) -> Option<Candidate> {
        let trace = std::cell::OnceCell::new();
        let run = || Interpreter::new(&Settings::default()).unwrap().trace(before, None);
        let scene =
            Scene { candidate: before, trace: &|| trace.get_or_init(run).as_ref(), selection: &Selection::default() };
        let edits = Some(some_of(&pass.edits(&scene), &mut self.random)).filter(|edits| !edits.is_empty())?;
        let sweep = if self.random.u8(..4) == 0 { Sweep::Nothing } else { Sweep::Dead };
        let Candidate { module, launch } = pass.apply(&scene, &edits, sweep)?;
        let flaw = module.added_flaw(&before.module);
        // Only the structural check follows an image through memory, so the search may be offered such a candidate.
        if flaw == Some(Flaw::UndefinedImage) && (pass.name == "locals" || !uses_made_up_image(&module)) {
            return None;
        }
        // Another constant may spoil a format of printf, and any edit of a type may change how a rule is broken.
        if flaw == Some(Flaw::BreaksEnvironment)
            && (pass.name.ends_with("constants") || !breaches(&before.module).is_empty())
        {
            return None;
        }
        let after = Candidate { module: module.with_compact_ids(), launch };
        let complaint = || self.gate.inspect(&after.module, &Cancel::default()).unwrap().filter(|_| was_valid);
        let Some(fault) = flaw.map(|flaw| format!("{flaw:?}")).or_else(|| Some(complaint()?.message)) else {
            self.exercised.insert(pass.name);
            return Some(after);
        };
        if flaw.is_none() && BLIND_TO_ENVIRONMENTS.contains(&pass.name) && self.complaint(&after.module).is_none() {
            return None;
        }
        let folder = tempfile::tempdir().unwrap().keep();
        for (name, candidate) in [("before.spvasm", before), ("after.spvasm", &after)] {
            std::fs::write(folder.join(name), disassemble(&candidate.module, Style::Readable).unwrap_or_default())
                .unwrap();
        }
        self.faults.push(format!("{} on {}: {fault} (see {})", pass.name, path.display(), folder.display()));
        None
    }

    /// Tries the passes that have been idle so far, and then all in a random order.
    /// Small steps are kept, so that later passes meet edited code.
    fn wander(&mut self, path: &Path) {
        let launch = Some(path.with_file_name("launch.toml"))
            .filter(|launch| launch.exists())
            .map(|launch| Launch::read(&launch).unwrap());
        // A single work-item leaves some branches untaken.
        let launch = launch.map(|launch| Launch { global: vec![1], local: vec![1], ..launch });
        let module = Module::from_bytes(&std::fs::read(path).unwrap()).unwrap();
        let repaired = repair(&module);
        if let Some((_, done)) = repaired.as_ref().filter(|_| self.complaint(&module).is_none()) {
            self.faults.push(format!("{} is valid, yet it is repaired by {done}", path.display()));
        }
        let mut current = Candidate { module: repaired.map_or(module, |(repaired, _)| repaired), launch };
        let was_valid = self.complaint(&current.module).is_none();
        self.gate = Gate::new(Some(self.validator.clone()));
        self.gate.hold_to_environment_of(&current.module, &Cancel::default()).unwrap();
        let mut passes: Vec<_> = Selection::default().passes().collect();
        for pass in passes.iter().filter(|pass| !self.exercised.contains(pass.name)).collect::<Vec<_>>() {
            self.step(path, &current, was_valid, pass);
        }

        self.random.shuffle(&mut passes);
        for pass in passes {
            let kept =
                |next: &Candidate| next.module.instructions().len() * 4 > current.module.instructions().len() * 3;
            if let Some(next) = self.step(path, &current, was_valid, pass).filter(kept) {
                current = next;
            }
        }
    }
}

#[needs::executable("spirv-as")]
#[test]
fn every_pass_makes_sound_and_valid_candidates() {
    let seed = std::env::var("SPIRV_SHRINK_SEED").map_or(1, |seed| seed.parse().unwrap());
    let validator = Validator::find(None, &[]).unwrap().expect("this test needs spirv-val on PATH");
    let mut walk = Walk {
        validator,
        gate: Gate::new(None),
        random: fastrand::Rng::with_seed(seed),
        exercised: BTreeSet::new(),
        faults: Vec::new(),
    };
    modules().iter().for_each(|path| walk.wander(path));
    assert!(walk.faults.is_empty(), "{}", walk.faults.join("\n"));
    let idle: Vec<_> = catalogue().map(|(name, _)| name).filter(|name| !walk.exercised.contains(name)).collect();
    assert!(idle.is_empty(), "no module gave these passes anything to do: {idle:?}");
}
