"""Matte shapes under several lights, relit and path traced."""

from pathlib import Path

import numpy as np
from support.avatars import write_ring
from support.samples import write_scene

import plait

SHAPES = {"ball": (0, 1), "torus": (0.65, 0.35)}
CAMERA = {"position": [0, 0, 4], "look_at": [0, 0, 0], "fov_y": 32}
DARK = [0, 0, 0]
LIGHTS = {
    "sun and sky": {},
    "sun": {"sun_direction": [0.8, 0.3, 0.5], "ambient_color": DARK},
    "sky": {"sun_color": DARK, "ambient_color": [0.9, 1, 1.1]},
    "environment": {"sun_color": DARK, "environment": "sky.hdr"},
}
TURN = {"rotation": [0.4, 0.1, 0.3, 0.86]}


def draw(device, *elements, size=64, **settings):
    scene = plait.Scene.load(write_scene("scene.json", *elements, **{"camera": CAMERA, **settings}))
    return np.array(plait.render(scene, (size, size), devices=device, precision="full"))


def linear(picture):
    encoded = picture[..., :3] / picture[..., 3:4].clip(1e-6)
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


def write_sky(path):
    down, around = np.meshgrid(np.linspace(0, np.pi, 16), np.linspace(0, 2 * np.pi, 32), indexing="ij")
    colors = [
        1 + 0.9 * np.sin(down) * np.sin(around),
        1 + 0.9 * np.cos(down),
        0.3 + 1.5 * (np.sin(down) * np.cos(around)) ** 2,
    ]
    texels = np.stack([*np.multiply(colors, 128), 129 + 0 * down], -1).astype("u1")
    Path(path).write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 16 +X 32\n" + texels.tobytes())


def relighting_error(device, shape, lights, size, samples):
    """The mean absolute difference in linear light, over the path tracer's mean."""
    write_sky("sky.hdr")
    element = {"file": write_ring("shape.obj", *SHAPES[shape]), **TURN}
    settings = {"lights": LIGHTS[lights], "size": size}
    traced = draw(
        device, {**element, "renderer": "raytrace", "options": {"samples": samples, "bounces": 6}}, **settings
    )
    relit = draw(device, {**element, "renderer": "avatar", "options": {"relight": True}}, **settings)
    solid = traced[..., 3] > 0.999
    assert solid.mean() > 0.2
    return np.abs(linear(relit) - linear(traced))[solid].mean() / linear(traced)[solid].mean()
