"""The fuzzers' first inputs. Most of fuzz_files' are what the tests had plait open, in the form of unfold.h."""

import contextlib
import ctypes
import hashlib
import io
import json
import struct
import tempfile
import zipfile
import zlib
from collections import defaultdict
from pathlib import Path, PurePath

import numpy as np
from PIL import Image
from support.avatars import SHAPES, Head, RandomAvatar, write_expressions, write_figure
from support.exr import write_exr
from support.packets import bundle, live_link_face, vmc

MARK = b"\n@@"
MOST_BYTES = 48 << 10
MOST_OF_A_NAME = 24
DAMAGE = (OSError, ValueError, RuntimeError, struct.error, zlib.error, zipfile.BadZipFile, Image.DecompressionBombError)


def stored_zstd(spz):
    """An spz of version 4 with its streams in raw blocks, whose bytes can change in place."""
    zstd = ctypes.CDLL("libzstd.so.1")
    table = int.from_bytes(spz[16:20], "little")
    offset, rows, streams = table + 16 * spz[15], b"", b""
    for packed, size in struct.iter_unpack("<QQ", spz[table:offset]):
        if size > MOST_BYTES or offset + packed > len(spz):
            return spz
        plain = ctypes.create_string_buffer(size)
        zstd.ZSTD_decompress(plain, ctypes.c_size_t(size), spz[offset:], ctypes.c_size_t(packed))
        frame = b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", size) + (8 * size + 1).to_bytes(3, "little") + plain.raw
        offset, rows, streams = offset + packed, rows + struct.pack("<QQ", len(frame), size), streams + frame
    return spz[:table] + rows + streams


def shorten_arrays(snapshot):
    """A density grid alone has 4 MB."""
    before, key, rest = snapshot.partition(b"_binary\xc6")
    if not key:
        return snapshot
    end = 4 + int.from_bytes(rest[:4], "big")
    first = 4 + (len(rest[4:end]) - len(rest[4:end].lstrip(b"\0"))) // 4 * 4
    pattern = rest[first:end][:64]
    return before + key + rest[:4] + b"@RUN" + pattern.ljust(64, b"\0") + shorten_arrays(rest[end:])


def fold(name, data):
    letter, before = b"-", b""
    try:
        if data.startswith(b"PK"):
            archive = zipfile.ZipFile(io.BytesIO(data))
            letter, before, data = b"z", b"".join(fold(each, archive.read(each)) for each in archive.namelist()), b""
        elif data.startswith((b"\x1f\x8b", b"\x78")):
            letter, data = b"d" if data[0] == 0x78 else b"g", zlib.decompress(data, 47)
        elif data.startswith(b"RIFF"):
            image = Image.open(io.BytesIO(data))
            letter, data = b"w", struct.pack("<H", image.width) + image.convert("RGBA").tobytes()
        elif data.startswith(b"glTF"):
            end = 20 + int.from_bytes(data[12:16], "little")
            letter, data = b"b", data[20:end] + b"\0" + data[end + 8 :]
        elif data.startswith(b"NGSP") and len(data) > 32:
            data = stored_zstd(data)
    except DAMAGE:
        pass  # The test damaged it on purpose, so it stays as it is.
    if len(data) > MOST_BYTES and b"_binary\xc6" in data:
        letter, data = b"s", shorten_arrays(data)
    return before + MARK + letter + name.encode() + b"\n" + data


def uses(name, data):
    """Each corpus that a file belongs in, with the first byte that fuzz_files takes."""
    ending = PurePath(name).suffix.lower()
    if ending in (".glb", ".gltf") and b"KHR_gaussian" not in data:
        return [("gltf", b"-"), ("models", b"r"), ("models", b"m"), ("models", b"c")]
    if ending == ".obj" or (ending == ".ply" and b"element face" in data):
        return [("meshes", b"-")]
    if ending == ".safetensors" or b"offset.ply" in data:
        return [("avatars", b"-")]
    if ending in (".sog", ".zip") or name.endswith("meta.json"):
        return [("sog", b"-")]
    if ending in (".ply", ".splat", ".spz", ".glb", ".gltf"):
        return [("splats", b"-"), ("splats", b"a")]
    if ending == ".json" and b'"elements"' in data:
        return [("avatars" if b'"drive"' in data else "scenes", b"-")]
    if ending == ".json" and any(key in data for key in (b'"poses"', b'"camera_path"', b'"transform_matrix"')):
        return [("paths", b"p")]
    corpus = {".ingp": "fields", ".msgpack": "fields", ".npy": "layers", ".exr": "layers"}.get(ending)
    return [(corpus, b"-")] if corpus else []


def with_companions(opened):
    """The first file, after those of the later ones that it names, or that they do."""
    (path, text), found = opened[0], {}
    for other, data in opened[1:]:
        if other != path and other.is_relative_to(path.parent) and other.name.encode() in text:
            found.setdefault(str(other.relative_to(path.parent)), data)
            text += data
    return b"".join(fold(*each) for each in found.items()) + fold(path.name, opened[0][1])


def file_seeds(records):
    processes, taken = defaultdict(list), defaultdict(set)
    for record in sorted(records.iterdir()):
        path, _, data = record.read_bytes().partition(b"\n")
        processes[record.name.split("-")[0]].append((PurePath(path.decode(errors="replace")), data))
    for opened in processes.values():
        for index, (path, data) in enumerate(opened):
            for corpus, use in uses(path.name, data) if len(taken[path.name]) < MOST_OF_A_NAME else []:
                seed = with_companions(opened[index : index + 40])
                if len(seed) <= MOST_BYTES * (2 if corpus == "avatars" else 1):
                    taken[path.name].add(seed)
                    yield corpus, use + seed


def scene_seed(element, *names):
    files = b"".join(fold(name, Path(name).read_bytes()) for name in names)
    return b"-" + files + fold("s.json", json.dumps({"elements": [element]}).encode())


def option_seeds():
    """The tests set most options through the C interface, and their avatars and layers are large."""
    avatar = RandomAvatar("a.safetensors", layers=[3], code_length=4, count=4, moving=2).path
    write_expressions("take.json", np.eye(3))
    write_figure("take.glb")
    np.save("take.npy", np.eye(4, dtype="f4"))
    Path("take.csv").write_text(f"Timecode,BlendShapeCount,{SHAPES[0]}\n0:0:0:1.5,1,0.5\n0:0:1:2,1,1\n")
    yield "avatars", scene_seed({"file": Head().path}, "head.zip")
    for take in "take.json", "take.npy", "take.csv":
        options = {"drive": take, "start": 0, "fps": 30, "relight": True, "shadow": 0.5}
        yield "avatars", scene_seed({"file": avatar, "options": options}, take, avatar)
    for tile in None, (3, 2):
        layer = write_exr("a.exr", dict.fromkeys("RGBZ", np.ones((2, 3), "f2")), tile=tile)
        yield "layers", b"-" + fold(layer, Path(layer).read_bytes())
    outfits = [{}, {"wear": ["hat"], "hide": [], "tints": {"hat": [0.8, 0.1, 0.1]}}]
    crowd = {"count": 2, "seed": 1, "spacing": 1, "clips": ["take.glb"], "wearables": ["hat"], "outfits": outfits}
    placed = {"position": [0, 1, 0], "rotation": [0, 0, 0, 1], "scale": [1, 1, 2], "crop": [[-9, -9, -9], [9, 9, 9]]}
    for renderer, options in (
        ("crowd", crowd),
        ("raytrace", {"mode": "path", "bounces": 2, "animation": "bend"}),
        ("mesh", {"occlusion_samples": 8, "shadow_size": 64, "animation": "bend"}),
    ):
        yield "scenes", scene_seed({"file": "take.glb", "renderer": renderer, "options": options, **placed}, "take.glb")
    particles = dict.fromkeys(["seed", "spread", "drag", "swirl", "wander", "taper", "streak", "spin", "flutter"], 1)
    particles |= {name: [0.5, 1, 1] for name in ("extent", "direction", "gravity", "wind", "color", "opacity", "size")}
    particles |= {"count": 8, "lifetime": [1, 2], "speed": [1, 2]}
    yield "scenes", scene_seed({"renderer": "particles", "options": particles, **placed})


def other_seeds():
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
    for pixels in bytes(range(200)), b"\7" * 9, bytes(100 + index % 7 for index in range(900)):
        yield from (("tiles", first + pixels) for first in (b"\0", b"\1"))


def write_seeds(records, corpora):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        seeds = [*file_seeds(records), *option_seeds(), *other_seeds()]
    for corpus, seed in seeds:
        (corpora / corpus).mkdir(parents=True, exist_ok=True)
        (corpora / corpus / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
