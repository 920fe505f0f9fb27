"""The manual's scenes and snippets, run as they are written, with small files under the names that they use."""

import json
import re
import socket
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.avatars import Head, write_expressions, write_figure
from support.manual import blocks
from support.packets import free_port
from support.processes import finish, launch
from support.program import BUILD, ROOT, render, run
from support.samples import blob, random_blobs, splat_arrays, write_ply, write_scene, write_sky
from support.viewing import need

import plait


def write_example(page, index=0):
    """A block is a scene, an element, or a scene's key."""
    text = blocks(page, "json")[index]
    value = json.loads(text if text.startswith("{") else f"{{{text}}}")
    if "file" in value:
        value = {"elements": [value]}
    Path("scene.json").write_text(json.dumps({"elements": [{"file": "figure.glb"}], **value}))
    return "scene.json"


def shows_something(*arguments):
    return (render(*arguments, size="48x32")[..., 4] > 0).mean() > 0.005


@pytest.mark.parametrize(
    ("page", "index"), [("crowds.md", 0), ("particles.md", 0), ("post.md", 0), ("meshes.md", 1), ("avatars.md", 0)]
)
def test_scenes_on_generated_files(page, index):
    write_figure("figure.glb")
    write_sky("garden.hdr")
    Head("head.zip")
    write_expressions("expressions.json", [[1, 0, 0]])
    assert shows_something(write_example(page, index))


@pytest.mark.parametrize("page", ["scene-file.md", "meshes.md", "nerf.md", "ray-tracing.md"])
def test_scenes_on_real_files(data, page):
    files = {"room.sog": "splats/narcissus.sog", "fox.glb": "avatars/Fox.glb", "fox.ingp": "nerf/spheres.ingp"}
    files |= {f"CornellBox-Original.{ending}": f"meshes/CornellBox-Original.{ending}" for ending in ("obj", "mtl")}
    for name, source in files.items():
        Path(name).symlink_to(data / source)
    write_ply("statue.ply", [blob(radius=1)])
    assert shows_something(write_example(page))


@pytest.mark.parametrize("name", ["crowd", "particles", "script"])
def test_the_readmes_scenes(name):
    assert f"examples/scenes/{name}.json" in (ROOT / "README.md").read_text()
    assert shows_something(ROOT / f"examples/scenes/{name}.json", "--plugins")


def test_the_camera_path():
    Path("path.json").write_text(blocks("viewing.md", "json")[0])
    scene = write_scene("scene.json", {"file": write_ply("blob.ply", [blob()]), "position": [0, 1.6, 0]})
    run("render", scene, "--cameras", "path.json", "--size", "32x32", "-o", "%d.npy")
    assert np.load("0.npy")[16, 16, 4] == pytest.approx(2, abs=0.01)


def test_python_moves_a_crowd():
    exec(blocks("crowds.md", "python")[0], {})
    assert np.asarray(Image.open("crowd.png"))[..., 3].any()


def test_python_renders_and_views_while_it_trains():
    need(module="web")
    first, viewing, training = (code.replace("30_000", "3") for code in blocks("python.md", "python"))
    write_scene("scene.json")
    arrays = splat_arrays(random_blobs(50))
    steps = []
    names = {"train": steps.append, **dict(zip(["means", "quats", "scales", "opacities", "sh"], arrays, strict=True))}
    exec(first + training + viewing.replace("8080", str(free_port(socket.SOCK_STREAM))), names)
    assert steps == [0, 1, 2]
    assert np.asarray(plait.render(names["scene"], size=(32, 32)))[..., 3].any()


def test_python_adds_a_decoder():
    arrays = np.zeros((1, 3)), np.eye(4)[:1], np.full((1, 3), 0.5), np.ones(1), np.ones((1, 3))
    names = dict(zip(["means", "quats", "scales", "opacities", "colors"], arrays, strict=True))
    names |= {"plait": plait, "scene": plait.Scene()}
    exec(blocks("avatars.md", "python")[0].replace("47000", str(free_port())), names)
    assert np.asarray(plait.render(names["scene"], size=(32, 32)))[..., 3].any()


CLUSTER_PROGRAM = """
#include <plait/cluster.h>
#include <stdio.h>

static plait_error error;
static plait_scene *scene;

static void render_with(plait_engine *engine)
{
    plait_view view;
    plait_frame frame;
    plait_scene_views(scene, 64, 64, 1, &view);
    if (engine && plait_render(engine, &(plait_frame_desc){.views = &view, .view_count = 1}, &frame, &error))
        for (int index = 0; index < frame.device_count; index++)
            puts(frame.devices[index].name);
    plait_engine_destroy(engine);
}

int main(void)
{
    scene = plait_scene_create(NULL, &error);
    plait_scene_add(scene, &(plait_element_desc){.renderer = "particles", .process = true, .timeout = 30}, &error);
    EXAMPLE
    plait_scene_destroy(scene);
    fputs(error.message, stderr);
}
"""


def test_the_example_in_the_header_for_clusters():
    example = "\n".join(re.findall(r"^ \*     (.*)", (ROOT / "include/plait/cluster.h").read_text(), re.MULTILINE))
    Path("ranks.c").write_text(CLUSTER_PROGRAM.replace("EXAMPLE", example))
    link = [f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lplait"]
    subprocess.run(["cc", f"-I{ROOT}/include", "ranks.c", *link, "-o", "ranks"], check=True)
    assert {"rank1/cpu#0", "rank1/cuda:0#0"} & {*finish(launch((("-n", 2), ()), program="./ranks")).stdout.split()}
