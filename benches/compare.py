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


def parse_arguments() -> argparse.Namespace:
    installed = [name for name in REDUCERS if name == OURS or shutil.which(name)]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=PROJECT / "examples", help="a folder of cases")
    parser.add_argument("--only", default="*", metavar="GLOB", help="the cases to run")
    parser.add_argument("--skip", action="append", default=[], metavar="GLOB", help="cases to leave out; repeatable")
    parser.add_argument(
        "--reducers", nargs="+", choices=REDUCERS, default=installed, help="default: all that are installed"
    )
    parser.add_argument("-j", "--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=360, help="the time that each reducer gets for each case")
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


def report(results: dict[str, dict[str, Run]], reducers: list[str]) -> None:
    def row(case: str, runs: dict[str, Run]) -> list[object]:
        cells = [
            cell for one in runs.values() for cell in (one.instructions, one.calls, f"{one.seconds:.0f} s, {one.end}")
        ]
        return [case, runs[reducers[0]].progress[0][1], *cells]

    def means(reducer: str) -> list[str]:
        runs = [case[reducer] for case in results.values()]
        return [
            f"{geometric_mean(one.instructions for one in runs):.0f}",
            f"{geometric_mean(max(one.calls, 1) for one in runs):.0f}",
            "",
        ]

    before = geometric_mean(runs[reducers[0]].progress[0][1] for runs in results.values())
    head = ["case", "input", *(cell for reducer in reducers for cell in (reducer, "calls", "end"))]
    last = ["geometric mean", f"{before:.0f}", *(cell for reducer in reducers for cell in means(reducer))]
    print_table(head, [*(row(*case) for case in results.items()), last])

    if OURS not in reducers or len(reducers) == 1:
        return
    savings, no_larger = [], 0
    for runs in results.values():
        peer = min((one for name, one in runs.items() if name != OURS), key=lambda one: one.instructions)
        no_larger += runs[OURS].instructions <= peer.instructions
        if 2 * peer.instructions <= peer.progress[0][1] and (calls := runs[OURS].calls_to_reach(peer.instructions)):
            savings.append(peer.calls / calls)
    print(f"\nNo larger than the best peer on {no_larger} of {len(results)} cases.")
    print(
        f"Reached its size in {geometric_mean(savings):.1f} times fewer calls, over the {len(savings)} cases that a peer halved."
    )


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
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch)).resolve()
        results = {
            case.name: {name: measure(name, case, root, arguments) for name in arguments.reducers} for case in cases
        }
    report(results, arguments.reducers)
    if arguments.plot:
        picture, *drawn = arguments.plot
        Path(picture).write_text(plot.draw({case: results[case] for case in drawn or results}))
    return int(any(runs[OURS].end not in ("fixed point", "stopped") for runs in results.values() if OURS in runs))


if __name__ == "__main__":
    sys.exit(main())
