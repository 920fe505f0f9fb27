"""Path traces an OBJ file of matte surfaces and lamps, such as the Cornell box, with plait and with Mitsuba 3.

python3 bench/mitsuba_compare.py CornellBox-Original.obj    # needs mitsuba and numpy
"""

import argparse
import json
import pathlib
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

import mitsuba
import numpy

Picture = numpy.ndarray[Any, Any]

POSITION = [0, 1, 3.4]
LOOK_AT = [0, 1, 0]
FIELD_DEGREES = 45


def statements(path: pathlib.Path) -> Iterator[tuple[str, list[str]]]:
    for line in path.read_text().splitlines():
        words = line.partition("#")[0].split()
        if words:
            yield words[0], words[1:]


def read_model(path: pathlib.Path) -> dict[str, dict[str, Any]]:
    """Each material's Kd and Ke, and the corners of its triangles."""
    materials: dict[str, dict[str, Any]] = {}
    current: dict[str, Any] = {}
    positions = []
    for key, values in statements(path.with_suffix(".mtl")):
        if key == "newmtl":
            current = materials[values[0]] = {"Ke": [0, 0, 0], "corners": []}
        elif key in ("Kd", "Ke"):
            current[key] = [float(value) for value in values]
    for key, values in statements(path):
        if key == "v":
            positions.append([float(value) for value in values])
        elif key == "usemtl":
            current = materials[values[0]]
        elif key == "f":
            indices = [int(value.split("/")[0]) for value in values]
            face = [positions[index - (index > 0)] for index in indices]
            for second in range(1, len(face) - 1):
                current["corners"] += [face[0], face[second], face[second + 1]]
    return materials


def draw_with_mitsuba(options: argparse.Namespace, folder: pathlib.Path, seed: int) -> tuple[Picture, float]:
    scene = {
        "type": "scene",
        "integrator": {"type": "path", "max_depth": options.bounces + 2},
        "sensor": {
            "type": "perspective",
            "fov": FIELD_DEGREES,
            "to_world": mitsuba.ScalarTransform4f().look_at(POSITION, LOOK_AT, [0, 1, 0]),
            "film": {"type": "hdrfilm", "width": options.size, "height": options.size, "rfilter": {"type": "box"}},
        },
    }
    for name, material in read_model(options.model).items():
        path = folder / f"{name}.obj"
        lines = [f"v {x} {y} {z}" for x, y, z in material["corners"]]
        lines += [f"f {first + 1} {first + 2} {first + 3}" for first in range(0, len(lines), 3)]
        path.write_text("\n".join(lines) + "\n")
        matte = {"type": "diffuse", "reflectance": {"type": "rgb", "value": material["Kd"]}}
        shape: dict[str, Any] = {
            "type": "obj",
            "filename": str(path),
            "face_normals": True,
            "bsdf": {"type": "twosided", "a": matte},
        }
        if any(material["Ke"]):
            shape["emitter"] = {"type": "area", "radiance": {"type": "rgb", "value": material["Ke"]}}
        scene[f"shape_{name}"] = shape
    loaded = mitsuba.load_dict(scene)
    start = time.perf_counter()
    picture = numpy.array(mitsuba.render(loaded, spp=options.samples, seed=seed))
    return picture, time.perf_counter() - start


def draw_with_plait(options: argparse.Namespace, folder: pathlib.Path) -> tuple[Picture, float]:
    """The time includes starting the program and loading the model."""
    settings = {"samples": options.samples, "bounces": options.bounces}
    scene = {
        "camera": {"position": POSITION, "look_at": LOOK_AT, "fov_y": FIELD_DEGREES},
        "lights": {"sun_color": [0, 0, 0], "ambient_color": [0, 0, 0]},
        "elements": [{"file": str(options.model.resolve()), "renderer": "raytrace", "options": settings}],
    }
    (folder / "scene.json").write_text(json.dumps(scene))
    command = [options.program, "render", folder / "scene.json", "-o", folder / "plait.npy", "--precision", "full"]
    start = time.perf_counter()
    subprocess.run([*command, "--size", f"{options.size}x{options.size}", "--devices", options.devices], check=True)
    seconds = time.perf_counter() - start
    layer = numpy.load(folder / "plait.npy")
    alpha = layer[..., 3:4]
    encoded = layer[..., :3] / numpy.maximum(alpha, 1e-9)
    return alpha * numpy.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4), seconds


def mean_error(picture: Picture, reference: Picture) -> float:
    """In linear light clipped to 1, so that the lamp's own pixels don't outweigh the room's."""
    picture, reference = numpy.minimum(picture, 1), numpy.minimum(reference, 1)
    return float(numpy.abs(picture - reference).mean() / reference.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=pathlib.Path)
    parser.add_argument("--program", default="build/plait")
    parser.add_argument("--devices", default="cpu")
    parser.add_argument("--variant", default="scalar_rgb")
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--samples", type=int, default=4096)
    parser.add_argument("--bounces", type=int, default=8)
    options = parser.parse_args()
    mitsuba.set_variant(options.variant)
    with tempfile.TemporaryDirectory() as name:
        ours, our_seconds = draw_with_plait(options, pathlib.Path(name))
        theirs, first_seconds = draw_with_mitsuba(options, pathlib.Path(name), 0)
        again, second_seconds = draw_with_mitsuba(options, pathlib.Path(name), 1)
    print(f"mean error against Mitsuba {mitsuba.__version__}: {mean_error(ours, theirs):.2%}")
    print(f"between two of its own pictures: {mean_error(again, theirs):.2%}")
    print(f"plait's mean light over Mitsuba's: {ours.mean() / theirs.mean():.4f}")
    speed = min(first_seconds, second_seconds) / our_seconds
    print(f"plait's samples a second over those of {options.variant}: {speed:.1f}")


if __name__ == "__main__":
    main()
