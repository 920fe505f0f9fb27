import functools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from support.avatars import Head, RandomAvatar, write_expressions, write_figure
from support.packets import bundle, free_port, live_link_face, send, vmc
from support.program import run, run_json
from support.samples import psnr, write_ply
from support.viewing import eventually

import plait

WEIGHTS = [0.9, 0.3, 0.6]


def scene_of(*sources, **options):
    scene = plait.Scene()
    scene.set_camera((0.4, 0.3, 2.5), fov_y=50)
    for source in sources:
        scene.add(source, **options)
    return scene


def draw(scene, devices="cpu", size=(128, 128), **options):
    return np.array(plait.render(scene, size, devices=devices, precision="full", **options))


def draw_gaussians(gaussians):
    return draw(scene_of(plait.Splats(*gaussians), up="+y"))


@pytest.mark.parametrize(("code_length", "layers"), [(21, ()), (512, ()), (9, (300, 40))])
def test_a_decoder_and_a_shearing_skin_against_numpy(device, code_length, layers):
    avatar = RandomAvatar("a.safetensors", layers, code_length)
    scene = scene_of(avatar.path)
    rest = draw(scene, device)
    for code in np.random.default_rng(1).normal(size=(2, code_length)):
        scene.elements[0].set_code(code)
        wanted = draw_gaussians(avatar.gaussians(code))
        assert psnr(draw(scene, device), wanted) > 55 > 25 > psnr(rest, wanted)


def test_batches_of_two_models_in_one_sort_on_any_split(device):
    avatars = [RandomAvatar("a.safetensors", (32,)), RandomAvatar("b.safetensors", seed=2)]
    random = np.random.default_rng(3)
    scene, parts = scene_of(), []
    for index in range(37):
        avatar, code, place = avatars[index % 2], random.normal(size=21), random.uniform(-0.8, 0.8, 3)
        scene.add(avatar.path, position=place, scale=0.4, options={"start": index}).set_code(code)
        means, quats, scales, *rest = avatar.gaussians(code)
        parts.append([0.4 * means + place, quats, 0.4 * scales, *rest])
    assert psnr(draw(scene, device), draw_gaussians(map(np.concatenate, zip(*parts, strict=True)))) > 50
    whole = draw(scene, device, stereo=True)
    assert np.abs(draw(scene, f"{device}/3", stereo=True, split="even") - whole)[..., :4].max() <= 1 / 255
    assert psnr(whole, draw(scene, stereo=True)) > 45


def test_a_lam_zip_and_every_kind_of_take(device):
    head = Head()
    assert psnr(draw(scene_of(head.path), device), draw_gaussians(head.gaussians([0, 0, 0]))) > 55
    twice = np.multiply(WEIGHTS, 2)
    names = ["MOUTHSMILERIGHT", "unknown", "eyeBlinkLeft", "jawOpen"]
    write_expressions("take.json", [[0] * 4, [twice[2], 1, twice[1], twice[0]]], names)
    np.save("take.npy", np.asfortranarray([[0, 0, 0], twice]))
    rows = ["Timecode,BlendShapeCount,EyeBlinkLeft,JawOpen,MouthSmileRight", "23:59:59:59.000,3,0,0,0"]
    rows += ["00:00:00:00.000,0", f"00:00:00:01.000,3,{twice[1]},{twice[0]},{twice[2]}"]
    Path("take.csv").write_text("\r\n".join(rows))
    Path("padded.csv").write_text(",,\n , ,\n".join(rows))
    wanted = draw_gaussians(head.gaussians(WEIGHTS))
    for take in "take.json", "take.npy", "take.csv", "padded.csv":
        scene = scene_of(head.path, options={"drive": take, "start": 1 / 120})
        for loops in 0, 3, -2:
            assert psnr(draw(scene, device, time=1 / 120 + loops / 30), wanted) > 55, take


def test_the_default_camera_keeps_still():
    scene = plait.Scene.load(RandomAvatar("body.safetensors").path)
    first, second = (plait.render(scene, (64, 48), devices="cpu") for _ in range(2))
    assert first[..., 3].mean() > 0.05
    np.testing.assert_array_equal(first, second)


def test_clips_go_by_the_bones_names():
    head = Head()
    nodding = draw(scene_of(head.path, options={"animation": "nod"}), time=1)
    assert psnr(nodding, draw(scene_of(head.path, options={"drive": "animation.glb"}), time=1)) > 60
    means, *rest = head.gaussians([0, 0, 0])
    upper = (0.5 + head.vertices[:, 1:2]).clip(0, 1)
    turned = means @ np.array([[math.cos(0.8), math.sin(0.8), 0], [-math.sin(0.8), math.cos(0.8), 0], [0, 0, 1]])
    # These Gaussians stay round, where the skin shrinks the avatar's a little.
    assert psnr(nodding, draw_gaussians([means + upper * (turned - means), *rest])) > 35


@pytest.mark.parametrize("time", [0, 0.7])
def test_a_made_avatar_looks_and_moves_as_its_mesh_does(device, time):
    write_figure("figure.glb")
    run("avatar", "make", "figure.glb", "--count", 60000, "-o", "figure.safetensors")
    mesh = draw(scene_of("figure.glb"), time=time)
    made = draw(scene_of("figure.safetensors"), device, time=time)
    solid = mesh[..., 3] == 1
    assert solid.mean() > 0.1
    assert np.abs(made - mesh)[solid, :4].mean() < 0.02
    assert np.median(np.abs(made - mesh)[solid, 4]) < 0.02
    assert (made[..., 3] > 0.5).sum() < 1.15 * solid.sum()


def test_a_capture_is_bound_to_a_models_skin_and_shapes():
    head = Head()
    harmonics = (head.colors - 0.5) / 0.28209479
    records = [
        [*at, *color, 0, *[np.log(0.04)] * 3, 1, 0, 0, 0]
        for at, color in zip(head.vertices + head.nudges, harmonics, strict=True)
    ]
    run("avatar", "make", "skin.glb", "--splats", write_ply("capture.ply", records), "-o", "worn.safetensors")
    options = {"drive": "animation.glb"}
    worn, wanted = (scene_of(path, options=options) for path in ("worn.safetensors", head.path))
    assert psnr(draw(worn, time=1), draw(wanted, time=1)) > 35 > 25 > psnr(draw(worn), draw(wanted, time=1))
    worn.elements[0].set_code(WEIGHTS)
    assert psnr(draw(worn), draw_gaussians(head.gaussians(WEIGHTS))) > 32


def test_fitting_finds_the_few_ways_in_which_a_take_moves(device):
    head = Head()
    times = np.linspace(0, 40, 300)[:, None]
    take = write_expressions("take.json", np.sin(times) ** 2 * [0.9, 0.3, 0] + np.cos(0.7 * times) ** 2 * [0, 0.4, 0.6])
    report = run_json("avatar", "fit", head.path, take, "--code", 3, "-o", "fitted.safetensors")
    assert (report["code_length"], report["fitted_frames"], report["held_frames"]) == (3, 240 + 97, 60 + 24)
    assert report["mean_error"] < 2e-4
    for options in {"drive": take}, {"drive": take, "animation": "nod"}:
        pictures = [
            draw(scene_of(path, options=options), device, time=9.3) for path in (head.path, "fitted.safetensors")
        ]
        assert psnr(*pictures) > 45
    short = run_json("avatar", "fit", head.path, take, "--code", 2, "-o", "fitted.safetensors")
    assert short["mean_error"] > 20 * report["mean_error"]
    assert short["least_psnr"] < 40 < report["least_psnr"]


def test_a_network_learns_what_a_basis_of_its_length_cannot():
    head = Head()
    share = np.sin(np.linspace(0, 40, 400)) ** 2
    take = write_expressions("take.json", np.stack([share, 0.5 * share**2, np.sin(np.pi * share) * 0.3], 1))
    fit = ["avatar", "fit", head.path, take, "--code", 2, "-o", "fitted.safetensors"]
    assert run_json(*fit)["mean_error"] > 3 * run_json(*fit, "--hidden", 64)["mean_error"]
    pictures = [draw(scene_of(path, options={"drive": take}), time=12.1) for path in (head.path, "fitted.safetensors")]
    assert psnr(*pictures) > 35


def test_the_lam_head_through_a_call_on_frames_held_out(data, device):
    head, take = data / "avatars/lam/head.zip", data / "avatars/lam/expressions.json"
    run("avatar", "fit", head, take, "--code", 48, "-o", "head.safetensors")
    recorded, port = json.loads(take.read_text()), free_port()
    direct, called = scene_of(), scene_of("head.safetensors", options={"listen": port})
    direct.add(head, options={"drive": take})
    for scene in direct, called:
        scene.set_camera((0, 1.65, 0.7), (0, 1.65, 0), fov_y=35)
    draw(called, device)

    def arrives(call, before, wanted):
        """The last caller's packets may still add to the count."""
        call.step()
        return called.elements[0].call["packets"] > before and psnr(draw(called, device, (500, 375)), wanted) > 40

    for frame in recorded["frames"][790::90]:
        write_expressions("held.json", [frame["weights"]], recorded["names"])
        call = plait.Call(port, avatar="head.safetensors", drive="held.json")
        wanted = draw(direct, device, (500, 375), time=frame["time"])
        eventually(functools.partial(arrives, call, called.elements[0].call["packets"], wanted))
        assert call.report["bytes"] / call.report["packets"] * 8 * 72 < 100e3


def test_live_trackers():
    head, ports = Head(), [free_port(), free_port()]
    scene = scene_of(head.path, options={"input": f"{ports[0]}, {ports[1]}@127.0.0.1"})

    def shows(picture):
        return eventually(lambda: psnr(draw(scene), picture) > 50)

    rest, smiling = draw(scene), draw_gaussians(head.gaussians(WEIGHTS))
    face = live_link_face({17: 0.9, 0: 0.3, 24: 0.6})
    held = bundle(
        vmc("Blend/Val", "JawOpen", 0.9), bundle(vmc("Blend/Val", "Blink_L", 0.3)), vmc("Blend/Val", "Joy", 0.6)
    )
    damaged = [whole[:length] for whole in (face, held) for length in range(0, len(whole), 7)]
    send(ports[0], held, *damaged, vmc("Blend/Val", "jawOpen", math.nan), vmc("Bone/Pos", "Head", 1.0), vmc("Other"))
    send(ports[1], face, source="127.0.0.2")
    assert psnr(draw(scene), rest) > 60
    send(ports[0], vmc("Blend/Apply"))
    shows(smiling)
    send(ports[0], vmc("Blend/Val", "Blink_L", 0), vmc("Blend/Val", "Joy", 0), vmc("Blend/Apply"))
    send(ports[1], live_link_face({}))
    shows(rest)
    send(ports[1], face)
    shows(smiling)

    nodding = draw(scene_of(head.path, options={"animation": "nod"}), time=1)
    send(ports[1], live_link_face({54: 0.8}))
    shows(nodding)
    send(ports[1], live_link_face({}))
    shows(rest)
    send(ports[0], vmc("Bone/Pos", "Head", 0, 0, 0, 0, 0, -math.sin(0.4), math.cos(0.4)))
    shows(nodding)


def test_a_named_tracker_must_carry_the_token(caplog):
    head, port, token = Head(), free_port(), "0123456789abcdef"
    Path("tracker.token").write_text(token + "\r\n")
    scene = scene_of(head.path, options={"input": f"{port}@127.0.0.1", "token": "tracker.token"})
    rest, smiling = draw(scene), draw_gaussians(head.gaussians(WEIGHTS))
    weights = {17: 0.9, 0: 0.3, 24: 0.6}
    wrong = ["", "iPhone", token[:-1], token + "0", token[:-1] + "e", token * 9]
    send(port, *[live_link_face(weights, subject) for subject in wrong])
    for prefix in ["", *(f"/{text}" for text in wrong)]:
        send(port, vmc("Blend/Val", "jawOpen", 0.9, prefix=prefix), vmc("Blend/Apply", prefix=prefix))
    eventually(lambda: draw(scene) is not None and "without the token" in caplog.text)
    assert psnr(draw(scene), rest) > 60
    send(port, live_link_face(weights, token.upper()))
    eventually(lambda: psnr(draw(scene), smiling) > 50)
    closing = [vmc("Blend/Val", name, 0, prefix=f"/{token}") for name in ("jawOpen", "eyeBlinkLeft", "mouthSmileRight")]
    send(port, bundle(*closing, vmc("Blend/Apply", prefix=f"/{token}")))
    eventually(lambda: psnr(draw(scene), rest) > 50)


def test_a_code_that_is_too_long_is_refused():
    scene = scene_of(RandomAvatar("a.safetensors").path)
    scene.elements[0].set_code(np.zeros(22))
    with pytest.raises(plait.Error, match="22 numbers, and this avatar's has 21"):
        draw(scene)
