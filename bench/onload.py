#!/usr/bin/env python3
"""Frame rate and latency of each way to give a CPU work, beside a GPU alone.

python3 bench/onload.py cuda:0/8+ scene.json

The scene should have post effects and moving shadows. Its last layer is the one that moves to the CPU. `own-rate`
needs live frames, which are paced, so its rate is the one that their length would allow.
"""

import argparse
import json
import statistics
import subprocess
from typing import Any


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gpu")
    parser.add_argument("scene")
    parser.add_argument("--plait", default="build/plait")
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", default="100")
    parser.add_argument("--rounds", type=int, default=1, help="turns of the GPU alone and each way; prints the median")
    parser.add_argument("--ways", nargs="+", default=["layer", "post", "shadows", "own-rate", "rows", "auto"])
    arguments = parser.parse_args()

    def bench(devices: str, *options: str) -> Any:
        sizes = ["--size", arguments.size, "--frames", arguments.frames]
        command = [arguments.plait, "bench", arguments.scene, "--json", "--devices", devices, *sizes, *options]
        return json.loads(subprocess.check_output(command))

    def measure(way: str) -> Any:
        if way not in arguments.ways:
            return bench(arguments.gpu)
        live = ["--fps", "72", "--quality", "1"] if way == "own-rate" else []
        report = bench(f"{arguments.gpu},cpu", "--onload", way, *live)
        return report | {"fps": 1e3 / report["frame_ms"]["median"]} if live else report

    ways = ["the GPU alone", *arguments.ways]
    rounds = [[measure(way) for way in ways] for _ in range(arguments.rounds)]
    alone_fps = statistics.median_high(reports[0]["fps"] for reports in rounds)
    for way, reports in zip(ways, zip(*rounds, strict=True), strict=True):
        report = sorted(reports, key=lambda each: each["fps"])[len(reports) // 2]
        rates = f"{report['fps']:7.1f} FPS ({report['fps'] / alone_fps:.3f} times)"
        busy = ", ".join(f"{device['busy_ms']:.2f}" for device in report["devices"])
        print(f"{way:14} {rates}, latency {report['frame_ms']['median']:6.2f} ms; busy {busy}", flush=True)


if __name__ == "__main__":
    main()
