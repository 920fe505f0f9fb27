"""Small generated inputs, and what they should look like."""

import json
import math
from pathlib import Path

import numpy as np

HARMONIC_0 = 0.28209479177387814
PROPERTIES = "x y z f_dc_0 f_dc_1 f_dc_2 opacity scale_0 scale_1 scale_2 rot_0 rot_1 rot_2 rot_3".split()  # noqa: SIM905
CAMERA = {"position": [0, 0, 2], "look_at": [0, 0, 0], "fov_y": 90}


def blob(position=(0, 0, 0), color=(1, 0.5, 0.25), opacity=0.8, radius=0.2):
    """One round Gaussian, as a PLY record."""
    harmonics = [(channel - 0.5) / HARMONIC_0 for channel in color]
    return [*position, *harmonics, math.log(opacity / (1 - opacity)), *[math.log(radius)] * 3, 1, 0, 0, 0]


def random_blobs(count, seed=1):
    random = np.random.default_rng(seed)
    return [
        blob(random.uniform(-1, 1, 3), random.uniform(0, 1, 3), random.uniform(0.1, 0.9), random.uniform(0.02, 0.1))
        for _ in range(count)
    ]


def write_ply(path, records, claimed_count=None):
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {claimed_count or len(records)}"]
    lines += [f"property float {name}" for name in PROPERTIES] + ["end_header\n"]
    Path(path).write_bytes("\n".join(lines).encode() + np.array(records, "<f4").tobytes())
    return path


def write_scene(path, *elements, **settings):
    scene = {"camera": CAMERA, **settings, "elements": elements}
    Path(path).write_text(json.dumps(scene, ensure_ascii=False), encoding="utf-8")
    return path


def centroid(picture):
    """Of alpha, as a pixel position."""
    alpha = picture[..., 3]
    rows, columns = np.indices(alpha.shape) + 0.5
    return (columns * alpha).sum() / alpha.sum(), (rows * alpha).sum() / alpha.sum()


def psnr(picture, reference):
    return -10 * math.log10(max(np.mean((picture[..., :4] - reference[..., :4]) ** 2), 1e-20))


def ball(size, tangents, eye=(0, 0, 2)):
    """What tests/plugins/ball.c should draw, from a camera that looks down -Z."""
    rows, columns = np.indices(size[::-1]) + 0.5
    left, right, down, up = tangents
    rays = np.stack([left + (right - left) * columns / size[0], up - (up - down) * rows / size[1], -(rows**0)], -1)
    depth = -(rays @ eye) / (rays**2).sum(-1)
    points = eye + depth[..., None] * rays
    alpha = np.clip(2 - 8 * (points**2).sum(-1), 0, 1)
    red, green = 0.75 + 0.2 * np.sin(8 * points[..., 0]), 0.5 + 0.2 * np.sin(8 * points[..., 1])
    return np.stack([red * alpha, green * alpha, 0.25 * alpha, alpha, np.where(alpha > 0, depth, 0)], -1)


def splat_arrays(records):
    """Means, quaternions, scales, opacities and harmonics, after activation."""
    table = np.array(records).reshape(-1, len(PROPERTIES))
    return [table[:, :3], table[:, 10:], np.exp(table[:, 7:10]), 1 / (1 + np.exp(-table[:, 6])), table[:, None, 3:6]]


def write_sky(path):
    down, around = np.meshgrid(np.linspace(0, np.pi, 16), np.linspace(0, 2 * np.pi, 32), indexing="ij")
    colors = [
        1 + 0.9 * np.sin(down) * np.sin(around),
        1 + 0.9 * np.cos(down),
        0.3 + 1.5 * (np.sin(down) * np.cos(around)) ** 2,
    ]
    texels = np.stack([*np.multiply(colors, 128), 129 + 0 * down], -1).astype("u1")
    Path(path).write_bytes(b"#?RADIANCE\nFORMAT=32-bit_rle_rgbe\n\n-Y 16 +X 32\n" + texels.tobytes())
