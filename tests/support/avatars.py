"""Small generated avatars, and what they should look like, worked out from docs/avatars.md alone."""

import io
import json
import struct
import zipfile
from pathlib import Path

import numpy as np
from PIL import Image
from support.samples import write_ply

TYPES = {"float64": "F64", "float32": "F32", "float16": "F16", "int64": "I64", "int32": "I32", "uint8": "U8"}
FIELDS = {"positions": (3,), "rotations": (4,), "scales": (3,), "colors": (3,), "opacities": ()}
SHAPES = ["jawOpen", "eyeBlinkLeft", "mouthSmileRight"]


def write_avatar(path, tensors, **lists):
    texts = {key: value if isinstance(value, str) else json.dumps(value) for key, value in lists.items()}
    header, data = {"__metadata__": {"format": "plait-avatar", "version": "1", **texts}}, b""
    for name, array in tensors.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {"dtype": TYPES[array.dtype.name], "shape": array.shape, "data_offsets": offsets}
        data += array.tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + data)
    return path


def turn_matrix(vector):
    angle = np.linalg.norm(vector)
    cross = np.cross(np.eye(3), np.divide(vector, angle or 1))
    return np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross


def quaternion_matrices(quats):
    unit = quats / np.linalg.norm(quats, axis=1, keepdims=True)
    cross = np.cross(np.eye(3), unit[:, None, 1:])
    return np.eye(3) + 2 * unit[:, :1, None] * cross + 2 * cross @ cross


def matrix_quaternions(turns):
    """By Bar-Itzhack's method."""
    skew = np.stack([turns[:, b, a] - turns[:, a, b] for a, b in ((1, 2), (2, 0), (0, 1))], 1)
    trace = np.trace(turns, axis1=1, axis2=2)[:, None, None]
    lower = turns + turns.transpose(0, 2, 1) - trace * np.eye(3)
    return np.linalg.eigh(np.block([[trace, skew[:, None]], [skew[..., None], lower]]))[1][..., -1]


class RandomAvatar:
    """Its decoder changes everything, and its two bones turn, shift and stretch, so that blends of them shear."""

    def __init__(self, path, layers=(), code_length=21, count=700, moving=450, seed=1):
        random = np.random.default_rng(seed)
        weights = random.uniform(0, 1, count)
        self.code_length = code_length
        self.layers = len(layers)
        self.tensors = tensors = {
            "gaussians.positions": random.uniform(-0.5, 0.5, (count, 3)),
            "gaussians.rotations": random.normal(size=(count, 4)),
            "gaussians.scales": 0.06 * np.exp(random.uniform(-4, 0, (count, 3))),
            "gaussians.colors": random.uniform(0, 1, (count, 3)).astype("f2"),
            "gaussians.opacities": random.uniform(0.2, 0.9, count).astype("f4"),
            "bones.parents": np.array([-1, 0]),
            "bones.freedoms": np.array([1, 13], "u1"),
            "bones.rest": np.array([[0, 0, 0, 0, 0, 0, 1, 1, 1, 1]] * 2, "f4"),
            "joints.bones": np.array([0, 1], "i4"),
            "joints.inverse_binds": np.array([np.eye(3, 4).ravel()] * 2),
            "skin.joints": np.array([[0, 1, 0, 0]] * count),
            "skin.weights": np.stack([weights, 1 - weights, 0 * weights, 0 * weights], 1),
            "encoder.weight": random.normal(size=(code_length, len(SHAPES) + 12)),
            "decoder.pose": random.normal(0, 0.25 / code_length**0.5, (12, code_length)),
            "decoder.reach": np.array([1.0]),
        }
        width = code_length
        for index, units in enumerate(layers):
            tensors[f"decoder.layers.{index}.weight"] = random.normal(0, (2 / width) ** 0.5, (units, width))
            tensors[f"decoder.layers.{index}.bias"] = random.normal(0, 0.3, units)
            width = units
        for name, shape in FIELDS.items():
            spread = (0.03 if name == "positions" else 0.12) / width**0.5
            tensors[f"decoder.{name}"] = random.normal(0, spread, (width, moving, *shape))
        self.path = write_avatar(path, tensors, shapes=SHAPES, bones=["root", "limb"])

    def gaussians(self, code):
        """As the arguments of plait.Splats."""
        tensors, features = self.tensors, code
        for index in range(self.layers):
            name = f"decoder.layers.{index}"
            features = (tensors[f"{name}.weight"] @ features + tensors[f"{name}.bias"]).clip(0)
        parts = {name: tensors[f"gaussians.{name}"].astype(float) for name in FIELDS}
        for name, part in parts.items():
            change = np.tensordot(features, tensors[f"decoder.{name}"], 1)
            moving = part[: len(change)]
            moving[:] = moving * np.exp(change) if name == "scales" else moving + change
        first, second, shift, stretch = (tensors["decoder.pose"] @ code).reshape(4, 3)
        root = turn_matrix(first)
        joints = np.stack([np.c_[root, np.zeros(3)], root @ np.c_[turn_matrix(second) * (1 + stretch), shift]])
        skins = np.tensordot(tensors["skin.weights"][:, :2], joints, 1)
        means = np.einsum("nij,nj->ni", skins[..., :3], parts["positions"]) + skins[..., 3]
        axes = skins[..., :3] @ quaternion_matrices(parts["rotations"]) * parts["scales"][:, None]
        turns, scales, _ = np.linalg.svd(axes)
        quats = matrix_quaternions(turns * np.linalg.det(turns)[:, None, None])
        return means, quats, scales, parts["opacities"], parts["colors"]


class Glb:
    def __init__(self):
        self.data, self.views, self.accessors = b"", [], []

    def view(self, data):
        self.views.append({"buffer": 0, "byteOffset": len(self.data), "byteLength": len(data)})
        self.data += data + bytes(-len(data) % 4)
        return len(self.views) - 1

    def add(self, values, kind="f4"):
        array = np.asarray(values, kind).reshape(len(values), -1)
        shape = {1: "SCALAR", 16: "MAT4"}.get(array.shape[1], f"VEC{array.shape[1]}")
        accessor = {"componentType": {"f4": 5126, "u2": 5123}[kind], "type": shape, "count": len(array)}
        self.accessors.append({"bufferView": self.view(array.tobytes()), **accessor})
        return len(self.accessors) - 1

    def clip(self, name, node, path, values):
        sampler = {"input": self.add(np.arange(len(values))), "output": self.add(values)}
        return {
            "name": name,
            "samplers": [sampler],
            "channels": [{"sampler": 0, "target": {"node": node, "path": path}}],
        }

    def write(self, path, **members):
        lists = {"buffers": [{"byteLength": len(self.data)}], "bufferViews": self.views, "accessors": self.accessors}
        text = json.dumps({"asset": {"version": "2.0"}, **lists, **members}).encode()
        text += b" " * (-len(text) % 4)
        chunks = (
            struct.pack("<I", len(text)) + b"JSON" + text + struct.pack("<I", len(self.data)) + b"BIN\0" + self.data
        )
        Path(path).write_bytes(b"glTF" + struct.pack("<II", 2, 12 + len(chunks)) + chunks)
        return path


def revolve(radii, heights, steps):
    """A surface about Y: its positions, texture coordinates and triangles."""
    down, around = np.meshgrid(np.linspace(0, 1, len(radii)), np.linspace(0, 1, steps), indexing="ij")
    sides = [radii[:, None] * wave(2 * np.pi * around) for wave in (np.sin, np.cos)]
    positions = np.stack([sides[0], heights[:, None] + 0 * around, sides[1]], -1).reshape(-1, 3)
    corners = np.arange(down.size).reshape(down.shape)[:-1, :-1].reshape(-1, 1)
    triangles = corners + np.array([0, steps, 1, 1, steps, steps + 1])
    return positions, np.stack([around, down], -1).reshape(-1, 2), triangles.reshape(-1, 3)


def write_ring(path, major, minor, material="Kd 0.6 0.45 0.3\nKs 0 0 0"):
    """A torus in an OBJ file, or with a major radius of 0 a ball."""
    angles = np.linspace(0, (2 if major else 1) * np.pi, 33)
    positions, _, triangles = revolve(major + minor * np.sin(angles), minor * np.cos(angles), 49)
    lines = ["mtllib ring.mtl", "usemtl ring"] + ["v {} {} {}".format(*position) for position in positions]
    lines += ["vn {} {} {}".format(*normal) for normal in revolve(np.sin(angles), np.cos(angles), 49)[0]]
    lines += ["f {0}//{0} {1}//{1} {2}//{2}".format(*corners + 1) for corners in triangles]
    Path("ring.mtl").write_text(f"newmtl ring\n{material}\n")
    Path(path).write_text("\n".join(lines))
    return path


TEXTURE = np.stack([*np.sin(np.indices((32, 32)) * np.pi / 8) * 0.3 + 0.5, np.full((32, 32), 0.2)], -1)
BEND = [[0, 0, 0, 1], [0, 0, np.sin(0.4), np.cos(0.4)], [0, 0, 0, 1]]


def write_figure(path, bends=True):
    """A textured, unlit egg on two bones, with blend shapes. Returns its vertices, and the shapes' offsets."""
    angles = np.linspace(0.05, np.pi - 0.05, 17)
    positions, uvs, triangles = revolve(0.4 * np.sin(angles), 0.8 * np.cos(angles), 21)
    upper = (0.5 + positions[:, 1]).clip(0, 1)
    offsets = [0.2 * np.eye(3)[axis] * np.cos(3 * positions[:, 1:2] + axis).clip(0) for axis in (0, 1, 2)]
    glb, picture = Glb(), io.BytesIO()
    Image.fromarray(np.rint(TEXTURE * 255).astype("u1")).save(picture, "png")
    attributes = {"POSITION": glb.add(positions), "TEXCOORD_0": glb.add(uvs)}
    attributes["JOINTS_0"] = glb.add([[0, 1, 0, 0]] * len(upper), "u2")
    attributes["WEIGHTS_0"] = glb.add(np.stack([1 - upper, upper, 0 * upper, 0 * upper], 1))
    targets = [{"POSITION": glb.add(each)} for each in offsets]
    primitive = {
        "attributes": attributes,
        "indices": glb.add(triangles.ravel(), "u2"),
        "material": 0,
        "targets": targets,
    }
    material = {"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}, "extensions": {"KHR_materials_unlit": {}}}
    glb.write(
        path,
        nodes=[{"mesh": 0, "skin": 0}, {"name": "Neck", "children": [2]}, {"name": "Head"}],
        skins=[{"joints": [1, 2]}],
        meshes=[{"primitives": [primitive], "extras": {"targetNames": SHAPES}}],
        materials=[material],
        textures=[{"source": 0}],
        images=[{"bufferView": glb.view(picture.getvalue()), "mimeType": "image/png"}],
        animations=[glb.clip("bend", 2, "rotation", BEND)] if bends else [],
    )
    return positions, np.array(offsets)


class Head:
    """A zip as LAM publishes them."""

    def __init__(self, path="head.zip"):
        self.path = path
        self.vertices, self.offsets = write_figure("skin.glb", bends=False)
        random = np.random.default_rng(2)
        self.nudges, self.colors = random.uniform(-0.02, 0.02, self.vertices.shape), random.random(self.vertices.shape)
        pairs = zip(self.nudges, self.colors, strict=True)
        write_ply("offset.ply", [[*nudge, *color, 0, *[np.log(0.04)] * 3, 1, 0, 0, 0] for nudge, color in pairs])
        clips = Glb()
        clips.write("animation.glb", nodes=[{"name": "Head"}], animations=[clips.clip("nod", 0, "rotation", BEND)])
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("__MACOSX/someone/._skin.glb", "junk")
            for name in "skin.glb", "offset.ply", "animation.glb":
                archive.write(name, f"someone/{name}")

    def gaussians(self, weights):
        means = self.vertices + self.nudges + np.tensordot(weights, self.offsets, 1)
        return means, np.eye(4)[[0] * len(means)], np.full_like(means, 0.04), np.full(len(means), 0.5), self.colors


def write_expressions(path, rows, names=SHAPES):
    frames = [{"weights": list(map(float, row)), "time": index / 30} for index, row in enumerate(rows)]
    Path(path).write_text(json.dumps({"names": names, "frames": frames}))
    return path
