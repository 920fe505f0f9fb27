"""Public models through the program."""

import json
from pathlib import Path

import numpy as np
import pytest
from support.program import render, run, run_json


def scene_of(model, **rest):
    Path("scene.json").write_text(
        json.dumps({"elements": [{"file": str(model), "options": rest.pop("options")}], **rest})
    )
    return "scene.json"


def test_every_gltf_sample_is_framed(data):
    models = sorted((data / "gltf").rglob("*.gl*"))
    assert len(models) > 20
    for model in models:
        alpha = render(scene_of(model, options={"shadow_size": 128, "samples": 1}))[..., 3]
        assert 0.01 < alpha.mean() < 0.8, model


def test_clips_are_chosen_by_name(data, device):
    fox = data / "avatars/Fox.glb"
    assert run_json("info", fox)["count"] == 576
    camera = {"position": [200, 40, 0], "look_at": [0, 40, 0]}

    def outline(animation, time):
        scene = scene_of(fox, options={"animation": animation, "shadows": False}, camera=camera)
        return render(scene, "--time", time, devices=device)[..., 3]

    assert np.array_equal(outline("none", 0), outline("none", 0.3))
    assert np.abs(outline("Run", 0) - outline("Run", 0.3)).sum() > 20
    assert "Walk" in run("info", scene_of(fox, options={"animation": "Wolk"}), status=1).stderr


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_off_environment_is_refused(data, kept):
    whole = (data / "env/chinese_garden.hdr").read_bytes()
    Path("cut.hdr").write_bytes(whole[: int(kept * len(whole))])
    scene = scene_of(data / "gltf/BoxInterleaved.glb", options={}, lights={"environment": "cut.hdr"})
    assert "cut.hdr" in run("info", scene, status=1).stderr
