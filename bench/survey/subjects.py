"""What the survey times."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from survey import mesh_inputs, scene_inputs, splat_inputs
from survey.inputs import Input, Order

ROOT = Path(__file__).resolve().parents[2]


@dataclass(frozen=True)
class Subject:
    name: str
    """The first word is `read`, `draw` or `write`."""
    make: Callable[[Order], Input]
    peer: str | None = None
    """A function in peers.py."""
    output: str = "out.npy"
    frames: tuple[int, int] = (1, 1)
    """Tiny and huge."""
    costly: bool = False
    """A CPU draws a sixteenth of its pixels."""

    @property
    def kind(self) -> str:
        return self.name.split()[0]


def plug_in(order: Order) -> Input:
    return Input([str(order.build / "examples/distance_field.so")], "a distance field")


def script(_: Order) -> Input:
    return Input([str(ROOT / "examples/numpy_ball.py")], "a ball in NumPy")


def paths(order: Order) -> Input:
    return scene_inputs.traced(order, {"samples": 4, "bounces": 3})


SUBJECTS = [
    Subject("read splat ply", splat_inputs.ply, "plyfile"),
    Subject("read splat ascii ply", splat_inputs.ascii_ply),
    Subject("read points ply", splat_inputs.points, "plyfile"),
    Subject("read compressed ply", splat_inputs.compressed_ply),
    Subject("read .splat", splat_inputs.splat),
    Subject("read spz gzip", splat_inputs.spz_gzip),
    Subject("read spz zstd", splat_inputs.spz_zstd),
    Subject("read sog", splat_inputs.sog),
    Subject("read lod-meta", splat_inputs.sog_levels),
    Subject("read splat glb", splat_inputs.gltf),
    Subject("read obj", mesh_inputs.obj, "trimesh"),
    Subject("read mesh ply", mesh_inputs.ply, "trimesh"),
    Subject("read mesh ascii ply", mesh_inputs.ascii_ply, "trimesh"),
    Subject("read glb", mesh_inputs.glb, "trimesh"),
    Subject("read meshopt glb", mesh_inputs.meshopt),
    Subject("read gltf of parts", mesh_inputs.many_parts, "trimesh"),
    Subject("read png textures", mesh_inputs.png, "pillow_read"),
    Subject("read jpeg textures", mesh_inputs.jpeg, "pillow_read"),
    Subject("read webp textures", mesh_inputs.webp, "pillow_read"),
    Subject("read obj textures", mesh_inputs.obj_textures, "pillow_read"),
    Subject("read ingp", scene_inputs.ingp),
    Subject("read msgpack", scene_inputs.msgpack),
    Subject("read lam zip", mesh_inputs.lam_head),
    Subject("read safetensors", mesh_inputs.avatar, "safetensors"),
    Subject("read npy", scene_inputs.npy, "numpy_read"),
    Subject("read exr", scene_inputs.exr, "openexr_read"),
    Subject("read scene", scene_inputs.many_elements, "json_read"),
    Subject("draw splats", splat_inputs.ply),
    Subject("draw nerf", scene_inputs.msgpack, costly=True),
    Subject("draw mesh", mesh_inputs.glb),
    Subject("draw raytrace", scene_inputs.traced),
    Subject("draw raytrace paths", paths, costly=True),
    Subject("draw avatar", mesh_inputs.avatar),
    Subject("draw crowd", scene_inputs.crowd),
    Subject("draw particles", scene_inputs.particles),
    Subject("draw picture", scene_inputs.npy),
    Subject("draw plug-in", plug_in, costly=True),
    Subject("draw python", script),
    Subject("write png", scene_inputs.npy, "pillow_write", "out.png"),
    Subject("write exr", scene_inputs.npy, "openexr_write", "out.exr"),
    Subject("write npy", scene_inputs.npy, "numpy_write"),
    Subject("write mp4", scene_inputs.film, "ffmpeg", "out.mp4", (2, 30)),
    Subject("write pictures", scene_inputs.film, "pillow_write", "out%d.png", (2, 12)),
    Subject("write trace", scene_inputs.many_layers, "json_write", "out.json", (2, 1000)),
    Subject("write composite", scene_inputs.three_layers, "numpy_composite"),
]
