"""Camera paths, supersampling, videos and numbered files."""

import json
import math
import os
import resource
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.program import BUILD, render, run, run_json
from support.samples import blob, centroid, psnr, random_blobs, write_ply, write_scene
from support.viewing import need

CLOUD = {"file": "cloud.ply", "up": "+y"}


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder):
    write_ply("cloud.ply", random_blobs(200))
    write_scene("scene.json", CLOUD)


def film(*arguments, scene="scene.json"):
    for old in Path().glob("f_*.npy"):
        old.unlink()
    run("render", scene, *arguments, "--devices", "cpu", "-o", "f_%03d.npy")
    return [np.load(path) for path in sorted(Path().glob("f_*.npy"))]


def seen_from(position, look_at=(0, 0, 0), fov_y=90, size="96x64"):
    camera = {"position": position, "look_at": look_at, "fov_y": fov_y}
    return render(write_scene("wanted.json", CLOUD, camera=camera), size=size)


def write_json(value):
    Path("path.json").write_text(json.dumps(value))
    return "path.json"


def test_an_orbit_goes_once_round_and_loops():
    frames = film("--orbit", "--frames", 7, "--size", "96x64")
    assert len(frames) == 7
    for number, frame in enumerate(frames):
        angle = 2 * math.pi * number / 7
        assert psnr(frame, seen_from([2 * math.sin(angle), 0, 2 * math.cos(angle)])) > 50


def test_an_orbit_without_look_at_goes_round_the_scene():
    write_ply("dot.ply", [blob(radius=0.05)])
    scene = write_scene("dot.json", {"file": "dot.ply", "position": [1, 0, -1]}, camera={"position": [1, 0, 3]})
    for frame in film("--orbit", "--frames", 4, "--size", "96x64", scene=scene):
        assert centroid(frame) == pytest.approx((48, 32), abs=0.1)


def test_evenly_timed_keyframes_on_a_line_give_even_steps():
    poses = [{"time": x, "position": [x / 4, 0, 2], "tangents": [-1, 1, -1, 1]} for x in (0, 1, 3)]
    poses[1]["rotation"] = [0, 0, 0, -1]
    frames = film("--cameras", write_json({"poses": poses}), "--fps", 2, "--size", "96x64")
    assert len(frames) == 7
    for number, frame in enumerate(frames):
        assert psnr(frame, seen_from([number / 8, 0, 2], [number / 8, 0, 0])) > 50


@pytest.mark.parametrize("scale", [3, 0.01])
def test_a_data_sets_cameras_see_a_point_where_its_intrinsics_say(scale):
    point = np.array([0.3, 0.2, -0.1])
    write_ply("dot.ply", [blob(point, radius=0.03)])
    placed = {"file": "dot.ply", "up": "+z", "position": [5, 1, 2], "rotation": [0.1, 0.5, 0, 0.8], "scale": scale}
    matrices = np.array(
        [
            [[1, 0, 0, 0], [0, 0, -1, -2], [0, 1, 0, 0], [0, 0, 0, 1]],
            [[0, 0, 1, 2], [1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 1]],
        ]
    )
    cameras = {"w": 120, "h": 80, "fl_x": 100, "fl_y": 110, "cx": 50, "cy": 45}
    cameras["frames"] = [{"transform_matrix": matrix.tolist()} for matrix in matrices]
    cameras["frames"][1]["fl_x"] = 140
    frames = film("--cameras", write_json(cameras), scene=write_scene("dot.json", placed))
    for frame, matrix, focal in zip(frames, matrices, (100, 140), strict=True):
        x, y, z, _ = np.linalg.inv(matrix) @ [*point, 1]
        assert frame.shape == (80, 120, 5)
        assert centroid(frame) == pytest.approx((50 - focal * x / z, 45 + 110 * y / z), abs=0.1)


def test_a_nerfstudio_path():
    steps = [{"camera_to_world": [1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, z, 0, 0, 0, 1], "fov": 70} for z in (2, 3)]
    path = {"camera_type": "perspective", "render_width": 80, "render_height": 48, "camera_path": steps}
    for frame, z in zip(film("--cameras", write_json(path)), (2, 3), strict=True):
        assert psnr(frame, seen_from([0, 0, z], fov_y=70, size="80x48")) > 50
    assert run_json("bench", "scene.json", "--cameras", "path.json", "--frames", 3, "--size", "64x64")["frames"] == 3


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ({"poses": []}, "has no cameras"),
        ({"poses": [{"time": 1}, {"time": 1}]}, "poses[1]: each pose's time must be later"),
        ({"poses": [{"positon": [0, 0, 0]}]}, "position"),
        ({"frames": [{"transform_matrix": np.eye(4).tolist()}]}, "no focal length"),
        ({"camera_angle_x": 1, "frames": [{"transform_matrix": [1, 2]}]}, "4 by 4"),
        ({"camera_angle_x": 1, "frames": [{"transform_matrix": (-np.eye(4)).tolist()}]}, "mirrored"),
        ({"camera_type": "equirectangular", "camera_path": [{}]}, "only perspective"),
    ],
)
def test_a_bad_path_is_named_with_its_cause(path, cause):
    message = run("render", "scene.json", "--cameras", write_json(path), "-o", "%d.png", status=1).stderr
    assert "path.json" in message
    assert cause in message


def test_supersampling_is_the_mean_of_a_larger_picture(device):
    large = render("scene.json", "--stereo", size="96x72", devices=device).reshape(24, 3, 64, 3, 5)
    small = render("scene.json", "--stereo", "--supersample", 3, size="32x24", devices=device)
    assert small[..., :4] == pytest.approx(large[..., :4].mean((1, 3)), abs=1e-5)
    assert small[..., 3] * small[..., 4] == pytest.approx((large[..., 3] * large[..., 4]).mean((1, 3)), abs=1e-4)


@pytest.mark.parametrize("extra", [(), ("--stereo",)])
def test_a_video_holds_the_frames(extra):
    need("ffmpeg")
    options = "--orbit", "--frames", 6, "--size", "161x120", *extra
    frames = film(*options)
    run("render", "scene.json", *options, "--fps", 24, "--devices", "cpu", "-o", "a film.mp4")
    command = ["ffmpeg", "-i", "a film.mp4", "-f", "rawvideo", "-pix_fmt", "rgb24", "-"]
    played = subprocess.run(command, capture_output=True, check=True)
    assert b" 24 fps" in played.stderr
    width = frames[0].shape[1]
    pictures = np.frombuffer(played.stdout, np.uint8).reshape(6, 120, width + width % 2, 3) / 255
    for picture, frame in zip(pictures, frames, strict=True):
        assert psnr(picture[:, :width], frame[..., :3]) > 28


def test_a_missing_or_failing_ffmpeg_leaves_the_old_file():
    Path("film.mp4").write_text("old")
    command = [BUILD / "plait", "render", "scene.json", "--frames", "9", "--size", "256x256", "-o", "film.mp4"]
    for cause in "needs the ffmpeg program", "no such encoder":
        result = subprocess.run(command, capture_output=True, text=True, env={**os.environ, "PATH": str(Path.cwd())})
        assert result.returncode == 1
        assert cause in result.stderr
        assert Path("film.mp4").read_text() == "old"
        Path("ffmpeg").write_text("#!/bin/sh\necho no such encoder >&2; exit 1\n")
        Path("ffmpeg").chmod(0o755)


def test_a_video_that_runs_out_of_room_leaves_the_old_file():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    need("ffmpeg")
    Path("film.mp4").write_text("old")
    command = [BUILD / "plait", "render", "scene.json", "--frames", "3", "--size", "32x32", "--devices", "cpu"]
    result = subprocess.run([*command, "-o", "film.mp4"], capture_output=True, text=True, preexec_fn=limit_files)
    assert (result.returncode, "File too large" in result.stderr) == (1, True), result.stderr
    assert Path("film.mp4").read_text() == "old"


def test_numbered_files_take_turns_and_loop():
    for number in 1, 2, 3:
        write_ply(f"take_{number:02}.ply", random_blobs(20 * number, seed=number))
    stills = [render(write_scene("still.json", {"file": f"take_{number:02}.ply"})) for number in (1, 2, 3)]
    scene = write_scene("takes.json", {"file": "take_%02d.ply", "fps": 15})
    frames = film("--frames", 8, "--size", "96x64", scene=scene)
    for number, frame in enumerate(frames):
        assert np.array_equal(frame, stills[number // 2 % 3])
    Path("take_02.ply").write_text("rubbish")
    assert "take_02.ply" in run("info", "take_%02d.ply", status=1).stderr
