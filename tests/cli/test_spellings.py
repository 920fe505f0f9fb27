"""A file reads the same however it is spelt, and what can't be read is named."""

import gzip
import json
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.avatars import Glb
from support.program import render, run
from support.samples import write_scene

OBJ = "mtllib a.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\nvn 0 0 1\nf 1/1/1 2/1/1 3/1/1\n"
MTL = "newmtl a\nKd 0.8 0.2 0.1\nKs 1 1 1\nNs 900\nPr 0.9\n"


def write_model(obj=OBJ, mtl=MTL):
    Path("a.obj").write_text(obj)
    Path("a.mtl").write_text(mtl)
    return "a.obj"


def picture(model):
    return render(model, size="16x16")


@pytest.mark.parametrize(
    ("plain", "other"),
    [
        ("v 0 0 0", "# From C:\\models\\\nv 0 0 0"),
        ("Kd", "  # From C:\\models\\\nKd"),
        ("v 1 0 0", "v 1 0 0#right"),
        ("0.2 0.1", "0.2 0.1#red"),
        ("2/1/1", "+2/+1/+1"),
    ],
)
def test_a_wavefront_line(plain, other):
    wanted = picture(write_model())
    assert np.array_equal(picture(write_model(OBJ.replace(plain, other), MTL.replace(plain, other))), wanted)


def test_a_roughness_goes_before_a_shininess_in_either_order():
    wanted = picture(write_model(mtl=MTL.replace("Ns 900", "")))
    assert np.array_equal(picture(write_model(mtl=f"{MTL}Ns 900")), wanted)


@pytest.mark.parametrize("statement", ["Kd 0,8 0,2 0,1", "Kd 1 0,2 0,1", "d -halo 0.5", "Ns high"])
def test_numbers_of_a_material_that_cannot_be_read_get_a_note(statement):
    assert not run("info", write_model()).stderr
    assert f'a.mtl: "{statement}"' in run("info", write_model(mtl=MTL + statement)).stderr


def test_materials_in_utf_16_are_refused():
    model = write_model()
    Path("a.mtl").write_text(MTL, encoding="utf-16")
    assert "a.mtl: it is not text in UTF-8" in run("info", model, status=1).stderr


def test_the_folders_of_a_texture_may_be_in_any_case():
    Path("maps/Wood").mkdir(parents=True)
    Image.new("RGB", (1, 1), "lime").save("maps/Wood/oak.png")
    wanted = picture(write_model(mtl=f"{MTL}map_Kd maps/Wood/oak.png"))
    assert np.array_equal(picture(write_model(mtl=MTL + r"map_Kd .\Maps\\wood\OAK.png")), wanted)


def write_triangle(colors="red green blue", indices="vertex_indices"):
    properties = [f"property float {axis}" for axis in "xyz"] + [f"property uchar {name}" for name in colors.split()]
    header = ["ply", "format ascii 1.0", "element vertex 3", *properties]
    header += ["element face 1", f"property list uchar int {indices}", "end_header"]
    Path("a.ply").write_text("\n".join([*header, "0 0 0 255 0 0", "1 0 0 0 255 0", "0 1 0 0 0 255", "3 0 1 2"]))
    return "a.ply"


@pytest.mark.parametrize("colors", ["diffuse_red diffuse_green diffuse_blue", "r g b"])
def test_a_mesh_names_its_colors_as_a_point_cloud_may(colors):
    assert np.array_equal(picture(write_triangle(colors)), picture(write_triangle()))


def test_a_texture_without_a_name_is_missing():
    mesh = Path(write_triangle("s t unused")).resolve()
    mesh.write_text(mesh.read_text().replace("element", "comment TextureFile\nelement", 1))
    assert "is missing" in run("info", mesh).stderr


def test_faces_need_their_list_of_vertices():
    assert '"vertex_indices"' in run("info", write_triangle(indices="corners"), status=1).stderr


def test_splats_stay_antialiased_when_a_gltf_file_has_several_sets():
    header = b"NGSP" + struct.pack("<IIBBBB", 2, 1, 0, 12, 1, 0)
    glb = Glb()
    view = glb.view(gzip.compress(header + bytes(9) + b"\xff" * 4 + b"\x78" * 3 + b"\x80" * 3))
    packed = {"extensions": {"KHR_gaussian_splatting_compression_spz_2": {"bufferView": view}}}
    meshes = [{"primitives": [{"extensions": {"KHR_gaussian_splatting": packed}}]}]
    pictures = []
    for unseen in [], [{"mesh": 0, "translation": [0, 0, 9]}]:
        glb.write("a.glb", nodes=[{"mesh": 0}, *unseen], meshes=meshes)
        pictures.append(picture(write_scene("a.json", {"file": "a.glb"})))
    assert pictures[0].any()
    assert np.array_equal(*pictures)


def test_a_sogs_description_may_start_with_a_byte_order_mark():
    Image.new("RGBA", (1, 1), (9, 9, 9, 255)).save("a.webp", lossless=True)
    section = {"codebook": [0] * 256, "mins": [0] * 3, "maxs": [1] * 3, "files": ["a.webp"] * 2}
    meta = {"version": 2, "count": 1} | dict.fromkeys(["means", "scales", "quats", "sh0"], section)
    Path("meta.json").write_text(json.dumps(meta), encoding="utf-8-sig")
    assert "1 splats" in run("info", "meta.json").stdout


@pytest.mark.parametrize(("of_file", "of_frame"), [({"w": "8"}, {}), ({}, {"cx": "2.5"})])
def test_a_cameras_number_in_quotes_is_not_taken_for_its_default(of_file, of_frame):
    frame = {"transform_matrix": np.eye(4).tolist(), **of_frame}
    Path("path.json").write_text(json.dumps({"w": 8, "h": 8, "fl_x": 8, "frames": [frame], **of_file}))
    message = run("render", write_model(), "--cameras", "path.json", "-o", "%d.png", status=1).stderr
    assert f'"{next(iter(of_file | of_frame))}" must be a number' in message
