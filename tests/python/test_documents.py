"""The code in the manual, and installing it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image
from support.program import BUILD, ROOT, run
from support.samples import blob, write_ply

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


def first_block(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_tutorial():
    code = first_block("tutorial.md", "python")
    assert len(code.splitlines()) <= 15
    Path("show.py").write_text(code)
    Path("my_model.py").write_text(MODEL)
    write_ply("capture.ply", [blob(color=(1, 0, 0))])
    subprocess.run([sys.executable, "show.py"], check=True)
    colors = np.asarray(Image.open("both.png"))[..., :3].reshape(-1, 3)
    assert (colors == [0, 255, 0]).all(1).sum() > 1000
    assert (colors == [255, 0, 0]).all(1).sum() > 1000
    assert "mine: no mistakes" in run("check", "show.py").stdout


def test_plugins_build_against_an_installation():
    def shell(command):
        subprocess.run(command, shell=True, check=True, env={**os.environ, "BUILD": str(BUILD), "ROOT": str(ROOT)})

    Path("veil.c").write_text(first_block("plugins.md", "c"))
    shell('cmake --install "$BUILD" --prefix "$PWD/first" && mv first moved')
    shell("cc -shared -fPIC $(pkg-config --cflags $(find moved -name plait.pc)) veil.c -o veil.so -lm")
    shell('cmake -S "$ROOT/examples/distance_field" -B field -G Ninja -DCMAKE_PREFIX_PATH="$PWD/moved"')
    shell("cmake --build field")
    shell("moved/bin/plait render veil.so field/distance_field.so --plugins --size 64x64 -o out.npy")
    picture = np.load("out.npy")
    np.testing.assert_allclose(picture[0, 0], [0.5, 0, 0, 0.5, 2], atol=0.003)
    assert picture[..., 3].max() == 1
