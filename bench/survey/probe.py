"""One job through Python's interface, with the arguments and the reports of probe.c."""

import runpy
import sys

import plait
from survey.stopwatch import now, since

FPS = 30
WARM_MS = 200
MOST_WARM_FRAMES = 50


def load(paths: list[str]) -> plait.Scene:
    start = now()
    if paths[0].endswith(".py"):
        # A Python program has no need of a child process for its renderer.
        scene = plait.Scene()
        scene.add(runpy.run_path(paths[0])["ball"])
    else:
        scene = plait.Scene.load(*paths, plugins=True)
    print("load", *since(start))
    return scene


def render(devices: str, width: str, height: str, frames: str, output: str, *inputs: str) -> None:
    size, count = (int(width), int(height)), int(frames)
    engine = plait.Engine(load(list(inputs)), devices, precision="full" if len(inputs) > 1 else "auto")
    writing = (0.0, 0.0)
    for number in range(count):
        frame = engine.render(size, time=number / FPS)
        start = now()
        frame.save(output % number if count > 1 else output)
        writing = since(start, writing)
    print("write", *writing)
    first, times = now(), list[tuple[float, float]]()
    while not times or (len(times) < MOST_WARM_FRAMES and since(first)[0] < WARM_MS):
        start = now()
        engine.render(size, time=(count + len(times)) / FPS)
        times.append(since(start))
    print("frame", *min(times))
    print("extra", *since(first))


if __name__ == "__main__":
    if len(sys.argv) == 2:
        load(sys.argv[1:])
    else:
        render(*sys.argv[1:])
