import contextlib
import signal
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support.avatars import Head, RandomAvatar, write_avatar, write_expressions, write_figure
from support.packets import bundle, free_port, live_link_face, own_socket, send, vmc
from support.program import BUILD, render, run, run_json
from support.samples import psnr, write_scene
from support.viewing import PATIENCE_S, eventually


def refuse(*arguments, status=1):
    return run(*arguments, status=status).stderr


def scene(file, **options):
    return write_scene("scene.json", {"file": file, "options": options})


def test_make_fit_and_render_with_everything_on():
    write_figure("figure.glb")
    assert (
        "3 blend shapes, 3 bones, 1 clips"
        in run("avatar", "make", "figure.glb", "--count", 3000, "-o", "a.safetensors").stdout
    )
    info = run_json("info", "a.safetensors")
    assert (info["kind"], info["renderer"]) == ("avatar", "avatar")
    assert 2000 < info["count"] <= 3000
    take = write_expressions("take.json", np.random.default_rng(1).random((20, 3)))
    assert (
        "frames held out" in run("avatar", "fit", "a.safetensors", take, "--hidden", 16, "-o", "b.safetensors").stdout
    )
    options = {"drive": take, "animation": "bend", "relight": "probe", "shadow": True}
    assert psnr(*(render(scene(f"{name}.safetensors", **options), "--time", 0.4) for name in "ab")) > 40


def test_every_instruction_set_gives_the_same_picture(monkeypatch):
    avatar = RandomAvatar("a.safetensors", (40,))
    np.save("code.npy", np.linspace(-1, 1, avatar.code_length))
    head = {"file": Head().path, "position": [1, 0, 0], "options": {"relight": True, "shadow": True}}
    path = write_scene("scene.json", head, {"file": avatar.path, "options": {"drive": "code.npy"}})
    widest = render(path)
    for name in "none", "baseline", "avx2":
        monkeypatch.setenv("PLAIT_SIMD", name)
        assert psnr(render(path), widest) > 55


@contextlib.contextmanager
def running(*arguments):
    with subprocess.Popen(
        [BUILD / "plait", *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_tracker_reaches_a_listener_through_send():
    head, port, tracker = Head(), free_port(), free_port()
    wanted = render(scene(head.path, drive=write_expressions("take.json", [[0.9, 0.3, 0]])))
    frames = ["--frames", 9999999, "--size", "96x64", "--devices", "cpu", "-o", "seen_%07d.npy"]

    def is_seen():
        send(
            tracker,
            bundle(vmc("Blend/Val", "jawOpen", 0.9), vmc("Blend/Apply"))[:-3],
            live_link_face({17: 0.9, 0: 0.3}),
        )
        pictures = sorted(Path().glob("seen_*.npy"))
        for old in pictures[:-1]:
            old.unlink()
        return pictures and psnr(np.load(pictures[-1]), wanted) > 45

    with running("render", scene(head.path, listen=port), *frames):
        eventually(lambda: Path("seen_0000000.npy").exists())
        with running("avatar", "send", head.path, "--to", port, "--input", tracker) as sender:
            assert "has answered" in sender.stderr.readline()
            eventually(is_seen)
            sender.send_signal(signal.SIGTERM)
            assert sender.wait(PATIENCE_S) == 0
            assert "packets" in sender.stdout.read()


def test_a_tracker_beyond_loopback_needs_a_token():
    head, beyond = Head(), f"{free_port()}@0.0.0.0"
    sending = ["avatar", "send", head.path, "--to", free_port(), "--input", beyond]
    assert "needs a token" in refuse(*sending)
    assert "needs a token" in refuse("info", scene(head.path, input=beyond))
    Path("short.token").write_text("secret")
    assert "short.token: a token is 16 to 64" in refuse(*sending, "--token", "short.token")
    assert "absent.token" in refuse("info", scene(head.path, input=beyond, token="absent.token"))
    assert "with @ADDRESS" in refuse("info", scene(head.path, input="vmc", token="short.token"))
    Path("good.token").write_text("0123456789abcdef\n")
    run("info", scene(head.path, input=beyond, token="good.token"))


def test_a_call_beyond_loopback_needs_a_key_and_silence_is_reported():
    head = Head()
    with own_socket() as own:
        port = own.getsockname()[1]
        assert "needs a key" in refuse("avatar", "send", head.path, "--to", f"0.0.0.0:{port}")
        assert "needs a key" in refuse("info", scene(head.path, listen=f"0.0.0.0:{port}"))
        assert "nobody answered" in refuse("avatar", "send", head.path, "--to", port, "--frames", 3)
        assert own.recv(2000).startswith(b"PAV\1")
        assert "can't listen on port" in refuse("render", scene(head.path, listen=port), "-o", "out.png")
        Path("short.key").write_text("abc")
        assert "short.key: a key is 64" in refuse("info", scene(head.path, listen=port, key="short.key"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"version": "2"}, "update plait"),
        ({"format": "other"}, "no avatar"),
        ({"shapes": "{}"}, "JSON list"),
        ({"gaussians.colors": None}, '"gaussians.colors": it is missing'),
        ({"gaussians.opacities": np.zeros(699)}, "is 699, and must be 700"),
        ({"gaussians.scales": np.full((700, 3), -3.0)}, "logarithms"),
        ({"gaussians.positions": np.full((700, 3), np.nan)}, "not finite"),
        ({"skin.joints": np.full((700, 4), 2)}, "out of range"),
        ({"skin.weights": np.ones((700, 4))}, "add up to 1"),
        ({"bones.parents": np.array([1, 0])}, "before its parent"),
        ({"encoder.weight": np.zeros((513, 15))}, "from 1 to 512"),
        ({"decoder.colors": np.zeros((21, 449, 3))}, "must be 450"),
    ],
)
def test_damaged_avatar_files(changes, cause):
    tensors = RandomAvatar("a.safetensors").tensors | changes
    lists = {"shapes": list("abc"), "bones": list("de")} | {key: tensors.pop(key) for key in changes if "." not in key}
    write_avatar("a.safetensors", {name: value for name, value in tensors.items() if value is not None}, **lists)
    assert cause in refuse("info", "a.safetensors")


def test_other_mistakes():
    head, avatar = Head(), RandomAvatar("a.safetensors")
    whole = Path(avatar.path).read_bytes()
    for length in 3, 100, len(whole) - 1:
        Path("cut.safetensors").write_bytes(whole[:length])
        assert "cut off" in refuse("info", "cut.safetensors")
    with zipfile.ZipFile("half.zip", "w") as archive:
        archive.write("offset.ply")
    assert "skin.glb" in refuse("info", "half.zip")
    np.save("wide.npy", np.zeros((2, 99)))
    Path("take.csv").write_text("Timecode,BlendShapeCount,JawOpen\nnoon,1,0\n")
    for options, cause in [
        ({"drive": "wide.npy"}, "wide.npy: its shape is (2, 99)"),
        ({"drive": write_expressions("other.json", [[1]], ["tail"])}, "names none of"),
        ({"drive": write_expressions("ragged.json", [[1]])}, "frames[0]: it has 1"),
        ({"drive": "take.csv"}, "row 1: it starts with no timecode"),
        ({"animation": "nodd"}, '"nod"'),
        ({"input": "webcam"}, "is no input"),
        ({"relight": "sun"}, "probe"),
        ({"listen": 9, "drive": "take.csv"}, "goes without"),
    ]:
        assert cause in refuse("info", scene(head.path, **options))
    assert "can't be relit" in refuse("info", scene(avatar.path, relight=True))
    assert "fitted already" in refuse("avatar", "fit", avatar.path, "-o", "b.safetensors")
    assert "is the input" in refuse("avatar", "make", avatar.path, "-o", avatar.path, status=2)
    assert ".safetensors" in refuse("avatar", "make", "skin.glb", status=2)
    assert "--to" in refuse("avatar", "send", head.path, status=2)
    assert "avatar make" in refuse("avatar", "mkae", status=2)
    assert "--hidden" in run("avatar", "fit", "--help").stdout
