"""The OpenXR client against Monado's simulated headset. docs/headsets.md says what PLAIT_TEST_XR_RUNTIME must do."""

import contextlib
import json
import os
import re
import signal
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import ImageGrab
from support.packets import own_socket, vmc
from support.program import BUILD, render, run
from support.samples import blob, write_ply, write_scene
from support.viewing import PATIENCE_S, Client, eventually, need

EYE = (640, 720)
"""Of the runtime's screen."""
VALIDATION = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LOADER_DEBUG": "layer"}
ON_STAGE = {"position": [3, 1, 2], "look_at": [3, 1, 0]}
NEAR = {"file": "near.ply", "position": [3, 1.6, 1]}
FAR = {"file": "far.ply", "position": [4, 2.4, -1], "layer": "far"}
TOLERANCE = 6 / 255
BACKGROUND = [0.2, 0.35, 0.5]


@pytest.fixture(scope="module")
def runtime():
    need(module="xr")
    launcher = os.environ.get("PLAIT_TEST_XR_RUNTIME")
    if not launcher:
        pytest.skip("PLAIT_TEST_XR_RUNTIME is not set")
    with contextlib.suppress(subprocess.TimeoutExpired):
        if subprocess.run([launcher, "true"], timeout=240).returncode == 0:
            return launcher
    pytest.skip("the OpenXR runtime can't be started here")


@contextlib.contextmanager
def wearing(runtime, *arguments):
    """Yields the runtime's X display. The session must end well when the runtime asks it to."""
    write_ply("near.ply", [blob(color=(0.9, 0.5, 0.1), opacity=0.95, radius=0.06)])
    write_ply("far.ply", [blob(color=(0.1, 0.7, 0.3), radius=0.2)])
    scene = write_scene("scene.json", NEAR, FAR, camera=ON_STAGE, background=BACKGROUND)
    script = f'echo $DISPLAY >display; LD_PRELOAD="{BUILD}/xr_puppet.so" exec $XR_EXEC "$@"'
    command = [runtime, "sh", "-c", script, "sh", BUILD / "plait", "view", scene, "--xr", "--devices", "cpu"]
    environment = {**os.environ, **VALIDATION, "XRT_COMPOSITOR_SCALE_PERCENTAGE": "50", "OXR_NO_PRINTING": "1"}
    Path("frames.log").touch()
    with Path("said").open("w") as said:
        options = {"stdout": said, "stderr": said, "env": environment, "start_new_session": True}
        process = subprocess.Popen([*command, *arguments], **options)
    try:
        eventually(lambda: process.poll() is not None or frames())
        if process.poll() == 125:
            pytest.skip("the OpenXR runtime did not start")
        assert process.poll() is None
        yield Path("display").read_text().strip()
        Path("quit").touch()
        assert process.wait(PATIENCE_S) == 0
    finally:
        print(Path("said").read_text())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()


def frames():
    return [json.loads(line) for line in Path("frames.log").read_text().split("\n")[:-1]]


def after_frames(count):
    """However slowly they come."""
    for done in range(len(frames()), len(frames()) + count, 10):
        eventually(lambda done=done: len(frames()) >= done + min(count, 10))
    return frames()[-1]


def rendered_eye(eye):
    """The room's origin is under the scene's camera."""
    position = np.add(eye["position"], [3, 0, 2]).tolist()
    pose = {"position": position, "rotation": eye["rotation"], "tangents": np.tan(eye["angles"]).tolist(), "size": EYE}
    Path("eye.json").write_text(json.dumps({"poses": [pose]}))
    run("render", "scene.json", "--cameras", "eye.json", "--frames", 1, "--devices", "cpu", "-o", "eye.npy")
    return np.load("eye.npy")[..., :3]


def test_300_frames_with_depth_and_eyes_that_match_a_render(runtime):
    with wearing(runtime, "--fps", "0.5") as display:
        after_frames(300)
        Path("hold").touch()
        eventually(lambda: frames()[-1]["held"])
        wanted = np.hstack([rendered_eye(eye) for eye in frames()[-1]["eyes"]])
        # The runtime darkens the edges of each eye.
        inside = np.ix_(np.r_[8:712], np.r_[8:632, 648:1272])
        assert np.abs(np.roll(wanted, 3, axis=1) - wanted).max() > TOLERANCE
        eventually(
            lambda: np.abs(np.asarray(ImageGrab.grab(xdisplay=display)) / 255 - wanted)[inside].max() < TOLERANCE
        )
    assert all(eye["depth"] and eye["as_given"] for frame in frames() for eye in frame["eyes"])
    said = Path("said").read_text()
    assert "Validation Error" not in said
    if not re.search('Insert instance layer "?VK_LAYER_KHRONOS_validation', said):
        pytest.skip("all else passed, but Vulkan's validation layer is missing")


def test_controllers_a_mirror_and_a_lost_session(runtime):
    need(module="web")
    with wearing(runtime, "--web", "0", "--panel", "--size", "160x180", "--save-as", "saved.json"):
        mirror = Client(eventually(lambda: [word for word in Path("said").read_text().split() if "http://" in word])[0])
        Path("hold").touch()
        Path("grip").touch()
        assert after_frames(3)["layers"] == 3, "the scene, a hand and the panel"
        for cue in "lift", "save":
            Path(cue).touch()
            after_frames(3)
        eventually(Path("saved.json").exists)
        near, far = json.loads(Path("saved.json").read_text())["elements"]
        assert near["position"] == pytest.approx([3, 2.1, 1], abs=1e-4)
        assert far["position"] == pytest.approx(FAR["position"])

        Path("grip").unlink()
        Path("turn").touch()
        heading = np.arcsin(0.08) - np.radians(30) / 2
        mirror.until(lambda: mirror.picture is not None and abs(mirror.rotation[1] - np.sin(heading)) < 1e-4)
        assert mirror.picture.shape[:2] == (180, 160)
        assert np.median(mirror.picture, axis=(0, 1)) == pytest.approx(BACKGROUND, abs=0.03)

        Path("lose").touch()
        eventually(lambda: "the headset is back" in Path("said").read_text())
        after_frames(3)
    assert "Validation Error" not in Path("said").read_text()
    assert render("saved.json").any()


def test_a_fussy_runtime_hands_that_jump_and_a_head_in_the_dark(runtime):
    Path("fussy").touch()
    with wearing(runtime, "--size", "160x180", "--save-as", "saved.json"):
        Path("hold").touch()
        Path("grip").touch()
        after_frames(3)
        Path("hiding").touch()
        Path("hide").touch()
        eventually(Path("hidden").exists)
        Path("lift").touch()
        Path("hide").unlink()
        after_frames(3)
        Path("shift").touch()
        eventually(lambda: frames()[-1]["shifted"])
        Path("lift").unlink()
        after_frames(3)
        Path("save").touch()
        eventually(Path("saved.json").exists)
        near = json.loads(Path("saved.json").read_text())["elements"][0]
        assert near["position"] == pytest.approx([3, 1.1, 1], abs=1e-4), "only the hand's own move down counts"

        head = np.mean([eye["position"] for eye in frames()[-1]["eyes"]], 0)
        Path("dark").touch()
        eventually(lambda: frames()[-1]["dark"])
        eyes = [eye["position"] for eye in frames()[-1]["eyes"]]
        assert np.allclose(eyes, np.add(head, [[-0.032, 0, 0], [0.032, 0, 0]]), atol=1e-4)
    assert not any(eye["depth"] for frame in frames() for eye in frame["eyes"])
    said = Path("said").read_text()
    assert "gets no depth" in said
    assert "valve/index_controller will do nothing" in said
    assert "Validation Error" not in said


def test_poses_go_out_as_vmc(runtime):
    with own_socket() as own, wearing(runtime, "--poses", str(own.getsockname()[1])):
        Path("hold").touch()
        Path("grip").touch()
        eyes = after_frames(3)["eyes"]
        x, y, z = np.mean([eye["position"] for eye in eyes], 0)
        hand = vmc("Con/Pos", "left", 0, 1.6, -0.0, -0.0, -0.0, 0, 1)

        def is_the_held_pose():
            datagram = own.recv(1000)
            numbers = struct.unpack_from(">7f", datagram, datagram.index(b"head\0") + 8)
            return hand in datagram and np.allclose(numbers, [x, y, -z, 0, 0, 0, 1], atol=1e-4)

        assert any(is_the_held_pose() for _ in range(1000))


def test_no_runtime(monkeypatch):
    need(module="xr")
    monkeypatch.setenv("XR_RUNTIME_JSON", "absent.json")
    assert "no OpenXR runtime" in run("view", "--xr", status=1).stderr


def test_the_hand_over_to_vulkan_reads_back_right(device):
    need(module="xr")
    command = [BUILD / "handover", device, "101", "67", "1"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env={**os.environ, **VALIDATION})
    if result.returncode == 77:
        pytest.skip("there is no Vulkan driver")
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("read back right") == 4
    assert "Validation Error" not in result.stdout
