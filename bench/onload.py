#!/usr/bin/env python3
"""Frame rate and latency of each way to give a CPU work, beside a GPU alone.

python3 bench/onload.py cuda:0/8+ scene.json

The scene should have post effects and moving shadows. Its last layer is the one that moves to the CPU. `own-rate`
needs live frames, which are paced, so its rate is the one that their length would allow.
"""

import argparse
import json
import subprocess
from typing import Any


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("gpu")
    parser.add_argument("scene")
    parser.add_argument("--plait", default="build/plait")
    parser.add_argument("--size", default="1920x1080")
    parser.add_argument("--frames", default="100")
    parser.add_argument("--ways", nargs="+", default=["layer", "post", "shadows", "own-rate", "rows", "auto"])
    arguments = parser.parse_args()

    def bench(devices: str, *options: str) -> Any:
        sizes = ["--size", arguments.size, "--frames", arguments.frames]
        command = [arguments.plait, "bench", arguments.scene, "--json", "--devices", devices, *sizes, *options]
        return json.loads(subprocess.check_output(command))

    alone = bench(arguments.gpu)
    for way in ["the GPU alone", *arguments.ways]:
        live = ["--fps", "72", "--quality", "1"] if way == "own-rate" else []
        report = bench(f"{arguments.gpu},cpu", "--onload", way, *live) if way in arguments.ways else alone
        if live:
            report["fps"] = 1e3 / report["frame_ms"]["median"]
        rates = f"{report['fps']:7.1f} FPS ({report['fps'] / alone['fps']:.3f} times)"
        busy = ", ".join(f"{device['busy_ms']:.2f}" for device in report["devices"])
        print(f"{way:14} {rates}, latency {report['frame_ms']['median']:6.2f} ms; busy {busy}", flush=True)


if __name__ == "__main__":
    main()
