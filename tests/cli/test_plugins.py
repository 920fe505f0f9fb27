import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.program import built_plugin, compile_ball, render, run
from support.samples import ball, psnr, random_blobs, write_ply, write_scene

WHOLE_VIEWS, STRAIGHT_ALPHA, RAY_DISTANCE = 1 << 2, 1 << 7, 1 << 9
CENTERED, DEFAULT_STREAM, NO_ALPHA, NO_DEPTH = 1 << 10, 1 << 11, 1 << 13, 1 << 14
OFF_CENTER = [-0.313, 0.52, -0.41, 0.29]


@pytest.fixture
def plugin(device):
    return built_plugin("tests/plugins/ball", device)


@pytest.fixture
def ball_is(monkeypatch):
    def choose(**settings):
        for name, value in settings.items():
            monkeypatch.setenv(f"BALL_{name.upper()}", str(value))

    return choose


def render_off_center(plugin, devices):
    camera = {"position": [0, 0, 2], "tangents": OFF_CENTER}
    scene = write_scene("scene.json", {"renderer": str(plugin)}, camera=camera)
    return render(scene, "--plugins", "--precision", "full", size="150x125", devices=devices)


def test_a_plugin_draws_over_several_devices(plugin, device):
    np.testing.assert_allclose(render_off_center(plugin, f"{device}/3"), ball((150, 125), OFF_CENTER), atol=1e-4)


def test_a_plugin_is_relative_to_its_scene_and_needs_consent():
    Path("un dossier é").mkdir()
    shutil.copy(built_plugin("tests/plugins/ball", "cpu"), "un dossier é/ball.so")
    scene = write_scene("un dossier é/scene.json", {"renderer": "./ball.so"})
    for command in (["render", "-o", "out.png"], ["info"], ["check"]):
        assert "--plugins" in run(*command, scene, status=1).stderr
    assert render(scene, "--plugins")[32, 48, 3] == 1


def test_files_that_are_no_plugins():
    def refusal(path):
        return run("info", path, "--plugins", status=1).stderr

    assert "built for version 99 of renderer.h" in refusal(compile_ball("future.so", "-DBALL_VERSION=99"))
    assert "define plait_plugin()" in refusal(compile_ball("other.so", "-Dplait_plugin=other"))
    assert "undefined symbol: absent" in refusal(
        compile_ball("unlinked.so", "-DBALL_BLUE=({ float absent(void); absent(); })")
    )
    Path("cut.so").write_bytes(Path("other.so").read_bytes()[:5000])
    assert "cut.so: can't load the plug-in: the file is cut off" in refusal("cut.so")
    assert "absent.so: can't open it" in refusal("absent.so")


def test_a_plugin_finds_a_library_beside_it():
    source = "float beside(void) { return 1; }"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", "libbeside.so"], input=source, text=True, check=True)
    options = ["-DBALL_BLUE=({ float beside(void); beside(); })", "-L.", "-lbeside", "-Wl,-rpath,$ORIGIN"]
    assert render(compile_ball("ball.so", *options), "--plugins")[32, 48, 2] == 1


def test_a_failure_is_reported(plugin, device, ball_is):
    ball_is(fault="failure")
    assert "the ball is flat" in run("render", plugin, "--plugins", "--devices", device, "-o", "o.png", status=1).stderr


@pytest.mark.parametrize("settings", [{"flags": CENTERED}, {"size": 200}, {"flags": CENTERED, "size": 256}])
def test_a_limited_camera_is_made_up_for(plugin, device, ball_is, settings):
    ball_is(**settings)
    picture, expected = render_off_center(plugin, f"{device}/2"), ball((150, 125), OFF_CENTER)
    assert psnr(picture, expected) > 55
    solid = expected[..., 3] > 0.5
    np.testing.assert_allclose(picture[..., 4][solid], expected[..., 4][solid], rtol=0.003)


def test_all_limits_at_once(plugin, device, ball_is):
    ball_is(fault="stream", size=256, flags=WHOLE_VIEWS | CENTERED | DEFAULT_STREAM | NO_ALPHA | NO_DEPTH)
    picture, expected = render_off_center(plugin, f"{device}/2"), ball((150, 125), OFF_CENTER)
    rows, columns = np.indices((125, 150)) + 0.5
    right, up = -0.313 + 0.833 * columns / 150, 0.29 - 0.7 * rows / 125
    steepest = np.maximum(abs(right), abs(up))
    np.testing.assert_allclose(picture[..., 3], 1.0 * (steepest * 1.5 <= 0.5), atol=1e-6)
    np.testing.assert_allclose(picture[..., :3], expected[..., :3], atol=0.04)
    np.testing.assert_allclose(picture[..., 4], picture[..., 3] * np.minimum(2, 0.5 / steepest), atol=1e-4)


def test_the_distance_field_example(device):
    plugin = built_plugin("examples/distance_field", device)
    scene = write_scene("scene.json", {"renderer": str(plugin), "scale": 2})
    picture = render(scene, "--plugins", size="128x128", devices=f"{device}/2")
    assert picture[64, 64, 3] == 0
    # The ring's tube, of radius 0.3 around (-1, 0, 0), is met head on by the ray through its middle.
    assert picture[64, 32, 4] == pytest.approx(2 * (1 - 0.3 / 5**0.5), abs=0.02)
    assert "no mistakes" in run("check", plugin, "--devices", device).stdout


@pytest.mark.parametrize(
    ("fault", "finding", "remedy"),
    [
        ("alpha_never", "alpha is never applied", {"flags": STRAIGHT_ALPHA}),
        ("alpha_twice", "alpha is applied twice", None),
        ("alpha_255", "its alpha is far above 1", None),
        ("ray_depth", "distance along the ray", {"flags": RAY_DISTANCE}),
        ("depth_times_alpha", "depth is multiplied by alpha", {"flags": NO_DEPTH}),
        ("flip_x", "the x axis is flipped", None),
        ("flip_y", "the y axis is flipped", None),
        ("flip_z", "the z axis is flipped", None),
        ("focal", "does not turn with the camera", None),
        ("centered", "ignores an off-centre frustum", {"flags": CENTERED}),
        ("rectangle", "ignores the rectangle", {"flags": WHOLE_VIEWS}),
        ("seams", "seams between bands", {"margin": 1}),
        ("outside", "writes outside the rectangle", None),
        ("unwritten", "unwritten", None),
        ("not_a_number", "NaN", None),
        ("small_bounds", "bounds are too small", None),
        ("depth_scale", "own depth: it is 2 times", None),
        ("one_eye", "own depth: they are the same picture", None),
        ("stream", "a stream other than the one given", {"flags": DEFAULT_STREAM}),
    ],
)
def test_check_finds_a_mistake_and_no_other(plugin, device, ball_is, fault, finding, remedy):
    if fault == "stream" and device == "cpu":
        pytest.skip("the CPU has no streams")
    ball_is(fault=fault)
    [line] = run("check", plugin, "--devices", device, status=1).stdout.splitlines()
    assert finding in line
    if remedy:
        ball_is(**remedy)
        run("check", plugin, "--devices", device)


def test_check_finds_a_ray_distance_that_is_only_declared(plugin, device, ball_is):
    ball_is(flags=RAY_DISTANCE)
    [line] = run("check", plugin, "--devices", device, status=1).stdout.splitlines()
    assert "once too often" in line


def test_check_passes_what_is_right(plugin, device):
    for subject in (plugin, write_ply("cloud.ply", random_blobs(500))):
        assert "no mistakes found" in run("check", subject, "--devices", device).stdout


@pytest.mark.parametrize("preset", ["sparks", "smoke", "confetti"])
def test_check_passes_detail_as_fine_as_pixels(device, preset):
    scene = write_scene("scene.json", {"renderer": "particles", "options": {"preset": preset}})
    assert "no mistakes found" in run("check", scene, "--devices", device).stdout


@pytest.mark.parametrize("name", ["plant", "angel", "playbot", "nerf-spheres"])
def test_check_passes_real_captures(data, device, name):
    run("check", data.parent / "scenes" / f"{name}.json", "--devices", device)
