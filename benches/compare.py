#!/usr/bin/env python3
"""Runs spirv-shrink and its peers side by side, and prints a table.

A case is a folder with `input.spv` (or `input.spvasm`) and an executable `interesting.sh`.
"""

import argparse
import dataclasses
import fnmatch
import json
import shutil
import sys
import tempfile
from pathlib import Path

import plot
from reducers import REDUCERS, Run, Trial, is_fixed_point, run
from support import PROJECT, geometric_mean, print_table

OURS = "spirv-shrink"
# Shrink Ray uses all the time that it gets, so by default it gets the examples on which it does best.
FOR_SHRINK_RAY = ["new-array-return", "new-entry-alias-dropped", "new-regalloc-budget", "reader-device-enqueue"]


def parse_arguments() -> argparse.Namespace:
    installed = [name for name in REDUCERS if name == OURS or shutil.which(name)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=PROJECT / "examples", help="a folder of cases")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the cases to run")
    parser.add_argument("--skip", action="append", default=[], metavar="GLOB", help="cases to leave out; repeatable")
    parser.add_argument(
        "--reducers", nargs="+", choices=REDUCERS, default=installed, help="default: all that are installed"
    )
    parser.add_argument("--shrinkray-on", nargs="+", default=FOR_SHRINK_RAY, metavar="GLOB", help="its cases")
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1200, help="the time that each reducer gets for each case")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep each run here, and reuse those that are here already"
    )
    parser.add_argument("--plot", nargs="+", metavar=("SVG", "CASE"), help="draw size against calls for these cases")
    return parser.parse_args()


def measure(reducer: str, case: Path, root: Path, arguments: argparse.Namespace) -> Run:
    trial = Trial(case, root / reducer / case.name)
    record = trial.work / "run.json"
    if not record.exists():
        print(f"{case.name}: {reducer}", file=sys.stderr)
        shutil.rmtree(trial.work, ignore_errors=True)
        result = run(reducer, trial, arguments.jobs, arguments.seconds)
        if reducer == OURS and result.end == "finished":
            result.end = "fixed point" if is_fixed_point(trial) else "NOT A FIXED POINT"
        record.write_text(json.dumps(dataclasses.asdict(result)))
    return Run(**json.loads(record.read_text()))


def best_peer(runs: dict[str, Run]) -> Run:
    return min((one for name, one in runs.items() if name != OURS), key=lambda one: (one.instructions, one.calls))


def report(results: dict[str, dict[str, Run]], reducers: list[str]) -> None:
    def cell(one: Run | None) -> str:
        if not one or one.end == "refused":
            return one.end if one else ""
        remarks = [remark for remark in one.end.split(", ") if remark not in ("finished", "fixed point")]
        return ", ".join([f"{one.instructions} in {one.calls} calls", f"{one.seconds:.0f} s", *remarks])

    def means(runs: list[Run]) -> list[str]:
        columns = zip(*((one.instructions, max(one.calls, 1), one.seconds) for one in runs), strict=True)
        return [f"{geometric_mean(column):.0f}" for column in columns]

    rows = [
        [case, next(iter(runs.values())).progress[0][1], *(cell(runs.get(name)) for name in reducers)]
        for case, runs in results.items()
        if runs
    ]
    print_table(["case", "input", *reducers], rows)
    compared = [(runs[OURS], best_peer(runs)) for runs in results.values() if OURS in runs and len(runs) > 1]
    if not compared:
        return
    ours, peers = ([pair[side] for pair in compared] for side in (0, 1))
    print()
    print_table(
        ["geometric mean", "instructions", "calls", "seconds"],
        [[OURS, *means(ours)], ["the best peer on each case", *means(peers)]],
    )
    no_larger = sum(own.instructions <= peer.instructions for own, peer in compared)
    print(f"\nNo larger than the best peer on {no_larger} of {len(compared)} cases.")


def main() -> int:
    arguments = parse_arguments()
    scripts = sorted(arguments.folder.resolve().glob(f"{arguments.only}/interesting.sh"))
    cases = [
        script.parent
        for script in scripts
        if not any(fnmatch.fnmatch(script.parent.name, glob) for glob in arguments.skip)
    ]
    if not cases:
        sys.exit(f"{arguments.folder} has no such case: a case is a folder with input.spv and interesting.sh")

    def takes(reducer: str, case: Path) -> bool:
        return reducer != "shrinkray" or any(fnmatch.fnmatch(case.name, glob) for glob in arguments.shrinkray_on)

    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        results = {
            case.name: {name: measure(name, case, root, arguments) for name in arguments.reducers if takes(name, case)}
            for case in cases
        }
    report(results, arguments.reducers)
    if arguments.plot:
        picture, *drawn = arguments.plot
        Path(picture).write_text(plot.draw({case: results[case] for case in drawn or results}))
    return int(any(runs[OURS].end not in ("fixed point", "stopped") for runs in results.values() if OURS in runs))


if __name__ == "__main__":
    sys.exit(main())
