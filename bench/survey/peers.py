"""`peers.py NAME INPUT...` times another library's call for the same job, without its start or its imports."""

import functools
import importlib
import json
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from survey.stopwatch import now, since

Job = Callable[[], object]
ABSENT = "absent"


def library(name: str) -> Any:
    return importlib.import_module(name)


def as_bytes(layer: str) -> Any:
    return np.rint(255 * np.load(layer)[..., :4]).astype("u1")


def plyfile(path: str) -> Job:
    read = library("plyfile").PlyData.read
    # It maps the file, and reads nothing until that is used.
    return lambda: np.array(read(path)["vertex"].data)


def trimesh(path: str) -> Job:
    return functools.partial(library("trimesh").load, path, process=False)


def pillow_read(path: str) -> Job:
    image = library("PIL.Image")
    return lambda: [image.open(each).load() for each in Path(path).parent.glob("texture*")]


def safetensors(path: str) -> Job:
    return functools.partial(library("safetensors.numpy").load_file, path)


def json_read(path: str) -> Job:
    return lambda: json.loads(Path(path).read_text())


def numpy_read(path: str) -> Job:
    return lambda: np.load(path)


def openexr_read(path: str) -> Job:
    return functools.partial(library("OpenEXR").File, path)


def pillow_write(*layers: str) -> Job:
    pictures = [library("PIL.Image").fromarray(as_bytes(layer)) for layer in layers]
    return lambda: [each.save(f"peer{number}.png", compress_level=1) for number, each in enumerate(pictures)]


def numpy_write(layer: str) -> Job:
    return functools.partial(np.save, "peer.npy", np.load(layer))


def openexr_write(layer: str) -> Job:
    exr, pixels = library("OpenEXR"), np.load(layer).astype("f2")
    channels = {name: pixels[..., index].copy() for index, name in enumerate("RGBAZ")}
    return functools.partial(exr.File({"compression": exr.RLE_COMPRESSION}, channels).write, "peer.exr")


def ffmpeg(*layers: str) -> Job:
    """From raw frames in a file, at the settings of plait's films."""
    pictures = {layer: as_bytes(layer) for layer in set(layers)}
    height, width, _ = pictures[layers[0]].shape
    with Path("peer.rgba").open("wb") as file:
        file.writelines(pictures[layer].data for layer in layers)
    command = f"ffmpeg -loglevel error -y -f rawvideo -pix_fmt rgba -s {width}x{height} -r 30 -i peer.rgba"
    command += " -pix_fmt yuv420p -c:v libx264 -preset veryfast -crf 17 peer.mp4"
    return functools.partial(subprocess.run, command.split(), check=True)


def json_write(trace: str) -> Job:
    events = json.loads(Path(trace).read_text())
    return lambda: Path("peer.json").write_text(json.dumps(events))


def numpy_composite(*paths: str) -> Job:
    def composite() -> None:
        layers = np.stack([np.load(path) for path in paths])
        order = np.argsort(np.where(layers[..., 4] > 0, layers[..., 4], np.inf), axis=0)
        result = np.zeros_like(layers[0])
        for layer in np.take_along_axis(layers, order[..., None], axis=0):
            result += (1 - result[..., 3:4]) * layer
        np.save("peer.npy", result)

    return composite


if __name__ == "__main__":
    try:
        job = globals()[sys.argv[1]](*sys.argv[2:])
        start = now()
        job()
        print("peer", *since(start))
    except (ImportError, FileNotFoundError):
        print(ABSENT, 1)
