from pathlib import Path

import numpy as np
import pytest
from support.exr import read_exr, write_exr
from support.program import render, run
from support.samples import random_blobs, write_ply


def random_layers(count, height=23, width=41):
    generator = np.random.default_rng(count)
    layers = generator.random((count, height, width, 5), np.float32)
    layers[..., 3] *= generator.random((count, height, width)) < 0.7
    layers[..., 3] /= max(1, count / 10)
    layers[..., :3] *= layers[..., 3:4]
    layers[..., 4] = np.where(layers[..., 3] > 0, generator.integers(1, 9, layers.shape[:3]), 0)
    return layers


def brute_force(layers):
    ordered = np.take_along_axis(layers.astype(float), np.argsort(layers[..., 4:], axis=0, kind="stable"), axis=0)
    shown = np.concatenate([np.ones_like(ordered[:1, ..., 3:4]), np.cumprod(1 - ordered[..., 3:4], axis=0)[:-1]])
    color = (shown * ordered[..., :4]).sum(axis=0)
    depth = (shown * ordered[..., 3:4] * ordered[..., 4:]).sum(axis=0) / np.maximum(color[..., 3:], 1e-30)
    return np.concatenate([color, depth], axis=-1)


def linear(layer):
    alpha = layer[..., 3:4]
    straight = layer[..., :3] / np.maximum(alpha, 1e-30)
    return np.where(straight <= 0.04045, straight / 12.92, ((straight + 0.055) / 1.055) ** 2.4) * alpha


def composite(*paths, options=()):
    run("composite", *paths, *options, "-o", "out.npy")
    return np.load("out.npy")


@pytest.mark.parametrize("count", [1, 3, 300])
def test_layers_agree_with_a_sort_of_each_pixel(count, device):
    layers = random_layers(count)
    for index, layer in enumerate(layers):
        np.save(f"{index}.npy", layer)
    picture = composite(*(f"{index}.npy" for index in range(count)), options=("--devices", device))
    np.testing.assert_allclose(picture, brute_force(layers), atol=1e-4)


def test_a_background_without_depth_lies_behind_everything():
    np.save("sky.npy", np.tile(np.float32([0, 0, 1, 1, 0]), (4, 6, 1)))
    np.save("veil.npy", np.tile(np.float32([0.5, 0, 0, 0.5, 900]), (4, 6, 1)))
    for order in (("sky.npy", "veil.npy"), ("veil.npy", "sky.npy")):
        np.testing.assert_allclose(composite(*order)[..., :4], np.tile([0.5, 0, 0.5, 1], (4, 6, 1)), atol=1e-6)


def test_a_picture_keeps_its_size_under_foveation():
    layer = random_layers(1, 96, 128)[0]
    np.save("layer.npy", layer)
    run("render", "layer.npy", "--size", "128x96", "--foveate", 1, "--precision", "full", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), layer, atol=1e-4)


@pytest.mark.parametrize("kind", ["<f2", "<f8", ">f4"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_any_float_array_reads_the_same(kind, order):
    layer = random_layers(1, 50, 37)[0].astype(np.float16)
    np.save("layer.npy", layer.astype(kind, order=order))
    np.testing.assert_array_equal(composite("layer.npy"), layer)


@pytest.mark.parametrize("names", ["R G B A Z", "V.Combined.R V.Combined.G V.Combined.B V.Combined.A V.Depth.Z"])
def test_exr_layers_are_linear_light(names):
    layers = random_layers(2)
    depth = np.where(layers[0, ..., 3] > 0, layers[0, ..., 4], 1e10)
    planes = [*np.moveaxis(linear(layers[0]), -1, 0), layers[0, ..., 3], depth]
    channels = {name: plane.astype(np.float32) for name, plane in zip(names.split(), planes, strict=True)}
    for other in "V.Normal.Z", "V.Albedo.R", "V.Denoising Depth.Z":
        channels[other] = np.ones(depth.shape, np.float16)
    np.save("other.npy", layers[1])
    picture = composite(write_exr("blender.EXR", channels), "other.npy")
    np.testing.assert_allclose(picture, brute_force(layers), atol=1e-4)


def test_an_exr_of_several_view_layers_is_refused():
    passes = "Combined.R", "Combined.G", "Combined.B", "Depth.Z"
    channels = {f"{layer}.{name}": np.ones((4, 4), np.float16) for layer in ("Near", "Far") for name in passes}
    errors = run("composite", write_exr("two.exr", channels), "-o", "out.png", status=1).stderr
    assert 'two.exr: it has several view layers, with "Far.Depth.Z" and "Near.Depth.Z"' in errors


def test_an_exr_may_hold_only_a_part_of_its_picture():
    ones = np.ones((3, 4), np.float16)
    picture = composite(write_exr("part.exr", dict.fromkeys("RGBZ", ones), origin=(7, 2), display=(9, 8)))
    expected = np.zeros((8, 9, 5))
    expected[2:5, 7:] = 1
    np.testing.assert_allclose(picture, expected, atol=1e-6)


def test_exr_output_is_linear_half_floats():
    scene = write_ply("blobs.ply", random_blobs(300))
    picture = render(scene, "--precision", "full")
    run(
        "render",
        scene,
        "--size",
        "96x64",
        "--devices",
        "cpu/2",
        "--link-speed",
        "0.01",
        "--split",
        "even",
        "-o",
        "a.exr",
    )
    written = read_exr("a.exr")
    assert written["R"].dtype == np.float16
    np.testing.assert_allclose(np.stack([written[name] for name in "RGB"], -1), linear(picture), rtol=5e-3, atol=1e-5)
    np.testing.assert_allclose(np.stack([written["A"], written["Z"]], -1), picture[..., 3:], rtol=2e-3)
    np.testing.assert_allclose(composite("a.exr"), picture, rtol=4e-3, atol=1e-4)


def test_bad_layers_are_named_and_leave_the_output():
    np.save("good.npy", random_layers(1)[0])
    np.save("small.npy", np.zeros((4, 4, 5), np.float32))
    np.save("rgba.npy", np.zeros((23, 41, 4), np.float32))
    np.save("bytes.npy", np.zeros((23, 41, 5), np.uint8))
    Path("short.npy").write_bytes(Path("good.npy").read_bytes()[:-9])
    Path("text.exr").write_text("not a picture")
    write_exr("flat.exr", dict.fromkeys("RGBA", np.ones((23, 41), np.float16)))
    whole = Path(write_exr("short.exr", dict.fromkeys("RGBZ", np.ones((23, 41), np.float16)))).read_bytes()
    Path("short.exr").write_bytes(whole[:-900])
    Path("out.npy").write_text("earlier")
    causes = {
        "small.npy": "one size",
        "rgba.npy": "(23, 41, 4)",
        "bytes.npy": "floats",
        "short.npy": "cut off",
        "text.exr": "not an OpenEXR",
        "flat.exr": "no Z channel",
        "short.exr": "cut off",
    }
    for name, cause in causes.items():
        message = run("composite", "good.npy", name, "-o", "out.npy", status=1).stderr
        assert name in message
        assert cause in message
    assert Path("out.npy").read_text() == "earlier"


def test_an_exr_reads_the_same_in_tiles_and_in_either_line_order():
    planes = {name: np.random.default_rng(index).random((3, 5), "f4") for index, name in enumerate("RGBZ")}
    upwards = Path(write_exr("rows.exr", planes)).read_bytes().replace(b"Order\0\1\0\0\0\0", b"Order\0\1\0\0\0\1")
    Path("upwards.exr").write_bytes(upwards)
    write_exr("tiles.exr", planes, tile=(5, 3))
    for name in "rows", "tiles", "upwards":
        run("composite", f"{name}.exr", "-o", f"{name}.npy")
        assert np.array_equal(np.load("rows.npy"), np.load(f"{name}.npy"))


@pytest.mark.parametrize(
    ("tile", "old", "new"),
    [
        ((0, 3), b"", b""),
        ((60000, 60000), b"", b""),
        ((5, 3), b"tiledesc\0\x09\0\0\0", b"tiledesc\0\x0a\0\0\0?"),
        ((5, 3), b"\3\0\0\0\0\0", b"\3\0\0\0\3\0"),
        (None, b"channels", b"type\0string\0\1\0\0\0?channels"),
        (None, b"channels", b"chunkCount\0int\0\4\0\0\0\xff\xff\xff\x7fchannels"),
        (None, b"\2\0\0\0\x50", b"\1\0\0\0\x50"),
        (None, b"\2\0\0\0\x50", b"\2\0\0\0\x10"),
    ],
    ids=["no tile", "vast tile", "description", "levels", "type", "count", "row twice", "short row"],
)
def test_a_damaged_exr_is_refused(tile, old, new):
    path = Path(write_exr("bad.exr", dict.fromkeys("RGBZ", np.ones((3, 5), "f4")), tile=tile))
    path.write_bytes(path.read_bytes().replace(old, new))
    assert "bad.exr: it" in run("info", path, status=1).stderr
