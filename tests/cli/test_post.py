"""The scene file's post effects, and --onload."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.program import render, run, run_json

SPARKS = {"renderer": "particles", "options": {"count": 3000}}


def scene_with(post, elements=(SPARKS,), background=(0.5, 0.5, 0.5)):
    camera = {"position": [0, 0.6, 2], "look_at": [0, 0.6, 0]}
    scene = {"camera": camera, "background": background, "post": post, "elements": elements}
    Path("scene.json").write_text(json.dumps(scene))
    return "scene.json"


@pytest.mark.parametrize(
    ("post", "light"),
    [
        ({"exposure": 2, "tone_map": "none"}, 2 * 0.21404),
        ({"exposure": "Auto", "brightness": 2, "tone_map": "REINHARD"}, 0.36 / 1.36),
        ({}, 0.21404 - 0.04),
    ],
)
def test_a_grey_background_follows_the_closed_form(post, light, device):
    picture = render(scene_with(post, elements=[]), devices=device)
    assert picture[..., :3].mean() == pytest.approx(1.055 * light ** (1 / 2.4) - 0.055, abs=0.2 / 255)


@pytest.mark.parametrize("tone_map", ["neutral", "aces", "reinhard"])
@pytest.mark.parametrize("alpha", [0.15, 0.5])
def test_a_translucent_grey_keeps_the_colour_of_an_opaque_one(tone_map, alpha, device):
    faint, opaque = (
        render(scene_with({"tone_map": tone_map}, [], (0.5, 0.5, 0.5, cover)), devices=device) for cover in (alpha, 1)
    )
    assert faint[..., :3].mean() / alpha == pytest.approx(opaque[..., :3].mean(), abs=0.06)


def test_sparks_bloom(device):
    plain, glowing = (render(scene_with({"bloom": bloom}), size="320x240", devices=device) for bloom in (0, 2))
    assert np.all(glowing[..., 0] >= plain[..., 0] - 1.01 / 255)
    assert np.sum((glowing[..., 0] > plain[..., 0] + 0.02) & (plain[..., 4] == 0)) > 200


@pytest.mark.parametrize(
    ("post", "message"),
    [
        ({"blom": 1}, "bloom"),
        ({"exposure": "manual"}, "exposure"),
        ({"exposure": 0}, "exposure"),
        ({"brightness": 2}, "auto"),
        ({"tone_map": "filmic"}, "tone_map"),
        (True, "object"),
    ],
)
def test_a_slip_is_named(post, message):
    errors = run("info", scene_with(post), status=1).stderr
    assert "scene.json: post" in errors
    assert message in errors


def test_bench_reports_the_latency_that_post_on_a_cpu_adds():
    options = [scene_with({}), "--size", "64x64", "--frames", 5, "--devices", "cpu/2", "--onload", "post"]
    assert "frames overlap" in run("bench", *options).stdout
    assert run_json("bench", *options)["wire_bytes"] == 64 * 64 * (8 + 4)
    assert "shadows" in run("bench", *options[:-1], "shadow", status=2).stderr


@pytest.mark.parametrize(("way", "need"), [("post", "post effects"), ("shadows", "a mesh"), ("own-rate", "--fps")])
def test_a_way_to_onload_that_has_nothing_to_do_says_what_it_needs(way, need):
    options = ["particles", "--size", "32x32", "--frames", 2, "--devices", "cpu/2", "--onload"]
    assert run("bench", *options, way).stderr.count(need) == 1
    assert "does nothing" not in run("bench", *options, "own-rate", "--fps", 100).stderr
