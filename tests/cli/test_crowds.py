import json
from pathlib import Path

import numpy as np
from support.program import render, run, run_json


def write_scene(element, position=(0, 3, 9)):
    scene = {"camera": {"position": position, "look_at": [0, 0, 0]}, "elements": [{"renderer": "crowd", **element}]}
    Path("crowd.json").write_text(json.dumps(scene))
    return "crowd.json"


def test_bench_splits_a_crowds_time_and_counts_its_levels(device):
    arguments = ("bench", write_scene({"options": {"count": 100}}), "--size", "200x200", "--frames", 3)
    result = run_json(*arguments, "--devices", device)
    crowd = result["crowd"]
    stages = [crowd[f"{stage}_ms"] for stage in ("posing", "skinning", "drawing", "impostor")]
    assert min(stages) > 0
    assert device != "cpu" or sum(stages) < result["devices"][0]["busy_ms"]
    assert crowd["impostors"] > 10
    assert sum(crowd["levels"]) > 10
    assert max(crowd["impostors"], *crowd["levels"]) <= 100
    assert "meshes at each level" in run(*arguments, "--devices", device).stdout


def test_bots_fill_their_square_whatever_the_scale_and_follow_the_seed():
    pictures = []
    for seed in (1, 1, 2):
        scene = write_scene({"scale": 0.5, "options": {"count": 100, "seed": seed}}, position=(0, 20, 0.001))
        pictures.append(render(scene, size="116x116"))
    rows, columns = np.nonzero(pictures[0][..., 3])
    pixels_in_a_metre = 58 / np.tan(np.radians(30)) / 20
    assert all(9 < np.ptp(places) / pixels_in_a_metre < 13.5 for places in (rows, columns))
    assert np.array_equal(pictures[0], pictures[1])
    assert not np.array_equal(pictures[0], pictures[2])


def test_a_crop_cuts_through_meshes_and_impostors():
    whole = render(write_scene({}), size="200x200")[..., 3]
    cut = render(write_scene({"crop": [[0, -9, -9], [9, 9, 9]]}), size="200x200")[..., 3]
    assert whole[:, :98].any()
    assert not cut[:, :98].any()
    assert abs(cut - whole)[:, 102:].mean() < 0.01


def test_a_body_takes_another_skeletons_clips(data):
    clips = [str(data / f"avatars/decentraland/{name}.glb") for name in ("idle", "walk", "dance")]
    body = {"file": str(data / "avatars/valid_human.glb"), "options": {"count": 1, "clips": clips}}
    rows, columns = np.nonzero(render(write_scene(body, position=(0, 0, 6)), size="200x200")[..., 3])
    # It stands on the ground, and has let its arms down from the T that it rests in.
    assert abs(rows.max() - 100) <= 2
    assert np.ptp(rows) > 35
    assert np.ptp(columns) < 0.65 * np.ptp(rows)


def test_info_lists_what_outfits_and_avatars_can_name():
    scene = write_scene({"options": {"wearables": ["hat"]}})
    element = run_json("info", scene)["elements"][0]
    assert element["clips"] == ["idle", "walk", "dance", "wave"]
    assert {"body", "shirt", "hat"} <= set(element["names"])
    assert "clips: idle, walk, dance, wave\n" in run("info", scene).stdout


def test_a_body_that_would_stand_stiff_gets_a_note(data):
    def notes(*clips):
        options = {"clips": [str(data / "avatars" / clip) for clip in clips]}
        return run("info", write_scene({"file": str(data / "avatars/valid_human.glb"), "options": options})).stderr

    assert "no clips" in notes()
    assert 'most of the bones that "RobotExpressive" moves' in notes("RobotExpressive.glb")
    assert not notes("decentraland/walk.glb", "decentraland/dance.glb")
