"""A PyTorch volume renderer made of posed voxel boxes, as volumetric-primitive avatars are.

    python3 voxel_boxes.py boxes.png [CAPTURE]

A real avatar would decode the boxes' poses and voxels from `view.code`; here its one number twists a helix.
"""

import math
import sys
from dataclasses import dataclass

import torch

import plait

BOX_COUNT = 24
VOXELS = 8
HALF_SIZE = 0.11
STEPS = 8


@dataclass(frozen=True)
class Boxes:
    shares: torch.Tensor  # each box's place along the helix, from 0 to 1
    voxels: torch.Tensor  # box, red green blue density, z, y, x


def setup(device: str) -> Boxes:
    shares = torch.linspace(0, 1, BOX_COUNT)
    grid = torch.stack(torch.meshgrid([torch.linspace(-1, 1, VOXELS)] * 3, indexing="ij"))
    hues = 0.55 + 0.35 * torch.cos(2 * math.pi * (shares[:, None] + torch.tensor([0, 1 / 3, 2 / 3])))
    colors = hues[..., None, None, None] + 0.1 * grid
    density = 60 * (1 - grid**4).prod(0).expand(BOX_COUNT, 1, -1, -1, -1)
    return Boxes(shares.to(device), torch.cat([colors, density], dim=1).to(device))


def pose(shares: torch.Tensor, twist: float) -> tuple[torch.Tensor, torch.Tensor]:
    """Centres, and matrices from the world to each box's cube from -1 to 1."""
    angles = (4 * math.pi + twist) * shares
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    centers = torch.stack([0.35 * cos, 1.2 * shares - 0.6, 0.35 * sin], dim=-1)
    turns = torch.stack([cos, zero, sin, zero, zero + 1, zero, -sin, zero, cos], dim=-1).reshape(-1, 3, 3)
    return centers, turns / HALF_SIZE


def draw(view: plait.View) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    boxes = view.state
    centers, to_boxes = pose(boxes.shares, float(view.code.sum()))
    origin, directions = view.torch().rays()
    directions = directions.reshape(-1, 3)

    # Box, ray, axis.
    starts = (to_boxes * (origin - centers)[:, None]).sum(-1)[:, None]
    slopes = (to_boxes[:, None] * directions[None, :, None]).sum(-1)
    low, high = (-1 - starts) / slopes, (1 - starts) / slopes
    enter = torch.minimum(low, high).amax(-1).clamp(min=view.near)
    length = (torch.maximum(low, high).amin(-1) - enter).clamp(min=0)
    enter = torch.where(length > 0, enter, 0)

    # The same number of samples in each box; then all of a ray's are blended in order of depth.
    fractions = (torch.arange(STEPS, device=origin.device) + 0.5) / STEPS
    depths = enter[..., None] + length[..., None] * fractions
    points = starts[:, :, None] + depths[..., None] * slopes[:, :, None]
    samples = torch.nn.functional.grid_sample(boxes.voxels, points[:, None], align_corners=True)[:, :, 0]
    thickness = samples[:, 3] * (length * directions.norm(dim=-1) / STEPS)[..., None]

    depths, order = depths.transpose(0, 1).flatten(1).sort(dim=-1, stable=True)
    thickness = thickness.transpose(0, 1).flatten(1).gather(1, order)
    colors = samples[:, :3].permute(1, 2, 0, 3).flatten(2).gather(2, order.expand(3, -1, -1))
    weights = (thickness - thickness.cumsum(-1)).exp() * -(-thickness).expm1()
    alpha = weights.sum(-1)
    return (weights * colors).sum(-1), alpha, (weights * depths).sum(-1) / alpha.clamp(min=1e-9)


helix = plait.Renderer(
    draw, setup=setup, bounds=([-0.52, -0.72, -0.52], [0.52, 0.72, 0.52]), parts=True, channels_first=True
)

if __name__ == "__main__":
    scene = plait.Scene.load(*sys.argv[2:])
    scene.add(helix).set_code([1.0])
    plait.render(scene, size=(320, 240)).save(sys.argv[1])
