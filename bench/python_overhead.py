#!/usr/bin/env python3
"""Time what the Python package adds: to each call of a renderer, and to a frame of built-in renderers.

    python3 bench/python_overhead.py --plait build/plait --devices cuda:0 playbot.json

Targets: under 0.15 ms a call, and a frame within 3% of C's. On a GPU it needs PyTorch.
"""

import argparse
import functools
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import plait

ROUNDS = 3


def median_ms(action: Callable[[], Any], count: int) -> float:
    times = []
    for _ in range(count + count // 4):
        start = time.perf_counter()
        action()
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times[-count:])


def ones(device: str, *shape: int) -> Any:
    if device == "cpu":
        return np.ones(shape, np.float32)
    import torch

    return torch.ones(shape, device=device)


def idle_frame_ms(devices: str, side: int, renderers: int) -> float:
    """Of renderers that do no work of their own: they return the same three arrays."""

    def setup(device: str) -> tuple[Any, ...]:
        return ones(device, side, side, 3), ones(device, side, side), ones(device, side, side)

    scene = plait.Scene()
    for _ in range(renderers):
        scene.add(plait.Renderer(lambda view: view.state, setup=setup))
    with plait.Engine(scene, devices) as engine:
        return median_ms(lambda: engine.render((side, side)), 100)


def compare_frames(arguments: argparse.Namespace) -> None:
    side = arguments.side
    options = ["--devices", arguments.devices, "--size", f"{side}x{side}", "--frames", str(arguments.frames)]
    command = [arguments.plait, "bench", arguments.scene, "--stereo", "--still", "--json", *options]
    with plait.Engine(plait.Scene.load(arguments.scene), arguments.devices) as engine:
        frame = functools.partial(engine.render, (side, side), stereo=True)
        rounds = [
            (json.loads(subprocess.check_output(command))["frame_ms"]["median"], median_ms(frame, arguments.frames))
            for _ in range(ROUNDS)
        ]
        # Two processes can differ by more than the package costs, so the same frames are also timed from both sides.
        inner_times: list[float] = []
        outer_ms = median_ms(lambda: inner_times.append(frame().frame_ms), arguments.frames)
    inner_ms = statistics.median(inner_times[-arguments.frames :])
    print(f"the same frames: {inner_ms:.4f} ms in C, {outer_ms:.4f} ms in Python ({outer_ms / inner_ms - 1:+.1%})")
    c_ms, python_ms = (min(times) for times in zip(*rounds, strict=True))
    print(f"a stereo frame: {c_ms:.4f} ms from C, {python_ms:.4f} ms from Python ({python_ms / c_ms - 1:+.1%})")


def time_splats(device: str, count: int = 1_000_000) -> None:
    tensors = [ones(device, count, *shape) for shape in ([3], [4], [3], [], [16, 3])]
    splats = plait.Splats(*tensors)
    print(f"Splats.update, {count} of degree 3 on {device}: {median_ms(lambda: splats.update(*tensors), 4):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scene")
    parser.add_argument("--plait", default="build/plait")
    parser.add_argument("--devices", default="cpu", help="one whole device")
    parser.add_argument("--side", type=int, default=2048)
    parser.add_argument("--frames", type=int, default=200)
    arguments = parser.parse_args()
    for side in (32, arguments.side):
        one, five = (idle_frame_ms(arguments.devices, side, count) for count in (1, 5))
        print(f"a call at {side}x{side}, with storing and compositing its layer: {(five - one) / 4:.4f} ms")
    compare_frames(arguments)
    time_splats(arguments.devices)


if __name__ == "__main__":
    main()
