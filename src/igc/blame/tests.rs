use std::path::Path;

use super::*;
use crate::files;
use crate::launch::Launch;
use crate::run::Settings;
use crate::spirv::Module;

/// Each folder of `tests/stored/dumps` has a few of the dumps that IGC 2.40.14 writes for that kernel.
#[test]
fn stored_dumps_give_the_guilty_pass() {
    let tests = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests");
    for (kernel, pass) in
        [("smoothing_filter", "IGCLoopAllocaUpperbound"), ("wrong_at_unification", "igcaddrspacecastfix")]
    {
        let folder = tests.join("kernels/miscompiled").join(kernel);
        let module = Module::read(&folder.join("input.spv")).unwrap();
        let launch = Launch::read(&folder.join("launch.toml")).unwrap().fit(&module).ok();
        let expected = files::read_text(&folder.join("expected.hex")).unwrap();
        let is_wrong =
            |buffers: &[Buffer]| Some(buffers.iter().map(|buffer| hex::encode(&buffer.bytes)).ne(expected.lines()));
        let stages = dumps::optimiser_stages(&tests.join("stored/dumps").join(kernel)).unwrap();
        let player = Player::new(&Settings::default()).unwrap();
        let blame = blame_among(&stages, &player, &Candidate { module, launch }, &is_wrong).unwrap();
        assert_eq!(blame.unwrap().to_string(), pass);
    }
}

/// One letter a stage: `r`ight, `w`rong, `b`roken, `u`ndefined, un`s`et or `?`. The passes are named A, B, C and so on.
fn lettered(verdicts: &str) -> (Vec<Stage>, Vec<Replayed>) {
    let stage = |letter: char| Stage { path: Default::default(), pass: Some(letter.into()), is_codegen: false };
    let verdict = |letter| match letter {
        'r' => Replayed::Right,
        'w' => Replayed::Wrong,
        'b' => Replayed::Broken,
        'u' => Replayed::Undefined,
        's' => Replayed::Unset,
        _ => Replayed::Unknown,
    };
    (('A'..).take(verdicts.len()).map(stage).collect(), verdicts.chars().map(verdict).collect())
}

fn blame(verdicts: &str, input_is_defined: bool) -> Option<String> {
    let (stages, verdicts) = lettered(verdicts);
    super::blame(&stages, |index| Ok(verdicts[index]), || Ok(input_is_defined)).unwrap().map(|blame| blame.to_string())
}

fn through_codegen(verdicts: &str, input_is_defined: bool) -> String {
    let (stages, verdicts) = lettered(verdicts);
    let last = *verdicts.last().unwrap();
    describe(super::through_codegen(&stages, last, |index| Ok(verdicts[index]), input_is_defined).unwrap())
}

pub(super) fn describe(stages: Stages) -> String {
    match stages {
        Stages::Guilty(blame) => blame.to_string(),
        Stages::AllRight(_) => "all right".into(),
        Stages::Unknown { last_right } => format!("unknown after {}", last_right.as_deref().unwrap_or("nothing")),
    }
}

#[test]
fn stages_with_no_verdict_widen_the_answer_only_at_the_turn() {
    assert_eq!(blame("r??rrw??w?", true).unwrap(), "F");
    assert_eq!(blame("rr???ww", true).unwrap(), "one of C, D, E, F");
    assert_eq!(blame("r????w", true).unwrap(), "one of the 5 passes from B to F");
    assert_eq!(blame("?ww", true).unwrap(), "one of A, B");
}

#[test]
fn the_pass_that_makes_a_defined_input_undefined_is_blamed() {
    assert_eq!(blame("rruu?ww", true).unwrap(), "C (undefined from there, and plainly wrong after F)");
    assert_eq!(blame("r?uw", true).unwrap(), "one of B, C (undefined from there, and plainly wrong after D)");
    assert_eq!(blame("rruw", false).unwrap(), "one of C, D");
    assert_eq!(blame("ruurw", true).unwrap(), "E");
}

#[test]
fn the_pass_that_breaks_the_code_is_blamed_unless_a_later_one_mends_it() {
    assert_eq!(blame("rrbbuw", true).unwrap(), "C");
    assert_eq!(blame("r?bbw", false).unwrap(), "one of B, C");
    assert_eq!(blame("rbbrw", true).unwrap(), "E");
}

#[test]
fn a_result_that_ends_right_blames_nothing() {
    assert_eq!(blame("rwwr?", true), None);
    assert_eq!(blame("??", true), None);
}

#[test]
fn a_flaw_that_lasts_into_the_final_ir_is_guilty() {
    assert_eq!(through_codegen("rsrrsss", true), "E");
    assert_eq!(through_codegen("rrbbb", false), "C");
    assert_eq!(through_codegen("rrww??", true), "C");
}

#[test]
fn a_final_ir_with_no_verdict_blames_nothing() {
    assert_eq!(through_codegen("rrr??", true), "unknown after C");
    assert_eq!(through_codegen("rruu", true), "unknown after B");
    assert_eq!(through_codegen("rrss", false), "unknown after B");
    assert_eq!(through_codegen("rrs?", true), "unknown after B");
    assert_eq!(through_codegen("??", true), "unknown after nothing");
}
