#!/usr/bin/env python3
"""Time a scene on the CPU with each instruction set on one thread, and with the widest on two.

python3 bench/cpu_compare.py --plait build/plait playbot.json
"""

import argparse
import json
import os
import subprocess
from pathlib import Path

VECTOR_TARGET = 4.0
THREAD_TARGET = 1.8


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
    parser.add_argument("--frames", default="10")
    arguments = parser.parse_args()
    cores, apart = two_cores()

    times: dict[str, float] = {}
    for simd in ("none", "baseline", "avx2", "avx512"):
        # plait falls back to what the CPU has, which must not be timed under this name.
        if f"({simd})" not in ask(arguments, simd, cores, "devices"):
            print(f"{simd:9} not on this CPU")
            continue
        times[simd] = frame_ms(arguments, simd, cores[:1])
        target = f" (target {VECTOR_TARGET})" if simd.startswith("avx") else ""
        print(f"{simd:9} 1 thread  {times[simd]:8.1f} ms {next(iter(times.values())) / times[simd]:5.2f}x{target}")
    if len(cores) == 2:
        simd = list(times)[-1]
        both_ms = frame_ms(arguments, simd, cores)
        remark = "" if apart else ", on two threads of one physical core"
        print(f"{simd:9} 2 threads {both_ms:8.1f} ms {times[simd] / both_ms:5.2f}x (target {THREAD_TARGET}){remark}")


if __name__ == "__main__":
    main()
