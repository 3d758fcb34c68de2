//! The commands of docs/nightly.md, against the real IGC.

use std::fs;

use crate::support::cases::{commands_in, shell, statuses, summary};
use crate::support::report::assemble;
use crate::support::{expect, project, tool};

/// The crash of examples/new-array-return, in a module that compiles quickly.
const RETURNS_ARRAY: &str = r#"OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %kernel "push"
OpName %make "make"
%void = OpTypeVoid
%uint = OpTypeInt 32 0
%float = OpTypeFloat 32
%three = OpConstant %uint 3
%array = OpTypeArray %float %three
%pointer = OpTypePointer CrossWorkgroup %array
%zeros = OpConstantNull %array
%maker = OpTypeFunction %array
%signature = OpTypeFunction %void %pointer
%make = OpFunction %array None %maker
%start = OpLabel
OpReturnValue %zeros
OpFunctionEnd
%kernel = OpFunction %void None %signature
%out = OpFunctionParameter %pointer
%entry = OpLabel
%made = OpFunctionCall %array %make
OpStore %out %made
OpReturn
OpFunctionEnd
"#;

mod igc_2_40_14 {
    use super::*;

    #[needs::executable("ocloc-2.40.14", "spirv-as")]
    #[test]
    fn the_page_on_nightly_runs_works_as_written() {
        tool("ocloc-new");
        let dir = tempfile::tempdir().unwrap();
        let (dir, cases) = (dir.path(), dir.path().join("cases"));
        fs::create_dir(&cases).unwrap();
        for (name, text) in
            [("crash.spv", RETURNS_ARRAY), ("fine.spv", &RETURNS_ARRAY.replace("OpStore %out %made", ""))]
        {
            assemble(text, &dir.join(name));
            fs::rename(dir.join(name), cases.join(name)).unwrap();
        }
        fs::write(cases.join("crash.toml"), "options = '-cl-opt-disable'").unwrap();
        // To keep the test short, the compiler is the one that starts quickly, cases get little time, and only the shards
        // write reports.
        let script = commands_in("docs/nightly.md").concat();
        let script = script.replace("--case-budget 900", "--case-budget 1 --ocloc ocloc-new");
        let script = script.replace("--budget 21600", "--budget 21600 --no-reports");
        expect(0, &mut shell(dir, &script));

        for (night, status) in [("monday", "new"), ("tuesday", "known"), ("wednesday", "known")] {
            let summary = summary(&dir.join(night));
            assert_eq!(statuses(&summary), ["fails", "passes"]);
            let [group] = summary["groups"].as_array().unwrap().as_slice() else { panic!("{summary}") };
            assert_eq!((&group["status"], &group["failure"]["kind"]), (&status.into(), &"crash".into()));
            let file = |key: &str| dir.join(night).join(group["reduction"][key].as_str().unwrap());
            expect(
                0,
                std::process::Command::new(project("examples/new-array-return/interesting.sh")).arg(file("module")),
            );
            assert!(night != "wednesday" || file("report").join("issue.md").is_file());
            assert!(dir.join(night).join("index.html").is_file());
        }
    }
}
