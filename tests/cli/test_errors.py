"""Each failure names its cause and leaves an earlier output as it was."""

import functools
import os
import resource
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.avatars import write_ring
from support.processes import children_of
from support.program import BUILD, run
from support.samples import random_blobs, write_ply, write_scene
from support.viewing import eventually, need


def refuse(*arguments, status=1, **options):
    Path("out.png").write_bytes(b"earlier")
    before = set(Path().iterdir())
    result = run("render", "-o", "out.png", *arguments, status=status, **options)
    assert Path("out.png").read_bytes() == b"earlier"
    assert set(Path().iterdir()) == before
    assert not result.stdout
    return result.stderr


@pytest.fixture(autouse=True)
def _cloud():
    write_ply("cloud.ply", random_blobs(100))


def test_a_cut_off_file():
    Path("cut.ply").write_bytes(Path("cloud.ply").read_bytes()[:-100])
    message = refuse("cut.ply")
    assert "cut.ply" in message
    assert "cut off" in message


def test_a_count_larger_than_the_file():
    message = refuse(write_ply("boast.ply", random_blobs(3), claimed_count=400_000_000))
    assert "boast.ply" in message
    assert "400000000" in message


def test_a_zip_that_inflates_past_the_limit():
    with zipfile.ZipFile("bomb.sog", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("meta.json", b" " * (8 << 20))
    message = refuse("bomb.sog")
    assert "bomb.sog" in message
    assert "past the limit" in message


def test_a_missing_file():
    assert "absent.ply: can't open it: No such file" in refuse("absent.ply")
    assert "elements[1]: absent.ply" in refuse(write_scene("s.json", {"file": "cloud.ply"}, {"file": "absent.ply"}))


@pytest.mark.parametrize(
    ("element", "settings", "cause"),
    [
        ({"postion": [0, 0, 0]}, {}, '"position"'),
        ({}, {"backgroud": [0, 0, 0]}, '"background"'),
        ({}, {"camera": {"fov": 60}}, '"fov_y"'),
        ({"options": {"antialised": True}}, {}, '"antialiased"'),
        ({"renderer": "splats"}, {}, '"splat"'),
        ({"position": [0, 0]}, {}, "3 numbers"),
        ({"scale": 0}, {}, "can't be 0"),
        ({"rotation": [0, 0, 0, 0]}, {}, "quaternion"),
        ({"crop": [[1, 1, 1], [0, 0, 0]]}, {}, '"crop"'),
        ({}, {"background": [255, 0, 0]}, "from 0 to 1"),
        ({}, {"camera": {"position": [1, 1, 1], "look_at": [1, 1, 1]}}, "same as its position"),
        ({}, {"version": 2}, "update plait"),
    ],
)
def test_a_slip_in_a_scene(element, settings, cause):
    message = refuse(write_scene("slip.json", {"file": "cloud.ply", **element}, **settings))
    assert "slip.json" in message
    assert cause in message


@pytest.mark.parametrize("renderer", ["splat", "mesh", "raytrace", "nerf", "avatar"])
def test_a_renderer_without_its_file(renderer):
    assert f'the renderer "{renderer}" needs a "file"' in refuse(write_scene("s.json", {"renderer": renderer}))


def test_broken_json_gives_the_line():
    Path("broken.json").write_text('{\n"elements": [,]}')
    assert "broken.json: line 2" in refuse("broken.json")


def test_an_unknown_kind_of_file():
    Path("notes.txt").write_text("hello")
    assert "notes.txt: no renderer opens" in refuse("notes.txt")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--size", "0x100"], "not a possible size"),
        (["--size", "100000x100000"], "16384"),
        (["--size", "big"], "WIDTHxHEIGHT"),
        (["--size"], "takes WxH"),
        (["--devices", "tpu"], "not a list of devices"),
        (["--devices", "cpu/0"], "not a list of devices"),
        (["--devices", "cpu/9999"], "limit of 256"),
        (["--sterio"], '"--stereo"'),
        (["--time", "nan"], "not a number"),
        (["--frames", "2"], "out_%04d.png"),
        (["-o", "out.tiff"], ".png"),
    ],
)
def test_wrong_usage(arguments, cause):
    assert cause in refuse("cloud.ply", *arguments, status=2)


def test_missing_arguments():
    assert "usage" in refuse(status=2)
    assert "-o out.png" in run("render", "cloud.ply", status=2).stderr
    assert '"render"' in run("rendr", status=2).stderr


def test_a_device_that_is_not_there():
    assert "cuda:99" in refuse("cloud.ply", "--devices", "cuda:99")


def test_an_output_folder_that_is_not_there():
    assert "nowhere/out.png" in refuse("cloud.ply", "-o", "nowhere/out.png")


def test_a_write_that_fails_half_way():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    message = refuse("cloud.ply", "--size", "256x256", "--devices", "cpu", preexec_fn=limit_files)
    assert "out.png" in message
    assert "File too large" in message


@pytest.mark.parametrize("output", ["out.png", "out.npy"])
def test_memory_that_runs_out_at_any_point(output, monkeypatch):
    preloaded = BUILD / "tests/plugins/scarce_memory.so"
    if not preloaded.exists():
        pytest.skip("a sanitizer has its own allocator")
    write_ring("ring.obj", 0.7, 0.2)
    scene = write_scene("scene.json", {"file": "cloud.ply"}, {"file": "ring.obj"}, {"renderer": "particles"})
    Path(output).write_bytes(b"earlier")
    monkeypatch.setenv("LD_PRELOAD", str(preloaded))
    for first in range(1000):
        monkeypatch.setenv("SCARCE_FROM", str(first))
        command = [BUILD / "plait", "render", scene, "--size", "64x64", "--devices", "cpu/2", "-o", output]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        if result.returncode == 0:
            break
        assert (result.returncode, "memory" in result.stderr) == (1, True), result.stderr
        assert Path(output).read_bytes() == b"earlier"
    assert 20 < first < 999


@pytest.mark.parametrize("output", ["%d.npy", "film.mp4"])
def test_ctrl_c_leaves_only_whole_files(output):
    need(*["ffmpeg"] * output.endswith(".mp4"))
    Path("films").mkdir()
    Path("films/film.mp4").write_bytes(b"earlier")
    command = [
        BUILD / "plait",
        "render",
        "cloud.ply",
        "--size",
        "64x64",
        "--frames",
        "1000000",
        "-o",
        f"films/{output}",
    ]
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, preexec_fn=heed) as plait:
        eventually(lambda: Path("films/5.npy").exists() or children_of(plait.pid))
        os.killpg(plait.pid, signal.SIGINT)
    assert plait.returncode != 0
    assert Path("films/film.mp4").read_bytes() == b"earlier"
    assert all(np.load(path).shape == (64, 64, 5) for path in Path("films").iterdir() if path.name != "film.mp4")
