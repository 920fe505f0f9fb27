"""A small glTF reader that shares nothing with plait's, so that a second renderer's picture is an independent check."""

import base64
import ctypes
import io
import json
import struct
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

TYPES = {5120: "i1", 5121: "u1", 5122: "i2", 5123: "u2", 5125: "u4", 5126: "f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
DECODERS = {"ATTRIBUTES": "VertexBuffer", "TRIANGLES": "IndexBuffer", "INDICES": "IndexSequence"}
FILTERS = {"OCTAHEDRAL": "Oct", "QUATERNION": "Quat", "EXPONENTIAL": "Exp"}


def local_matrix(node: Any) -> Any:
    if "matrix" in node:
        return np.reshape(node["matrix"], (4, 4)).T
    x, y, z, w = node.get("rotation", (0, 0, 0, 1))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] = (np.eye(3) + 2 * w * cross + 2 * cross @ cross) * node.get("scale", (1, 1, 1))
    matrix[:3, 3] = node.get("translation", (0, 0, 0))
    return matrix


class Model:
    def __init__(self, path: Path) -> None:
        self.folder = path.parent
        data = path.read_bytes()
        end = 20 + struct.unpack_from("<I", data, 12)[0]
        binary = data[:4] == b"glTF"
        self.root = json.loads(data[20:end] if binary else data)
        self.buffers = [self.uri(item["uri"]) if "uri" in item else data[end + 8 :] for item in self.root["buffers"]]
        self.views = [self.view(item) for item in self.root["bufferViews"]]
        self.world: dict[int, Any] = {}
        for node in self.root["scenes"][self.root.get("scene", 0)]["nodes"]:
            self.place(node, np.eye(4))

    def uri(self, uri: str) -> bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.split(",")[1])
        return (self.folder / urllib.parse.unquote(uri)).read_bytes()

    def view(self, item: Any) -> bytes:
        packed = item.get("extensions", {}).get("EXT_meshopt_compression")
        source = packed or item
        data = self.buffers[source["buffer"]][source.get("byteOffset", 0) :][: source["byteLength"]]
        if not packed:
            return bytes(data)
        library = ctypes.CDLL("libmeshoptimizer.so")
        shape = ctypes.c_size_t(packed["count"]), ctypes.c_size_t(packed["byteStride"])
        result = ctypes.create_string_buffer(packed["count"] * packed["byteStride"])
        library["meshopt_decode" + DECODERS[packed["mode"]]](result, *shape, data, ctypes.c_size_t(len(data)))
        if packed.get("filter") in FILTERS:
            library["meshopt_decodeFilter" + FILTERS[packed["filter"]]](result, *shape)
        return result.raw

    def items(self, source: Any, component: int, count: int, width: int) -> Any:
        kind = np.dtype(TYPES[component])
        stride = self.root["bufferViews"][source["bufferView"]].get("byteStride", kind.itemsize * width)
        view = self.views[source["bufferView"]]
        return np.ndarray((count, width), kind, view, source.get("byteOffset", 0), (stride, kind.itemsize)).copy()

    def accessor(self, index: int) -> Any:
        item = self.root["accessors"][index]
        width = WIDTHS[item["type"]]
        values = self.items(item, item["componentType"], item["count"], width)
        if sparse := item.get("sparse"):
            places = self.items(sparse["indices"], sparse["indices"]["componentType"], sparse["count"], 1)
            values[places[:, 0]] = self.items(sparse["values"], item["componentType"], sparse["count"], width)
        return np.maximum(values / np.iinfo(values.dtype).max, -1) if item.get("normalized") else values

    def image(self, texture: Any) -> Any:
        item = self.root["images"][texture.get("extensions", {}).get("EXT_texture_webp", texture)["source"]]
        data = self.uri(item["uri"]) if "uri" in item else self.views[item["bufferView"]]
        return Image.open(io.BytesIO(data)).convert("RGBA")

    def place(self, index: int, parent: Any) -> None:
        self.world[index] = parent @ local_matrix(self.root["nodes"][index])
        for child in self.root["nodes"][index].get("children", []):
            self.place(child, self.world[index])

    def matrices(self, index: int, values: Any) -> Iterator[Any]:
        """For each instance, one matrix, or one for each vertex."""
        node = self.root["nodes"][index]
        if "skin" in node and "JOINTS_0" in values:
            skin = self.root["skins"][node["skin"]]
            binds = self.accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
            joints = np.array([self.world[joint] for joint in skin["joints"]]) @ binds
            weights = values["WEIGHTS_0"] / values["WEIGHTS_0"].sum(1, keepdims=True)
            yield np.einsum("vj,vjab->vab", weights, joints[values["JOINTS_0"]])
        elif instancing := node.get("extensions", {}).get("EXT_mesh_gpu_instancing"):
            lists = {name.lower(): self.accessor(item) for name, item in instancing["attributes"].items()}
            for row in zip(*lists.values(), strict=True):
                yield (self.world[index] @ local_matrix(dict(zip(lists, row, strict=True))))[None]
        else:
            yield self.world[index][None]

    def primitives(self) -> Iterator[tuple[Any, dict[str, Any], bool]]:
        """At rest: each primitive, its attributes in the world, and whether it is mirrored."""
        for index in self.world:
            if "mesh" not in self.root["nodes"][index]:
                continue
            mesh = self.root["meshes"][self.root["nodes"][index]["mesh"]]
            for primitive in mesh["primitives"]:
                values = {name: self.accessor(item) for name, item in primitive["attributes"].items()}
                for weight, target in zip(mesh.get("weights", []), primitive.get("targets", []), strict=False):
                    values["POSITION"] = values["POSITION"] + weight * self.accessor(target["POSITION"])
                for matrix in self.matrices(index, values):
                    linear = matrix[:, :3, :3]
                    moved = {**values, "POSITION": (linear @ values["POSITION"][..., None])[..., 0] + matrix[:, :3, 3]}
                    if "NORMAL" in values:
                        normals = (values["NORMAL"][:, None] @ np.linalg.pinv(linear))[:, 0]
                        moved["NORMAL"] = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
                    yield primitive, moved, bool(np.linalg.det(linear[0]) < 0)
