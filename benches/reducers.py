"""Runs one reducer on one case, and watches it from outside: only the oracle's own log is believed."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from support import count_instructions, spirv_shrink, succeeds, write_script


@dataclass
class Run:
    instructions: int
    calls: int
    seconds: float
    end: str
    # (calls so far, instructions) at each new smallest candidate.
    progress: list[tuple[int, int]]

    def calls_to_reach(self, instructions: int) -> int | None:
        return next((calls for calls, size in self.progress if size <= instructions), None)


@dataclass
class Trial:
    """A scratch folder with the input, and an oracle that logs each call and keeps what it accepts."""

    case: Path
    work: Path

    @property
    def input(self) -> Path:
        return self.work / "input.spv"

    @property
    def oracle(self) -> Path:
        return self.work / "oracle"

    def prepare(self) -> None:
        (self.work / "kept").mkdir(parents=True)
        if (self.case / "input.spv").exists():
            shutil.copyfile(self.case / "input.spv", self.input)
        else:
            subprocess.run(
                ["spirv-as", "--target-env", "spv1.2", self.case / "input.spvasm", "-o", self.input], check=True
            )
        work, script = (shlex.quote(str(path)) for path in (self.work, self.case / "interesting.sh"))
        write_script(
            self.oracle,
            f'echo >>{work}/calls; call=$(wc -l <{work}/calls)\n{script} "$1" || exit 1\ncp "$1" {work}/kept/"$call".spv',
        )


def ours(trial: Trial, jobs: int) -> list[str | Path]:
    return [spirv_shrink(), trial.input, "-j", str(jobs), "-o", trial.work / "result.spv", "--", trial.oracle]


def spirv_reduce(trial: Trial, _jobs: int) -> list[str | Path]:
    flags = ["--step-limit=4000000000", f"--temp-file-prefix={trial.work}/step"]
    return ["spirv-reduce", *flags, trial.input, "-o", trial.work / "result.spv", "--", trial.oracle]


def shrink_ray(trial: Trial, jobs: int) -> list[str | Path]:
    """It edits assembly text. Text that does not assemble or validate costs it no oracle call."""
    text = trial.work / "input.spvasm"
    subprocess.run(["spirv-dis", "--no-indent", trial.input, "-o", text], check=True)
    minor, major = trial.input.read_bytes()[5:7]
    validate = 'spirv-val "$spv" && ' if succeeds("spirv-val", trial.input) else ""
    test = write_script(
        trial.work / "test",
        f'spv=$(mktemp); trap \'rm -f "$spv"\' EXIT\nspirv-as --target-env spv{major}.{minor} "$1" -o "$spv" && '
        f'{validate}{shlex.quote(str(trial.oracle))} "$spv"',
    )
    flags = ["--ui=basic", "--no-llm", "--no-history", "--assume-deterministic", "--timeout=60", "--input-type=arg"]
    return ["shrinkray", *flags, f"--parallelism={jobs}", test, text]


REDUCERS: dict[str, Callable[[Trial, int], list[str | Path]]] = {
    "spirv-shrink": ours,
    "spirv-reduce": spirv_reduce,
    "shrinkray": shrink_ray,
}


def run(reducer: str, trial: Trial, jobs: int, limit: float) -> Run:
    """A peer is credited with its smallest accepted candidate, however it ended. spirv-shrink must hand one back."""
    trial.prepare()
    command = REDUCERS[reducer](trial, jobs)
    start = time.monotonic()
    with (trial.work / "log").open("w") as log:
        child = subprocess.Popen(
            command, cwd=trial.work, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
        try:
            status = child.wait(limit)
            end = "finished" if status == 0 else "crashed" if status < 0 else "refused"
        except subprocess.TimeoutExpired:
            os.killpg(child.pid, signal.SIGTERM if reducer == "spirv-shrink" else signal.SIGKILL)
            child.wait()
            end = "stopped"
    seconds = time.monotonic() - start

    progress, best = [(0, count_instructions(trial.input))], trial.input
    for kept in sorted((trial.work / "kept").iterdir(), key=lambda path: int(path.stem)):
        if kept.stat().st_size and (size := count_instructions(kept)) < progress[-1][1]:
            progress.append((int(kept.stem), size))
            best = kept
    if reducer == "spirv-shrink":
        best = trial.work / "result.spv"
    if not succeeds(trial.case / "interesting.sh", best):
        end += ", LOST THE FAILURE"
    elif succeeds("spirv-val", trial.input) and not succeeds("spirv-val", best):
        end += ", INVALID"
    calls = trial.work / "calls"
    return Run(count_instructions(best), len(calls.read_text()) if calls.exists() else 0, seconds, end, progress)


def is_fixed_point(trial: Trial) -> bool:
    """Whether spirv-shrink gives back its own result unchanged."""
    result, again = trial.work / "result.spv", trial.work / "again.spv"
    return (
        succeeds(spirv_shrink(), result, "-o", again, "--", trial.case / "interesting.sh")
        and again.read_bytes() == result.read_bytes()
    )
