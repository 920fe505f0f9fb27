"""An avatar's decoder in PyTorch, from a code to a mesh and its texture. Its networks are untrained.

python examples/mesh_decoder.py out.png
"""

import sys

import torch

import plait

CODE_LENGTH = 16
GRID = 48
TEXTURE_SIZE = 256


def mesh_decoder() -> plait.Decoder:
    """A globe whose shape comes from the code, and whose texture comes from the code, the eyes and the sun."""
    down, around = torch.meshgrid(torch.linspace(0, 1, GRID), torch.linspace(0, 1, GRID), indexing="ij")
    polar, azimuth = torch.pi * down, torch.pi * (2 * around - 1)
    globe = torch.stack([polar.sin() * azimuth.sin(), polar.cos(), polar.sin() * azimuth.cos()], -1)
    corners = torch.arange(GRID * GRID).view(GRID, GRID)[:-1, :-1].reshape(-1, 1)
    triangles = (corners + torch.tensor([0, GRID, 1, 1, GRID, GRID + 1])).view(-1, 3)

    def setup(device: str) -> list[torch.Tensor]:
        random = torch.Generator().manual_seed(1)
        shapes = [(3, CODE_LENGTH), (CODE_LENGTH + 3, 3 * 8 * 8)]
        return [tensor.to(device) for tensor in (globe, *(torch.randn(shape, generator=random) for shape in shapes))]

    def enlarge(picture: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.interpolate(picture[None], TEXTURE_SIZE, mode="bicubic")[0].permute(1, 2, 0)

    def decode(given: plait.DecoderInput) -> tuple[torch.Tensor, torch.Tensor]:
        normals, to_shape, to_texture = given.state
        code, eyes, sun = (normals.new_tensor(array) for array in (given.code, given.eyes, given.sun_direction))
        vertices = normals * (0.8 + 0.1 * (0.3 * (2 * normals @ to_shape).sin() @ code).tanh()[..., None])
        view = torch.nn.functional.normalize(eyes.mean(0), dim=0)
        albedo = enlarge((0.5 * torch.cat([code, view]) @ to_texture).view(3, 8, 8)).sigmoid()
        return vertices.view(-1, 3), albedo * enlarge((0.3 + 0.7 * (normals @ sun).clamp(min=0))[None])

    return plait.Decoder(
        decode,
        setup=setup,
        code_length=CODE_LENGTH,
        bounds=[[-1] * 3, [1] * 3],
        triangles=triangles,
        uvs=torch.stack([around, down], -1).view(-1, 2),
        texture_size=(TEXTURE_SIZE, TEXTURE_SIZE),
    )


if __name__ == "__main__":
    scene = plait.Scene()
    scene.add(mesh_decoder()).set_code(torch.linspace(-1, 1, CODE_LENGTH))
    plait.render(scene, (512, 512), stereo=True).save(sys.argv[1])
