"""Corners of the glTF specification, and things that a model names many times."""

import base64
import json
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
from PIL import Image
from support.avatars import Glb
from support.program import BUILD, render, run, run_json
from support.samples import write_scene

SQUARE = [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, -1, 0], [1, 1, 0], [-1, 1, 0]]


def picture(model, *options):
    scene = write_scene("s.json", {"file": model, "options": {"shadows": False, "samples": 1}})
    return render(scene, *options, size="32x32")


def write_square(material=None, attributes=None, mode=4, **members):
    glb = Glb()
    given = {"POSITION": SQUARE, "TEXCOORD_0": np.array(SQUARE)[:, :2], **(attributes or {})}
    primitive = {"attributes": {name: glb.add(values) for name, values in given.items()}, "material": 0, "mode": mode}
    members = {"nodes": [{"mesh": 0}], "meshes": [{"primitives": [primitive]}], **members}
    return glb.write("a.glb", materials=[material or {}], **members)


def textured(**members):
    material = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "extensions": {"KHR_materials_unlit": {}}}
    return write_square(material, **{"textures": [{"source": 0}], **members})


def png(color, side=1):
    Image.new("RGB", (side, side), color).save("a.png")
    return Path("a.png").read_bytes()


def test_lights_are_left_out_even_if_required():
    wanted = picture(write_square())
    lights = {"KHR_lights_punctual": {"lights": [{"type": "point"}]}}
    lit = write_square(extensions=lights, extensionsUsed=list(lights), extensionsRequired=list(lights))
    assert "lights are not used" in run("info", lit).stderr
    assert wanted.any()
    assert np.array_equal(picture(lit), wanted)


def test_only_the_least_version_must_be_known():
    run("info", write_square(asset={"version": "2.7"}))
    run("info", write_square(asset={"version": "2.7", "minVersion": "2.0"}))
    assert "needs glTF 2.1" in run("info", write_square(asset={"version": "2.1", "minVersion": "2.1"}), status=1).stderr
    assert "not glTF 2" in run("info", write_square(asset={"version": "20.0"}), status=1).stderr


def test_a_name_may_hold_any_character():
    assert run_json("info", write_square(nodes=[{"mesh": 0, "name": "Hips\0\1Model"}]))["count"] == 2


def test_inline_data_may_be_escaped():
    data = png("lime")
    for uri in f"data:image/png,{quote(data)}", "DATA:image/png;BASE64," + quote(base64.b64encode(data), safe=""):
        assert picture(textured(images=[{"uri": uri}]))[16, 16, :3].tolist() == [0, 1, 0]


def test_a_texture_need_not_have_an_image():
    model = textured(textures=[{}])
    assert "texture 0 has no image" in run("info", model).stderr
    assert picture(model)[16, 16, :3].tolist() == [1, 1, 1]


def test_tangents_count_only_beside_normals():
    png((255, 128, 200))
    material = {"normalTexture": {"index": 0}, "pbrMetallicRoughness": {"metallicFactor": 0}}
    lists = {"textures": [{"source": 0}], "images": [{"uri": "a.png"}]}
    tangents = {"TANGENT": [[-1, 0, 0, 1]] * 6}
    plain, alone, both = (
        picture(write_square(material, attributes, **lists))
        for attributes in ({}, tangents, {**tangents, "NORMAL": [[0, 0, 1]] * 6})
    )
    assert np.array_equal(plain, alone)
    assert np.abs(plain - both).max() > 0.1


def test_lines_show_their_emission():
    material = {"pbrMetallicRoughness": {"baseColorFactor": [0, 0, 1, 1]}, "emissiveFactor": [1, 0, 0]}
    sums = render(write_square(material, mode=2))[..., :3].sum((0, 1))
    assert sums[0] == sums[2] > sums[1] == 0


def write_strips(shared):
    """Eight squares, each its own mesh, which two bones and a morph target move."""
    glb, random = Glb(), np.random.default_rng(1)
    places = np.concatenate([np.add(np.multiply(SQUARE, [0.1, 1, 0]), [index / 4 - 1, 0, 0]) for index in range(8)])
    weights, colors, deltas = random.random((48, 4)), random.random((48, 3)), 0.2 * random.random((48, 3))
    joints = random.integers(0, 2, (48, 4))

    def vertices(rows):
        given = {"POSITION": places, "COLOR_0": colors, "WEIGHTS_0": weights}
        attributes = {name: glb.add(values[rows]) for name, values in given.items()}
        attributes["JOINTS_0"] = glb.add(joints[rows], "u2")
        return {"attributes": attributes, "targets": [{"POSITION": glb.add(deltas[rows])}]}

    whole = vertices(slice(None))
    primitives = [
        {**whole, "indices": glb.add(rows, "u2")} if shared else vertices(rows) for rows in np.arange(48).reshape(8, 6)
    ]
    nodes = [{}, {"translation": [0, 0.3, 0]}, *({"mesh": index, "skin": 0, "weights": [1]} for index in range(8))]
    meshes = [{"primitives": [primitive]} for primitive in primitives]
    return glb.write("a.glb", nodes=nodes, meshes=meshes, skins=[{"joints": [0, 1]}])


def test_meshes_may_share_their_vertices():
    apart = picture(write_strips(shared=False))
    assert apart[..., 3].mean() > 0.1
    assert np.array_equal(picture(write_strips(shared=True)), apart)


def peak_megabytes(model):
    """Through a small process, since a child starts with its parent's peak as its own."""
    script = "import os, sys; print(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)[2].ru_maxrss)"
    command = [sys.executable, "-S", "-c", script, BUILD / "plait", "info", model]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "triangles" in lines
    return int(lines.split()[-1]) / 1024


def repeat_image(count):
    glb = Glb()
    data = png("red", 1024)
    Path("b.png").unlink(missing_ok=True)
    Path("b.png").symlink_to("a.png")
    view = glb.views[glb.view(data)]
    glb.views += [view] * count
    images = [{"bufferView": index} for index in range(count)]
    images += [{"uri": "./" * index + "ab"[index % 2] + ".png"} for index in range(count)]
    materials = [{"emissiveTexture": {"index": index}} for index in range(2 * count)]
    lists = {"images": images, "textures": [{"source": index} for index in range(2 * count)], "materials": materials}
    primitive = {"attributes": {"POSITION": glb.add(SQUARE)}}
    return glb.write("a.glb", nodes=[{"mesh": 0}], meshes=[{"primitives": [primitive]}], **lists)


def repeat_buffer(count):
    np.resize(np.float32(SQUARE), 1 << 20).tofile("a.bin")
    accessor = {"componentType": 5126, "type": "VEC3", "count": 6}
    lists = {
        "buffers": [{"uri": "a.bin"}] * count,
        "bufferViews": [{"buffer": index, "byteLength": 72} for index in range(count)],
        "accessors": [{"bufferView": index, **accessor} for index in range(count)],
        "meshes": [{"primitives": [{"attributes": {"POSITION": index}} for index in range(count)]}],
    }
    Path("a.gltf").write_text(json.dumps({"asset": {"version": "2.0"}, "nodes": [{"mesh": 0}], **lists}))
    return "a.gltf"


def repeat_vertices(count):
    glb = Glb()
    sets = [{"POSITION": glb.add(np.resize(SQUARE, (80000, 3)))} for _ in range(2)]
    indices = glb.add([0, 1, 2], "u2")
    meshes = [{"primitives": [{"attributes": sets[index % 2], "indices": indices}]} for index in range(count)]
    return glb.write("a.glb", nodes=[{"mesh": index} for index in range(count)], meshes=meshes)


def repeat_keys(count):
    glb = Glb()
    clip = glb.clip("slide", 0, "translation", np.zeros((1 << 18, 3)))
    clip["channels"] = [{"sampler": 0, "target": {"node": node, "path": "translation"}} for node in range(count)]
    meshes = [{"primitives": [{"attributes": {"POSITION": glb.add(SQUARE)}}]}]
    return glb.write("a.glb", nodes=[{"mesh": 0}] * count, meshes=meshes, animations=[clip])


def repeat_in_mtl(count):
    png("red", 1024)
    Path("a.mtl").write_text("".join(f"newmtl {index}\nmap_Kd {'./' * index}a.png\n" for index in range(count)))
    Path("a.obj").write_text("mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    return "a.obj"


def repeat_in_ply(count):
    png("red", 1024)
    header = "ply\nformat ascii 1.0\n" + "comment TextureFile a.png\n" * count + "element vertex 3\n"
    header += "".join(f"property float {name}\n" for name in "xyzst")
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    Path("a.ply").write_text(f"{header}0 0 0 0 0\n1 0 0 1 0\n0 1 0 0 1\n3 0 1 2\n")
    return "a.ply"


@pytest.mark.parametrize(
    "make", [repeat_image, repeat_buffer, repeat_vertices, repeat_keys, repeat_in_mtl, repeat_in_ply]
)
def test_what_is_named_again_is_not_read_again(make):
    """Each copy would take 4 MB."""
    assert peak_megabytes(make(100)) < peak_megabytes(make(2)) + 100
