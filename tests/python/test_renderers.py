import threading
import traceback
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy_ball import ball as fog
from support import program
from support.samples import ball, blob, psnr, write_ply

import plait

SIZE = (75, 50)
TANGENTS = (-0.313, 0.52, -0.41, 0.29)
BOUNDS = ([-0.5] * 3, [0.5] * 3)
EXPECTED = ball(SIZE, TANGENTS)


def draw(view):
    """The reference ball, for a camera that looks down -Z."""
    x, y = view.cx / view.fx, view.cy / view.fy
    tangents = (-x, view.width / view.fx - x, y - view.height / view.fy, y)
    return ball((view.width, view.height), tangents, view.position).astype(np.float32)


def render(renderer, devices="cpu", size=SIZE, **placement):
    scene = plait.Scene()
    scene.set_camera((0, 0, 2), tangents=TANGENTS)
    scene.add(renderer, **placement)
    return plait.render(scene, size, devices=devices, split="even", precision="full")


def split(picture):
    return picture[..., :3], picture[..., 3], picture[..., 4]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("form", "declared", "tolerance"),
    [
        (lambda p: p, {}, 1e-4),
        (lambda p: p, {"parts": True}, 1e-4),
        (lambda p: p, {"parts": True, "margin": 3}, 1e-4),
        (split, {}, 1e-4),
        (lambda p: [part.copy() for part in split(p)], {}, 1e-4),
        (lambda p: (p[None, ..., :4], None, p[..., 4:]), {}, 1e-4),
        (lambda p: split(p.reshape(-1, 5)), {}, 1e-4),
        (lambda p: p[::-1, ::-1].copy()[::-1, ::-1], {}, 1e-4),
        (lambda p: p.transpose(2, 0, 1).copy(), {"channels_first": True}, 1e-4),
        (lambda p: p.astype(np.float64), {}, 1e-4),
        (lambda p: p.astype(np.float16), {}, 2e-3),
        (lambda p: ((p[..., :4] * 255).round().astype(np.uint8), None, p[..., 4]), {}, 3e-3),
        (read_only, {}, 1e-4),
        (lambda p: (p[..., :3] / p[..., 3:4].clip(1e-9), p[..., 3], p[..., 4]), {"straight_alpha": True}, 1e-4),
    ],
)
def test_forms_of_a_result(device, form, declared, tolerance):
    picture = render(plait.Renderer(lambda view: form(draw(view)), **declared), f"{device}/2")
    solid = EXPECTED[..., 3] > 0.01
    np.testing.assert_allclose(picture[..., :4], EXPECTED[..., :4], atol=tolerance)
    np.testing.assert_allclose(picture[solid], EXPECTED[solid], atol=tolerance)


def test_linear_light_and_ray_distance(device):
    def wall(view):
        distance = 3 * np.linalg.norm(view.rays()[1], axis=-1)
        return np.full((view.height, view.width, 3), 0.5 * 0.214041), np.full_like(distance, 0.5), distance

    picture = render(plait.Renderer(wall, linear_light=True, ray_distance=True), device)
    np.testing.assert_allclose(picture, np.broadcast_to([0.25, 0.25, 0.25, 0.5, 3], picture.shape), atol=1e-4)


def test_without_alpha_what_has_a_depth_is_solid():
    picture = render(lambda view: (np.ones((50, 75, 3)), None, np.where(EXPECTED[..., 3] > 0, 2, np.inf)))
    np.testing.assert_array_equal(picture, (EXPECTED[..., 3:4] > 0) * [1, 1, 1, 1, 2])


def test_with_no_depth_and_no_bounds_it_is_a_backdrop():
    scene = plait.Scene()
    scene.add(lambda view: np.ones((view.height, view.width, 3)) * [0, 0, 1])
    scene.add(write_ply("blob.ply", [blob(color=(1, 0, 0))]))
    np.testing.assert_allclose(plait.render(scene, (63, 63))[31, 31, :4], [0.8, 0, 0.2, 1], atol=0.02)


def test_a_renderer_with_every_limit(device):
    def limited(view):
        assert (view.rect, view.cx, view.cy, view.stream) == ((0, 0, 256, 192), 128, 96, None)
        return draw(view)[..., :3].transpose(2, 0, 1)

    limits = {"centered": True, "size": (256, 192), "default_stream": True, "channels_first": True}
    picture = render(plait.Renderer(limited, bounds=BOUNDS, **limits), f"{device}/2")
    np.testing.assert_allclose(picture[..., :3], EXPECTED[..., :3], atol=0.04)
    assert (picture[20, 28, 3:].tolist(), picture[20, 70, 3:].tolist()) == ([1, 2], [0, 0])


def test_a_centred_view_is_only_cropped_where_pixels_line_up():
    scene = plait.Scene()
    tangents = (-0.3, 0.45, -0.35, 0.15)
    scene.set_camera((0, 0, 2), tangents=tangents)
    scene.add(plait.Renderer(draw, centered=True))
    picture = plait.render(scene, SIZE, devices="cpu", precision="full")
    np.testing.assert_allclose(picture[..., :4], ball(SIZE, tangents)[..., :4], atol=1e-4)


def test_the_placement_is_taken_out_of_the_view():
    # Twice the size and twice as far looks the same.
    picture = render(plait.Renderer(draw, bounds=BOUNDS), position=(0, 0, -2), scale=2)
    np.testing.assert_allclose(picture, EXPECTED * [1, 1, 1, 1, 2], atol=1e-4)


def test_the_matrices_and_rays_agree():
    views = []
    scene = plait.Scene()
    scene.set_camera((1, 2, 3), (0, 1, 0), tangents=TANGENTS, near=0.3)
    renderer = plait.Renderer(lambda view: views.append(view) or np.zeros((view.height, view.width, 3)), parts=True)
    scene.add(renderer, up="+z", scale=3, position=(1, 0, 0)).set_code(np.array([1, 2.5]))
    plait.render(scene, SIZE, devices="cpu/2", split="even", time=7, quality=0.5)
    view = max(views, key=lambda view: view.rect)
    assert (view.time, view.quality, view.code.tolist(), view.near) == (7, 0.5, [1, 2.5], pytest.approx(0.1))
    assert view.rect[1] > 0

    origin, directions = view.rays()
    np.testing.assert_allclose(origin, [0, -1, 2 / 3], atol=1e-6)
    np.testing.assert_array_equal(directions, view.whole.rays()[1][view.rect[1] : view.rect[1] + view.height])
    np.testing.assert_allclose(np.linalg.norm(view.rays(normalized=True)[1], axis=-1), 1, atol=1e-6)
    point = np.append(origin + 4 * directions[5, 20], 1)
    np.testing.assert_allclose(view.intrinsics() @ (view.world_to_camera() @ point)[:3], [82, 22, 4], atol=1e-3)
    clip = view.projection(far=4) @ view.world_to_camera("opengl") @ point
    np.testing.assert_allclose(clip / 4, [41 / view.width - 1, 1 - 11 / view.height, 1, 1], atol=1e-5)
    for convention in ("opencv", "opengl"):
        np.testing.assert_allclose(
            view.camera_to_world(convention) @ view.world_to_camera(convention), np.eye(4), atol=1e-6
        )


def test_setup_runs_once_for_each_device(device):
    names = []
    scene = plait.Scene()
    renderer = plait.Renderer(
        lambda view: draw(view) * view.state, setup=lambda name: names.append(name) or 1, parts=True
    )
    scene.add(renderer)
    scene.add(renderer)
    for _ in range(2):
        plait.render(scene, (64, 64), stereo=True, devices=f"{device}/2", split="even")
    assert names == [device, device]


def test_an_exception_reaches_the_caller():
    def fragile(view):
        return draw(view) * (1 // int(view.time))

    scene = plait.Scene()
    scene.add(plait.Renderer(fragile, parts=True))
    with pytest.raises(ZeroDivisionError) as caught:
        plait.render(scene, SIZE, devices="cpu/2")
    assert traceback.extract_tb(caught.tb)[-1].name == "fragile"
    assert plait.render(scene, SIZE, devices="cpu/2", time=1)[..., 3].max() == 1


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda view: None, "no colour"),
        (lambda view: "red", "not str"),
        (lambda view: np.zeros((3, 50, 75)), "set channels_first"),
        (lambda view: (np.zeros((50, 75, 4)), np.zeros((50, 75))), "alpha twice"),
        (lambda view: (np.zeros((50, 75, 5)), None, np.zeros((50, 75))), "depth twice"),
        (lambda view: np.zeros((75, 50, 3)), r"\[75, 50, 3\], but the view has 50 rows of 75"),
        (lambda view: np.zeros((50, 75)), "it needs red, green and blue"),
        (lambda view: (np.zeros((50, 75, 3)), 1.0), "alpha must be a NumPy array"),
        (lambda view: (np.zeros((50, 75, 3)), np.zeros(7)), "the alpha that it returned"),
        (lambda view: np.zeros((50, 75, 3), np.int64), "convert it to float32"),
    ],
)
def test_a_wrong_result(function, cause):
    with pytest.raises((plait.Error, TypeError), match=cause):
        render(function)


def test_using_the_scene_while_drawing_is_refused():
    scene = plait.Scene()
    scene.add(lambda view: scene.set_background(0, 0, 0))
    with pytest.raises(plait.Error, match="while it draws"):
        plait.render(scene, SIZE)


def test_the_numpy_example(device):
    whole, parts = (render(fog, name) for name in (device, f"{device}/3"))
    assert whole[..., 3].max() == pytest.approx(1 - np.exp(-4), abs=1e-3)
    assert psnr(whole, parts) > 100
    assert "ball: no mistakes" in program.run("check", program.ROOT / "examples/numpy_ball.py").stdout


@pytest.mark.parametrize(
    ("change", "declared", "finding"),
    [
        (lambda c, a, d: (c, a, d), {"straight_alpha": True}, "applied twice"),
        (lambda c, a, d: (c + 1 - a[..., None], a, d), {"bounds": None}, "a background is baked in"),
        (lambda c, a, d: (c, a, d * a), {}, "multiplied by alpha"),
        (lambda c, a, d: (c, a, -d), {}, "0 or negative"),
        (lambda c, a, d: (c, a, 0 * d + 2), {}, "one fixed number"),
        (lambda c, a, d: (255 * c, a, d), {}, "white is 1"),
        (lambda c, a, d: (c, 255 * a, d), {}, "alpha is far above 1"),
        (lambda c, a, d: (c, a, 1 / d), {}, "their own depth"),
        (lambda c, a, d: (c[::-1], a[::-1], d[::-1]), {}, "y axis is flipped"),
        (lambda c, a, d: (np.where(a[..., None] > 0, c, np.nan), a, d), {}, "NaN"),
        (lambda c, a, d: (c * np.random.default_rng().random(c.shape), a, d), {}, "differently twice"),
        (lambda c, a, d: (c * a.mean(), a, d), {}, "derives something from it"),
        (lambda c, a, d: (c, a, d), {"bounds": ([-0.3] * 3, [0.5] * 3)}, "too small"),
    ],
)
def test_check_finds_a_mistake(change, declared, finding):
    wrong = replace(fog, draw=lambda view: change(*fog.draw(view)), **declared)
    assert finding in "\n".join(plait.check(wrong, devices="cpu"))


@pytest.mark.parametrize(
    "function", [lambda view: fog.draw(view)[:2], lambda view: np.sin(3 * view.rays(True)[1]) ** 2]
)
def test_check_accepts_a_function_with_neither_depth_nor_bounds(function):
    assert plait.check(function, devices="cpu") == []


def test_checking_a_file():
    Path("mine.py").write_text("import numpy\ndef draw(view): return numpy.zeros((view.height, view.width, 4))")
    assert "draw: it draws nothing" in program.run("check", "mine.py:draw", status=1).stdout
    assert "as in mine.py:draw" in program.run("check", "mine.py", status=1).stderr
    assert "no such file" in program.run("check", "absent.py", status=1).stderr


def test_a_renderers_thread_keeps_its_state_between_calls():
    """Libraries that `setup` imports rely on that."""
    local = threading.local()
    counts = []

    def counting(view):
        local.count = getattr(local, "count", 0) + 1
        counts.append(local.count)
        return draw(view)

    scene = plait.Scene()
    scene.add(plait.Renderer(counting))
    with plait.Engine(scene, "cpu") as engine:
        for _ in range(3):
            engine.render(SIZE)
    assert counts == [1, 2, 3]
