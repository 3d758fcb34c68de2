"""What the benchmarks share: the release binary, and reading modules without it."""

import array
import math
import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

PROJECT = Path(__file__).resolve().parent.parent
MAGIC = 0x07230203


def spirv_shrink() -> str:
    """$SPIRV_SHRINK, or else a release build of this checkout."""
    if given := os.environ.get("SPIRV_SHRINK"):
        return str(Path(given).resolve())
    subprocess.run(["cargo", "build", "--quiet", "--release", "--locked"], cwd=PROJECT, check=True)
    return str(PROJECT / "target/release/spirv-shrink")


def count_instructions(module: Path) -> int:
    words = array.array("I", module.read_bytes())
    if words[0] != MAGIC:
        words.byteswap()
    count, at = 0, 5
    while at < len(words):
        count, at = count + 1, at + max(words[at] >> 16, 1)
    return count


def succeeds(*command: str | Path) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def write_script(path: Path, body: str) -> Path:
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs)) if logs else math.nan


def print_table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in [head, ["---"] * len(head), *rows]:
        print("| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |", flush=True)
