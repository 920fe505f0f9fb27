"""Matte shapes under several lights, relit and path traced."""

import numpy as np
from support.avatars import write_ring
from support.samples import write_scene, write_sky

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
