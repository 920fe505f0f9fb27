"""Files that are written in bands on all cores, read back by other readers."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.exr import read_exr
from support.program import run


@pytest.mark.parametrize(("width", "height"), [(1, 1), (701, 599), (16384, 19)])
def test_bands_join_up_and_cores_change_no_byte(width, height):
    # Noise, which does not compress, above rows that are empty.
    straight = np.random.default_rng(1).integers(0, 256, (height, width, 4))
    straight[..., 3] |= 1
    straight[height // 2 + 1 :] = 0
    alpha = straight[..., 3:] / 255
    np.save("layer.npy", np.concatenate([straight[..., :3] / 255 * alpha, alpha, alpha], -1).astype("f4"))
    run("composite", "layer.npy", "-o", "all.png")
    core = {min(os.sched_getaffinity(0))}
    run("composite", "layer.npy", "-o", "one.png", preexec_fn=lambda: os.sched_setaffinity(0, core))
    Image.open("all.png").verify()
    assert np.array_equal(Image.open("all.png"), straight)
    assert Path("one.png").read_bytes() == Path("all.png").read_bytes()


def test_an_exr_of_several_batches_has_each_row_in_its_place():
    layer = np.random.default_rng(2).uniform(0.1, 1, (530, 1001, 5)).astype("f4")
    layer[..., 3] = 1
    layer[::3, 400:] = 0
    np.save("layer.npy", layer)
    run("composite", "layer.npy", "-o", "out.exr")
    channels = read_exr("out.exr")
    linear = np.where(layer[..., :3] > 0, ((layer[..., :3] + 0.055) / 1.055) ** 2.4, 0)
    assert np.allclose(np.dstack([channels[name] for name in "RGB"]), linear, atol=1e-5)
    assert np.array_equal(channels["A"], layer[..., 3])


def test_an_exrs_halves_are_within_a_step_of_the_exact_light():
    layer = np.random.default_rng(3).uniform(0.01, 1, (90, 101, 5)).astype("f2").astype("f4")
    layer[::2, :, 3] = 1
    layer[0, :4] = [[1, 1, 1, 1, 2], [0.5, 0, 3, 0, 2], [9000, 0, 0, 1, 2], [60000, 0, 0, 2**-14, 2]]
    np.save("layer.npy", layer)
    run("render", "layer.npy", "--size", "101x90", "-o", "out.exr")
    scale = np.where(layer[..., 3:4] > 0, layer[..., 3:4], 1).astype("f8")
    straight = layer[..., :3] / scale
    linear = np.where(straight > 0.04045, ((straight + 0.055) / 1.055) ** 2.4, straight / 12.92) * scale
    got = np.dstack([read_exr("out.exr")[name] for name in "RGB"])
    assert np.allclose(got, linear.clip(0, 65504), rtol=6e-4, atol=1e-7)
    assert (got[0, 0] == 1).all()
