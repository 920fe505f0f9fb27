"""The code in the manual, and installing it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.manual import blocks
from support.program import BUILD, ROOT, render, run
from support.samples import blob, write_ply, write_scene
from support.viewing import PATIENCE_S, Client, need

# A green sphere of radius 1.
MODEL = """
import numpy as np

def load(device):
    return np.array([0.0, 1.0, 0.0])

def render(model, camera_to_world, K, width, height):
    rows, columns = np.indices((height, width)) + 0.5
    rays = np.stack([columns, rows, rows**0], -1) @ (camera_to_world[:3, :3] @ np.linalg.inv(K)).T
    eye = camera_to_world[:3, 3]
    a, b = (rays**2).sum(-1), rays @ eye
    room = b**2 - a * (eye @ eye - 1)
    return (room > 0)[..., None] * model, room > 0, (-b - np.sqrt(room.clip(0))) / a
"""


def heed_interrupts():
    """A job in a shell's background would inherit that they are ignored."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def pixels_near(picture, color):
    return 0 if picture is None else (np.abs(picture - color).max(-1) < 0.15).sum()


def test_the_tutorial(monkeypatch):
    need(module="web")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    code = blocks("tutorial.md", "python")[0]
    assert len(code.splitlines()) <= 15
    Path("show.py").write_text(code)
    Path("my_model.py").write_text(MODEL)
    write_ply("capture.ply", [blob(color=(1, 0, 0))])
    with subprocess.Popen(
        [sys.executable, "show.py"], stdout=subprocess.PIPE, text=True, preexec_fn=heed_interrupts
    ) as process:
        try:
            client = Client(process.stdout.readline().split()[1])
            client.until(lambda: all(pixels_near(client.picture, color) > 1000 for color in ([0, 1, 0], [0.7, 0, 0])))
            # The kernel may give Ctrl-C to any thread, and gives it to the one that is named if it can.
            os.kill(min(set(map(int, os.listdir(f"/proc/{process.pid}/task"))) - {process.pid}), signal.SIGINT)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
    assert "mine: no mistakes" in run("check", "show.py").stdout


def test_the_script_of_the_page_on_processes():
    Path("avatar.py").write_text(blocks("processes.md", "python")[0])
    write_scene("scene.json", json.loads(blocks("processes.md", "json")[0])["elements"][0])
    assert np.allclose(render("scene.json", "--plugins"), [0.4, 0.4, 0.4, 0.5, 2], atol=0.003)


def test_plugins_build_against_an_installation():
    def shell(command):
        subprocess.run(command, shell=True, check=True, env={**os.environ, "BUILD": str(BUILD), "ROOT": str(ROOT)})

    Path("veil.c").write_text(blocks("plugins.md", "c")[0])
    shell('cmake --install "$BUILD" --prefix "$PWD/first" && mv first moved')
    shell("cc -shared -fPIC $(pkg-config --cflags $(find moved -name plait.pc)) veil.c -o veil.so -lm")
    shell('cmake -S "$ROOT/examples/distance_field" -B field -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved"')
    shell("cmake --build field")
    shell("moved/bin/plait render veil.so field/distance_field.so --plugins --size 64x64 -o out.npy")
    picture = np.load("out.npy")
    np.testing.assert_allclose(picture[0, 0], [0.5, 0, 0, 0.5, 2], atol=0.003)
    assert picture[..., 3].max() == 1
    Path("avatar.py").write_text(blocks("processes.md", "python")[0])
    write_scene("apart.json", {"renderer": "veil.so", "process": True}, {"renderer": "avatar.py:make"})
    shell("env -u PYTHONPATH -u PLAIT_LIBRARY moved/bin/plait render apart.json --plugins --size 64x64 -o out.npy")
    np.testing.assert_allclose(np.load("out.npy")[0, 0, :4], [0.75, 0.25, 0.25, 0.75], atol=0.005)
