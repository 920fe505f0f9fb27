"""gsplat's own rasterizer as a plait renderer: the pattern for any variant of it.

For plain Gaussians, plait.Splats takes the same five tensors and needs no gsplat.
"""

import math

import torch
from gsplat import rasterization

import plait


def gsplat_renderer(*splats: torch.Tensor) -> plait.Renderer:
    """From means, quaternions, scales, opacities and N x K x 3 harmonics."""
    degree = math.isqrt(splats[4].shape[1]) - 1

    def setup(device: str) -> list[torch.Tensor]:
        return [tensor.detach().to(device) for tensor in splats]

    def draw(view: plait.View) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        camera = view.torch()
        matrices = camera.world_to_camera()[None], camera.intrinsics()[None]
        options = {"near_plane": view.near, "sh_degree": degree, "packed": False, "render_mode": "RGB+D"}
        picture, alpha, _ = rasterization(*view.state, *matrices, view.width, view.height, **options)
        # "D" is multiplied by alpha.
        return picture[..., :3], alpha, picture[..., 3:] / alpha.clamp(min=1e-9)

    # Not in parts: gsplat clamps its projection to the frustum that it is given, which would show as seams.
    return plait.Renderer(draw, setup=setup, runs_on="cuda")
