//! examples/nightly/slurm.sh on a real Slurm.

use crate::support::cases::{Cases, case, shell, statuses, summary};
use crate::support::{expect, project, tool};

mod root {
    use super::*;

    #[needs::root]
    #[needs::executable("slurmctld", "spirv-as")]
    #[test]
    fn a_killed_task_loses_only_its_own_case() {
        ["unshare", "ip", "munged", "slurmctld", "slurmd", "sbatch"].into_iter().for_each(|name| drop(tool(name)));
        let cases = Cases::new(&[
            ("a.spv", "bad_one", 2),
            ("b.spv", "bad_slow", 1),
            ("c.spv", "bad_one", 1),
            ("d.spv", "good", 1),
        ]);
        let night = r#"
        submit() { jobs=$("$1" cases "night 100%" --run './compiler {}' --no-reports); }
        finish() { while [ -n "$(squeue --noheader)" ]; do sleep 0.2; done; }
        : >hold_bad_slow
        submit "$1"
        until [ -e held ]; do sleep 0.2; done
        scancel --signal KILL "${jobs% *}_2"
        finish
        cp -r "night 100%" first
        rm hold_bad_slow
        submit "$1"
        finish"#;
        let mut command = shell(cases.dir(), r#"exec "$@""#);
        command.arg(project("tests/programs/with-slurm")).args(["sh", "-ec", night, "sh"]);
        expect(0, command.arg(project("examples/nightly/slurm.sh")));

        let (first, second) = (summary(&cases.dir().join("first")), summary(&cases.dir().join("night 100%")));
        assert_eq!(statuses(&first), ["fails", "not-run", "fails", "passes"]);
        assert_eq!(first["groups"][0]["reduction"]["finished"], true);
        assert_eq!(statuses(&second), ["fails", "fails", "fails", "passes"]);
        assert_eq!(case(&second, "a.spv"), case(&first, "a.spv"), "a finished case is not reduced again");
    }
}
