"""An avatar's decoder in PyTorch, from a code to Gaussians. Its network is untrained: put yours in its place.

python examples/gaussian_decoder.py out.png
"""

import sys

import torch

import plait

CODE_LENGTH = 16


def gaussian_decoder(count: int = 20000) -> plait.Decoder:
    """A ball that the code dents and tints, lit by the sun, with a rim that follows the eyes."""

    def setup(device: str) -> tuple[torch.Tensor, torch.nn.Module]:
        # Every device must get the same weights, so they don't come from the shared random state.
        random = torch.Generator().manual_seed(1)
        normals = torch.nn.functional.normalize(torch.randn(count, 3, generator=random))
        network = torch.nn.Sequential(torch.nn.Linear(3 + CODE_LENGTH, 64), torch.nn.Tanh(), torch.nn.Linear(64, 4))
        for weights in network.parameters():
            torch.nn.init.normal_(weights, std=0.3, generator=random)
        return normals.to(device), network.requires_grad_(False).to(device)

    def decode(given: plait.DecoderInput) -> tuple[torch.Tensor, ...]:
        normals, network = given.state
        code, eyes, sun = (normals.new_tensor(array) for array in (given.code, given.eyes, given.sun_direction))
        outputs = network(torch.cat([3 * normals, code.expand(count, -1)], 1))
        means = normals * (0.8 + 0.1 * outputs[:, :1].tanh())
        facing = (torch.nn.functional.normalize(eyes.mean(0) - means) * normals).sum(1, keepdim=True)
        light = 0.3 + 0.7 * (normals @ sun).clamp(min=0)[:, None]
        colors = outputs[:, 1:].sigmoid() * light + 0.3 * (1 - facing.abs()) ** 4
        quats = normals.new_tensor([1, 0, 0, 0]).expand(count, 4)
        return means, quats, torch.full_like(means, 2.5 / count**0.5), normals.new_full((count,), 0.9), colors

    return plait.Decoder(decode, setup=setup, code_length=CODE_LENGTH, bounds=[[-1.1] * 3, [1.1] * 3])


if __name__ == "__main__":
    scene = plait.Scene()
    scene.add(gaussian_decoder()).set_code(torch.linspace(-1, 1, CODE_LENGTH))
    plait.render(scene, (512, 512), stereo=True).save(sys.argv[1])
