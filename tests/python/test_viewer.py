import subprocess
import sys

import numpy as np
import pytest
from support.viewing import Client, need, on_backdrop

import plait

SIZE = (96, 64)


@pytest.fixture
def scene():
    need(module="web")
    made = plait.Scene()
    made.set_camera((0, 0, 2))
    return made


def one_splat(*color):
    return [np.array([row], np.float32) for row in ((0, 0, 0), (1, 0, 0, 0), (0.3, 0.3, 0.3), 0.9, color)]


def test_the_caller_goes_on_and_its_changes_show(scene):
    splats = plait.Splats(*one_splat(1, 0.5, 0.3))
    element = scene.add(splats)
    reference = plait.Scene()
    reference.set_camera((0, 0, 2))
    reference.add(plait.Splats(*one_splat(0.3, 0.5, 1)), position=(0.5, 0, 0))
    with plait.Viewer(scene, web=0, size=SIZE, devices="cpu") as viewer:
        client = Client(viewer.url)
        client.until(lambda: client.picture is not None and client.picture[32, 48, 0] > 0.8)
        splats.update(*one_splat(0.3, 0.5, 1))
        element.position = (0.5, 0, 0)
        client.sees(on_backdrop(np.asarray(plait.render(reference, SIZE, devices="cpu"))))
        client.until(lambda: client.state["elements"][0]["position"] == [0.5, 0, 0])
    assert not viewer.is_open


def test_an_exception_is_shown_and_the_rest_goes_on(scene):
    broken = True

    def research_code(view):
        if broken:
            raise KeyError("no such weight")
        return np.zeros((view.height, view.width, 4), np.float32)

    scene.add(research_code)
    scene.add(plait.Splats(*one_splat(1, 0.5, 0.3)))
    with plait.Viewer(scene, web=0, size=SIZE, devices="cpu") as viewer:
        client = Client(viewer.url)
        client.until(lambda: client.times and client.times["layers"][0]["failure"])
        assert "in research_code" in client.times["layers"][0]["failure"]
        assert "KeyError: 'no such weight'" in client.times["layers"][0]["failure"]
        client.until(lambda: client.picture is not None and client.picture[32, 48, 0] > 0.8)
        broken = False
        client.until(lambda: not client.times["layers"][0]["failure"])


def test_failures_reach_the_caller_and_frames_end_it(scene, capsys):
    with pytest.raises(ValueError, match="PORT"):
        plait.Viewer(scene, web="nowhere")
    plait.view(plait.Scene.demo(), web=True, size=SIZE, devices="cpu", frames=2)
    assert "http://127.0.0.1:" in capsys.readouterr().out


@pytest.mark.usefixtures("scene")
def test_a_viewer_left_open_ends_with_the_program():
    program = f"import sys; sys.path = {sys.path}; import plait; plait.Viewer(plait.Scene.demo(), web=0, devices='cpu')"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)
