"""Generated models in every format for meshes, and avatars."""

import base64
import ctypes
import gzip
import json
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from support.avatars import SHAPES, Glb, RandomAvatar, revolve, write_avatar
from support.samples import write_ply

from survey.inputs import Input, Order, address, as_text, clouds, encode_image, ply_header, save

Steps = list[tuple[str, str | int]]
UNSIGNED_INT = 5125
MESHOPT = "EXT_meshopt_compression"
BLEND_SHAPES = 51


@dataclass
class Vase:
    vertices: Any
    """Position, normal and texture coordinates."""
    triangles: Any

    def input(self, name: str, *steps: tuple[str, str | int]) -> Input:
        fill = "fill", self.vertices.nbytes + self.triangles.nbytes
        return Input([name], f"{len(self.triangles):,} triangles", [*(steps or [("read", name)]), fill])

    def primitive(self, glb: Any) -> dict[str, Any]:
        parts = zip(("POSITION", "NORMAL", "TEXCOORD_0"), np.split(self.vertices, [3, 6], 1), strict=True)
        attributes = {name: glb.add(values) for name, values in parts}
        indices = {"componentType": UNSIGNED_INT, "type": "SCALAR", "count": self.triangles.size}
        glb.accessors.append({"bufferView": glb.view(self.triangles.tobytes()), **indices})
        return {"attributes": attributes, "indices": len(glb.accessors) - 1}


def vase(order: Order, side: int = 1001) -> Vase:
    """A rough one, as from a scanner."""
    angles = np.linspace(0.05, np.pi - 0.05, order.pick(9, side))
    radii = np.sin(angles) * (1 + 0.2 * np.sin(order.random.uniform(5, 15) * angles))
    positions, coordinates, triangles = revolve(radii, np.cos(angles), len(angles))
    normals = positions / np.linalg.norm(positions, axis=1, keepdims=True)
    positions += normals * order.random.uniform(0, 0.5 / len(angles), (len(positions), 1))
    return Vase(np.c_[positions, normals, coordinates].astype("f4"), triangles.astype("u4"))


def obj(order: Order) -> Input:
    model = vase(order)
    Path("vase.mtl").write_text("newmtl clay\nKd 0.6 0.4 0.3\n")
    parts = zip(np.split(model.vertices, [3, 6], 1), ("v %f %f %f", "vn %.4f %.4f %.4f", "vt %f %f"), strict=True)
    faces = as_text(np.repeat(model.triangles + 1, 3, 1), "f %d/%d/%d %d/%d/%d %d/%d/%d")
    name = save("vase.obj", b"mtllib vase.mtl\nusemtl clay\n", *(as_text(*part) for part in parts), faces)
    return model.input(name, ("digits", name))


def ply_start(model: Vase, encoding: str) -> bytes:
    properties = [f"float {name}" for name in ("x", "y", "z", "nx", "ny", "nz", "s", "t")]
    faces = len(model.triangles), ["list uchar int vertex_indices"]
    return ply_header({"vertex": (len(model.vertices), properties), "face": faces}, encoding)


def ply(order: Order) -> Input:
    model = vase(order)
    faces = np.c_[np.full(len(model.triangles), 3, "u1"), model.triangles.view("u1")]
    return model.input(save("vase.ply", ply_start(model, "binary_little_endian"), model.vertices, faces))


def ascii_ply(order: Order) -> Input:
    model = vase(order)
    tables = as_text(model.vertices, " ".join(["%g"] * 8)), as_text(model.triangles, "3 %d %d %d")
    name = save("vase.ply", ply_start(model, "ascii"), *tables)
    return model.input(name, ("digits", name))


def write_model(glb: Any, primitives: list[dict[str, Any]], name: str = "vase.glb", **members: Any) -> str:
    glb.write(name, scenes=[{"nodes": [0]}], nodes=[{"mesh": 0}], meshes=[{"primitives": primitives}], **members)
    return name


def glb(order: Order) -> Input:
    model, file = vase(order), Glb()
    return model.input(write_model(file, [model.primitive(file)]))


def meshopt(order: Order) -> Input:
    model, plain, file = vase(order), Glb(), Glb()
    primitive = model.primitive(plain)
    for view, accessor in zip(plain.views, plain.accessors, strict=True):
        values = np.frombuffer(plain.data, "u1", view["byteLength"], view["byteOffset"])
        room, count, indices = np.empty(2 * len(values) + 100, "u1"), accessor["count"], accessor["type"] == "SCALAR"
        encode = getattr(order.library(), "meshopt_encodeIndexBuffer" if indices else "meshopt_encodeVertexBuffer")
        sizes = [ctypes.c_size_t(each) for each in (len(room), count, len(values) // count)]
        packed = room[: encode(address(room), sizes[0], address(values), *sizes[1:])]
        layout = {"count": count, "byteStride": len(values) // count, "mode": "TRIANGLES" if indices else "ATTRIBUTES"}
        view.update(buffer=1, extensions={MESHOPT: {**file.views[file.view(packed.tobytes())], **layout}})
    buffers = [{"byteLength": len(file.data)}, {"byteLength": len(plain.data)}]
    members = {"buffers": buffers, "bufferViews": plain.views, "accessors": plain.accessors}
    return model.input(write_model(file, [primitive], extensionsRequired=[MESHOPT], **members))


def many_parts(order: Order) -> Input:
    """As from a CAD program: JSON with its buffer inline, and a mesh for each node."""
    count, part, file = order.pick(2, 10_000), vase(order, 9), Glb()
    primitive, step = part.primitive(file), len(file.views)
    views, accessors, meshes = [], [], []
    for index in range(count):
        views += [{**view, "byteOffset": view["byteOffset"] + index * len(file.data)} for view in file.views]
        accessors += [{**each, "bufferView": each["bufferView"] + index * step} for each in file.accessors]
        attributes = {name: number + index * step for name, number in primitive["attributes"].items()}
        meshes.append({"primitives": [{"attributes": attributes, "indices": primitive["indices"] + index * step}]})
    places = order.random.uniform(-30, 30, (count, 3)).tolist()
    uri = "data:application/octet-stream;base64," + base64.b64encode(file.data * count).decode()
    tree = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(range(count))}],
        "nodes": [{"mesh": index, "translation": place} for index, place in enumerate(places)],
        "buffers": [{"byteLength": count * len(file.data), "uri": uri}],
        **{"meshes": meshes, "bufferViews": views, "accessors": accessors},
    }
    name = save("parts.gltf", json.dumps(tree).encode())
    return Input([name], f"{count:,} meshes", [("digits", name), ("fill", count * len(file.data))])


def textured(order: Order, kind: str, **settings: Any) -> Input:
    side, file = order.pick(16, 4096), Glb()
    primitive = vase(order, 9).primitive(file)
    images = [encode_image(clouds(order.random, side, side), kind, **settings) for _ in range(order.pick(1, 2))]
    numbers = range(len(images))
    name = write_model(
        file,
        [{**primitive, "material": index} for index in numbers],
        materials=[{"pbrMetallicRoughness": {"baseColorTexture": {"index": index}}} for index in numbers],
        textures=[{"source": index} for index in numbers],
        images=[{"bufferView": file.view(image), "mimeType": f"image/{kind}"} for image in images],
    )
    steps: Steps = [("image", save(f"texture{index}.{kind}", images[index])) for index in numbers]
    # The mip maps.
    steps.append(("fill", len(images) * side * side * 4 // 3))
    return Input([name], f"{len(images)} of {side} x {side}", steps)


def png(order: Order) -> Input:
    return textured(order, "png", compress_level=2)


def jpeg(order: Order) -> Input:
    return textured(order, "jpeg", quality=90)


def webp(order: Order) -> Input:
    return textured(order, "webp", quality=90, method=0)


def obj_textures(order: Order) -> Input:
    """As from photogrammetry: a material for each of several atlases."""
    side, count = order.pick(16, 2048), order.pick(1, 8)
    image = encode_image(clouds(order.random, side, side), "jpeg", quality=90)
    steps: Steps = [("image", save(f"texture{index}.jpg", image)) for index in range(count)]
    Path("scan.mtl").write_text("".join(f"newmtl {index}\nmap_Kd texture{index}.jpg\n" for index in range(count)))
    faces = "".join(f"usemtl {index}\nf 1/1 2/1 3/1\n" for index in range(count))
    name = save("scan.obj", f"mtllib scan.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nvt 0 0\n{faces}".encode())
    return Input([name], f"{count} of {side} x {side}", [*steps, ("fill", count * side * side * 4 // 3)])


def lam_head(order: Order) -> Input:
    head, file = vase(order, 284), Glb()
    count, primitive = len(head.vertices), head.primitive(file)
    primitive["attributes"]["JOINTS_0"] = file.add(np.zeros((count, 4)), "u2")
    primitive["attributes"]["WEIGHTS_0"] = file.add(np.eye(4)[[0] * count])
    # Each shape moves one patch, as a face's do.
    reach = head.vertices[:, 3:6] @ head.vertices[order.random.integers(0, count, BLEND_SHAPES), 3:6].T - 0.8
    primitive["targets"] = [{"POSITION": file.add(each[:, None].clip(0) * head.vertices[:, 3:6])} for each in reach.T]
    mesh = {"primitives": [primitive], "extras": {"targetNames": [f"shape{index}" for index in range(BLEND_SHAPES)]}}
    file.write("skin.glb", nodes=[{"mesh": 0, "skin": 0}, {"name": "Head"}], skins=[{"joints": [1]}], meshes=[mesh])
    records = order.random.uniform(0, 1, (count, 14))
    records[:, :3] *= 0.01
    records[:, 7:10] += np.log(1 / count) / 2
    write_ply("offset.ply", records)
    steps: Steps = []
    with zipfile.ZipFile("head.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in "skin.glb", "offset.ply":
            archive.write(name)
            steps.append(("gzip", save(f"{name}.gz", gzip.compress(Path(name).read_bytes(), 1))))
    return Input(["head.zip"], f"{count:,} Gaussians", [*steps, ("fill", count * BLEND_SHAPES * 6)])


def avatar(order: Order) -> Input:
    count = order.pick(100, 300_000)
    made = RandomAvatar("body.safetensors", code_length=32, count=count, moving=count // 2, seed=order.random)
    made.tensors["gaussians.scales"] *= (700 / count) ** (1 / 3)
    tensors = {name: each.astype("f4") if each.dtype == "f8" else each for name, each in made.tensors.items()}
    write_avatar(made.path, tensors, shapes=SHAPES, bones=["root", "limb"])
    # It is kept in half floats.
    steps: Steps = [("read", made.path), ("fill", Path(made.path).stat().st_size // 2)]
    return Input([made.path], f"{count:,} Gaussians", steps)
