import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support.program import render, run
from support.samples import blob, centroid, random_blobs, write_ply, write_scene


@pytest.fixture
def scene():
    return write_scene("scene.json", {"file": write_ply("blob.ply", [blob()])})


def test_npy_holds_the_closed_form_of_one_gaussian(scene, device):
    picture = render(scene, "--precision", "full", devices=device)
    assert picture.shape == (64, 96, 5)
    assert picture.dtype == np.float32
    rows, columns = np.indices((64, 96)) + 0.5
    variance = (0.2 * 32 / 2) ** 2 + 0.3
    alpha = 0.8 * np.exp(-((columns - 48) ** 2 + (rows - 32) ** 2) / (2 * variance))
    np.testing.assert_allclose(picture[..., :4], alpha[..., None] * [1, 0.5, 0.25, 1], atol=0.006)
    np.testing.assert_allclose(picture[..., 4], np.where(picture[..., 3] > 0, 2, 0), atol=0.01)


def test_png_has_straight_alpha(scene):
    run("render", scene, "--size", "96x64", "-o", "out.PNG")
    picture = np.asarray(Image.open("out.PNG"))
    assert picture.shape == (64, 96, 4)
    np.testing.assert_allclose(picture[32, 48], [255, 128, 64, 199], atol=2)
    assert not picture[0, 0].any()


def test_stereo_is_left_then_right_with_parallel_eyes(scene, device):
    picture = render(scene, "--stereo", size="256x256", devices=device)
    shift = 0.032 * 128 / 2
    assert centroid(picture[:, :256]) == pytest.approx((128 + shift, 128), abs=0.05)
    assert centroid(picture[:, 256:]) == pytest.approx((128 - shift, 128), abs=0.05)


@pytest.mark.parametrize(
    ("placement", "expected"),
    [
        ({}, (0.5, -0.25)),
        ({"up": "+y"}, (0.5, 0.25)),
        ({"up": "+y", "scale": 2, "position": [-0.5, 0, 0]}, (0.5, 0.5)),
        ({"up": "+y", "scale": [1, 2, 1], "rotation": [0, 0, 1, 1]}, (-0.5, 0.5)),
    ],
)
def test_placement(placement, expected):
    element = {"file": write_ply("blob.ply", [blob((0.5, 0.25, 0), radius=0.05)]), **placement}
    picture = render(write_scene("scene.json", element), size="128x128")
    assert centroid(picture) == pytest.approx((64 + 32 * expected[0], 64 - 32 * expected[1]), abs=0.1)


@pytest.mark.parametrize(("axis", "expected"), [("+y", (0.5, 0.25)), ("-y", (0.5, -0.25)), ("+z", (0.5, 0))])
def test_up_turns_the_inputs_but_not_a_scene_files_elements(axis, expected):
    file = write_ply("blob.ply", [blob((0.5, 0.25, 0), radius=0.05)])
    picture = render(write_scene("camera.json"), file, "--up", axis, size="128x128")
    scale = 64 / (2.25 if axis == "+z" else 2)
    assert centroid(picture) == pytest.approx((64 + scale * expected[0], 64 - scale * expected[1]), abs=0.1)
    result = run("info", write_scene("scene.json", {"file": file}), "--up", axis)
    assert "up -y" in result.stdout
    assert "keep their own" in result.stderr
    assert "axis" in run("info", file, "--up", "x", status=2).stderr


def test_the_background_adds_colour_but_no_depth():
    picture = render(write_scene("scene.json", background=[1, 0.6, 0.2, 0.5]))
    np.testing.assert_allclose(picture, np.broadcast_to([0.5, 0.3, 0.1, 0.5, 0], picture.shape), atol=0.003)


def test_an_asset_alone_is_framed():
    alpha = render(write_ply("far.ply", [blob((100 + x, 50, -30), radius=0.1) for x in (-1, 0, 1)]))[..., 3]
    assert alpha[32, 48] > 0.5
    assert not alpha[:, [0, -1]].any()


@pytest.mark.parametrize("count", [2, 7])
def test_splitting_keeps_the_picture(device, count):
    scene = write_scene("scene.json", {"file": write_ply("cloud.ply", random_blobs(300))})
    whole, split = (render(scene, "--stereo", size="75x51", devices=name) for name in (device, f"{device}/{count}"))
    assert whole[..., 3].max() > 0.9
    np.testing.assert_allclose(split[..., :4], whole[..., :4], atol=1.01 / 255)


def test_frames_are_numbered(scene):
    run("render", scene, "--size", "8x8", "--frames", "3", "-o", "100%_%03d.png")
    assert sorted(path.name for path in Path().glob("*.png")) == [f"100%_00{number}.png" for number in range(3)]


def test_paths_with_spaces_and_accents_are_relative_to_the_scene(scene):
    Path("mes scènes/pièce à vivre").mkdir(parents=True)
    shutil.copy("blob.ply", "mes scènes/pièce à vivre/été 1.PLY")
    moved = write_scene("mes scènes/scène.JSON", {"file": "pièce à vivre/été 1.PLY"})
    run("render", moved, "--size=96x64", "--devices=cpu", "-o", "mes scènes/résultat final.npy")
    np.testing.assert_array_equal(np.load("mes scènes/résultat final.npy"), render(scene))


def test_a_scene_saved_on_windows_reads_the_same(scene):
    Path("windows.json").write_text(Path(scene).read_text().replace(", ", ",\r\n"), encoding="utf-8-sig")
    np.testing.assert_array_equal(render("windows.json"), render(scene))


def test_the_demo_needs_no_files():
    output = run("demo", "--size", "64x48", "--devices", "cpu/2").stdout
    assert all(word in output for word in ("plait-demo.png", "cpu.0", "cpu.1", " ms"))
    picture = np.asarray(Image.open("plait-demo.png"))
    assert picture.shape == (48, 128, 4)
    assert picture[..., :3].std() > 10


def test_no_library_is_taken_from_the_working_folder():
    for name in "libjansson.so.4", "libm.so.6":
        Path(name).write_text("not a library")
    assert render(write_scene("scene.json", {"renderer": "particles", "process": True})).any()
