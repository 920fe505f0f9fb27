"""Real captures against pictures from a double-precision renderer."""

import numpy as np
import pytest
from PIL import Image
from support.program import render
from support.samples import psnr

SCENES = ["plant", "angel", "narcissus", "playbot", "playbot-spz", "two-captures", "overlap", "room"]


@pytest.mark.parametrize("name", [*SCENES, "statue-among-plants", "head-rest", "head-wink"])
def test_reference_picture(data, device, name):
    picture = render(data.parent / "scenes" / f"{name}.json", size="500x375", devices=device)
    assert psnr(picture, np.asarray(Image.open(data / "reference" / f"{name}.png")) / 255) >= 45
    depth_path = data / "reference" / f"{name}.depth.png"
    if depth_path.exists():
        solid = picture[..., 3] > 0.5
        depth = np.asarray(Image.open(depth_path)) / 1000
        np.testing.assert_allclose(picture[..., 4][solid], depth[solid], rtol=0.01)
