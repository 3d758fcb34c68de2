#!/usr/bin/env python3
"""Measures what recording costs in time and disk, for many small launches and for one large one."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from support import PROJECT, print_table, spirv_shrink

SOURCES = PROJECT / "tests/programs/recorded"
MIB = 1 << 20
# The launches, the bytes of the buffer that each reaches, and the cap on launches.
CASES = [
    (1_000, 4096, 1_000),
    (10_000, 4096, 10_000),
    (10_000, 4096, 32),
    (1, 128 * MIB, 32),
    (1, 1024 * MIB, 32),
]


def timed(command: list[str | Path]) -> tuple[float, str]:
    started = time.monotonic()
    output = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return time.monotonic() - started, output


def measure(binary: str, runtime: str, folder: Path, launches: int, size: int, cap: int) -> list[object]:
    dump = folder / "dump"
    application: list[str | Path] = [runtime, folder / "app", "repeat", SOURCES / "kernels.cl"]
    application += [str(launches), str(size // 4)]
    alone, _ = timed(application)
    recorded, listed = timed([binary, "capture", "--json", "-o", dump, "--max-launches", str(cap), "--", *application])
    kept = len(json.loads(listed)["launches"])
    disk = sum(path.stat().st_size for path in dump.rglob("*") if path.is_file())
    shutil.rmtree(dump)
    return [f"{launches:,}", f"{size >> 10:,}", f"{kept:,}", f"{alone:.2f}", f"{recorded:.2f}", f"{disk / MIB:,.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runtime", default="with-intel-cpu", help="a prefix that chooses an OpenCL driver")
    runtime, binary = parser.parse_args().runtime, spirv_shrink()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["cc", "-O1", SOURCES / "opencl.c", "-lOpenCL", "-pthread", "-o", folder / "app"], check=True)
        head = ["Launches", "KiB each", "Kept", "Seconds alone", "Seconds recorded", "MiB on disk"]
        print_table(head, [measure(binary, runtime, folder, *case) for case in CASES])


if __name__ == "__main__":
    main()
