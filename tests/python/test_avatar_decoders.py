from dataclasses import replace

import numpy as np
import pytest
from support.avatars import TEXTURE, RandomAvatar, revolve, write_figure
from support.samples import psnr, write_scene, write_sky
from test_avatars import draw, draw_gaussians, scene_of

import plait

BOUNDS = [[-1.5] * 3, [1.5] * 3]


def test_gaussians_once_a_frame_from_a_code_or_a_take(device):
    avatar, codes, calls = RandomAvatar("a.safetensors"), np.random.default_rng(1).normal(size=(2, 21)), []
    decoder = plait.Decoder(
        lambda given: calls.append(given) or avatar.gaussians(given.code), code_length=21, bounds=BOUNDS
    )
    np.save("codes.npy", codes)
    scene = scene_of(decoder, options={"drive": "codes.npy"})
    assert psnr(draw(scene, device, time=1 / 30), draw_gaussians(avatar.gaussians(codes[1]))) > 60
    scene.elements[0].set_code(codes[0])
    assert psnr(draw(scene, device), draw_gaussians(avatar.gaussians(codes[0]))) > 60
    calls.clear()
    draw(scene, device, stereo=True, time=2)
    assert [(call.time, call.eyes.shape, call.device) for call in calls] == [(2, (2, 3), device)]


def test_the_eyes_and_the_lights_come_in_the_elements_axes():
    write_sky("sky.hdr")
    calls, nothing = [], [np.zeros((0, 3)), np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3))]
    decoder = plait.Decoder(lambda given: calls.append(given) or nothing, code_length=0, bounds=BOUNDS)
    scene = plait.Scene.load(write_scene("scene.json", lights={"sun_direction": [1, 0, 0], "environment": "sky.hdr"}))
    scene.add(decoder)
    # Its X, Y and Z are the world's Y, Z and X.
    scene.add(decoder, rotation=(0.5, 0.5, 0.5, 0.5), scale=2)
    assert not draw(scene).any()
    plain, turned = calls
    np.testing.assert_allclose([turned.eyes[0], turned.sun_direction], [[0, 1, 0], [0, 0, 1]], atol=1e-5)

    def terms(x, y, z):
        return np.array([1, x, y, z, x * y, y * z, z * x, 3 * z * z - 1, x * x - y * y])

    for x, y, z in (0.6, 0, 0.8), (0.48, -0.6, 0.64), (0, 1, 0):
        np.testing.assert_allclose(terms(x, y, z) @ turned.diffuse, terms(z, x, y) @ plain.diffuse, atol=1e-4)


def egg_decoder(decode):
    angles = np.linspace(0.05, np.pi - 0.05, 17)
    _, uvs, triangles = revolve(np.sin(angles), np.cos(angles), 21)
    return plait.Decoder(decode, code_length=3, bounds=BOUNDS, triangles=triangles, uvs=uvs, texture_size=(32, 32))


@pytest.mark.parametrize("size", [128, 24], ids=["magnified", "minified"])
def test_a_mesh_and_its_texture_against_the_same_in_a_file(device, size):
    vertices, _ = write_figure("figure.glb", bends=False)
    scene = scene_of(egg_decoder(lambda given: (vertices + given.code, TEXTURE * (given.time == 0))))
    for shift in (0, 0, 0), (0.7, 0.3, -0.5):
        scene.elements[0].set_code(shift)
        wanted = draw(scene_of("figure.glb", position=shift), size=(size, size))
        assert psnr(draw(scene, device, (size, size)), wanted) > 42
    assert draw(scene, device, time=1).max((0, 1))[:4] == pytest.approx([0, 0, 0, 1], abs=1e-3)


def test_mistakes_are_named():
    with pytest.raises(plait.Error, match=r"the decoder's texture: its shape is \[32, 32\]"):
        draw(scene_of(egg_decoder(lambda _: (np.zeros((357, 3)), TEXTURE[..., 0]))))
    with pytest.raises(TypeError, match="must return vertices and a texture"):
        draw(scene_of(egg_decoder(lambda _: None)))
    with pytest.raises(ValueError, match="triangles of its vertices"):
        scene_of(replace(egg_decoder(print), triangles=[[0, 1, 357]]))
    with pytest.raises(ValueError, match="up to 512 numbers"):
        scene_of(plait.Decoder(print, code_length=513, bounds=BOUNDS))


@pytest.mark.parametrize("name", ["gaussian_decoder", "mesh_decoder"])
def test_the_pytorch_examples(device, name):
    torch = pytest.importorskip("torch")
    if device != "cpu" and not torch.cuda.is_available():
        pytest.skip("PyTorch has no GPU")
    scene = scene_of(getattr(__import__(name), name)())
    rest = draw(scene, device)
    scene.elements[0].set_code(torch.linspace(-1, 1, 16))
    assert rest[64, 64, 3] > 0.99
    assert psnr(draw(scene, device), draw(scene)) > 45 > 35 > psnr(draw(scene, device), rest)
