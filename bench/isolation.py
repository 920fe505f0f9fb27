"""What a child process adds to a frame, and what it gains for renderers that hold the GIL.

python3 bench/isolation.py SCENE [--devices cuda:0]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
from python_overhead import median_ms

import plait

SIZE = (2048, 2048)
HELD_STEPS = 400_000


def hold_the_gil(view: plait.View) -> Any:
    total = 0
    for step in range(HELD_STEPS):
        total += step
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
    described = json.loads(path.read_text())
    scene = plait.Scene(plugins=True)
    for element in described["elements"]:
        scene.add(path.parent / element.pop("file"), **element, process=process)
    scene.set_camera(**described["camera"])
    return scene


def python_scene(name: str, count: int, process: bool) -> plait.Scene:
    scene = plait.Scene(plugins=True)
    for _ in range(count):
        if process:
            scene.add(renderer=f"{__file__}:{name}")
        else:
            scene.add(make_tensors() if name == "make_tensors" else hold_the_gil)
    return scene


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--devices", default="cuda:0")
    given = parser.parse_args()
    pairs = {given.scene.name: [scene_of(given.scene, process) for process in (False, True)]}
    if given.devices.startswith("cuda"):
        pairs["PyTorch tensors"] = [python_scene("make_tensors", 1, process) for process in (False, True)]
    for name, scenes in pairs.items():
        here, apart = (frame_ms(scene, given.devices, SIZE, 400) for scene in scenes)
        print(f"{name}: {here:.3f} ms in plait's process, {apart:.3f} in a child: {apart - here:+.3f}")
    here = min(frame_ms(python_scene("hold_the_gil", 4, False), devices, (64, 64), 12) for devices in ("cpu", "cpu/4"))
    apart = frame_ms(python_scene("hold_the_gil", 4, True), "cpu", (64, 64), 24)
    print(f"four that hold the GIL: {here:.1f} ms in one process, {apart:.1f} in four: {here / apart:.2f} times")


if __name__ == "__main__":
    main()
