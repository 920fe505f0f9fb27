import json
from pathlib import Path

import pytest
from support.program import run, run_json
from support.samples import random_blobs, write_ply, write_scene

SMALL = ("--size", "160x128", "--stereo", "--frames", "6")


@pytest.fixture
def scene():
    blobs = write_ply("blobs.ply", random_blobs(400))
    return write_scene("scene.json", {"file": blobs, "layer": 'a "quoted" </name>'}, {"file": blobs, "quality": 1})


@pytest.mark.parametrize("taken", ["./scene.json", "out.png"])
def test_a_trace_never_replaces_an_input_or_the_output(scene, taken):
    before = Path(scene).read_bytes()
    assert "already an input" in run("render", scene, "--trace", taken, "-o", "out.png", status=2).stderr
    assert Path(scene).read_bytes() == before


def test_the_trace_has_every_kind_of_span_on_its_device(scene):
    # The planner packs until it finds packing slower than the link. For this link that takes 17 frames of over 0.2 s,
    # and a warm-up that slow ends after five.
    arguments = ("--devices", "cpu/2", "--split", "even", "--link-speed", "0.001", "--trace", "trace.json")
    report = run_json("bench", scene, "--size", "160x128", "--stereo", "--frames", "1", *arguments)
    assert 0 < report["wire_bytes"] < report["raw_bytes"] / 4
    assert report["frame_ms"]["median"] >= report["wire_bytes"] / 0.001e6 * 0.8
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    devices = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    spans = {(devices[event["pid"]], event["name"]) for event in events if event["ph"] == "X"}
    assert spans >= {("cpu.0", "render"), ("cpu.0", "composite"), ("cpu.0", "idle")}
    assert spans >= {("cpu.1", "render"), ("cpu.1", "pack"), ("cpu.1", "copy"), ("cpu.1", "idle")}
    assert all(event["dur"] >= 0 for event in events if event["ph"] == "X")
    assert 'a "quoted" </name>' in {event["args"]["layer"] for event in events if event["name"] == "render"}


@pytest.mark.usefixtures("scene")
def test_bench_names_what_bounds_the_frame():
    arguments = ("--size", "64x64", "--frames", "1", "--devices", "cpu/2", "--split", "even", "--precision", "full")
    text = run("bench", "blobs.ply", *arguments, "--link-speed", "0.01", "--trace", "trace.json").stdout
    lengths = {event["name"]: event.get("dur") for event in json.loads(Path("trace.json").read_text())["traceEvents"]}
    row = next(line.split()[1] for line in text.partition("A typical frame")[2].splitlines() if "cpu.1" in line)
    assert row.count(">") == pytest.approx(len(row) * lengths["copy"] / lengths["frame"], abs=1.1)
    assert "It is bound by" in text


@pytest.mark.usefixtures("scene")
def test_the_governor_reports_what_it_gave_up():
    idle = run_json("bench", "blobs.ply", *SMALL, "--devices", "cpu", "--fps", "10")
    assert idle["frames"] == 6
    assert idle["psnr"] > 60 or idle["quality"] < 1 or idle["late_frames"] > 0
    pressed = run_json("bench", "blobs.ply", *SMALL, "--devices", "cpu", "--fps", "100000")
    assert pressed["late_frames"] == pressed["shown_frames"]
    assert 10 < pressed["psnr"] < 60
    assert pressed["resolution"] < 1


def test_alternate_frames_use_each_device(scene):
    report = run_json("bench", scene, *SMALL, "--devices", "cpu/3", "--split", "frames")
    assert all(device["busy_ms"] > 0 for device in report["devices"])
