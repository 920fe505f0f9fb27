"""Public models through the program."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.program import render, run, run_json
from support.samples import write_scene


def scene_of(model, **rest):
    Path("scene.json").write_text(
        json.dumps({"elements": [{"file": str(model), "options": rest.pop("options")}], **rest})
    )
    return "scene.json"


def test_every_gltf_sample_is_framed(data):
    models = sorted((data / "gltf").rglob("*.gl*"))
    assert len(models) > 20
    for model in models:
        alpha = render(scene_of(model, options={"shadow_size": 128, "samples": 1}))[..., 3]
        assert 0.01 < alpha.mean() < 0.8, model


def test_clips_are_chosen_by_name(data, device):
    fox = data / "avatars/Fox.glb"
    assert run_json("info", fox)["count"] == 576
    camera = {"position": [200, 40, 0], "look_at": [0, 40, 0]}

    def outline(animation, time):
        scene = scene_of(fox, options={"animation": animation, "shadows": False}, camera=camera)
        return render(scene, "--time", time, devices=device)[..., 3]

    assert np.array_equal(outline("none", 0), outline("none", 0.3))
    assert np.abs(outline("Run", 0) - outline("Run", 0.3)).sum() > 20
    assert "Walk" in run("info", scene_of(fox, options={"animation": "Wolk"}), status=1).stderr


@pytest.mark.parametrize("kept", [0, 0.5, 0.999])
def test_a_cut_off_environment_is_refused(data, kept):
    whole = (data / "env/chinese_garden.hdr").read_bytes()
    Path("cut.hdr").write_bytes(whole[: int(kept * len(whole))])
    scene = scene_of(data / "gltf/BoxInterleaved.glb", options={}, lights={"environment": "cut.hdr"})
    assert "cut.hdr" in run("info", scene, status=1).stderr


def card_of(material):
    """A square that fills the view, sampled in the middle of each quarter."""
    Path("card.mtl").write_text(f"newmtl other\nmap_Kd red.png\nnewmtl leaf\n{material}\nnewmtl last")
    corners = "".join(f"v {2 * u - 1} {2 * v - 1} 0\nvt {u} {v}\n" for u, v in ((0, 0), (1, 0), (1, 1), (0, 1)))
    Path("card.obj").write_text(f"mtllib card.mtl\nusemtl leaf\n{corners}f 1/1 2/2 3/3 4/4")
    camera = {"position": [0, 0, 1], "look_at": [0, 0, 0], "fov_y": 90}
    return render(scene_of("card.obj", options={"shadows": False}, camera=camera), size="32x32")[8::16, 8::16]


@pytest.mark.parametrize(
    ("material", "opacity", "is_red"),
    [
        ("map_Kd red.png\nmap_d grey.png", [[1, 0], [0.4, 1]], True),
        ("map_d grey.png\nd 0.5\nmap_Kd red.png", [[0.5, 0], [0.2, 0.5]], True),
        ("map_Kd leaf.png\nmap_d leaf.png", [[1, 0], [0.4, 1]], True),
        ("map_Kd leaf.png", [[1, 1], [1, 1]], True),
        ("map_d -o 0.5 0 leaf.png", [[0, 1], [1, 0.4]], False),
    ],
)
def test_an_opacity_map(material, opacity, is_red):
    grey = Image.fromarray(np.uint8([[255, 0], [102, 255]]).repeat(8, 0).repeat(8, 1))
    grey.save("grey.png")
    Image.new("RGB", (3, 40), "red").save("red.png")
    leaf = Image.new("RGB", grey.size, "red")
    leaf.putalpha(grey)
    leaf.save("leaf.png")
    quarters = card_of(material)
    np.testing.assert_allclose(quarters[..., 3], opacity, atol=0.01)
    assert (quarters[1, 1, 0] > 2 * quarters[1, 1, 1]) == is_red


def test_what_is_drawn_grey_gets_a_note():
    Path("empty.mtl").touch()
    Path("a.obj").write_text("mtllib empty.mtl\nusemtl oak\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3")
    assert '"oak" is in none' in run("info", "a.obj").stderr


@pytest.mark.parametrize("renderer", ["mesh", "raytrace"])
def test_a_ply_shows_its_texture_or_else_its_face_colors(renderer):
    vertices = "element vertex 4\nproperty float x\nproperty float y\nproperty float z"
    colors = "property uchar red\nproperty uchar green\nproperty uchar blue"
    faces = f"element face 1\nproperty list uchar int vertex_indices\nproperty list uchar float texcoord\n{colors}"
    body = "-1 -1 0\n1 -1 0\n1 1 0\n-1 1 0\n4 0 1 2 3 8 0 0 1 0 1 1 0 1 0 0 255\n"
    Path("a.ply").write_text(
        f"ply\nformat ascii 1.0\ncomment TextureFile a.png\n{vertices}\n{faces}\nend_header\n{body}"
    )
    camera = {"position": [0, 0, 1], "look_at": [0, 0, 0], "fov_y": 90}
    scene = write_scene("a.json", {"file": "a.ply", "renderer": renderer}, camera=camera)

    def hues():
        return render(scene, size="32x32")[8::16, 8::16, :3].argmax(-1).tolist()

    assert '"a.png" is missing' in run("info", "a.ply").stderr
    assert hues() == [[2, 2], [2, 2]]
    Image.fromarray(np.uint8(255 * np.eye(3)[[[0, 1], [1, 1]]]).repeat(8, 0).repeat(8, 1)).save("a.png")
    assert hues() == [[0, 1], [1, 1]]


@pytest.mark.parametrize("ending", ["obj", "ply"])
def test_a_face_is_lit_by_its_normals_whichever_way_it_winds(ending):
    properties = "".join(f"property float {name}\n" for name in ("x", "y", "z", "nx", "ny", "nz"))
    start = f"ply\nformat ascii 1.0\nelement vertex 3\n{properties}element face 1\n"
    start += "property list uchar int vertex_indices\nend_header\n0 0 0 0 0 1\n1 0 0 0 0 1\n0 1 0 0 0 1\n"
    pictures = []
    for second, third in (1, 2), (2, 1):
        obj = f"v 0 0 0\nv 1 0 0\nv 0 1 0\nvn 0 0 1\nf 1//1 {second + 1}//1 {third + 1}//1"
        Path(f"a.{ending}").write_text(obj if ending == "obj" else f"{start}3 0 {second} {third}\n")
        pictures.append(render(f"a.{ending}"))
    assert pictures[0][..., 0].max() > 0.65
    np.testing.assert_allclose(*pictures, atol=0.01)


def test_a_vertex_beyond_all_reason_is_still_framed():
    Path("far.obj").write_text("v 0 0 0\nv 1e30 0 0\nv 0 1 0\nf 1 2 3\n")
    assert np.isfinite(render("far.obj")).all()


@pytest.mark.parametrize("renderer", ["mesh", "raytrace"])
@pytest.mark.parametrize(("low", "high", "stays"), [(0, 3, True), (-0.7, 0, True), (0, 0, True), (0.003, 3, False)])
def test_a_floor_in_a_side_of_its_crop_is_whole(renderer, low, high, stays, device):
    Path("floor.obj").write_text("v -1.1 0 1\nv 1 0 0.9\nv 1 0 -1\nv -1 0 -1.2\nf 1 2 3 4\n")
    camera = {"position": [3.3, 1.7, 6.9], "look_at": [3, 0, 4], "fov_y": 50}
    floor = {"file": "floor.obj", "renderer": renderer, "position": [3, 0.1, 4], "rotation": [0.1, 0.2, 0, 1]}
    whole, cropped = (
        render(write_scene("a.json", floor | keys, camera=camera), devices=device)[..., 3]
        for keys in ({}, {"crop": [[-3, low, -3], [3, high, 3]]})
    )
    assert whole.mean() > 0.1
    np.testing.assert_array_equal(cropped, whole * stays)
