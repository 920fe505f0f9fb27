"""Each limit that the manual states holds exactly: a job at it runs, and one just past it is refused with the limit."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.avatars import Glb, RandomAvatar, write_avatar
from support.exr import write_exr
from support.fields import write_field
from support.program import run
from support.samples import blob, write_ply, write_scene

TRIANGLE = [[-1, -1, 0], [1, -1, 0], [0, 1, 0]]
TRIANGLE_OBJ = "v -1 -1 0\nv 1 -1 0\nv 0 1 0\nvt 0 0\n"
FACE = "f 1/1 2/1 3/1\n"


def write(path, text):
    Path(path).write_text(text)
    return path


def text_ply(header="", values="", faces=""):
    vertices = "".join(f"{x} {y} {z}{values}\n" for x, y, z in TRIANGLE)
    start = "ply\nformat ascii 1.0\nelement vertex 3\nproperty float x\nproperty float y\nproperty float z\n"
    return write("a.ply", f"{start}{header}end_header\n{vertices}{faces}")


def ply_header_bytes(size):
    least = Path(text_ply("comment \n")).read_text().index("end_header\n") + len("end_header\n")
    return [text_ply(f"comment {'a' * (size - least)}\n")]


def ply_properties(count):
    return [text_ply("".join(f"property uchar extra{index}\n" for index in range(count - 3)), " 0" * (count - 3))]


def ply_textures(count):
    Image.new("RGB", (1, 1)).save("t.png")
    header = "property float s\nproperty float t\n" + "comment TextureFile t.png\n" * count
    header += "element face 1\nproperty list uchar int vertex_indices\n"
    return [text_ply(header, " 0 0", "3 0 1 2\n")]


def texture_side(size):
    Image.new("RGB", (size, 1)).save("t.png")
    write("a.mtl", "newmtl a\nmap_Kd t.png\n")
    return [write("a.obj", f"mtllib a.mtl\n{TRIANGLE_OBJ}usemtl a\n{FACE}")]


def npy_side(size):
    np.save("a.npy", np.ones((1, size, 5), "f2"))
    return ["a.npy"]


def exr_side(size):
    return [write_exr("a.exr", dict.fromkeys("RGBZ", np.ones((1, size), "f2")))]


def exr_channels(count):
    names = [*"RGBZ", *(f"extra{index}" for index in range(count - 4))]
    return [write_exr("a.exr", dict.fromkeys(names, np.ones((1, 1), "f2")))]


def triangle_glb(glb=None, primitive=None, **members):
    glb = glb or Glb()
    primitive = {"attributes": {"POSITION": glb.add(TRIANGLE)}, **(primitive or {})}
    return glb.write("a.glb", **{"nodes": [{"mesh": 0}], "meshes": [{"primitives": [primitive]}], **members})


def crowd_bones(count):
    glb = Glb()
    bones = {"JOINTS_0": glb.add([[0] * 4] * 3, "u2"), "WEIGHTS_0": glb.add([[1, 0, 0, 0]] * 3)}
    nodes = [{"mesh": 0, "skin": 0}] + [{"name": f"bone{index}"} for index in range(count)]
    attributes = {"attributes": {"POSITION": glb.add(TRIANGLE), **bones}}
    body = triangle_glb(glb, attributes, nodes=nodes, skins=[{"joints": list(range(1, count + 1))}])
    return [write_scene("s.json", {"file": body, "renderer": "crowd", "options": {"count": 1}})]


def crowd_parts(count):
    glb = Glb()
    body = triangle_glb(glb, meshes=[{"primitives": [{"attributes": {"POSITION": glb.add(TRIANGLE)}}] * count}])
    return [write_scene("s.json", {"file": body, "renderer": "crowd", "options": {"count": 1}})]


def coordinate_sets(count):
    Image.new("RGB", (1, 1)).save("t.png")
    material = {"emissiveTexture": {"index": 0, "texCoord": count - 1}}
    return [triangle_glb(materials=[material], textures=[{"source": 0}], images=[{"uri": "t.png"}])]


def first_in_sequence(number):
    Path(write_ply("a.ply", [blob()])).rename(f"from{number}_{number}.ply")
    return [f"from{number}_%d.ply"]


def field(name, **others):
    return lambda value: [write_field(**{name: value}, **others)]


def avatar(**settings):
    return [RandomAvatar("a.safetensors", count=4, moving=2, **settings).path]


def avatar_shapes(count):
    tensors = RandomAvatar("a.safetensors", count=4, moving=2).tensors
    tensors["encoder.weight"] = np.zeros((21, count + 12), "f2")
    shapes = [f"shape{index}" for index in range(count)]
    return [write_avatar("a.safetensors", tensors, shapes=shapes, bones=["root", "limb"])]


def option(renderer, name, shape=lambda value: value):
    def make(value):
        file = {} if renderer == "particles" else {"file": write_field() if renderer == "nerf" else triangle_glb()}
        return [write_scene("s.json", {**file, "renderer": renderer, "options": {name: shape(value)}})]

    return make


def post(name):
    return lambda value: [write_scene("s.json", post={name: value})]


FILE_LIMITS = {
    "PLY header": (ply_header_bytes, 1 << 20, "1048576"),
    "PLY properties": (ply_properties, 1024, "1024"),
    "PLY textures": (ply_textures, 1024, "1024"),
    "texture": (texture_side, 16384, "16384"),
    "npy": (npy_side, 16384, "16384"),
    "EXR": (exr_side, 16384, "16384"),
    "EXR channels": (exr_channels, 1024, "1024"),
    "coordinate sets": (coordinate_sets, 2, "sets 0 and 1"),
    "sequence": (first_in_sequence, 10000, "can't open"),
    "field levels of 2": (field("levels"), 32, "32"),
    "field levels of 4": (field("levels", features=4), 16, "64 features"),
    "field width": (field("width"), 64, "64"),
    "field layers": (field("layers"), 4, "4"),
    "field latents": (field("latents"), 64, "64"),
    "field samples": (option("nerf", "samples"), 1024, "1024"),
    "crowd parts": (crowd_parts, 4096, "4096"),
    "crowd bones": (crowd_bones, 1024, "1024"),
    "code": (lambda length: avatar(code_length=length), 512, "512"),
    "decoder layers": (lambda count: avatar(layers=[4] * count), 8, "8"),
    "decoder units": (lambda count: avatar(layers=[count]), 4096, "4096"),
    "blend shapes": (avatar_shapes, 4096, "4096"),
    "mesh samples": (option("mesh", "samples"), 256, "256"),
    "shadow map": (option("mesh", "shadow_size"), 16384, "16384"),
    "occlusion": (option("mesh", "occlusion_samples"), 256, "256"),
    "ray samples": (option("raytrace", "samples"), 65536, "65536"),
    "bounces": (option("raytrace", "bounces"), 256, "256"),
    "curve": (option("particles", "opacity", lambda count: [1] * count), 8, "8"),
    "lifetime": (option("particles", "lifetime", lambda most: [1, most]), 8, "8"),
    "spread": (option("particles", "spread"), 180, "180"),
    "glow": (option("particles", "color", lambda most: [most, 1, 1]), 10000, "10000"),
    "bloom": (post("bloom"), 10, "10"),
    "exposure": (post("exposure"), 10000, "10000"),
}


@pytest.mark.parametrize(("make", "limit", "stated"), FILE_LIMITS.values(), ids=FILE_LIMITS)
def test_limits_of_files(make, limit, stated):
    run("info", *make(limit))
    assert stated in run("info", *make(limit + 1), status=1).stderr


@pytest.mark.parametrize(
    ("flag", "limit"),
    [("--size={}x1", 16384), ("--size=1x{}", 16384), ("--supersample={}", 16), ("--devices=cpu/{}", 256)],
)
def test_limits_of_options(flag, limit):
    command = ["render", write_ply("a.ply", [blob()]), "-o", "out.png"]
    command += [other for other in ("--size=2x2", "--devices=cpu") if other[:6] != flag[:6]]
    run(*command, flag.format(limit))
    assert str(limit) in run(*command, flag.format(limit + 1), status=2).stderr
