//! Reports for scripts, commands and ocloc, with text that could be taken for code.

use std::fs;

use crate::support::job::{Job, number};
use crate::support::report::{CRASH, NO_EXPERIMENTS, NO_SEARCH, Report, assemble};
use crate::support::{expect, write_script};

pub const HOSTILE: &str = r#"a'b"c $(touch pwned) `touch pwned` %s %(line) ocloc \ <b>??/ ``` ; RUN: false"#;

pub fn report(job: &Job, module: &str, flags: &[&str]) -> (Report, crate::support::Ran) {
    assemble(module, &job.path("input.spv"));
    Report::write(job.bare().arg("input.spv"), &job.path(""), flags)
}

#[needs::executable("spirv-as")]
#[test]
fn a_compiler_that_a_script_hides_has_to_start() {
    let job = Job::new(r#"./wrapper "$1" 2>&1 | grep -q marker || exit 1"#);
    write_script(&job.path("wrapper"), r#"exec ${COMPILER:-echo} marker"#);
    job.reduce(&["--budget=0", "--no-experiments", "--report", "issue", "--attach", "wrapper"]);
    for (compiler, status) in [("echo", 1), ("true", 0), ("absent-cc", 2)] {
        let mut repro = std::process::Command::new("sh");
        expect(
            status,
            repro.arg(job.path("issue/repro.sh")).env("COMPILER", compiler).env("SPIRV_SHRINK", crate::support::BINARY),
        );
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_travels_with_what_is_attached() {
    let job = Job::new("");
    write_script(&job.path("has"), r#"spirv-dis "$2" | grep -q "$1""#);
    let count = format!("echo >>{}", shlex::try_quote(job.path("calls").to_str().unwrap()).unwrap());
    write_script(&job.path("oracle.sh"), &format!(r#"{count}; "$(dirname "$0")/has" "$1" "$2""#));
    let (report, ran) = report(&job, CRASH, &[NO_SEARCH, "--attach", "has", "--", "./oracle.sh", "OpISub"]);
    assert_eq!(number(&ran.json()["oracle_calls"]), job.calls());
    ["has", "oracle.sh"].iter().for_each(|name| fs::remove_file(job.path(name)).unwrap());
    expect(1, &mut report.repro());
    expect(0, report.repro().arg(report.0.join("twin.spv")));
    expect(0, job.bare().args(["check", "report/module.spv", "--oracle", "report/oracle.toml"]));
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_that_needs_its_folder_is_run_there() {
    let job = Job::new("");
    fs::write(job.path("wanted"), "OpISub").unwrap();
    write_script(&job.path("oracle.sh"), r#"spirv-dis "$1" | grep -qf wanted"#);
    let (report, ran) = report(&job, CRASH, &[NO_SEARCH, NO_EXPERIMENTS, "--", "./oracle.sh"]);
    assert!(ran.stderr.contains("runs it there"));
    expect(1, &mut report.repro());

    let (report, ran) =
        self::report(&job, CRASH, &[NO_SEARCH, NO_EXPERIMENTS, "--attach", "wanted", "--", "./oracle.sh"]);
    fs::remove_file(job.path("wanted")).unwrap();
    assert!(!ran.stderr.contains("runs it there"));
    expect(1, &mut report.repro());
}

#[needs::executable("spirv-as")]
#[test]
fn a_report_holds_no_file_or_variable_that_was_not_asked_for_or_needed() {
    let job = Job::new("");
    fs::write(job.path("key"), "SECRET").unwrap();
    write_script(&job.path("remote"), r#"shift 2; exec "$@""#);
    write_script(
        &job.path("compiler"),
        r#"# SECRET
        [ "$MODE$IGC_MODE" = vitalvital ] || exit 0; echo 'error: no'; exit 1"#,
    );
    assemble(CRASH, &job.path("input.spv"));
    let mut command = job.bare();
    command.arg("input.spv").envs([("IGC_TOKEN", "SECRET"), ("IGC_MODE", "vital"), ("IGC_DisableMemOpt", "1")]);
    command.args(["--run", "TOKEN=SECRET MODE=vital ./remote -i key ./compiler", "--env", "PASSWORD=SECRET"]);
    let flags = [NO_SEARCH, NO_EXPERIMENTS, "--launcher", "ssh SECRET", "--control", "--env MODE=SECRET"];
    let (report, ran) = Report::write(&mut command, &job.path(""), &flags);
    assert_eq!((report.holding("SECRET"), job.list("report/files")), (vec![], vec!["remote".into()]));
    assert!(ran.stderr.contains("names: key, compiler; --attach") && ran.stderr.contains(r#"report: ["MODE"]"#));
    assert!(report.text("oracle.toml").contains(r#"["IGC_MODE=vital", "MODE=vital"]"#));
    expect(1, &mut report.repro());
}

#[needs::executable("spirv-as")]
#[test]
fn a_command_passes_on_only_the_variables_that_the_failure_needs() {
    let job = Job::new("");
    write_script(&job.path("compiler"), r#"[ "$MODE" = vital ] || exit 0; echo 'error: no'; exit 1"#);
    write_script(&job.path("container"), r#"while [ "$1" = -e ]; do export "$2"; shift 2; done; [ "$MODE" = vital ]"#);
    for (oracle, script) in [
        (&["--run", "timeout 60 env TOKEN=SECRET MODE=vital sh -e ./compiler {}"][..], "compiler"),
        (&["--", "./container", "-e", "TOKEN=SECRET", "-e", "MODE=vital"], "container"),
    ] {
        let (report, ran) = report(&job, CRASH, &[&[NO_SEARCH, NO_EXPERIMENTS], oracle].concat());
        assert_eq!((report.holding("SECRET"), job.list("report/files")), (vec![], vec![script.into()]));
        assert!(ran.stderr.contains(r#"report: ["MODE"]"#));
        expect(1, &mut report.repro());
    }
}

#[needs::executable("spirv-as")]
#[test]
fn an_anonymised_report_has_only_the_settings_that_the_failure_needs() {
    let job = Job::new("");
    let ocloc = r#"case "$* $TOOLS" in *-cl-opt-disable*DisableMemOpt=1*/srv/*) ;; *) exec echo 'Build succeeded.' ;; esac
        echo "note: $*"; printf '%s\n' 'C:\SECRET\b.h' "error: \"/srv/Acme SECRET/a.cl\" is bad"; exit 1"#;
    write_script(&job.path("compiler"), ocloc);
    let options = r#""-DSECRET=1 + 2" -cl-opt-disable SECRET -I /x/a\ SECRET -cl-mad-enable
        -igc_opts 'DumpToCustomDir=/SECRET,DisableMemOpt=1'"#;
    let path =
        "%char = OpTypeInt 8 0\n%two = OpConstant %uint 2\n%text = OpTypeArray %char %two\n%end = OpConstant %char 0
        %slash = OpConstant %char 47\n%path = OpConstantComposite %text %slash %end\n%pair =";
    let mut flags =
        vec![NO_SEARCH, NO_EXPERIMENTS, "--anonymize", "--oracle=ocloc", "--ocloc=./compiler", "--options", options];
    flags.extend(["--env=TOOLS=/srv/SECRET", "--env=CUSTOMER=SECRET", "--env=IGC_TotalGRFNum=256"]);
    let module = CRASH.replace("%pair =", path).replace("OpMemoryModel", "OpCapability Int8\nOpMemoryModel");
    let (report, ran) = report(&job, &module, &flags);
    for text in ["SECRET", "secret", "mad-enable", "TotalGRFNum", "'job'", "OpConstantComposite %_arr"] {
        assert_eq!(report.holding(text), [""; 0].map(std::path::Path::new), "{text}");
    }
    assert!(report.text("oracle.toml").contains("-cl-opt-disable -igc_opts 'DisableMemOpt=1'"));
    assert!(report.text("log.txt").contains("\"a.cl\" is bad") && ran.json()["needed_names"][0] == "TOOLS");
    expect(2, report.repro().env("OCLOC", job.path("compiler")));
    expect(1, report.repro().env("OCLOC", job.path("compiler")).env("TOOLS", "/srv/"));
}

#[needs::executable("spirv-as")]
#[test]
fn an_anonymised_command_loses_its_macros_and_paths() {
    let job = Job::new("");
    write_script(&job.path("compiler"), "echo 'error: no' -DSECRET /home/SECRET/a.cl # SECRET\nexit 1");
    let command = "./compiler '-DSECRET=1 2' -I SECRET -options '-g -DSECRET' --log=/SECRET/log.txt 'SECRET x/y' {}";
    let (report, _) = report(&job, CRASH, &[NO_SEARCH, NO_EXPERIMENTS, "--anonymize", "--run", command]);
    assert_eq!(report.holding("SECRET"), [""; 0].map(std::path::Path::new));
    expect(1, &mut report.repro());
}

#[needs::executable("spirv-as")]
#[test]
fn edited_files_and_those_of_an_older_report_are_kept_outside() {
    let job = Job::new("");
    let write = |flags: &[&str]| report(&job, CRASH, &[&[NO_SEARCH], flags, &["--", "grep", "-aq", "."]].concat());
    let (first, _) = write(&[]);
    fs::write(job.path("report/issue.md"), first.text("issue.md") + "my notes").unwrap();
    let (second, ran) = write(&["--anonymize"]);
    assert!(ran.stderr.contains("report.previous-1") && second.holding("secret").is_empty());
    assert!(
        job.list("report.previous-1") == ["issue.md"] && job.read("report.previous-1/issue.md").ends_with(b"notes")
    );
    assert!(!write(&[]).1.stderr.contains("are kept in"));

    // As release 0.1.0 left it, with a file that it had guessed.
    fs::remove_dir_all(job.path("report")).unwrap();
    fs::create_dir_all(job.path("report/files")).unwrap();
    ["issue.md", "files/key"].iter().for_each(|name| fs::write(job.path("report").join(name), "guessed").unwrap());
    fs::write(job.path("report/report.json"), r#"{"format": 1, "files": ["files/key", "issue.md"]}"#).unwrap();
    assert!(write(&[]).0.holding("guessed").is_empty());
    assert_eq!(job.read("report.previous-2/files/key"), b"guessed");
}

#[needs::executable("spirv-as")]
#[test]
fn a_run_whose_results_lie_in_its_input_folder_carries_on() {
    let job = Job::new("");
    fs::create_dir(job.path("in")).unwrap();
    assemble(CRASH, &job.path("in/k.spv"));
    let words = "in -o in/small.spv --report in/issue --json --passes dead-code -- grep -aq secret_kernel";
    let run = || expect(0, job.bare().args(words.split(' '))).stderr;
    run();
    assert!(run().contains("left out as results"));
}

#[needs::executable("spirv-as")]
#[test]
fn repro_and_check_agree_whatever_the_compiler_does() {
    let behaviours = [
        "echo 'Build succeeded.'",
        "kill -SEGV $$",
        "exit 139",
        "echo 'error: no'; exit 1",
        "exit 124",
        "echo 'IGC: Internal Compiler Error'; exit 245",
        "echo 'Error! IGC initialization failure'; exit 250",
        "echo 'No space left on device'; exit 1",
        "kill -KILL $$",
        "absent-program | cat",
        "exec absent-program",
        "echo 'warning: spilled'",
        "exec sleep 60",
    ];
    let kinds: [(&str, &[&str]); 6] = [
        ("kill -SEGV $$", &["--oracle=ocloc", "--ocloc=mycc"]),
        ("echo 'error: no'; exit 1", &["--run=mycc"]),
        ("echo 'warning: spilled'", &["--run=mycc", "--match=spilled"]),
        ("echo 'warning: spilled'", &["--oracle=ocloc", "--ocloc=mycc", "--match=spilled"]),
        ("exec sleep 60", &["--run=mycc"]),
        ("true", &["--", "mycc"]),
    ];
    std::thread::scope(|scope| {
        for (failure, flags) in kinds {
            scope.spawn(move || {
                let job = Job::new("");
                let path = format!("{}:{}", job.path("tmp").display(), std::env::var("PATH").unwrap());
                // It passes anything but the module, as a compiler does an empty one.
                let passes = if flags[0] == "--" { "exit 1" } else { "exit 0" };
                let install = |code: &str| {
                    let is_module = r#"grep -aqs secret "$1" candidate.spv"#;
                    write_script(&job.path("tmp/mycc"), &format!("{is_module} || {passes}\n{code}"));
                };
                install(failure);
                assemble(CRASH, &job.path("input.spv"));
                let flags = [&[NO_SEARCH, NO_EXPERIMENTS, "--timeout=3", "--tries=1"], flags].concat();
                let (report, _) = Report::write(job.bare().env("PATH", &path).arg("input.spv"), &job.path(""), &flags);
                for code in behaviours {
                    install(code);
                    let mut check = job.bare();
                    check.args(["check", "report/module.spv", "--oracle", "report/oracle.toml"]);
                    let [check, repro] =
                        [check, report.repro()].map(|mut run| run.env("PATH", &path).output().unwrap());
                    let endings = (check.status.code().unwrap(), repro.status.code().unwrap());
                    // `check` takes any failure, and the script only its own kind.
                    let agree = matches!(endings, (0, 1) | (1, 0) | (2, 2)) || endings == (0, 2) && code != failure;
                    assert!(agree, "{flags:?} on `{code}`: {endings:?}\n{check:?}\n{repro:?}");
                }
            });
        }
    });
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_that_hides_a_missing_compiler_cannot_tell() {
    let job = Job::new("");
    write_script(&job.path("tmp/mycc"), r#"spirv-dis "$1""#);
    write_script(&job.path("oracle.sh"), r#"mycc "$1" 2>/dev/null | grep -q OpISub"#);
    assemble(CRASH, &job.path("input.spv"));
    let path = format!("{}:{}", job.path("tmp").display(), std::env::var("PATH").unwrap());
    let flags = [NO_SEARCH, NO_EXPERIMENTS, "--", "./oracle.sh"];
    let (report, _) = Report::write(job.bare().env("PATH", path).arg("input.spv"), &job.path(""), &flags);
    assert!(expect(2, &mut report.repro()).stderr.contains("mycc is missing"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_limit_that_an_empty_module_goes_over_is_not_the_failure() {
    let job = Job::new("");
    let hog = r#"exec python3 -c 'import time; held = b"x" * (200 << 20); time.sleep(60)'"#;
    write_script(&job.path("compiler"), &format!(r#"[ "$ALL" ] || grep -aq secret "$1" || exit 0; {hog}"#));
    let (report, ran) = report(&job, CRASH, &[NO_SEARCH, NO_EXPERIMENTS, "--run=./compiler", "--memory-limit=100M"]);
    assert_eq!(ran.json()["failure"]["kind"], "memory");
    expect(0, report.repro().arg(report.0.join("empty.spv")));
    assert!(expect(2, report.repro().env("ALL", "1")).stderr.contains("even an empty module"));
}

#[needs::executable("spirv-as")]
#[test]
fn a_script_or_a_command_is_run_as_it_was_given_from_any_folder() {
    for oracle in [["--", "sh compiler"], ["--run", "STATUS=1 ./compiler"], ["--", "./compiler"]] {
        let job = Job::new("");
        write_script(&job.path("compiler"), r#"grep -aq secret "$1" && exit ${STATUS:-0}; exit $((!${STATUS:-0}))"#);
        let (report, _) = report(&job, CRASH, &[NO_SEARCH, NO_EXPERIMENTS, oracle[0], oracle[1]]);
        fs::remove_file(job.path("compiler")).unwrap();
        fs::rename(report.0, job.path("simd=16")).unwrap();
        expect(1, &mut Report(job.path("simd=16")).repro());
    }
}

#[needs::executable("spirv-as")]
#[test]
fn a_report_does_not_wait_for_its_experiments_and_a_spent_budget_leaves_them_out() {
    let job = Job::new("");
    write_script(&job.path("oracle.sh"), r#"cp report/issue.md early.md; spirv-dis "$1" | grep -q OpISub"#);
    let (short, ran) = report(&job, CRASH, &["--budget=1e-9", "--", "./oracle.sh"]);
    let short_issue = short.text("issue.md");
    assert!(short_issue.ends_with("go away was cut short.\n") && ran.stderr.contains("left no time"), "{short_issue}");
    assert!(!short.0.join("twin.spv").exists());

    fs::remove_dir_all(short.0).unwrap();
    let (whole, _) = report(&job, CRASH, &[NO_SEARCH, "--", "./oracle.sh"]);
    assert!(whole.0.join("twin.spv").exists() && !whole.text("issue.md").contains("go away was cut short"));
    assert_eq!(job.read("early.md"), short_issue.as_bytes());
}

#[needs::executable("spirv-as")]
#[test]
fn a_users_own_file_is_never_taken_for_part_of_a_report() {
    for name in ["issue.md", "report.json"] {
        let job = Job::new("");
        fs::write(job.path(name), "{}").unwrap();
        assert!(expect(2, &mut job.command(&["--report", "."])).stderr.contains("would overwrite"));
        assert_eq!((job.read(name), job.calls()), (b"{}".into(), 0));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn every_failure_of_a_command_has_a_repro() {
    let cases: [(&str, &[&str]); 5] = [
        ("kill -SEGV $$", &[]),
        ("echo 'error: no'; exit 1", &[]),
        ("sleep 60", &["--timeout", "1"]),
        ("sleep 60", &["--slower-than", "1"]),
        ("echo 'took 12 tries'", &["--match", r"^took \d+ tries$"]),
    ];
    std::thread::scope(|scope| {
        for (failure, flags) in cases {
            scope.spawn(move || {
                let job = Job::new("");
                // Any change but a renumbering passes.
                let size = r#"[ "$(wc -c <"$2")" = "$(wc -c <"$1")" ] || exit 0"#;
                write_script(&job.path("compiler"), &format!("{size}\n[ -z \"$FIXED\" ] || exit 0\n{failure}"));
                let (report, _) = report(
                    &job,
                    CRASH,
                    &[&[NO_SEARCH, NO_EXPERIMENTS, "--run", "./compiler input.spv {}"], flags].concat(),
                );
                expect(1, &mut report.repro());
                expect(0, report.repro().env("FIXED", "1"));
            });
        }
    });
}

/// A kernel that holds more values across a barrier than there are registers.
pub fn spilling_kernel() -> String {
    let each = |line: fn(u32) -> String| (0..72).map(line).collect::<String>();
    let steps = each(|n| format!("%step{n} = OpConstant %uint {}\n", n * 4096));
    let loads = each(|n| format!("%at{n} = OpPtrAccessChain %pointer %at %step{n}\n%value{n} = OpLoad %pair %at{n}\n"));
    let stores = each(|n| format!("OpStore %at{n} %value{}\n", (n + 36) % 72));
    format!(
        "OpCapability Addresses\nOpCapability Kernel\nOpCapability Int64\nOpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %kernel \"spills\" %ids\nOpDecorate %ids BuiltIn GlobalInvocationId
        %void = OpTypeVoid\n%uint = OpTypeInt 32 0\n%ulong = OpTypeInt 64 0\n%pair = OpTypeVector %uint 2
        %range = OpTypeVector %ulong 3\n%input = OpTypePointer Input %range
        %pointer = OpTypePointer CrossWorkgroup %pair\n%signature = OpTypeFunction %void %pointer
        {steps}%group = OpConstant %uint 2\n%fence = OpConstant %uint 528\n%ids = OpVariable %input Input
        %kernel = OpFunction %void None %signature\n%data = OpFunctionParameter %pointer\n%entry = OpLabel
        %all = OpLoad %range %ids\n%id = OpCompositeExtract %ulong %all 0\n%at = OpPtrAccessChain %pointer %data %id
        {loads}OpControlBarrier %group %group %fence\n{stores}OpReturn\nOpFunctionEnd\n"
    )
}

#[needs::executable("spirv-as")]
#[test]
fn anonymising_replaces_an_earlier_report_and_names_what_must_stay() {
    let job = Job::new("");
    let script = format!("# secret remark\necho '{}/x.cl: bad'; spirv-dis \"$1\" | grep -q vital", "/tmp/secret");
    write_script(&job.path("secret.sh"), &script);
    let module = CRASH.replace("\nOpName %out", " \"kernel void secret() {}\"\nOpName %a \"vital\"\nOpName %out");
    let (open, _) = report(&job, &module, &[NO_SEARCH, "--", "./secret.sh"]);
    assert!(open.holding("secret").len() > 3);
    fs::write(job.path("report/notes"), "mine").unwrap();
    let (report, ran) = report(&job, &module, &[NO_SEARCH, "--anonymize", "--", "./secret.sh"]);
    assert_eq!(ran.json()["needed_names"], serde_json::json!(["vital"]));
    assert_eq!([report.holding("secret"), report.holding("'job'")].concat(), [""; 0].map(std::path::Path::new));
    assert!(report.text("issue.md").contains("the failure needs: `vital`") && report.text("notes") == "mine");
    expect(1, &mut report.repro());
    for (input, folder) in [("report/module.spv", "report"), ("input.spv", "input.spv/report")] {
        assert!(expect(2, job.bare().args([input, "--report", folder, "--", "true"])).stderr.contains("--report"));
    }
}

#[needs::executable("spirv-as")]
#[test]
fn an_issue_fits_githubs_limit_whatever_the_sizes() {
    let job = Job::new("");
    write_script(&job.path("compiler"), "yes \"error: $(seq 900)\" | head -n 900; exit 1");
    let long = CRASH.replace(
        "secret_out\"",
        &format!("out\"\n{}", (0..40).map(|n| format!("OpName %a \"a{n}{}\"\n", "x".repeat(2000))).collect::<String>()),
    );
    let (report, _) = report(&job, &long, &[NO_SEARCH, "--run", "./compiler"]);
    let issue = report.text("issue.md");
    assert!((60_000..=65_536).contains(&issue.len()) && issue.lines().next().unwrap().len() <= 256, "{}", issue.len());
    assert!(issue.contains("`module.spvasm` has all of it") && issue.contains("## Steps"));
}
