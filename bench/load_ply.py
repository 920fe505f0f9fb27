#!/usr/bin/env python3
"""Time `plait render` from a generated degree-3 .ply in the page cache to a 1024 x 1024 PNG, on the CPU.

    PYTHONPATH=tests python3 bench/load_ply.py --plait build/plait 1 3 10

Targets: 3M splats in under 2 s, peak memory under 1.3 times the file, and both about linear in the count.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from survey.splat_inputs import ball, header

# Small, because a child's peak memory starts from its parent's.
BLOCK = 20_000


def write_ply(path: Path, count: int) -> None:
    random = np.random.default_rng(1)
    with path.open("wb") as file:
        file.write(header(count))
        for first in range(0, count, BLOCK):
            file.write(ball(random, min(BLOCK, count - first), count).tobytes())
        os.fsync(file.fileno())


def measure(command: list[str]) -> tuple[float, int]:
    """Seconds, and peak bytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("millions", nargs="*", type=float, default=[1, 3, 10])
    parser.add_argument("--plait", default="build/plait")
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ball.ply")
        command = [arguments.plait, "render", str(path), "--devices", "cpu", "-o", f"{folder}/ball.png"]
        for millions in arguments.millions:
            write_ply(path, round(millions * 1e6))
            times, peaks = zip(*(measure(command) for _ in range(arguments.runs)), strict=True)
            size = path.stat().st_size
            print(
                f"{millions:g}M splats, {size / 1e6:.0f} MB: median {statistics.median(times):.2f} s, "
                f"peak {max(peaks) / 1e6:.0f} MB ({max(peaks) / size:.2f} times the file)"
            )


if __name__ == "__main__":
    main()
