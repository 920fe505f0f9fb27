"""The browser viewer's server, through the protocol that its page speaks."""

import contextlib
import http.client
import json
import os
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from support.program import BUILD, compile_ball, render, run
from support.samples import blob, write_ply, write_scene
from support.viewing import UNHURRIED, Client, alike, decode, eventually, need, on_backdrop, serving, websocket

SIZE = "192x128"
# They share a layer. One of several that is late gets a note, which would replace the note that a test waits for.
RED = {"file": "red.ply", "position": [-1, 0, 0]}
BLUE = {"file": "blue.ply", "position": [1, 0, 0]}
APART = [{**RED, "layer": "red"}, {**BLUE, "layer": "blue"}]


@pytest.fixture(autouse=True)
def _files(_in_scratch_folder):
    write_ply("red.ply", [blob(color=(1, 0.2, 0.2), radius=0.3)])
    write_ply("blue.ply", [blob(color=(0.2, 0.2, 1), radius=0.3), blob((0, -1, 0), radius=0.2)])
    write_scene("scene.json", RED, BLUE)


def picture_of(*elements, **settings):
    return on_backdrop(render(write_scene("wanted.json", *elements, **settings), size=SIZE))


def get(url, path="/", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=120)
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_every_client_sees_each_edit_and_the_saved_scene_has_them(device):
    with serving(write_scene("scene.json", *APART), "--size", SIZE, devices=device) as url:
        editor, watcher = Client(url), Client(url)
        editor.sees(picture_of(RED, BLUE))
        editor.send("solo", element=1)
        editor.sees(picture_of(BLUE))
        editor.send("layer", 0)
        editor.sees(picture_of(RED))
        editor.send("layer", -1)
        editor.send("show", 0, element=0)
        editor.send("place", 0, 0.3, 0, 0, 0, 0, 1, 1.5, 1.5, 1.5, element=1)
        editor.send("crop", -1, -0.5, -1, 1, 0.5, 1, element=1)
        wanted = picture_of({**BLUE, "position": [0, 0.3, 0], "scale": 1.5, "crop": [[-1, -0.5, -1], [1, 0.5, 1]]})
        watcher.sees(wanted)
        editor.send("save")
        eventually(Path("scene-scene-1.json").exists)
    assert alike(on_backdrop(render("scene-scene-1.json", size=SIZE)), wanted, 80)
    assert json.loads(Path("scene.json").read_text())["elements"] == APART


def test_a_scene_saved_elsewhere_still_finds_its_files():
    Path("other place").mkdir()
    with serving("scene.json", "--save-as", "other place/saved.json", "--size", SIZE) as url:
        client = Client(url)
        client.send("save")
        client.until(lambda: "saved" in client.note)
    assert np.array_equal(render("other place/saved.json"), render("scene.json"))
    assert '"../red.ply"' in Path("other place/saved.json").read_text()


def test_a_scene_that_would_lose_a_path_is_not_saved():
    latin = write_ply(os.fsdecode(b"caf\xe9.ply"), [blob()])
    with serving(latin, "--save-as", "saved.json", "--size", SIZE) as url:
        client = Client(url)
        client.send("save")
        client.until(lambda: "not UTF-8" in client.note)
    assert not Path("saved.json").exists()


def test_keyframes_and_recordings_replay_what_was_seen():
    with serving("scene.json", "--size", SIZE, "--record", "recorded.json") as url:
        client = Client(url)
        client.sees(picture_of(RED, BLUE))
        client.send("keyframe")
        client.send("orbit", np.pi / 12, 0)
        camera = {"position": [-(2**0.5), 0, 2**0.5], "look_at": [0, 0, 0], "fov_y": 90}
        wanted = picture_of(RED, BLUE, camera=camera)
        client.sees(wanted)
        client.send("keyframe")
        client.until(lambda: "keyframe 2" in client.note)
    for path in "scene-path-1.json", "recorded.json":
        run("render", "scene.json", "--cameras", path, "--frames", 2, "--devices", "cpu", "-o", "%d.npy")
        assert alike(on_backdrop(np.load("0.npy")), picture_of(RED, BLUE), 60)
        assert alike(on_backdrop(np.load("1.npy")), wanted, 60)


def test_changed_files_are_loaded_again_and_a_broken_one_is_survived():
    with serving("scene.json", "--size", SIZE) as url:
        client = Client(url)
        client.send("show", 0, element=1)
        client.sees(picture_of(RED))
        write_ply("red.ply", [blob(color=(0.2, 1, 0.2), radius=0.5)])
        client.sees(picture_of(RED))
        Path("scene.json").write_text("{")
        client.until(lambda: "not valid JSON" in client.note)
        write_scene("scene.json", BLUE)
        client.sees(picture_of(BLUE))


def test_up_reaches_the_viewers_inputs():
    tall = write_ply("tall.ply", [blob((0, 0.5, 0))])
    with serving(write_scene("camera.json"), tall, "--up", "+y", "--size", SIZE) as url:
        Client(url).sees(picture_of({"file": tall, "up": "+y"}))


def test_a_mesh_that_holds_still_is_drawn_in_full_and_rests():
    """Its antialiasing makes every live frame differ from the one before."""
    Path("flat.obj").write_text("v -1 -1 0\nv 1 -0.7 0\nv 0.2 1 0\nf 1 2 3")
    flat = {"file": "flat.obj", "options": {"shadows": False}}
    with serving(write_scene("flat.json", flat, RED), "--size", SIZE, "--fps", 2000) as url:
        client = Client(url)
        client.until(lambda: client.times and client.times["resting"])
        assert (client.times["quality"], client.times["resolution"]) == (1, 1)
        client.sees(picture_of(flat, RED), 33)


def test_a_path_tracer_that_holds_still_goes_on_converging():
    Path("corner.obj").write_text("v -2 -1 -1\nv 2 -1 -1\nv 0 2 -1\nv 0 -1 2\nf 1 2 3\nf 1 4 2")
    scene = write_scene("paths.json", {"file": "corner.obj", "renderer": "raytrace", "options": {"samples": 1}})
    with serving(scene, "--size", "64x48", "--fps", 60) as url:
        client = Client(url)
        client.until(lambda: client.times and (client.times["resting"] or client.times["frames"] > 100))
        assert not client.times["resting"]


def test_a_rebuilt_plugin_is_loaded_again():
    scene = write_scene("ball.json", {"renderer": str(compile_ball("ball.so", "-DBALL_BLUE=0.0f"))})
    with serving(scene, "--plugins", "--size", SIZE) as url:
        client = Client(url)
        client.until(lambda: client.picture is not None and client.picture[64, 96, 0] > 0.3)
        assert client.picture[64, 96, 2] < 0.3
        compile_ball("ball.so", "-DBALL_BLUE=1.0f")
        client.until(lambda: client.picture[64, 96, 2] > 0.7)


def test_depth_and_device_views():
    red, blue = APART
    write_scene("scene.json", {**red, "position": [-0.6, 0, 0.8]}, {**blue, "position": [2, 0, -2], "scale": 2})
    with serving("scene.json", "--size", SIZE, "--split", "elements", *UNHURRIED, devices="cpu/2") as url:
        client = Client(url)
        near, far = (64, 64), (64, 128)
        client.send("mode", 1)
        client.until(lambda: client.serial == 1 and client.picture[near][1] > 0.5 and client.picture[far][2] > 0.3)
        assert client.picture[far][1] < 0.2
        assert client.picture[2, 2].max() < 0.05
    write_ply("wall.ply", [blob(color=(0.5, 0.5, 0.5), opacity=0.99, radius=30)])
    write_scene("scene.json", {"file": "wall.ply"})
    with serving("scene.json", "--size", SIZE, "--split", "even", *UNHURRIED, devices="cpu/2") as url:
        client = Client(url)
        client.send("mode", 2)
        client.until(lambda: client.serial == 1 and client.times)
        for row, told in zip((20, 108), client.times["devices"], strict=True):
            tint = np.array([told["color"] >> shift & 255 for shift in (0, 8, 16)]) / 255
            assert client.picture[row, 96] == pytest.approx((tint + 0.5) / 2, abs=0.04)


def test_a_client_that_does_not_keep_up_gets_only_the_newest_picture():
    with serving("scene.json", "--size", SIZE) as url:
        slow, quick = Client(url), Client(url)
        slow.until(lambda: slow.picture is not None)
        for _ in range(20):
            quick.send("pan", 0.01, 0)
            quick.until(lambda: quick.serial == quick.sent)
        seen = set()
        slow.until(lambda: seen.add(slow.serial) or slow.serial == 20)
        assert len(seen) <= 4


def test_only_its_own_page_is_served():
    with serving("scene.json") as url:
        assert url.startswith("http://127.0.0.1:")
        status, page = get(url)
        assert status == 200
        assert page.startswith(b"<!doctype html>")
        assert page.endswith(b"</script>")
        assert get(url, Host="localhost:9")[0] == 200
        assert get(url, Host="example.test")[0] == get(url, Host="127.0.0.1.example.test")[0] == 403
        assert get(url, Origin="http://example.test")[0] == 403
        assert get(url, "/scene.json")[0] == 404
        for options in (
            {"origin": "http://example.test"},
            {"origin": "null"},
            {"origin": "http://127.0.0.1:1"},
            {"host": "example.test", "origin": "http://example.test"},
        ):
            with pytest.raises((websocket.WebSocketException, ConnectionError)):
                Client(url, **options)


def test_beyond_loopback_it_needs_the_token():
    with serving("scene.json", "--size", SIZE, address="0.0.0.0:0") as url:
        query = urlsplit(url).query
        local = f"http://127.0.0.1:{urlsplit(url).port}/"
        assert get(url)[0] == get(url, "/?token=" + "0" * 32)[0] == get(url, "/?" + query[:-1])[0] == 403
        assert get(url, "/?" + query, Host="example.test")[0] == 200
        with pytest.raises((websocket.WebSocketException, ConnectionError)):
            Client(local)
        Client(f"{local}?{query}").sees(picture_of(RED, BLUE))


def test_rubbish_and_vanishing_clients_do_no_harm():
    with serving("scene.json", "--size", SIZE) as url:
        with socket.create_connection(("127.0.0.1", urlsplit(url).port)) as stray:
            stray.sendall(bytes(range(256)) * 8)
        for rubbish in "{", "[]", '{"do": 1}', '{"do": "pan", "with": ["a", 1]}', " " * 5000:
            client = Client(url)
            client.socket.send(rubbish)
            while (frame := client.socket.recv_frame()).opcode != websocket.ABNF.OPCODE_CLOSE:
                pass
            assert b"not a command" in frame.data
        Client(url).socket.sock.close()
        client = Client(url)
        for command in ("dance",), ("pan", 1), ("pan", 1e39, 0), ("mark", -3, 9), ("size", 1), ("level",):
            client.send(*command)
        client.send("crop", 1, 1, 1, 0, 0, 0, element=0)
        client.send("show", 0, element=99)
        client.until(lambda: "no element 99" in client.note)
        client.send("wake")
        client.until(lambda: client.serial == client.sent)
        client.sees(picture_of(RED, BLUE))


def test_frames_end_it_and_with_no_display_it_serves_a_page(monkeypatch):
    need(module="web")
    monkeypatch.delenv("DISPLAY", raising=False)
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    result = run("view", "scene.json", "--frames", 3, "--size", SIZE, "--devices", "cpu", "--trace", "trace.json")
    assert "http://127.0.0.1:" in result.stdout
    assert sum(event["name"] == "frame" for event in json.loads(Path("trace.json").read_text())["traceEvents"]) >= 3


def test_the_port_may_be_left_out():
    need(module="web")
    brief = "scene.json", "--frames", 1, "--size", SIZE
    assert "http://127.0.0.1:8" in run("view", *brief, "--web").stdout
    assert "http://127.0.0.1:8" in run("view", "--web", "--paused", *brief).stdout


def test_a_port_in_use_and_other_slips():
    need(module="web")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "is in use" in run("view", "scene.json", "--web", taken.getsockname()[1], status=1).stderr
    assert "[HOST:]PORT" in run("view", "--web", "scene.json", status=2).stderr
    assert "absent.ply" in run("view", "absent.ply", "--web", 0, status=1).stderr
    assert "folder doesn't exist" in run("view", "--web", 0, "--record", "no/path.json", status=1).stderr
    assert "folder doesn't exist" in run("view", "--frames", 1, "--web", 0, "--save-as", "no/a.json", status=1).stderr


def test_without_the_modules_it_still_renders_and_says_what_is_missing():
    for name in "plait", "libplait.so.0":
        shutil.copy(BUILD / name, name)
    options = {"capture_output": True, "text": True, "env": {**os.environ, "LD_LIBRARY_PATH": "."}}
    linked = subprocess.run(["ldd", "plait"], check=True, **options).stdout
    assert not any(name in linked for name in ("SDL2", "websockets", "vulkan", "openxr"))
    subprocess.run(["./plait", "render", "scene.json", "--size", SIZE, "-o", "out.png"], check=True, **options)
    for flags, needed in (["--web", "0"], "libwebsockets"), (["--window"], "SDL2"), (["--xr"], "OpenXR"):
        result = subprocess.run(["./plait", "view", *flags], **options)
        assert result.returncode == 1
        assert needed in result.stderr


def test_the_screenshot_is_the_picture():
    with serving("scene.json", "--size", SIZE, *UNHURRIED) as url:
        client = Client(url)
        client.sees(picture_of(RED, BLUE))
        client.send("screenshot")
        eventually(Path("scene-picture-1.png").exists)
    assert alike(decode(Path("scene-picture-1.png").read_bytes()), picture_of(RED, BLUE), 50)


def test_a_browser_past_the_limit_waits_for_a_place():
    def join():
        with contextlib.suppress(websocket.WebSocketException, ConnectionError):
            return Client(url)
        return None

    with serving("scene.json", "--size", "16x16") as url:
        clients = [Client(url) for _ in range(32)]
        for client in clients:
            client.until(lambda client=client: client.picture is not None)
        assert not join()
        clients[0].socket.close()
        late = eventually(join)
        late.until(lambda: late.picture is not None)


def test_a_page_past_the_limit_gets_a_smaller_picture():
    with serving("scene.json") as url:
        client = Client(url)
        for asked, given in ((4096, 8), (8, 4096)), ((8192, 8), (4, 4096)):
            client.send("resize", *asked)
            client.until(lambda given=given: client.picture is not None and client.picture.shape[:2] == given)
