#!/usr/bin/env python3
"""Time one stereo pair through plait and through gsplat's two renderers, on the same GPU.

    python3 bench/gsplat_compare.py --plait build/plait playbot.json room.json

Needs PyTorch, NumPy, Pillow and gsplat 1.6. The scenes' elements must be SOG version 2 folders.
Each gsplat renderer is tried at several settings, and the fastest is reported.
"""

# Whatever one renderer raises, the others' figures must survive.
# ruff: noqa: BLE001

import argparse
import functools
import itertools
import json
import math
import multiprocessing
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image

DEVICE = "cuda:0"
EYE_PIXELS = 2048
EYE_SEPARATION_METRES = 0.064
DEFAULT_NEAR_METRES = 0.05
WARM_UP_FRAMES = 5
TIMED_FRAMES = 30
TIME_LIMIT_SECONDS = 90

# Quaternions are (w, x, y, z) throughout, as in gsplat; the scene file's are reordered on reading.
UPRIGHT_TURNS = {"+y": (1, 0, 0, 0), "-y": (0, 1, 0, 0), "+z": (math.sqrt(0.5), -math.sqrt(0.5), 0, 0)}

Array = NDArray[Any]
Json = dict[str, Any]


@dataclass(frozen=True)
class Splats:
    means: Array
    quaternions: Array
    scales: Array
    opacities: Array
    harmonics: Array  # splat, term, channel


@dataclass(frozen=True)
class Scene:
    """A scene on the GPU, in gsplat's conventions."""

    geometry: tuple[torch.Tensor, ...]  # means, quaternions, scales, opacities
    harmonics: torch.Tensor
    degree: int
    views: torch.Tensor  # eye, 4, 4
    intrinsics: torch.Tensor  # eye, 3, 3
    near: float


@dataclass(frozen=True)
class Candidate:
    """One renderer at one choice of settings."""

    renderer: str
    settings: str
    draw: Callable[[], Any]
    left_alpha: Callable[[Any], torch.Tensor]  # apart from draw, so that it is not timed


@dataclass(frozen=True)
class Timing:
    renderer: str
    settings: str
    median_ms: float | None = None  # None after a failure
    coverage: float | None = None


def normalised(vectors: Array) -> Array:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def read_sog(folder: Path) -> Splats:
    meta = json.loads((folder / "meta.json").read_text())
    if meta.get("version") != 2 or meta.get("model") in ("antialiased", "2dgs"):
        raise ValueError(f"{folder}: only plain SOG version 2 is supported")
    count = meta["count"]

    def pixels(key: str, index: int = 0) -> Array:
        with Image.open(folder / meta[key]["files"][index]) as image:
            return np.asarray(image.convert("RGBA"), dtype=np.int32)

    def records(key: str, index: int = 0) -> Array:
        return pixels(key, index).reshape(-1, 4)[:count]

    def decode(key: str, codes: Array) -> Array:
        return np.asarray(np.array(meta[key]["codebook"], dtype=np.float32)[codes[..., :3]])

    low, high = np.array(meta["means"]["mins"]), np.array(meta["means"]["maxs"])
    logarithms = low + (high - low) * (records("means", 0) + 256 * records("means", 1))[:, :3] / 65535
    means = np.sign(logarithms) * np.expm1(np.abs(logarithms))

    rotations = records("quats")
    stored = (rotations[:, :3] / 127.5 - 1) / math.sqrt(2)
    omitted = np.arange(4) == rotations[:, 3:] - 252
    quaternions = np.empty((count, 4))
    quaternions[~omitted] = stored.ravel()
    quaternions[omitted] = np.sqrt(np.maximum(0, 1 - np.sum(stored**2, axis=1)))

    base = records("sh0")
    harmonics = decode("sh0", base)[:, None]
    if "shN" in meta:
        terms = (meta["shN"]["bands"] + 1) ** 2 - 1
        centroids = decode("shN", pixels("shN", 0)).reshape(-1, terms, 3)
        labels = records("shN", 1)
        harmonics = np.concatenate([harmonics, centroids[labels[:, 0] + 256 * labels[:, 1]]], axis=1)
    scales = np.exp(decode("scales", records("scales")))
    return Splats(means, normalised(quaternions), scales, base[:, 3] / 255, harmonics)


def product_matrix(quaternion: Array) -> Array:
    """The matrix that multiplies another quaternion by this one, from the left."""
    w, x, y, z = quaternion
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]])


def rotation_matrix(quaternion: Array) -> Array:
    w, x, y, z = quaternion
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.asarray(np.eye(3) + 2 * w * cross + 2 * cross @ cross)


def harmonic_basis(directions: Array) -> Array:
    x, y, z = directions.T
    bands = [
        [np.full_like(x, 0.28209479)],
        [-0.48860251 * y, 0.48860251 * z, -0.48860251 * x],
        [1.09254843 * x * y, -1.09254843 * y * z, 0.31539157 * (3 * z * z - 1)],
        [-1.09254843 * x * z, 0.54627422 * (x * x - y * y)],
        [-0.59004359 * y * (3 * x * x - y * y), 2.89061144 * x * y * z, -0.45704580 * y * (5 * z * z - 1)],
        [0.37317633 * z * (5 * z * z - 3), -0.45704580 * x * (5 * z * z - 1)],
        [1.44530572 * z * (x * x - y * y), -0.59004359 * x * (x * x - 3 * y * y)],
    ]
    return np.stack(list(itertools.chain(*bands)), axis=1)


def turn_harmonics(harmonics: Array, rotation: Array) -> Array:
    """A rotation only mixes the terms within each band, so a fit over a few directions is exact."""
    terms = harmonics.shape[1]
    directions = normalised(np.random.default_rng(0).normal(size=(64, 3)))
    in_world = harmonic_basis(directions)[:, :terms]
    in_file = harmonic_basis(directions @ rotation)[:, :terms]
    mixing = np.linalg.lstsq(in_world, in_file, rcond=None)[0]
    # One flat product is far faster in NumPy than a small one per splat.
    per_channel = np.kron(mixing.T, np.eye(3)).astype(np.float32)
    return np.asarray(harmonics.reshape(-1, 3 * terms) @ per_channel).reshape(harmonics.shape)


def place(splats: Splats, element: Json) -> Splats:
    """Bake an element's placement into its splats, because gsplat has no model transform."""
    unsupported = element.keys() - {"file", "up", "scale", "rotation", "position"}
    if unsupported:
        raise ValueError(f"{element['file']}: gsplat would draw another picture without {sorted(unsupported)}")
    x, y, z, w = element.get("rotation", (0, 0, 0, 1))
    turn = product_matrix(normalised(np.array([w, x, y, z]))) @ np.array(UPRIGHT_TURNS[element.get("up", "-y")])
    rotation = rotation_matrix(turn)
    scale = float(element.get("scale", 1))
    return Splats(
        means=splats.means @ (scale * rotation.T) + element.get("position", (0, 0, 0)),
        quaternions=splats.quaternions @ product_matrix(turn).T,
        scales=splats.scales * scale,
        opacities=splats.opacities,
        harmonics=turn_harmonics(splats.harmonics, rotation),
    )


def view_matrix(camera: Json, sideways_metres: float) -> Array:
    """World to camera, with x right, y down and z forward."""
    position = np.array(camera["position"], dtype=np.float64)
    forward = normalised(camera["look_at"] - position)
    right = normalised(np.cross(forward, camera.get("up", (0, 1, 0))))
    view = np.eye(4)
    view[:3, :3] = right, np.cross(forward, right), forward
    view[:3, 3] = -view[:3, :3] @ (position + sideways_metres * right)
    return view


def intrinsic_matrix(camera: Json) -> Array:
    if "fov_y" not in camera:
        raise ValueError("the scene's camera needs fov_y")
    centre = EYE_PIXELS / 2
    focal = centre / math.tan(math.radians(camera["fov_y"]) / 2)
    return np.array([[focal, 0, centre], [0, focal, centre], [0, 0, 1]])


def upload(array: Array) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32)).to(DEVICE)


def pad_terms(harmonics: torch.Tensor, terms: int) -> torch.Tensor:
    return torch.nn.functional.pad(harmonics, (0, 0, 0, terms - harmonics.shape[1]))


def load_scene(path: Path) -> Scene:
    description = json.loads(path.read_text())
    read_once = functools.cache(read_sog)
    parts = [place(read_once(path.parent / element["file"]), element) for element in description["elements"]]
    *geometry, harmonics = ([upload(getattr(part, field.name)) for part in parts] for field in fields(Splats))
    terms = max(part.shape[1] for part in harmonics)
    camera = description["camera"]
    return Scene(
        geometry=tuple(torch.cat(attribute) for attribute in geometry),
        harmonics=torch.cat([pad_terms(part, terms) for part in harmonics]),
        degree=math.isqrt(terms) - 1,
        views=upload(np.stack([view_matrix(camera, side * EYE_SEPARATION_METRES) for side in (-0.5, 0.5)])),
        intrinsics=upload(np.stack([intrinsic_matrix(camera)] * 2)),
        near=float(camera.get("near", DEFAULT_NEAR_METRES)),
    )


def rasterization_candidates(scene: Scene) -> Iterator[Candidate]:
    from gsplat import rasterization  # type: ignore[import-not-found, import-untyped, unused-ignore]

    def draw(harmonics: torch.Tensor, cameras: list[tuple[torch.Tensor, torch.Tensor]], packed: bool) -> list[Any]:
        # RGB+D leaves depth multiplied by alpha, which spares gsplat a pass over the picture.
        options = {"near_plane": scene.near, "sh_degree": scene.degree, "packed": packed, "render_mode": "RGB+D"}
        return [
            rasterization(*scene.geometry, harmonics, views, intrinsics, EYE_PIXELS, EYE_PIXELS, **options)[:2]
            for views, intrinsics in cameras
        ]

    # gsplat has a specialised kernel for exactly 16 terms, which may repay the padding.
    layouts = {"float harmonics": scene.harmonics, "half harmonics": pad_terms(scene.harmonics, 16).half()}
    for (layout, harmonics), eyes, packed in itertools.product(layouts.items(), (2, 1), (False, True)):
        cameras = list(zip(torch.split(scene.views, eyes), torch.split(scene.intrinsics, eyes), strict=True))
        yield Candidate(
            renderer="rasterization(), colour and depth",
            settings=f"{layout}, {'one call' if eyes == 2 else 'a call per eye'}, {'packed' if packed else 'dense'}",
            draw=functools.partial(draw, harmonics, cameras, packed),
            left_alpha=lambda calls: calls[0][1][0],
        )


def higs_candidates(scene: Scene) -> Iterator[Candidate]:
    from gsplat import experimental  # type: ignore[import-not-found, import-untyped, unused-ignore]

    frames = [torch.empty((1, EYE_PIXELS, EYE_PIXELS, 4), dtype=torch.float16, device=DEVICE) for _ in range(2)]
    eyes = [
        {"viewmat": view, "K": intrinsics, "out": experimental.RenderReturn(frame=frame, metadata={})}
        for view, intrinsics, frame in zip(scene.views, scene.intrinsics, frames, strict=True)
    ]

    def draw(renderer: Any) -> None:
        for eye in eyes:
            renderer.render(width=EYE_PIXELS, height=EYE_PIXELS, near_plane=scene.near, sh_degree=scene.degree, **eye)

    # Only 16 terms reach the kernel that fuses projection and colour, or can be compressed.
    padded = pad_terms(scene.harmonics, 16)
    layouts = [
        ("stored harmonics", scene.harmonics, "none"),
        ("half harmonics", padded, "none"),
        ("32-byte harmonics", padded, "32b"),
        ("16-byte harmonics", padded, "16b"),
    ]
    for layout, harmonics, compression in layouts:
        packed = experimental.GaussianInferenceScene.from_gaussian_tensors(
            *scene.geometry,
            harmonics,
            sh_degree=math.isqrt(harmonics.shape[1]) - 1,
            sh_compression=compression,
            id=layout,
        )
        for tile_pixels in (8, 16):
            with experimental.GaussianInferenceRenderer(packed, tile_size=tile_pixels) as renderer:
                yield Candidate(
                    # Compression changes the picture, so it gets a row of its own.
                    renderer="HiGS, colour only" if compression == "none" else "HiGS, lossy colour only",
                    settings=f"{layout}, {tile_pixels}-pixel tiles",
                    draw=functools.partial(draw, renderer),
                    left_alpha=lambda _: 1 - frames[0][..., 3],
                )


GSPLAT_PATHS = {"HiGS": higs_candidates, "rasterization()": rasterization_candidates}


def median_ms(draw: Callable[[], Any]) -> float:
    event_type: Any = torch.cuda.Event  # it has no annotations
    start, end = event_type(enable_timing=True), event_type(enable_timing=True)
    times_ms: list[float] = []
    for _ in range(WARM_UP_FRAMES + TIMED_FRAMES):
        start.record()
        draw()
        end.record()
        end.synchronize()
        times_ms.append(start.elapsed_time(end))
    return statistics.median(times_ms[WARM_UP_FRAMES:])


def failure(path: Path, renderer: str, error: Exception) -> Timing:
    print(f"{path.stem}: {renderer}: {type(error).__name__}: {error}", file=sys.stderr, flush=True)
    return Timing(renderer, "failed")


def time_candidates(path: Path, name: str) -> list[Timing]:
    """The fastest timing of each renderer on one of gsplat's paths."""
    signal.alarm(TIME_LIMIT_SECONDS)  # ends this process even if it hangs inside the driver
    fastest: dict[str, Timing] = {}
    failures = []
    try:
        with torch.inference_mode():
            for candidate in GSPLAT_PATHS[name](load_scene(path)):
                label = f"{candidate.renderer}: {candidate.settings}"
                try:
                    time_ms = median_ms(candidate.draw)
                    # Coverage exposes a renderer that is fast because it drew nothing.
                    coverage = float((candidate.left_alpha(candidate.draw()) > 0).float().mean())
                except Exception as error:
                    failures.append(failure(path, label, error))
                    continue
                print(f"{path.stem}: {label}: {time_ms:.3f} ms", file=sys.stderr, flush=True)
                best = fastest.get(candidate.renderer)
                if best is None or time_ms < (best.median_ms or math.inf):
                    fastest[candidate.renderer] = Timing(candidate.renderer, candidate.settings, time_ms, coverage)
    except Exception as error:
        failures.append(failure(path, name, error))
    return [*fastest.values(), *failures]


def time_gsplat(path: Path, name: str) -> list[Timing]:
    # A CUDA fault ruins its whole process, so each path gets its own. Forking saves importing PyTorch again.
    try:
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork")) as pool:
            return pool.submit(time_candidates, path, name).result()
    except Exception as error:
        return [failure(path, name, error)]


def time_plait(path: Path, program: str) -> Timing:
    command = [program, "bench", str(path), "--stereo", "--size", f"{EYE_PIXELS}x{EYE_PIXELS}"]
    command += ["--devices", DEVICE, "--still", "--json"]
    try:
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=TIME_LIMIT_SECONDS).stdout
        return Timing("plait, colour and depth", "defaults", float(json.loads(output)["frame_ms"]["median"]))
    except (OSError, subprocess.SubprocessError, ValueError, KeyError, TypeError) as error:
        return failure(path, "plait", error)


def table_row(path: Path, timing: Timing, plait_ms: float | None) -> list[str]:
    return [
        path.stem,
        timing.renderer,
        "" if timing.median_ms is None else f"{timing.median_ms:.3f}",
        f"{timing.median_ms / plait_ms:.2f}" if timing.median_ms and plait_ms else "",
        "" if timing.coverage is None else f"{timing.coverage:.0%}",
        timing.settings,
    ]


def print_table(rows: list[list[str]]) -> None:
    header = ["scene", "renderer", "ms per pair", "over plait", "covered", "fastest settings"]
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in [header, ["-" * width for width in widths], *rows]:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenes", nargs="+", type=Path, metavar="SCENE", help="a plait scene file")
    parser.add_argument("--plait", default="build/plait", help="the plait program (default: %(default)s)")
    arguments = parser.parse_args()

    rows = []
    failed = False
    for path in arguments.scenes:
        plait = time_plait(path, arguments.plait)
        timings = [plait, *itertools.chain.from_iterable(time_gsplat(path, name) for name in GSPLAT_PATHS)]
        rows += [table_row(path, timing, plait.median_ms) for timing in timings]
        failed |= any(timing.median_ms is None for timing in timings)
    print_table(rows)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
