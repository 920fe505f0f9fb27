"""Seeds for what the tests open in no file, or only in large ones. Each comes with the name of its corpus."""

import base64
import gzip
import io
import json
import re
import struct
from pathlib import Path

import numpy as np
from fuzz.fold import MARK, fold
from PIL import Image
from support.avatars import SHAPES, Glb, Head, RandomAvatar, write_expressions, write_figure
from support.exr import write_exr
from support.packets import bundle, live_link_face, vmc
from support.program import run


def file_seed(name):
    return b"-" + fold(name, Path(name).read_bytes())


def picture(kind, width=2):
    data = io.BytesIO()
    Image.new("RGB", (width, 2), (1, 0, 200)).save(data, kind, lossless=True)
    return data.getvalue()


def sog_seeds():
    book = {"codebook": [0] * 256, "files": ["a"]}
    meta = {"version": 2, "count": 4, "means": {"mins": [0] * 3, "maxs": [1] * 3, "files": ["a", "a"]}}
    meta |= {"scales": book, "quats": book | {"codebook": 0}, "sh0": book}
    meta["shN"] = book | {"count": 2, "bands": 1, "files": ["b", "a"]}
    leaves = [{"lods": {"0": {"file": 0, "offset": offset, "count": 2}}} for offset in (0, 2)]
    levels = {"lodLevels": 1, "filenames": ["meta.json"], "environment": "meta.json", "tree": {"children": leaves}}
    seed = b"-" + fold("a", picture("webp")) + fold("b", picture("webp", 192))
    for name, members in ("meta.json", meta), ("lod-meta.json", levels):
        seed += fold(name, json.dumps(members).encode())
        yield from (("sog", seed + packed) for packed in (b"", MARK + b"za.sog\n"))


def model_seeds():
    """Textures of each kind, meshopt, and an spz inside glTF."""
    textures = b"".join(MARK + b"-%s\n" % kind.encode() + picture(kind) for kind in ("png", "jpeg", "webp"))
    library = fold("a.mtl", b"newmtl a\nmap_Kd -s 1 1 jpeg\nmap_d png\nnorm webp\nNs 9\n")
    faces = b"mtllib a.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 1\nusemtl a\nf 1/1 2/1 3/1\n"
    yield "meshes", b"-" + textures + library + fold("a.obj", faces)
    packed = base64.b64decode("of8ABQDvANAAlwAAAAAAAAAAAAAAAAAAAAAAAACQX/H/AA==")
    for name in "NONE", "COLOR", "OCTAHEDRAL", "EXPONENTIAL":
        glb = Glb()
        view = glb.views[glb.view(packed)]
        meshopt = view | {"count": 2, "byteStride": 4, "mode": "ATTRIBUTES", "filter": name}
        view["extensions"] = {"KHR_meshopt_compression": meshopt}
        glb.accessors.append({"bufferView": 0, "componentType": 5121, "type": "VEC3", "count": 2})
        primitive = {"attributes": {"POSITION": 0}, "mode": 1}
        yield "gltf", file_seed(glb.write("a.glb", nodes=[{"mesh": 0}], meshes=[{"primitives": [primitive]}]))
    glb = Glb()
    spz = glb.view(gzip.compress(b"NGSP" + struct.pack("<IIBBBB", 2, 1, 1, 12, 0, 0) + b"\x80" * 28, mtime=0))
    inner = {"KHR_gaussian_splatting_compression_spz_2": {"bufferView": spz}}
    meshes = [{"primitives": [{"extensions": {"KHR_gaussian_splatting": {"extensions": inner}}}]}]
    nodes = [{"mesh": 0, "rotation": [0, 1, 0, 0], "scale": [2, 2, 2]}, {"mesh": 0, "translation": [1, 0, 0]}]
    yield "splats", file_seed(glb.write("a.glb", nodes=nodes, meshes=meshes))


def scene_seed(element, *names):
    files = b"".join(fold(name, Path(name).read_bytes()) for name in names)
    return b"-" + files + fold("s.json", json.dumps({"elements": [element]}).encode())


def packed(value):
    """MessagePack, for short maps, lists and texts."""
    if isinstance(value, dict):
        return bytes([0x80 + len(value)]) + b"".join(packed(part) for pair in value.items() for part in pair)
    if isinstance(value, list):
        return bytes([0x90 + len(value)]) + b"".join(map(packed, value))
    if isinstance(value, str):
        return bytes([0xA0 + len(value)]) + value.encode()
    if isinstance(value, bytes):
        return struct.pack(">BH", 0xC5, len(value)) + value
    if isinstance(value, bool):
        return bytes([0xC2 + value])
    return struct.pack(">Bf", 0xCA, value) if isinstance(value, float) else struct.pack(">Bh", 0xD1, value)


def field_seeds():
    """The smallest networks and tables, and the grid that small_grids.c takes for a whole one."""
    for letter, latents, kind, number in (b"-", 0, "__half", "f2"), (b"g", 2, "float", "f4"):
        network = {"otype": "MLP", "activation": "ReLU", "n_neurons": 1, "n_hidden_layers": 1}
        encoding = {"otype": "HashGrid", "n_levels": 2, "n_features_per_level": 2, "log2_hashmap_size": 3}
        encoding |= {"base_resolution": 2, "per_level_scale": 2.0}
        directions = {"otype": "Composite", "nested": [{"otype": "SphericalHarmonics", "degree": 4}]}
        dataset = {"scale": 0.33, "offset": [0.5] * 3, "from_mitsuba": False, "is_hdr": False}
        nerf = {"aabb_scale": 1, "dataset": dataset | {"n_extra_learnable_dims": latents}}
        nerf["extra_dims_opt"] = [{"variable": [0.5] * latents}]
        count = 128 if latents else 112
        state = {"version": 1, "mode": "nerf", "nerf": nerf, "exposure": 0.0, "n_params": count, "params_type": kind}
        state |= {"render_aabb": {"min": [0.0] * 3, "max": [1.0] * 3}, "render_aabb_to_local": np.eye(3).tolist()}
        state |= {"params_binary": np.ones(count, number).tobytes(), "density_grid_binary": b"\0"}
        root = {"encoding": encoding, "dir_encoding": directions, "network": network, "rgb_network": network}
        yield "fields", b"-" + MARK + letter + b"a.ingp\n" + packed(root | {"snapshot": state})


def scene_file_seeds():
    """Every key, about elements that load in no time."""
    splat = fold("a.splat", struct.pack("<6f", 0, 0, 0, 1, 1, 1) + b"\xff" * 8)
    placed = {"position": [0, 1, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 2], "crop": [[-9] * 3, [9] * 3]}
    element = {"file": "a.splat", "renderer": "splat", "options": {"antialiased": True}, "layer": "a", "up": "+z"}
    element |= {"quality": 0.5, "visible": False, "fps": 30, "process": False, "timeout": 1}
    camera = {"position": [0, 0, 2], "look_at": [0, 0, 0], "up": [0, 1, 0], "near": 0.1}
    lights = dict.fromkeys(["sun_direction", "sun_color", "ambient_color"], (1, 1, 1))
    for members in (
        {"elements": [element, {"file": "a.splat", "scale": 2}]},
        {"elements": [{"file": "a.splat", **placed}]},
        {"version": 1, "camera": camera | {"fov_y": 60}, "background": [0, 0, 0, 1]},
        {"camera": camera | {"tangents": [-1, 1, -1, 1]}, "post": {"exposure": 2}},
        {"lights": lights, "post": {"exposure": "auto", "brightness": 1, "bloom": 0.1, "tone_map": "aces"}},
    ):
        text = json.dumps({"elements": [{"file": "a.splat"}], **members}).encode()
        yield "scenes", b"w" + splat + fold("s.json", text)
        yield "elements", b"-" + splat + fold("s.json", text)


def option_seeds():
    avatar = RandomAvatar("a.safetensors", layers=[3], code_length=4, count=4, moving=2).path
    write_expressions("take.json", np.eye(3))
    write_figure("take.glb")
    np.save("take.npy", np.eye(4, dtype="f4"))
    Path("take.csv").write_text(f"Timecode,BlendShapeCount,{SHAPES[0]}\n0:0:0:1.5,1,0.5\n0:0:1:2,1,1\n")
    yield "avatars", scene_seed({"file": Head().path}, "head.zip")
    for take in "take.json", "take.npy", "take.csv":
        options = {"drive": take, "start": 0, "fps": 30, "shadow": 0.5}
        yield "avatars", scene_seed({"file": avatar, "options": options}, take, avatar)
    for tile in None, (3, 2):
        layer = write_exr("a.exr", dict.fromkeys("RGBZ", np.ones((2, 3), "f2")), tile=tile)
        yield "layers", file_seed(layer)
    outfits = [{}, {"wear": ["hat"], "hide": [], "tints": {"hat": [0.8, 0.1, 0.1]}}]
    crowd = {"count": 2, "seed": 1, "spacing": 1, "clips": ["take.glb"], "wearables": ["hat"], "outfits": outfits}
    placed = {"position": [0, 1, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 2], "crop": [[-9, -9, -9], [9, 9, 9]]}
    for renderer, options in (
        ("crowd", crowd),
        ("raytrace", {"mode": "path", "bounces": 2, "animation": "bend"}),
        ("mesh", {"occlusion_samples": 8, "shadow_size": 64, "animation": "bend"}),
    ):
        yield (
            "elements",
            scene_seed({"file": "take.glb", "renderer": renderer, "options": options, **placed}, "take.glb"),
        )
    particles = dict.fromkeys(["seed", "spread", "drag", "swirl", "wander", "taper", "streak", "spin", "flutter"], 1)
    particles |= {name: [0.5, 1, 1] for name in ("extent", "direction", "gravity", "wind", "color", "opacity", "size")}
    particles |= {"count": 8, "lifetime": [1, 2], "speed": [1, 2]}
    yield "elements", scene_seed({"renderer": "particles", "options": particles, **placed})


def command_line_seeds():
    """Each option of each command, as its help lists them."""
    values = {"WxH": "8x8", "HOW": "auto", "WHERE": "display"}
    for name in re.findall(r"^  plait ([a-z]+(?: [a-z]+)?) ", run("--help").stdout, re.MULTILINE):
        for option, value in re.findall(r"^  (--\S+) +([A-Z[]\S*)?", run(*name.split(), "-h").stdout, re.MULTILINE):
            given = [option, values.get(value, "1")] if value else [option]
            for words in [*given, "--", "-a"], ["=".join(given)]:
                yield "options", "\0".join([*name.split(), *words]).encode()


def message_seeds():
    pose = (0.1, 1.5, 0.2, 0, 0, 0, 1)
    for token in "", "0123456789abcdef":
        prefix = token and f"/{token}"
        named = [("Bone", "Head"), ("Bone", "LeftHand"), ("Root", "root"), ("Hmd", "h"), ("Con", "left")]
        messages = [vmc(f"{kind}/Pos", name, *pose, prefix=prefix) for kind, name in named]
        messages += [vmc("Blend/Val", "jawOpen", 0.5, prefix=prefix), vmc("Blend/Apply", prefix=prefix)]
        yield from (("packets", each) for each in [*messages, bundle(bundle(*messages)), MARK.join(messages)])
        yield "packets", live_link_face({17: 0.5, 54: 0.2}, token or "iPhone")
    codes = [
        b"PAV\1" + struct.pack("<BQQIIQfHB", 0, 1, 1, turn, 0, 14000 * turn, 0.1, 1, 0xA3) for turn in (1, 2, 5, 4)
    ]
    yield "packets", MARK.join(codes)
    marks = [("mark", 0.5, 0.5), ("mark", 0.4, 0.6)]
    for commands in (
        [("orbit", 0.1, 0.1), ("look", 0.1, 0), ("pan", 0.1, 0), ("zoom", 1), ("fly", 1, 0, 0), ("save",)],
        [("wake",), ("focus", 0.5, 0.5), ("home",), ("resize", 9, 9), ("keyframe",), ("screenshot",)],
        [("pause", 1), ("seek", 2), ("mode", 1), ("layer", 0), ("solo",), ("show", 0), ("unmark",)],
        [("place", 0, 0, 0, 0, 0, 0, 1, 1, 1, 1), ("crop", -1, -1, -1, 1, 1, 1), ("home",), ("uncrop",), ("save",)],
        [("wake",), *marks, ("size", 2), ("home",)],
        [("wake",), *marks, ("mark", 0.6, 0.6), ("level",)],
    ):
        lines = [json.dumps({"do": verb, "element": 0, "serial": 1, "with": numbers}) for verb, *numbers in commands]
        yield "commands", "\n".join(lines).encode()
    for text in "auto", "cpu/2,cpu", "cuda:0/64+32+16, cuda:1/8", "[::1]:80", "a_%04d.ply", "mixamorig:LeftArm":
        yield "texts", text.encode()
    for host in "localhost:80", "127.0.0.1", "[::1]:8080":
        yield "requests", f"{host}\nhttp://{host}\n{2 * '0123456789abcdef'}".encode()
    yield from (("child", struct.pack("<BBHI", message, 1, 4, 6)) for message in range(6))
    yield from (("ranks", struct.pack("<BBBHI", message, message, 1, 8, 6)) for message in range(84))
    for pixels in bytes(range(200)), b"\7" * 9, bytes(100 + index % 7 for index in range(900)):
        yield from (("tiles", first + pixels) for first in (b"\0", b"\1"))


def made_seeds():
    for make in sog_seeds, model_seeds, field_seeds, scene_file_seeds, option_seeds, command_line_seeds, message_seeds:
        yield from make()
