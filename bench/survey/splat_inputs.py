"""One generated capture in every format for splats."""

import ctypes
import gzip
import json
import math
import struct
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from support.avatars import Glb
from support.samples import HARMONIC_0

from survey.inputs import Input, Order, address, as_text, encode_image, ply_header, save

PROPERTIES = [
    *("x", "y", "z", "nx", "ny", "nz"),
    *(f"f_dc_{index}" for index in range(3)),
    *(f"f_rest_{index}" for index in range(45)),
    "opacity",
    *(f"scale_{index}" for index in range(3)),
    *(f"rot_{index}" for index in range(4)),
]
POSITION, COLOR, BANDS, OPACITY, SCALE, ROTATION = np.s_[:3, 6:9, 9:54, 54:55, 55:58, 58:]
# In memory, at degrees 0 and 3.
PLAIN_BYTES, FULL_BYTES = 50, 140
CHUNK = 256
PALETTE = 65536
EXTENSION = "KHR_gaussian_splatting"


def ball(random: np.random.Generator, count: int, total: int | None = None) -> Any:
    """A rough ball in random order, as a trainer leaves its splats, each a few times as wide as their spacing."""
    records = random.standard_normal((count, len(PROPERTIES)), dtype=np.float32)
    records[:, POSITION] *= (1 + 0.02 * records[:, 3:4]) / np.linalg.norm(records[:, POSITION], axis=1, keepdims=True)
    records[:, BANDS] *= 0.05
    records[:, SCALE] = 0.5 * records[:, SCALE] + 0.5 * math.log(4 * math.pi / (total or count))
    return records


def header(count: int, encoding: str = "binary_little_endian") -> bytes:
    return ply_header({"vertex": (count, [f"float {name}" for name in PROPERTIES])}, encoding)


def capture(order: Order, huge: int = 2_000_000) -> Any:
    return ball(order.random, order.pick(CHUNK, huge // CHUNK * CHUNK))


def in_patches(records: Any) -> Any:
    """Neighbours together, as the programs that compress captures leave them."""
    cells = quantize(records[:, POSITION], -1.2, 1.2, 63, "u4")
    return records[np.argsort(sum((cells[:, bit % 3] >> bit // 3 & 1) << bit for bit in range(18)), kind="stable")]


def quantize(values: Any, low: float, high: float, steps: int = 255, kind: str = "u1") -> Any:
    return ((values - low) * (steps / (high - low)) + 0.5).clip(0, steps).astype(kind)


def opacities(records: Any) -> Any:
    return 1 / (1 + np.exp(-records[:, OPACITY]))


def colors(records: Any) -> Any:
    return quantize(np.c_[0.5 + HARMONIC_0 * records[:, COLOR], opacities(records)], 0, 1)


def splats(name: str, count: int, *steps: tuple[str, str], each: int = FULL_BYTES) -> Input:
    return Input([name], f"{count:,} splats", [*(steps or [("read", name)]), ("fill", each * count)])


def ply(order: Order) -> Input:
    records = capture(order)
    return splats(save("ball.ply", header(len(records)), records), len(records))


def ascii_ply(order: Order) -> Input:
    records = capture(order, 250_000)
    name = save("ball.ply", header(len(records), "ascii"), as_text(records, " ".join(["%g"] * len(PROPERTIES))))
    return splats(name, len(records), ("digits", name))


def points(order: Order) -> Input:
    records = capture(order)
    properties = [f"float {axis}" for axis in "xyz"] + [f"uchar {name}" for name in ("red", "green", "blue")]
    table = np.c_[records[:, POSITION].copy().view("u1"), colors(records)[:, :3]]
    name = save("points.ply", ply_header({"vertex": (len(table), properties)}), table)
    return splats(name, len(table), each=PLAIN_BYTES)


def compressed_ply(order: Order) -> Input:
    records = in_patches(capture(order))
    ranges, words = [], []
    for part in POSITION, SCALE:
        values = records[:, part].reshape(-1, CHUNK, 3)
        low, high = values.min(1, keepdims=True), values.max(1, keepdims=True)
        ranges += [low[:, 0], high[:, 0]]
        x, y, z = quantize((values - low) / (high - low), 0, 1, 2047, "u4").reshape(-1, 3).T
        words.append(x << 21 | y >> 1 << 11 | z)
    words += [packed_rotations(records), colors(records)[:, ::-1].copy().view("u4")[:, 0]]
    bounds = [f"float {end}_{kind}{axis}" for kind in ("", "scale_") for end in ("min", "max") for axis in "xyz"]
    elements = {
        "chunk": (len(records) // CHUNK, bounds),
        "vertex": (len(records), [f"uint packed_{name}" for name in ("position", "scale", "rotation", "color")]),
        "sh": (len(records), [f"uchar {name}" for name in PROPERTIES[BANDS]]),
    }
    parts = np.hstack(ranges), np.stack(words, 1), quantize(records[:, BANDS], -4, 4)
    return splats(save("ball.compressed.ply", ply_header(elements), *parts), len(records))


def packed_rotations(records: Any) -> Any:
    first, second, third = quantize(records[:, ROTATION][:, :3], -4, 4, 1023, "u4").T
    return first << 20 | second << 10 | third


def splat(order: Order) -> Input:
    records = capture(order)
    floats = np.c_[records[:, POSITION], np.exp(records[:, SCALE])]
    table = np.c_[floats.view("u1"), colors(records), quantize(records[:, ROTATION], -4, 4)]
    return splats(save("ball.splat", table), len(records), each=PLAIN_BYTES)


def spz_arrays(order: Order, version: int) -> tuple[int, bytes, list[Any]]:
    """The count, the start of the header, and the arrays. Harmonics keep five bits, as in Niantic's encoder."""
    records = in_patches(capture(order))
    positions = (records[:, POSITION] * 4096).astype("<i4").view("u1").reshape(-1, 4)[:, :3]
    arrays = [positions, quantize(opacities(records), 0, 1), quantize(0.15 * records[:, COLOR], -0.5, 0.5)]
    arrays += [quantize(records[:, SCALE], -10, 6), packed_rotations(records), quantize(records[:, BANDS], -1, 1) & 248]
    return len(records), struct.pack("<4sIIBBB", b"NGSP", version, len(records), 3, 12, 0), arrays


def spz_gzip(order: Order) -> Input:
    count, start, arrays = spz_arrays(order, 3)
    name = save("ball.spz", gzip.compress(b"".join([start, b"\0", *(each.tobytes() for each in arrays)]), 1))
    return splats(name, count, ("gzip", name))


def spz_zstd(order: Order) -> Input:
    count, start, arrays = spz_arrays(order, 4)
    table, streams, steps = b"", [], []
    for index, array in enumerate(map(np.ascontiguousarray, arrays)):
        room = np.empty(2 * array.nbytes + 100, "u1")
        sizes = ctypes.c_size_t(room.nbytes), ctypes.c_size_t(array.nbytes)
        streams.append(room[: order.library().ZSTD_compress(address(room), sizes[0], address(array), sizes[1], 1)])
        table += struct.pack("<QQ", len(streams[-1]), array.nbytes)
        steps.append(("zstd", save(f"{index}.zst", streams[-1])))
    name = save("ball.spz", start, struct.pack("<BI12x", len(arrays), 32), table, *streams)
    return splats(name, count, *reversed(steps))


def sog_folder(order: Order, folder: Path, records: Any) -> list[tuple[str, str]]:
    count, width, palette = len(records), math.isqrt(len(records)) + 1, min(len(records), PALETTE)
    means = quantize(np.sign(records[:, POSITION]) * np.log1p(abs(records[:, POSITION])), -1, 1, 65535, "u2")
    images = {
        "means_l": means & 255,
        "means_u": means >> 8,
        "scales": quantize(records[:, SCALE], -10, 0),
        "quats": np.c_[quantize(records[:, ROTATION][:, :3], -4, 4), order.random.integers(252, 256, count)],
        "sh0": np.c_[quantize(records[:, COLOR], -4, 4), quantize(opacities(records), 0, 1)],
        "labels": order.random.integers(0, palette, (count, 1), "<u2").view("u1"),
        "centroids": quantize(records[:palette, BANDS], -0.25, 0.25).reshape(-1, 3),
    }
    folder.mkdir()
    for name, values in images.items():
        across = 64 * 15 if name == "centroids" else width
        pixels = np.full((-(-len(values) // across) * across, 4), 255, "u1")
        pixels[: len(values), : values.shape[1]] = values
        webp = encode_image(pixels.reshape(-1, across, 4), "webp", lossless=True, exact=True, method=0, quality=20)
        save(f"{folder}/{name}.webp", webp)

    def section(low: float, high: float, *names: str) -> dict[str, Any]:
        return {"codebook": np.linspace(low, high, 256).tolist(), "files": [f"{name}.webp" for name in names]}

    meta = {
        "version": 2,
        "count": count,
        "means": {"mins": [-1] * 3, "maxs": [1] * 3, "files": ["means_l.webp", "means_u.webp"]},
        "quats": {"files": ["quats.webp"]},
        "scales": section(-10, 0, "scales"),
        "sh0": section(-4, 4, "sh0"),
        "shN": {"bands": 3, "count": palette, **section(-0.25, 0.25, "centroids", "labels")},
    }
    (folder / "meta.json").write_text(json.dumps(meta))
    return [("image", f"{folder}/{name}.webp") for name in images]


def sog(order: Order) -> Input:
    records = in_patches(capture(order))
    steps = sog_folder(order, Path("parts"), records)
    with zipfile.ZipFile("ball.sog", "w") as archive:
        for part in Path("parts").iterdir():
            archive.write(part, part.name)
    return splats("ball.sog", len(records), *steps)


def sog_levels(order: Order) -> Input:
    parts = np.split(in_patches(capture(order)), 4)
    steps = [step for index, part in enumerate(parts) for step in sog_folder(order, Path(str(index)), part)]
    leaves = [{"lods": {"0": {"file": index, "offset": 0, "count": len(part)}}} for index, part in enumerate(parts)]
    names = [f"{index}/meta.json" for index in range(len(parts))]
    Path("lod-meta.json").write_text(json.dumps({"filenames": names, "tree": {"children": leaves}}))
    return splats("lod-meta.json", sum(map(len, parts)), *steps)


def gltf(order: Order) -> Input:
    records, glb = capture(order, 1_000_000), Glb()
    arrays = {"ROTATION": records[:, ROTATION], "SCALE": np.exp(records[:, SCALE]), "OPACITY": opacities(records)}
    for term in range(16):
        band = math.isqrt(term)
        arrays[f"SH_DEGREE_{band}_COEF_{term - band * band}"] = records[:, COLOR.start + 3 * term :][:, :3]
    attributes = {f"{EXTENSION}:{name}": glb.add(values) for name, values in arrays.items()}
    attributes["POSITION"] = glb.add(records[:, POSITION])
    primitive = {"mode": 0, "attributes": attributes, "extensions": {EXTENSION: {}}}
    glb.write("ball.glb", extensionsUsed=[EXTENSION], nodes=[{"mesh": 0}], meshes=[{"primitives": [primitive]}])
    return splats("ball.glb", len(records))
