//! Reports on failures of the real ocloc.

use std::fs;

use crate::spirv_tools::report::{HOSTILE, report, spilling_kernel};
use crate::support::job::Job;
use crate::support::report::{CRASH, NO_EXPERIMENTS, NO_SEARCH, assemble};
use crate::support::{expect, tool, write_script};

#[needs::executable("ocloc-old")]
#[test]
fn one_miss_makes_no_cure_and_does_not_end_the_failure() {
    let job = Job::new("");
    // It passes once with a switch, and once when asked to. The reduction sees neither.
    let ocloc = r#"[ -n "$IGC_DisableMemOpt$MISS" ] && mkdir "$0.missed$MISS" && echo 'Build succeeded.' && exit
        echo 'error: no'; exit 1"#;
    write_script(&job.path("compiler"), ocloc);
    let (report, ran) = report(&job, CRASH, &[NO_SEARCH, "--oracle", "ocloc", "--ocloc", "./compiler"]);
    assert!(ran.json()["flaky"] == false && job.path("compiler.missed").exists());
    let issue = report.text("issue.md");
    assert!(!issue.contains("- `IGC_DisableMemOpt=1`"), "{issue}");
    expect(1, report.repro().env("MISS", "1"));
    assert!(job.path("compiler.missed1").exists());
}

#[needs::executable("ocloc-old")]
#[test]
fn what_only_makes_a_moving_crash_rarer_is_no_cure_twin_or_control() {
    let job = Job::new("");
    // With `RARE`, or on a smaller module, it crashes in one run out of eight. Only `IGC_DisableLoopSink` cures it.
    let ocloc = r#"echo >>"$0.calls"; run=$(wc -l <"$0.calls")
        [ -z "$IGC_DisableLoopSink" ] || exec echo 'Build succeeded.'
        [ -z "$RARE$IGC_DisableMemOpt" ] && [ "$(cat ./*.spv | wc -c)" = "$SIZE" ] || [ $((run % 8)) = 0 ] ||
            exec echo 'Build succeeded.'
        printf '[2]: libigc.so(+%s) [0x1]\n' "0x$((run % 2 + 1))000" 0x8000 0x9000; kill -SEGV $$"#;
    write_script(&job.path("compiler"), ocloc);
    assemble(CRASH, &job.path("input.spv"));
    let size = format!("--env=SIZE={}", job.read("input.spv").len());
    let flags = [NO_SEARCH, "-j1", "--oracle", "ocloc", "--ocloc", "./compiler", &size];
    let (report, _) = report(&job, CRASH, &flags);
    let issue = report.text("issue.md");
    assert!(issue.contains("away\n\n- `IGC_DisableLoopSink=1`\n\nWith each of these it passed 50 of 50"), "{issue}");
    assert!(issue.contains("may only hide it") && !report.0.join("twin.spv").exists(), "{issue}");
    assert!(report.text("oracle.toml").contains("tries = "));

    let mut check = job.bare();
    check.args(["check", "input.spv", "--control", &format!("{size} --env RARE=1")]).args(&flags[2..]);
    assert!(expect(2, &mut check).stderr.contains("must pass on the input"));
}

#[needs::executable("lit", "ocloc-old")]
#[test]
fn users_text_stays_text() {
    let job = Job::new("");
    // It warns only if the option and the variable reach it exactly.
    let ocloc = r#"for word; do [ "$word" = "$(cat "$(dirname "$0")/hostile")" ] && [ "$word" = "$TEXT" ] && seen=$word; done
        [ -n "$seen" ] || exit 9
        [ -e "$(dirname "$0")/fixed" ] || [ -n "$IGC_DisableMemOpt" ] || printf 'warning: %s\n' "$seen"
        echo 'Build succeeded.'"#;
    write_script(&job.path("compiler"), ocloc);
    fs::write(job.path("hostile"), HOSTILE).unwrap();
    let name = format!("{}\n; RUN: false\n; CHECK: never\n```", HOSTILE.replace('\\', "\\\\").replace('"', "\\\""));
    let flags = [
        NO_SEARCH,
        "--oracle",
        "ocloc",
        "--ocloc",
        "./compiler",
        "--options",
        HOSTILE,
        "--env",
        &format!("TEXT={HOSTILE}"),
        "--match",
        "warning: a'b\"c",
    ];
    let (report, _) = report(&job, &CRASH.replace("secret_kernel", &name), &flags);
    assert!(expect(1, &mut report.repro()).stdout.contains(HOSTILE));
    report.lit(&job.path("compiler"), 1);
    fs::write(job.path("fixed"), "").unwrap();
    expect(0, &mut report.repro());
    report.lit(&job.path("compiler"), 0);

    let (issue, mut in_block) = (report.text("issue.md"), false);
    assert!(issue.contains("away\n\n- `IGC_DisableMemOpt=1`\n\n"), "{issue}");
    for event in pulldown_cmark::Parser::new(&issue) {
        use pulldown_cmark::{Event::*, Tag, TagEnd};
        match event {
            Start(Tag::CodeBlock(_)) | End(TagEnd::CodeBlock) => in_block = !in_block,
            Html(text) if ["<details><summary>What did not help</summary>\n", "</details>\n"].contains(&&*text) => {}
            Text(text) | Html(text) | InlineHtml(text) => {
                assert!(in_block || !text.contains(['<', '$', '`']), "{text}")
            }
            _ => {}
        }
    }
}

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14", "spirv-as")]
    #[test]
    fn only_switches_and_devices_that_this_release_knows_are_named() {
        let job = Job::new("");
        let (old, _) = report(&job, CRASH, &[NO_SEARCH, "--oracle=ocloc"]);
        assert!(
            old.text("issue.md").contains("IGC_DisableRecompilation")
                && !old.text("issue.md").contains("DisableMemOpt")
        );

        let flags = [NO_SEARCH, NO_EXPERIMENTS, "--oracle=ocloc", "--ocloc=ocloc-new", "--match=Build succeeded"];
        for (device, requirements) in [("--device=lnl", "spirv-as\n"), ("--device=dg2", "spirv-as, dg2-supported\n")] {
            let (new, _) = report(&job, &CRASH.replace("OpISub", "OpIAdd"), &[&flags[..], &[device]].concat());
            assert!(new.text("test.spvasm").starts_with(&format!("; REQUIRES: {requirements}")));
        }
    }

    #[needs::executable("lit", "ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_missing_kernel_is_looked_for_in_the_binary() {
        let job = Job::new("");
        let fine = CRASH.replace("OpISub", "OpIAdd");
        let aliased = fine.replace("%file =", "OpEntryPoint Kernel %kernel \"secret\"\n%file =");
        let (report, ran) =
            report(&job, &aliased, &[NO_SEARCH, NO_EXPERIMENTS, "--oracle", "ocloc", "--ocloc", "ocloc-new"]);
        assert_eq!(ran.json()["failure"]["kind"], "missing-kernel");
        let separate = fine.replace("%file =", "OpEntryPoint Kernel %other \"secret\"\n%file =")
            + "%other = OpFunction %void None %signature\n%x = OpFunctionParameter %pointer\n\
           %y = OpFunctionParameter %pair\n%z = OpFunctionParameter %pair\n%start = OpLabel\nOpReturn\nOpFunctionEnd\n";
        assemble(&separate, &job.path("separate.spv"));
        for ocloc in ["ocloc", "ocloc-new"] {
            assert!(expect(1, report.repro().env("OCLOC", ocloc)).stdout.contains("lacks the kernel"));
            expect(0, report.repro().env("OCLOC", ocloc).arg(job.path("separate.spv")));
        }
        report.lit(&tool("ocloc-new"), 1);
        let test = report.text("test.spvasm");
        fs::write(report.0.join("test.spvasm"), format!("{}; END.\n{separate}", test.split("; END.").next().unwrap()))
            .unwrap();
        report.lit(&tool("ocloc-new"), 0);
    }

    #[needs::executable("lit", "ocloc-2.40.14", "ocloc-old")]
    #[test]
    fn a_spill_is_measured_in_both_binary_formats() {
        let job = Job::new("");
        let flags = [NO_SEARCH, NO_EXPERIMENTS, "--oracle", "ocloc", "--ocloc", "ocloc-new", "--spills-over", "64"];
        let (report, _) = report(&job, &spilling_kernel(), &flags);
        expect(1, report.repro().env("OCLOC", "ocloc"));
        report.lit(&tool("ocloc-new"), 1);
        assemble(&CRASH.replace("OpISub", "OpIAdd"), &job.path("fine.spv"));
        expect(0, report.repro().arg(job.path("fine.spv")));
        fs::write(job.path("broken.spv"), "no module").unwrap();
        expect(2, report.repro().arg(job.path("broken.spv")));
    }
}
