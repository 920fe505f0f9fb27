"""What a child process adds to a frame, and what it gains for renderers that hold the GIL.

python3 bench/isolation.py SCENE... [--devices cuda:0]
"""

import argparse
import ctypes
import json
import multiprocessing
from pathlib import Path
from typing import Any

import numpy as np
from python_overhead import median_ms

import plait

SIZE = (2048, 2048)
HELD_STEPS = 400_000
HELD_MICROSECONDS = 15_000


def count_up(steps: int) -> int:
    total = 0
    for step in range(steps):
        total += step
    return total


def hold_the_gil(view: plait.View) -> Any:
    count_up(HELD_STEPS)
    return np.full((view.height, view.width, 5), 0.25, np.float32)


def hold_it_idly(view: plait.View) -> Any:
    """It needs no core, so the machine does not bound it."""
    ctypes.PyDLL(None).usleep(HELD_MICROSECONDS)
    return np.full((view.height, view.width, 5), 0.25, np.float32)


def make_tensors() -> plait.Renderer:
    import torch

    def setup(device: str) -> Any:
        return torch.rand((*SIZE[::-1], 5), device=device)

    return plait.Renderer(lambda view: view.state, setup=setup, runs_on="cuda")


def frame_ms(scene: plait.Scene, devices: str, size: tuple[int, int], count: int) -> float:
    with plait.Engine(scene, devices=devices) as engine:
        return median_ms(lambda: engine.render(size=size, stereo=True), count)


def scene_of(path: Path, process: bool) -> plait.Scene:
    """`process` is for its last element."""
    described = json.loads(path.read_text())
    described["elements"][-1]["process"] = process
    scene = plait.Scene()
    for element in described["elements"]:
        scene.add(path.parent / element.pop("file"), **element)
    scene.set_camera(**described["camera"])
    return scene


def python_scene(name: str, count: int, process: bool) -> plait.Scene:
    scene = plait.Scene(plugins=True)
    for _ in range(count):
        if process:
            scene.add(renderer=f"{__file__}:{name}")
        else:
            scene.add(make_tensors() if name == "make_tensors" else globals()[name])
    return scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path, nargs="*")
    parser.add_argument("--devices", default="cuda:0")
    given = parser.parse_args()
    pairs = {path.name: [scene_of(path, process) for process in (False, True)] for path in given.scenes}
    if given.devices.startswith("cuda"):
        pairs["PyTorch tensors"] = [python_scene("make_tensors", 1, process) for process in (False, True)]
    for name, scenes in pairs.items():
        here, apart = (frame_ms(scene, given.devices, SIZE, 400) for scene in scenes)
        print(f"{name}: {here:.3f} ms in plait's process, {apart:.3f} in a child: {apart - here:+.3f}")
    for name in ("hold_it_idly", "hold_the_gil"):
        here = min(frame_ms(python_scene(name, 4, False), devices, (64, 64), 4) for devices in ("cpu", "cpu/4"))
        apart = frame_ms(python_scene(name, 4, True), "cpu", (64, 64), 16)
        print(f"four that {name}: {here:.1f} ms in one process, {apart:.1f} in four: {here / apart:.2f} times")
    with multiprocessing.get_context("spawn").Pool(4) as pool:
        bare = median_ms(lambda: pool.map(count_up, [2 * HELD_STEPS] * 4, 1), 16)
    print(f"the same loops in four bare processes: {bare:.1f} ms")


if __name__ == "__main__":
    main()
