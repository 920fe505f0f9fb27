#!/usr/bin/env python3
"""Time a scene on the CPU with each instruction set on one thread, and with the widest on two.

python3 bench/cpu_compare.py --plait build/plait playbot.json
"""

import argparse
import json
import os
import statistics
import subprocess
from pathlib import Path

VECTOR_TARGET = 4.0
THREAD_TARGET = 1.8
INSTRUCTION_SETS = ("none", "baseline", "avx2", "avx512")


def ask(arguments: argparse.Namespace, simd: str, cores: list[int], *command: str) -> str:
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cores)), arguments.plait, *command, "--json"]
    return subprocess.check_output(pinned, env={**os.environ, "PLAIT_SIMD": simd}, text=True)


def frame_ms(arguments: argparse.Namespace, simd: str, cores: list[int]) -> float:
    options = ["--devices", "cpu", "--size", arguments.size, "--frames", arguments.frames]
    return float(json.loads(ask(arguments, simd, cores, "bench", arguments.scene, *options))["frame_ms"]["median"])


def two_cores() -> tuple[list[int], bool]:
    """Two that share no physical core, if there are such; and whether there were."""
    first, *others = sorted(os.sched_getaffinity(0))

    def siblings(core: int) -> str:
        return Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list").read_text()

    apart = [core for core in others if siblings(core) != siblings(first)]
    return [first, *(apart or others)[:1]], bool(apart)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("--plait", default="build/plait")
    parser.add_argument("--size", default="1024x1024")
    parser.add_argument("--frames", default="5")
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()
    cores, apart = two_cores()

    # plait falls back to what the CPU has, which must not be timed under another name.
    names = [simd for simd in INSTRUCTION_SETS if f"({simd})" in ask(arguments, simd, cores, "devices")]
    contenders = [(simd, 1) for simd in names] + [(names[-1], 2)] * (len(cores) == 2)
    # They take turns, and ratios are taken within a round, because a shared machine's speed drifts.
    rounds = [
        {(simd, threads): frame_ms(arguments, simd, cores[:threads]) for simd, threads in contenders}
        for _ in range(arguments.rounds)
    ]
    for simd, threads in contenders:
        gains = [times["none" if threads == 1 else simd, 1] / times[simd, threads] for times in rounds]
        target = THREAD_TARGET if threads == 2 else VECTOR_TARGET if simd.startswith("avx") else None
        print(
            f"{simd:9} threads: {threads} {statistics.median(times[simd, threads] for times in rounds):8.1f} ms"
            f" {statistics.median(gains):5.2f}x, from {min(gains):.2f} to {max(gains):.2f}"
            + (f" (target {target})" if target else "")
        )
    if len(cores) == 2 and not apart:
        print("The two threads shared one physical core.")


if __name__ == "__main__":
    main()
