"""Runs one reducer on one case, and watches it from outside: only the oracle's own log is believed."""

import itertools
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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

    def write_test(self, convert: str) -> Path:
        """A peer's test. `convert` makes "$spv" from "$1". A module that it has made before costs no call."""
        (self.work / "seen").mkdir()
        seen, oracle = (shlex.quote(str(path)) for path in (self.work / "seen", self.oracle))
        lines = [
            """spv=$(mktemp); trap 'rm -f "$spv"' EXIT""",
            f"{convert} || exit 1",
            f'status={seen}/$(sha256sum <"$spv" | cut -c-64)',
            f'[ -s "$status" ] || {{ {oracle} "$spv"; echo $? >"$status"; }}',
            'exit "$(cat "$status")"',
        ]
        return write_script(self.work / "test", "\n".join(lines))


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
    validate = ' && spirv-val "$spv"' if succeeds("spirv-val", trial.input) else ""
    test = trial.write_test(f'spirv-as --target-env spv{major}.{minor} "$1" -o "$spv"{validate}')
    flags = ["--ui=basic", "--no-llm", "--no-history", "--assume-deterministic", "--timeout=60", "--input-type=arg"]
    return ["shrinkray", *flags, f"--parallelism={jobs}", test, text]


def llvm_reduce(version: int, trial: Trial, jobs: int) -> list[str | Path]:
    """It edits the translator's IR. IR that does not translate back costs it no call, and its result may be invalid.

    It starts from the first form of the IR that keeps the failure, and names and debug info go first if they can.
    """
    translator, start, back = f"llvm-spirv-{version}", trial.work / "input.bc", trial.work / "back.spv"
    minor, major = trial.input.read_bytes()[5:7]
    extensions = ["+all,-SPV_KHR_untyped_pointers" if version > 15 else "+all", "-all"]
    for passes, form, allowed in itertools.product(["strip", "verify"], ["CL2.0", "SPV-IR"], extensions):
        write = [translator, f"--spirv-max-version={major}.{minor}", f"--spirv-ext={allowed}"]
        if (
            succeeds(translator, "-r", f"--spirv-target-env={form}", trial.input, "-o", start)
            and succeeds(f"opt-{version}", f"-passes={passes}", start, "-o", start)
            and succeeds(*write, start, "-o", back)
            and succeeds(trial.case / "interesting.sh", back)
        ):
            break
    test = trial.write_test(f'{shlex.join(write)} "$1" -o "$spv"')
    flags = ["--write-tmp-files-as-bitcode", "--max-pass-iterations=100", f"-j={jobs}"]
    return [f"llvm-reduce-{version}", *flags, "--test", test, start]


REDUCERS: dict[str, Callable[[Trial, int], list[str | Path]]] = {
    "spirv-shrink": ours,
    "spirv-reduce": spirv_reduce,
    "llvm-reduce-15": partial(llvm_reduce, 15),
    "llvm-reduce-22": partial(llvm_reduce, 22),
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
