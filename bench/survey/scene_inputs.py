"""Generated radiance fields, layers and scene files."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from support.exr import write_exr

from survey import mesh_inputs, splat_inputs
from survey.inputs import Input, Order, clouds, save

FILM_LAYERS = 6
LAYER_PIXEL_BYTES = 20


def snapshot(order: Order, name: str) -> str:
    settings = order.pick(10, 21), order.pick(1, 16)
    subprocess.run([order.build / "bench/survey_snapshot", name, *map(str, settings)], check=True)
    return f"2^{settings[0]} entries"


def ingp(order: Order) -> Input:
    return Input(["field.ingp"], snapshot(order, "field.ingp"), [("gzip", "field.ingp")])


def msgpack(order: Order) -> Input:
    name = "field.msgpack"
    return Input([name], snapshot(order, name), [("read", name), ("fill", Path(name).stat().st_size)])


def layer(order: Order, width: int, height: int) -> Any:
    """Clouds in an ellipse with a soft edge."""
    colors = clouds(order.random, width, height) / np.float32(255)
    down, across = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    alpha = (12 - 10 * (down**2 + across**2)).clip(0, 1).astype("f4")[..., None]
    return np.concatenate([colors * alpha, alpha, (alpha > 0) * (1 + 3 * colors[..., :1])], -1)


def layers_in(names: list[str], size: tuple[int, int]) -> Input:
    steps: mesh_inputs.Steps = [("read", name) for name in names]
    steps.append(("fill", len(names) * LAYER_PIXEL_BYTES * size[0] * size[1]))
    return Input(names, f"{len(names)} of {size[0]} x {size[1]}".removeprefix("1 of "), steps, size)


def npy(order: Order, count: int = 1) -> Input:
    size = order.pick(64, 4096), order.pick(64, 2048)
    for index in range(count):
        np.save(f"layer{index}.npy", layer(order, *size))
    return layers_in([f"layer{index}.npy" for index in range(count)], size)


def three_layers(order: Order) -> Input:
    return npy(order, 3)


def exr(order: Order) -> Input:
    size = order.pick(64, 4096), order.pick(64, 2048)
    pixels = layer(order, *size).astype("f2")
    write_exr("layer.exr", {name: pixels[..., index].copy() for index, name in enumerate("RGBAZ")})
    return layers_in(["layer.exr"], size)


def film(order: Order) -> Input:
    """A few layers that pan, as a sequence."""
    size = order.pick(64, 1920), order.pick(64, 1080)
    pixels = layer(order, *size)
    for index in range(FILM_LAYERS):
        np.save(f"layer{index}.npy", np.roll(pixels, 5 * index, 1))
    return replace(layers_in([f"layer{index}.npy" for index in range(FILM_LAYERS)], size), files=["layer%d.npy"])


def write_scene(*elements: dict[str, Any], **members: Any) -> str:
    return save("scene.json", json.dumps({"elements": elements, **members}).encode())


def many_elements(order: Order, count: int = 50_000, layers: bool = False) -> Input:
    name = splat_inputs.splat(replace(order, huge=False)).files[0]
    places = order.random.uniform(-30, 30, (order.pick(2, count), 3)).round(3).tolist()
    elements = [{"file": name, "position": place} | ({"layer": str(place)} if layers else {}) for place in places]
    return Input([write_scene(*elements)], f"{len(places):,} elements", [("digits", "scene.json")])


def many_layers(order: Order) -> Input:
    return replace(many_elements(order, 40, layers=True), size=(32, 32))


def traced(order: Order, options: dict[str, Any] | None = None) -> Input:
    model = mesh_inputs.glb(order)
    element = {"file": model.files[0], "renderer": "raytrace", "options": options or {}}
    return replace(model, files=[write_scene(element)])


def crowd(order: Order) -> Input:
    count = order.pick(2, 20_000)
    options = {"count": count, "seed": int(order.random.integers(1000)), "wearables": ["hat", "skirt", "backpack"]}
    camera = {"position": [0, order.pick(1, 6), order.pick(3, 20)], "look_at": [0, 0, 0], "fov_y": 70}
    return Input([write_scene({"renderer": "crowd", "options": options}, camera=camera)], f"{count:,} avatars")


def particles(order: Order) -> Input:
    count = order.pick(100, 3_000_000)
    options = {"count": count, "seed": int(order.random.integers(1000)), "preset": "confetti"}
    return Input([write_scene({"renderer": "particles", "options": options})], f"{count:,} particles")
