import threading

import numpy as np
import pytest
from support.samples import psnr, random_blobs, splat_arrays, write_ply

import plait


def render(source, devices="cpu", **options):
    scene = plait.Scene()
    scene.set_camera((0.5, 1, 2.5))
    scene.add(source, up="-y", **options)
    return plait.render(scene, (120, 90), stereo=True, devices=devices)


def test_arrays_draw_as_their_file_does(device):
    records = random_blobs(700)
    *geometry, harmonics = splat_arrays(records)
    path = write_ply("cloud.ply", records)
    assert psnr(render(plait.Splats(*geometry, harmonics), f"{device}/2"), render(path, device)) > 70
    colors = 0.5 + 0.28209479 * harmonics[:, 0]
    expected = render(path, device, options={"antialiased": True})
    assert psnr(render(plait.Splats(*geometry, colors, antialiased=True), device), expected) > 60


def test_harmonics_are_by_term_then_channel():
    harmonics = np.zeros((1, 16, 3))
    harmonics[0, 2, 0] = 1  # 0.4886 z, in red
    scene = plait.Scene()
    scene.set_camera((0, 0, -2))
    scene.add(plait.Splats(np.zeros((1, 3)), np.eye(1, 4), np.ones((1, 3)), np.array([0.5]), harmonics))
    np.testing.assert_allclose(plait.render(scene, (33, 33))[16, 16, :4], [0.494, 0.25, 0.25, 0.5], atol=0.005)


def test_updates_show_in_the_next_frame(device):
    splats = plait.Splats(*splat_arrays(random_blobs(5)))
    scene = plait.Scene()
    scene.set_camera((0.5, 1, 2.5))
    scene.add(splats, up="-y")
    for count in (10, 900, 0, 300):
        arrays = splat_arrays(random_blobs(count, seed=count))
        expected = render(plait.Splats(*arrays), device)
        splats.update(*arrays)
        arrays[0][:] = np.nan
        picture = plait.render(scene, (120, 90), stereo=True, devices=f"{device}/2")
        assert psnr(picture, expected) > 70
        assert picture.any() == (count > 0)


def test_a_frame_never_mixes_two_updates():
    def wall(red):
        return np.zeros((1, 3)), np.eye(1, 4), np.full((1, 3), 50.0), np.ones(1), np.array([[red, 0.0, 0.0]])

    def train():
        while not stop.is_set():
            for red in (0.2, 0.8):
                splats.update(*wall(red))

    splats, stop, scene = plait.Splats(*wall(0.2)), threading.Event(), plait.Scene()
    scene.set_camera((0, 0, 2))
    scene.add(splats)
    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        assert max(np.ptp(plait.render(scene, (8, 64), devices="cpu/4")[..., 0]) for _ in range(100)) < 0.02
    finally:
        stop.set()
        trainer.join()


@pytest.mark.parametrize(
    ("part", "shape", "cause"),
    [(0, (3, 4), "means have the shape"), (1, (4, 3), "N x 4, with N = 4"), (4, (4, 15, 3), "15 terms")],
)
def test_wrong_shapes(part, shape, cause):
    arrays = splat_arrays(random_blobs(4))
    arrays[part] = np.ones(shape)
    with pytest.raises(ValueError, match=cause):
        plait.Splats(*arrays)


def test_scales_before_activation_are_refused():
    means, quats, scales, *rest = splat_arrays(random_blobs(5))
    with pytest.raises(ValueError, match=r"exp\(scales\)"):
        plait.Splats(means, quats, np.log(scales), *rest)


def test_logits_and_colours_up_to_255_are_refused():
    *geometry, opacities, _ = splat_arrays(random_blobs(50))
    colors = np.random.default_rng(1).random((50, 3))
    plait.Splats(*geometry, opacities, 3 * colors)
    plait.Splats(*geometry, opacities, np.uint8(255 * colors))
    with pytest.raises(ValueError, match="sigmoid"):
        plait.Splats(*geometry, np.linspace(-4, 4, 50), colors)
    with pytest.raises(ValueError, match="divide them by 255"):
        plait.Splats(*geometry, opacities, 255 * colors)
    with pytest.raises(TypeError, match="opacities must be a NumPy array"):
        plait.Splats(*geometry, list(opacities), colors)
