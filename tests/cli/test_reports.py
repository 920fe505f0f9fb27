import math
from pathlib import Path

import numpy as np
from support.program import run, run_json
from support.samples import blob, random_blobs, write_ply, write_scene


def test_info_of_an_asset():
    info = run_json("info", write_ply("two é.ply", [blob((-1, 2, 3), radius=0.001), blob((1, 4, 5), radius=0.001)]))
    assert (info["kind"], info["count"], info["up"], info["file"]) == ("splats", 2, "-y", "two é.ply")
    np.testing.assert_allclose(info["bounds"], [[-1, -4, -5], [1, -2, -3]], atol=0.01)
    assert "2 splats" in run("info", "two é.ply").stdout


def test_a_name_cannot_command_the_terminal():
    name = write_ply("\x1b[2J é\u009b\x7f¡.ply", random_blobs(5))
    assert run("info", name).stdout.startswith("?[2J é??¡.ply: 5 splats")
    assert "no?such?:" in run("info", "no\rsuch\x07", status=1).stderr


def test_info_of_a_scene():
    element = {"file": write_ply("cloud.ply", random_blobs(5))}
    info = run_json("info", write_scene("scene.json", element, {**element, "layer": "second"}))
    assert (info["kind"], info["count"]) == ("scene", 10)
    assert [each["layer"] for each in info["elements"]] == ["", "second"]


def test_info_says_what_it_counts():
    Path("one.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 1 1 0\nf 1 2 4 3\n")
    assert "one.obj: mesh of 2 triangles" in run("info", "one.obj").stdout


def test_a_renderers_name_is_an_input_unless_a_file_has_it():
    assert run("check", "particles").stdout == "particles: no mistakes found.\n"
    assert 'needs a "file"' in run("check", "nerf", status=1).stderr
    Path("particles").write_text("")
    run("info", "particles", status=1)


def test_wrong_values_name_their_option_and_its_choices():
    scene = write_scene("scene.json", {"renderer": "particles", "options": {"preset": 3}})
    assert "sparks, smoke, confetti" in run("info", scene, status=1).stderr
    assert '--code: "600"' in run("avatar", "fit", "a", "b", "-o", "c.safetensors", "--code", 600, status=2).stderr


def test_dropped_splats_are_counted():
    result = run("info", write_ply("nan.ply", [blob(), blob((math.nan, 0, 0))]))
    assert "dropped 1 splat " in result.stderr
    assert ": 1 splats" in result.stdout


def test_devices():
    cpu = run_json("devices")["devices"][0]
    assert (cpu["name"], cpu["kind"]) == ("cpu", "cpu")
    assert cpu["threads"] >= 1
    assert run("devices").stdout.startswith("cpu")


def test_bench():
    cloud = write_ply("cloud.ply", random_blobs(50))
    report = run_json("bench", cloud, "--size", "64x32", "--stereo", "--frames", "4", "--devices", "cpu/2")
    assert 0 < report["frame_ms"]["median"] <= report["frame_ms"]["p99"]
    assert report["raw_bytes"] == 2 * 64 * 32 * 6
    assert [each["name"] for each in report["devices"]] == ["cpu.0", "cpu.1"]
    assert {"fps", "wire_bytes"} <= report.keys()


def test_help():
    assert "plait render" in run("--help").stdout
    assert "--stereo" in run("render", "--help").stdout
    assert "plait render" in run(status=2).stderr
    assert run("--version").stdout.startswith("plait 0.")


def test_a_scene_file_is_refused_as_an_element():
    outer = write_scene("outer.json", {"file": write_scene("inner.json")})
    assert "inner.json: a scene file can't be an element" in run("info", outer, status=1).stderr
