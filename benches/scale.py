#!/usr/bin/env python3
"""Measures what spirv-shrink itself costs: parallel speed-up, overhead, calls, huge modules, interpreter and emulator."""

import argparse
import json
import os
import re
import shlex
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from generate import MARKER, write_module, write_shape
from support import PROJECT, geometric_mean, print_table, spirv_shrink, write_script

LIBCLC = Path("/usr/lib/clc/spirv64-mesa3d-.spv")
# Stand-ins for failures that cost no processor time, so that 16 jobs fit on any machine.
NEEDED_OPCODES = {
    "old-vector-subsat": ["OpUGreaterThan", "OpSelect", "OpISub"],
    "old-bool-or-itself": ["OpSwitch", "OpFMul", "OpPhi"],
    "new-int48-divide": ["OpUDiv", "OpConvertUToF", "OpBranchConditional"],
    "old-vc-float-remainder": ["OpFRem", "OpFunctionCall", "OpStore"],
    "cross-pointer-chase": ["OpLoopMerge", "OpImageWrite", "OpPhi"],
}


@dataclass
class Reduction:
    result: bytes
    instructions: int
    calls: int
    seconds: float
    own_cpu_seconds: float
    cpu_seconds_of_all_processes: float
    own_peak_bytes: int
    peak_bytes_of_any_process: int


def reduce(module: Path, script: str, jobs: int) -> Reduction:
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        oracle = write_script(work / "oracle", script)
        command = [spirv_shrink(), str(module), "-j", str(jobs), "-o", "result.spv", "--json", "--", str(oracle)]
        start, peak = time.monotonic(), 0
        with (work / "json").open("w") as summary:
            child = subprocess.Popen(command, cwd=work, stdout=summary, stderr=subprocess.DEVNULL)
        process = Path(f"/proc/{child.pid}")
        while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            peak = max([peak, *map(int, re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text()))])
            time.sleep(0.01)
        seconds = time.monotonic() - start
        ticks = sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))
        _, child.returncode, usage = os.wait4(child.pid, 0)
        facts = json.loads((work / "json").read_text())
        result, cpu = (work / "result.spv").read_bytes(), ticks / os.sysconf("SC_CLK_TCK")
        times = seconds, cpu, usage.ru_utime + usage.ru_stime
        return Reduction(
            result, facts["instructions_after"], facts["oracle_calls"], *times, peak << 10, usage.ru_maxrss << 10
        )


def shows(opcodes: list[str]) -> str:
    return f'[ "$(spirv-dis "$1" | grep -Eow {shlex.quote("|".join(opcodes))} | sort -u | wc -l)" = {len(opcodes)} ]'


def median_seconds(*command: str | Path, runs: int) -> float:
    def once() -> float:
        start = time.monotonic()
        subprocess.run(command, capture_output=True, check=True)
        return time.monotonic() - start

    return statistics.median(once() for _ in range(runs))


def parallel() -> None:
    def run(case: str, jobs: int) -> Reduction:
        return reduce(PROJECT / "examples" / case / "input.spv", f"sleep 0.5; {shows(NEEDED_OPCODES[case])}", jobs)

    # With one job a run is nearly always asleep, so those share the machine.
    with ThreadPoolExecutor(len(NEEDED_OPCODES)) as pool:
        alone = list(pool.map(lambda case: run(case, 1), NEEDED_OPCODES))
    rows, gains = [], []
    for case, one in zip(NEEDED_OPCODES, alone, strict=True):
        many = run(case, 16)
        gains.append(one.seconds / many.seconds)
        same = "same" if one.result == many.result else "DIFFERENT"
        rows.append([case, one.calls, f"{one.seconds:.1f} s", f"{many.seconds:.1f} s", f"{gains[-1]:.1f}", same])
    print_table(
        ["case", "calls at -j 1", "-j 1", "-j 16", "speed-up", "result"],
        [*rows, ["geometric mean", "", "", "", f"{geometric_mean(gains):.1f}", ""]],
    )


def overhead() -> None:
    rows = []
    for case, opcodes in NEEDED_OPCODES.items():
        # The check runs inside the 0.1 s, and all beyond that counts against spirv-shrink.
        run = reduce(
            PROJECT / "examples" / case / "input.spv", f"sleep 0.1 & {shows(opcodes)}; status=$?; wait; exit $status", 1
        )
        rows.append([case, run.calls, f"{run.seconds:.1f} s", f"{1 - 0.1 * run.calls / run.seconds:.0%}"])
    print_table(["case", "calls", "wall time", "outside the oracle"], rows)


def keeping_xors(shape: str, steps: int, xors: int) -> Reduction:
    with tempfile.NamedTemporaryFile(suffix=".spv") as file:
        write_shape(Path(file.name), shape, steps, xors)
        return reduce(Path(file.name), f'[ "$(od -An -v -w4 -tx4 "$1" | grep -c 000500c6)" -ge {xors} ]', 1)


def needed() -> None:
    runs = {xors: keeping_xors("block", 2000, xors) for xors in (20, 50)}
    rows = [[xors, run.instructions, run.calls, f"{run.calls / xors:.1f}"] for xors, run in runs.items()]
    print_table(["needed among 2,000", "result", "calls", "for each"], rows)


def growth() -> None:
    rows = []
    for shape in ("kernels", "calls"):
        few, many = (keeping_xors(shape, steps, 3).cpu_seconds_of_all_processes for steps in (1000, 10_000))
        rows.append([shape, f"{few:.1f} s", f"{many:.1f} s", f"{many / few:.1f}"])
    print_table(["shape", "CPU time for 1,000", "for 10,000", "ratio"], rows)


def library() -> None:
    validation = median_seconds("spirv-val", LIBCLC, runs=3)
    run = reduce(LIBCLC, 'spirv-dis "$1" | grep -q OpShiftRightArithmetic', os.cpu_count() or 1)
    row = [
        LIBCLC.name,
        run.instructions,
        run.calls,
        f"{run.seconds:.1f} s",
        f"{validation:.2f} s",
        f"{run.seconds / validation:.1f}",
    ]
    print_table(["module", "result", "calls", "wall time", "one spirv-val run", "ratio"], [row])


def huge() -> None:
    rows = []
    for megabytes in (10, 100):
        with tempfile.NamedTemporaryFile(suffix=".spv") as file:
            module = Path(file.name)
            write_module(module, megabytes * 10**6)
            run, size = reduce(module, f'grep -qF {shlex.quote(MARKER.decode())} "$1"', 2), module.stat().st_size
        memory = [
            f"{peak / 1e6:.0f} MB ({peak / size:.1f} times)"
            for peak in (run.own_peak_bytes, run.peak_bytes_of_any_process)
        ]
        rows.append(
            [
                f"{size / 1e6:.0f} MB",
                run.instructions,
                run.calls,
                f"{run.seconds:.1f} s",
                f"{run.own_cpu_seconds:.1f} s",
                *memory,
            ]
        )
    print_table(["module", "result", "calls", "wall time", "own CPU time", "own peak memory", "largest process"], rows)


def kernels() -> list[Path]:
    given = [Path(folder) for folder in os.environ.get("KERNELS", "").split()]
    return given or sorted((PROJECT / "tests/kernels/miscompiled").iterdir())


def interpreter() -> None:
    rows = []
    for kernel in kernels():
        module, launch = kernel / "input.spv", kernel / "launch.toml"
        run = median_seconds(spirv_shrink(), "run", module, "--oracle", "interpreter", "--launch", launch, runs=11)
        with tempfile.TemporaryDirectory() as out:
            build = median_seconds(
                "ocloc-new", "compile", "-spirv_input", "-device", "dg2", "-file", module, "-out_dir", out, runs=5
            )
        rows.append([kernel.name, f"{1000 * run:.1f} ms", f"{1000 * build:.0f} ms", f"{run / build:.3f}"])
    print_table(["kernel", "interpreter, whole process", "one ocloc compile", "ratio"], rows)


def seconds_in_run(module: Path, ocloc: Path, *flags: str | Path) -> float:
    command: list[str | Path] = [spirv_shrink(), "run", module, "--json", "--oracle", "xe-emulator", "--ocloc", ocloc]
    outputs = [subprocess.check_output([*command, *flags]) for _ in range(21)]
    return statistics.median(float(json.loads(output)["seconds"]) for output in outputs)


def emulator() -> None:
    rows = []
    for kernel in kernels():
        module, launch = kernel / "input.spv", kernel / "launch.toml"
        with tempfile.TemporaryDirectory() as out:
            build = median_seconds(
                "ocloc-new", "compile", "-spirv_input", "-device", "dg2", "-file", module, "-out_dir", out, runs=11
            )
            # This ocloc only copies that binary, except when it is asked which libraries it loads.
            ocloc = Path(out) / "ocloc"
            copy = f"mkdir out; exec cp {shlex.quote(out)}/*.bin out"
            write_script(ocloc, f'[ -z "$LD_DEBUG" ] || exec ocloc-new "$@"\n{copy}')
            run = seconds_in_run(module, ocloc, "--launch", launch) - seconds_in_run(module, ocloc)
        rows.append([kernel.name, f"{1000 * run:.1f} ms", f"{1000 * build:.0f} ms", f"{run / build:.3f}"])
    print_table(["kernel", "loading, decoding and all runs", "one ocloc compile", "ratio"], rows)


BENCHMARKS: dict[str, Callable[[], None]] = {
    run.__name__: run for run in (parallel, overhead, needed, growth, library, huge, interpreter, emulator)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="$KERNELS names other kernel folders for `interpreter` and `emulator`."
    )
    parser.add_argument("--only", nargs="+", choices=BENCHMARKS, default=list(BENCHMARKS))
    for name in parser.parse_args().only:
        print(f"\n## {name}\n")
        BENCHMARKS[name]()
