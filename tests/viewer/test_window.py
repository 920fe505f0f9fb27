"""The window under Xvfb, driven by xdotool."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab
from support.program import render, run
from support.samples import blob, write_ply, write_scene
from support.viewing import PATIENCE_S, UNHURRIED, alike, decode, eventually, need, on_backdrop, viewing

RED = {"file": "red.ply", "position": [-1, 0, 0], "layer": "red"}
BLUE = {"file": "blue.ply", "position": [1, 0, 0], "layer": "blue"}


@pytest.fixture
def display(monkeypatch):
    need("Xvfb", "xdotool", module="window")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "1280x720x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            number = server.stdout.readline().strip()
            if not number:
                pytest.skip("Xvfb can't start here")
            monkeypatch.setenv("DISPLAY", f":{number}")
            yield
        finally:
            server.terminate()


def xdotool(*arguments):
    return subprocess.run(["xdotool", *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_S).stdout


def picture_of(size, *elements, **settings):
    return on_backdrop(render(write_scene("wanted.json", *elements, **settings), size="{}x{}".format(*size)))


def sees(wanted):
    height, width, _ = wanted.shape
    grab = lambda: np.asarray(ImageGrab.grab((0, 0, width, height), xdisplay=os.environ["DISPLAY"])) / 255  # noqa: E731
    eventually(lambda: alike(grab(), wanted, 42))


@pytest.mark.usefixtures("display")
def test_it_opens_by_default_and_follows_mouse_and_keys():
    write_ply("red.ply", [blob(color=(1, 0.2, 0.2), radius=0.3)])
    write_ply("blue.ply", [blob(color=(0.2, 0.2, 1), radius=0.3)])
    # By default SDL drops a click that it reads within 10 ms of gaining the focus.
    hints = {"SDL_VIDEO_WINDOW_POS": "0,0", "SDL_MOUSE_FOCUS_CLICKTHROUGH": "1"}
    with viewing(write_scene("scene.json", RED, BLUE), *UNHURRIED, **hints) as process:
        sees(picture_of((1280, 720), RED, BLUE))
        window = xdotool("search", "--onlyvisible", "--name", "^plait").split()[-1]
        size = (400, 300)
        xdotool("mousemove", 100, 100, "windowfocus", "--sync", window, "windowsize", "--sync", window, *size)
        sees(picture_of(size, RED, BLUE))

        xdotool("mousedown", 1, "mousemove", 175, 100, "mouseup", 1)
        camera = {"position": [-2 * np.sin(0.75), 0, 2 * np.cos(0.75)], "look_at": [0, 0, 0], "fov_y": 90}
        sees(picture_of(size, RED, BLUE, camera=camera))
        xdotool("key", "h", "l")
        sees(picture_of(size, RED))
        xdotool("key", "p")
        eventually(Path("scene-picture-1.png").exists)
        assert alike(decode(Path("scene-picture-1.png").read_bytes()), picture_of(size, RED))
        xdotool("key", "Escape")
        assert process.wait(PATIENCE_S) == 0


@pytest.mark.usefixtures("display")
def test_a_dropped_file_joins_the_scene():
    """xdotool can't drag a file, so the event is put straight into SDL's queue."""
    write_ply("red.ply", [blob()])
    program = """
import ctypes, struct, time, plait
sdl = ctypes.CDLL("libSDL2-2.0.so.0")
sdl.SDL_strdup.restype = ctypes.c_void_p
scene = plait.Scene()
with plait.Viewer(scene, window=True, size=(64, 64), devices="cpu"):
    for name in b"absent.ply", b"red.ply":
        sdl.SDL_PushEvent(struct.pack("IIP40x", 0x1000, 0, sdl.SDL_strdup(name)))
    while not scene.elements:
        time.sleep(0.05)
print([element.kind for element in scene.elements])
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.stdout == "['splats']\n", result.stderr
    assert "absent.ply: can't open it" in result.stderr


def test_no_display(monkeypatch):
    need(module="window")
    for name in "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR":
        monkeypatch.delenv(name, raising=False)
    assert "no display" in run("view", "--window", status=1).stderr
