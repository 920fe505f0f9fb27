"""Python renderers that a scene names by their scripts, and that run in processes of their own."""

import json
import os
import subprocess
import sys
import venv
from pathlib import Path

import numpy as np
import pytest
from support.processes import children_of, run_ranks, status_of
from support.program import BUILD, ROOT, render, run
from support.samples import write_scene
from support.viewing import Client, eventually, serving

import plait

SHEET = """
import os
import sys
import numpy as np
import plait

def paint(view, red):
    green = view.code[0] if len(view.code) else 0
    return np.full((view.height, view.width, 5), [red, green, BLUE, 1, 2], np.float32)

def make(red=0.2, file=None):
    return lambda view: paint(view, float(open(file).read()) if file else red)

def draw(view):
    return paint(view, 0.4)

def broken(view):
    return 1 / 0

def crash(view):
    os.abort()

def needy(weights, size):
    pass

number = 3
sheet = plait.Renderer(lambda view: paint(view, 0.6))
"""

POOLED = """
import multiprocessing
import numpy as np

def double(number):
    return 2 * number

def make():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        grey = pool.apply(double, [0.2])
    return lambda view: np.full((view.height, view.width, 5), [grey, grey, grey, 1, 2], np.float32)
"""


def write_sheet(path="my sheet.py", blue=0.0, start=""):
    """In one step, since a viewer may be watching it."""
    Path(f"{path}.new").write_text(start + SHEET.replace("BLUE", str(blue)))
    Path(f"{path}.new").replace(path)
    return path


@pytest.mark.parametrize(
    ("name", "keys", "red"),
    [
        (":make", {}, 0.2),
        (":make", {"options": {"red": 0.8}}, 0.8),
        (":make", {"file": "red.txt"}, 1.0),
        (":draw", {}, 0.4),
        (":sheet", {}, 0.6),
        ("", {}, 0.6),
    ],
)
def test_a_script_names_a_maker_a_function_or_a_renderer(name, keys, red):
    Path("sub").mkdir()
    Path("sub/red.txt").write_text("1")
    write_sheet("sub/my sheet.py")
    scene = write_scene("sub/scene.json", {"renderer": f"my sheet.py{name}", **keys})
    assert np.allclose(render(scene, "--plugins"), [red, 0, 0, 1, 2], atol=0.003)


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        (":broken", {}, "ZeroDivisionError"),
        (":crash", {}, "my sheet.py:crash: its process died of signal 6"),
        (":mkae", {}, "has nothing named mkae; name what draws, as in my sheet.py:make"),
        (":needy", {}, "needy() needs weights, size"),
        (":number", {}, "not int"),
        (":make", {"options": {"rde": 1}}, "unexpected keyword argument 'rde'"),
        (":draw", {"options": {"red": 1}}, "only a function that makes a renderer"),
        (":draw", {"python": "no-such-python"}, "can't run no-such-python"),
    ],
)
def test_a_scripts_mistakes_are_named(name, keys, cause):
    scene = write_scene("scene.json", {"renderer": write_sheet() + name, **keys})
    errors = run("render", scene, "--plugins", "--size", "32x32", "-o", "out.png", status=1).stderr
    assert cause in errors
    # The interpreter itself tells of a crash, with the whole stack.
    assert "in crash\n" in errors if name == ":crash" else "python/plait/" not in errors
    assert not Path("out.png").exists()


def test_another_environment_needs_no_plait_of_its_own(monkeypatch):
    venv.create("other", symlinks=True)
    packages = next(Path("other/lib").glob("python*/site-packages"))
    (packages / "only_there.py").write_text("blue = 0.8\n")
    (packages / "numpy.pth").write_text(f"{Path(np.__file__).parents[1]}\n")
    write_sheet(blue="__import__('only_there').blue")
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("PLAIT_LIBRARY")
    for python in ("other", "other/bin/python"):
        scene = write_scene("scene.json", {"renderer": "my sheet.py:draw", "python": python})
        assert np.allclose(render(scene, "--plugins")[..., 2], 0.8, atol=0.003)


def test_an_environment_without_numpy_is_named():
    venv.create("bare", symlinks=True)
    scene = write_scene("scene.json", {"renderer": write_sheet(), "python": "bare"})
    assert "bare/bin/python has no NumPy" in run("info", scene, "--plugins", status=1).stderr


def test_a_script_may_spawn_workers_and_pickle_its_own_functions():
    Path("pooled.py").write_text(POOLED)
    assert np.allclose(render("pooled.py:make", "--plugins"), [0.4, 0.4, 0.4, 1, 2], atol=0.003)


def test_a_scenes_scripts_are_checked_in_their_processes():
    ball = {"renderer": f"{ROOT}/examples/numpy_ball.py", "position": [0.3, 0, 0]}
    scene = write_scene("scene.json", ball, {"renderer": write_sheet() + ":make", "options": {"red": 255}})
    first, second = run("check", scene, "--plugins", status=1).stdout.splitlines()
    assert first == "numpy_ball.py: no mistakes found."
    assert second.startswith("my sheet.py:make: ")
    assert "255" in second
    scene = write_scene("scene.json", {"renderer": "my sheet.py:crash"})
    assert "crash: its process died of signal 6" in run("check", scene, "--plugins", status=1).stderr


def test_a_script_is_an_input_of_every_command(monkeypatch):
    monkeypatch.delenv("PYTHONPATH")
    monkeypatch.delenv("PLAIT_LIBRARY")
    target = write_sheet() + ":make"
    assert json.loads(run("bench", target, "--plugins", "--size", "32x32", "--frames", 2, "--json").stdout)["fps"] > 0
    assert json.loads(run("info", target, "--plugins", "--json").stdout)["kind"] == "script"
    assert "make: " in subprocess.run([BUILD / "plait", "check", target], capture_output=True, text=True).stdout


def test_the_viewer_survives_a_broken_script_shows_the_mended_one_and_saves_it():
    element = {"renderer": write_sheet() + ":make", "python": sys.executable, "timeout": 200}
    write_scene("scene.json", element, {"renderer": "particles", "process": True, "visible": False})
    with serving("scene.json", "--plugins", "--size", "96x64", "--save-as", "saved.json", PLAIT_PYTHON="none") as url:
        client = Client(url)
        client.sees(np.broadcast_to([0.2, 0, 0], (64, 96, 3)))
        write_sheet(blue="os.abort()")
        client.until(lambda: "died of signal 6" in client.note)
        client.sees(np.broadcast_to([0.2, 0, 0], (64, 96, 3)))
        write_sheet(blue=0.8)
        client.sees(np.broadcast_to([0.2, 0, 0.8], (64, 96, 3)))
        client.until(lambda: client.note == "loaded the changed renderer")
        client.send("save")
        client.until(lambda: "saved" in client.note)
    saved = json.loads(Path("saved.json").read_text())["elements"]
    assert {key: saved[0][key] for key in element} == element
    assert saved[1]["process"]


@pytest.mark.parametrize("place", ["draw", "import"])
def test_mending_a_script_that_hangs_does_not_wait_for_it(place):
    write_scene("scene.json", {"renderer": write_sheet() + ":make", "python": sys.executable, "timeout": 10_000})
    hang = "open('hung', 'w') and __import__('time').sleep(10_000)"
    with serving("scene.json", "--plugins", "--size", "96x64") as url:
        client = Client(url)
        client.sees(np.broadcast_to([0.2, 0, 0], (64, 96, 3)))
        write_sheet(blue=hang if place == "draw" else 0.0, start=hang if place == "import" else "")
        eventually(Path("hung").exists)
        write_sheet(blue=0.8)
        client.sees(np.broadcast_to([0.2, 0, 0.8], (64, 96, 3)))


def test_ranks_run_a_script_that_they_are_sent():
    run_ranks(
        3,
        "render",
        write_sheet() + ":draw",
        "--plugins",
        "--stereo",
        "--split",
        "views",
        "--devices",
        "cpu",
        "--size",
        "64x64",
        "-o",
        "out.npy",
    )
    assert np.allclose(np.load("out.npy"), [0.4, 0, 0, 1, 2], atol=0.003)


def test_python_adds_a_script_sets_its_code_and_loads_it_again(tmp_path):
    earlier = children_of(os.getpid())
    scene = plait.Scene(plugins=True)
    element = scene.add(renderer=write_sheet() + ":make", options={"red": 1})
    element.set_code([0.4])
    os.chdir("/")
    assert np.allclose(plait.render(scene, size=(32, 32), devices="cpu"), [1, 0.4, 0, 1, 2], atol=0.003)
    (tmp_path / "my sheet.py").write_text("def make(")
    with pytest.raises(plait.Error, match="SyntaxError"):
        scene.reload_plugins()
    assert np.allclose(plait.render(scene, size=(32, 32), devices="cpu"), [1, 0.4, 0, 1, 2], atol=0.003)
    write_sheet(tmp_path / "my sheet.py", blue=0.6)
    assert scene.reload_plugins() == 1
    assert np.allclose(plait.render(scene, size=(32, 32), devices="cpu"), [1, 0.4, 0.6, 1, 2], atol=0.003)
    (child,) = set(children_of(os.getpid())) - set(earlier)
    del scene, element
    eventually(lambda: not status_of(child))


def test_a_script_given_as_the_file_is_the_renderer():
    scene = plait.Scene(plugins=True)
    scene.add(write_sheet() + ":make", options={"red": 1})
    assert np.allclose(plait.render(scene, size=(32, 32), devices="cpu"), [1, 0, 0, 1, 2], atol=0.003)
    path = write_scene("scene.json", {"file": "my sheet.py"})
    assert np.allclose(render(path, "--plugins"), [0.6, 0, 0, 1, 2], atol=0.003)
    assert "--plugins" in run("info", path, status=1).stderr


def test_a_function_of_this_program_is_refused_a_process():
    with pytest.raises(plait.Error, match="no other process can run it"):
        plait.Scene().add(lambda view: None, process=True)


def test_a_child_does_not_inherit_the_queues_that_slow_its_start():
    script = write_sheet(start="import os\nprint('queues:', os.environ['CUDA_DEVICE_MAX_CONNECTIONS'])\n")
    scene = write_scene("scene.json", {"renderer": f"{script}:sheet"})
    result = run("bench", scene, "--plugins", "--size", "64x64", "--frames", "2", "--devices", "cpu")
    assert "queues: 8\n" in result.stderr
