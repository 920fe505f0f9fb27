import json
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.processes import children_of, status_of, thread_facts
from support.program import BUILD, built_plugin, render, run, run_json
from support.samples import random_blobs, write_ply, write_scene, write_sky
from support.viewing import eventually

FICKLE = str(BUILD / "tests/plugins/fickle.so")


@pytest.mark.parametrize("options", [(), ("--precision", "full"), ("--link-speed", "1"), ("--foveate", "0.5")])
@pytest.mark.parametrize("layout", ["{}", "{}/2", "cpu,{}"])
def test_a_process_of_its_own_changes_no_pixel(device, layout, options):
    blobs = write_ply("blobs.ply", random_blobs(300))
    ball = str(built_plugin("tests/plugins/ball", device))
    elements = [{"file": blobs}, {"renderer": ball}, {"renderer": "particles", "options": {"count": 300}}]
    write_scene("plain.json", *elements)
    write_scene("apart.json", *[{**element, "process": True} for element in elements])
    arguments = ("--plugins", "--stereo", "--time", "1", "--split", "even", *options)
    plain, apart = (render(name, *arguments, devices=layout.format(device)) for name in ("plain.json", "apart.json"))
    assert plain[..., 3].mean() > 0.1
    assert np.abs(plain - apart)[..., :4].max() <= 1.01 / 255


def test_the_child_loads_and_updates_and_sees_one_gpu(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,2")
    scene = write_scene("scene.json", {"renderer": FICKLE, "process": True})
    assert np.allclose(render(scene, "--plugins", "--time", "0.6")[5, 5], [0.6, 0, 0.4, 1, 2], atol=0.003)
    result = run("info", scene, "--plugins", "--json")
    assert json.loads(result.stdout)["count"] == 7
    assert result.stderr.count("the sheet is ironed") == 1
    assert "a renderer may print" in result.stderr


def test_bench_lists_the_children_as_devices():
    scene = write_scene("scene.json", {"renderer": "particles"}, {"renderer": FICKLE, "process": True})
    devices = run_json("bench", scene, "--plugins", "--size", "64x64", "--frames", "2", "--devices", "cpu")["devices"]
    assert [device["name"] for device in devices] == ["cpu", "cpu#1"]
    assert devices[1]["busy_ms"] > 0


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("update", "signal 11"), ("render", "signal 11"), ("exit", "status 3"), ("hang", "no answer in 0.3 s")],
)
@pytest.mark.parametrize("output", ["out.png", "out_%02d.png"])
def test_a_file_fails_by_the_elements_name_and_is_not_written(fault, cause, output):
    faulty = {"renderer": FICKLE, "process": True, "layer": "the sheet", "options": {"fault": fault}}
    faulty["timeout"] = 0.3 if fault == "hang" else 100
    scene = write_scene("scene.json", {"renderer": "particles"}, faulty)
    frames = ("--frames", "2") if "%" in output else ()
    errors = run("render", scene, "--plugins", "--size", "64x64", "-o", output, *frames, status=1).stderr
    assert "the sheet: its process" in errors
    assert cause in errors
    assert [path.name for path in Path().iterdir()] == ["scene.json"]


def test_a_crash_while_loading_names_the_plugin():
    scene = write_scene("scene.json", {"renderer": FICKLE, "process": True, "options": {"fault": "load"}})
    assert "fickle.so: its process died of signal 11" in run("info", scene, "--plugins", status=1).stderr


@pytest.mark.parametrize(
    ("element", "cause"),
    [
        ({"renderer": FICKLE, "process": True}, "only with --plugins"),
        ({"renderer": "scene.json.py:make"}, "a script runs code"),
        ({"renderer": "particles", "python": "python3"}, '"python" is for a renderer that is a script'),
        ({"renderer": "particles", "process": 1}, '"process"'),
        ({"renderer": "particles", "timeout": 0}, '"timeout"'),
    ],
)
def test_nothing_is_started_for_an_element_that_is_wrong_or_not_allowed(element, cause):
    assert cause in run("info", write_scene("scene.json", element), status=1).stderr


@pytest.mark.parametrize("stopped", [False, True])
def test_no_child_outlives_plait(stopped):
    scene = write_scene("scene.json", {"renderer": FICKLE, "process": True, "options": {"fault": "hang"}})
    command = [BUILD / "plait", "render", scene, "--plugins", "--devices", "cpu/2", "--split", "even", "-o", "out.png"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as plait:
        try:
            children = eventually(lambda: len(found := children_of(plait.pid)) == 2 and found)
            if stopped:
                # The kernel wakes an orphan only if it has a group of its own, and all its threads have stopped.
                eventually(lambda: all(os.getpgid(child) == child for child in children))
                for child in children:
                    os.kill(child, signal.SIGSTOP)
                eventually(lambda: all(set(thread_facts(child, "State")) == {"T"} for child in children))
        finally:
            plait.kill()
    eventually(lambda: not any(map(status_of, children)))


def test_an_idle_host_beside_its_child_is_no_imbalance():
    scene = write_scene("scene.json", {"renderer": "particles", "process": True})
    assert run_json("bench", scene, "--size", "64x64", "--frames", 3, "--devices", "cpu")["imbalance"]["mean"] == 1


def test_a_plugin_in_a_process_is_checked_there():
    scene = write_scene("scene.json", {"renderer": str(built_plugin("tests/plugins/ball", "cpu")), "process": True})
    assert "no mistakes found" in run("check", scene, "--plugins").stdout


@pytest.mark.parametrize("process", [False, True])
def test_a_check_has_the_elements_crop_and_the_environment(process):
    write_sky("sky.hdr")
    element = {"renderer": FICKLE, "options": {"fault": "tell"}, "up": "-y", "crop": [[-1, -2, -3], [4, 5, 6]]}
    scene = write_scene("scene.json", {**element, "process": process}, lights={"environment": "sky.hdr"})
    assert "crop -5 2, sky 1.0" in run("check", scene, "--plugins", status=1).stderr


def test_a_timeout_without_a_process_gets_a_note():
    scene = write_scene("scene.json", {"renderer": "particles", "timeout": 5})
    assert '"timeout" does nothing without "process"' in run("info", scene).stderr
