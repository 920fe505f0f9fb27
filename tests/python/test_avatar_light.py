from pathlib import Path

import numpy as np
import pytest
from support.avatars import write_ring
from support.program import run
from support.relighting import CAMERA, LIGHTS, SHAPES, TURN, draw, linear, relighting_error
from support.samples import psnr, write_scene, write_sky

import plait


@pytest.mark.parametrize("lights", LIGHTS)
@pytest.mark.parametrize("shape", SHAPES)
def test_relighting_agrees_with_the_path_tracer(device, shape, lights):
    # In so small a picture, splats move a hard shadow's edge by enough to count.
    limit = 0.12 if (shape, lights) == ("torus", "sun") else 0.05
    assert relighting_error(device, shape, lights, size=96, samples=128) < limit


@pytest.mark.parametrize("lights", ["sun", "environment"])
def test_highlights_are_the_mesh_renderers(device, lights):
    write_sky("sky.hdr")
    matte = {"file": write_ring("ball.obj", 0, 1, "Kd 0.1 0.1 0.1\nKs 0 0 0"), **TURN}
    dull = draw("cpu", matte, lights=LIGHTS[lights])
    shiny = {**matte, "file": write_ring("ball.obj", 0, 1, "Kd 0.1 0.1 0.1\nKs 0.5 0.5 0.5\nNs 100")}
    mesh = draw("cpu", {**shiny, "options": {"occlusion": False}}, lights=LIGHTS[lights])
    relit = draw(device, {**shiny, "renderer": "avatar", "options": {"relight": True}}, lights=LIGHTS[lights])
    inside = np.hypot(*np.indices((64, 64)) - 31.5) < 24
    assert psnr(relit[inside], mesh[inside]) > psnr(dull[inside], mesh[inside]) + 6


def test_a_file_without_shadows_gets_softer_ones_from_its_transfer():
    run("avatar", "make", write_ring("torus.obj", 0.65, 0.35), "--count", 20000, "-o", "a.safetensors")
    whole = Path("a.safetensors").read_bytes()
    Path("b.safetensors").write_bytes(whole.replace(b"materials.shadows", b"materials.ignored"))
    baked, guessed = (
        draw("cpu", {"file": f"{name}.safetensors", "options": {"relight": True}, **TURN}, lights=LIGHTS["sun"])
        for name in "ab"
    )
    assert 24 < psnr(baked, guessed) < 50


def write_wall(path, color):
    """It glows, and fills the half of the world beyond x = 2."""
    Path("wall.mtl").write_text("newmtl glow\nKd 0 0 0\nKe {} {} {}\n".format(*color))
    corners = "".join(f"v 2 {y} {z}\n" for y, z in [(-900, -900), (-900, 900), (900, 900), (900, -900)])
    Path(path).write_text(f"mtllib wall.mtl\nusemtl glow\n{corners}f 1 2 3 4\n")
    return {"file": path}


def test_a_probe_sees_a_wall_that_also_hides_the_sun(device):
    run(
        "avatar",
        "make",
        write_ring("ball.obj", 0, 1, "Kd 0.5 0.5 0.5\nKs 0 0 0"),
        "--count",
        50000,
        "-o",
        "ball.safetensors",
    )
    ball = {"file": "ball.safetensors", "options": {"relight": "probe"}, **TURN}
    lights = {"sun_direction": [1, 0.2, 0.3], "ambient_color": [0, 0, 0.6]}
    scene = plait.Scene.load(
        write_scene("scene.json", ball, write_wall("wall.obj", (0.8, 0, 0)), camera=CAMERA, lights=lights)
    )
    row = linear(np.array(plait.render(scene, (64, 64), devices=device, precision="full")))[32, 10:54]
    slopes = (np.arange(10, 54) - 31.5) / 32 * np.tan(np.radians(16))
    facing_wall = slopes * (4 - np.sqrt(16 - 15 * (1 + slopes**2))) / (1 + slopes**2)
    wanted = 0.5 * np.stack([0.8 * (1 + facing_wall) / 2, 0 * slopes, 0.6 * (1 - facing_wall) / 2], 1)
    np.testing.assert_allclose(row, wanted, atol=0.012)

    scene.elements[0].position = (5, 0, 0)
    scene.set_camera((5, 0, 4), (5, 0, 0), fov_y=32)
    beyond = linear(np.array(plait.render(scene, (64, 64), devices=device)))[32]
    assert beyond[50, 1] > 0.2, "the sun gets there now"


def test_a_soft_shadow_falls_where_the_sun_says(device):
    Path("floor.obj").write_text("v -9 0 -9\nv -9 0 9\nv 9 0 9\nv 9 0 -9\nf 1 2 3 4\n")
    run("avatar", "make", write_ring("ball.obj", 0, 0.5), "--count", 20000, "-o", "ball.safetensors")
    camera = {"position": [0, 6, 0], "look_at": [0, 0, 0], "up": [0, 0, -1], "fov_y": 60}
    settings = {"camera": camera, "lights": {"sun_direction": [-1, 1, 0.5]}, "size": 131}

    def picture(device, **options):
        ball = {"file": "ball.safetensors", "position": [0, 1.5, 0], "options": options}
        return draw(device, ball, {"file": "floor.obj"}, **settings)

    plain, shaded = picture(device), picture(device, shadow=0.6)
    assert psnr(shaded, picture("cpu", shadow=0.6)) > 45
    np.testing.assert_array_equal(shaded[..., 3:], plain[..., 3:])
    darkness = 1 - shaded[..., 0] / plain[..., 0]
    assert darkness[plain[..., 4] < 4.6].max() < 1e-6, "it does not shade itself"
    pixel = 12 * np.tan(np.radians(30)) / 131
    z, x = (np.indices(darkness.shape) - 65) * pixel
    assert [np.average(axis, weights=darkness.clip(0)) for axis in (x, z)] == pytest.approx([1.5, -0.75], abs=0.08)
    assert darkness.max() == pytest.approx(0.6, abs=0.02)
    assert 1 < darkness.sum() / 0.6 * pixel**2 / (np.pi * 0.25 * 1.5) < 2
    assert ((darkness > 0.1) & (darkness < 0.5)).sum() > 0.25 * (darkness > 0.5).sum(), "its edge is soft"
