import json
import os
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support.avatars import write_figure
from support.processes import finish, launch, rank_process, run_ranks, thread_facts
from support.program import BUILD, built_plugin, render, run
from support.samples import random_blobs, write_ply, write_scene, write_sky
from support.viewing import Client, eventually, need, on_backdrop

SMALL = ("--size", "300x280", "--stereo", "--time", "0.5")
FICKLE = str(BUILD / "tests/plugins/fickle.so")
GATE = {"renderer": str(BUILD / "tests/plugins/gate.so")}


def write_textured_square(folder):
    from PIL import Image

    Path(folder, "maps").mkdir(parents=True)
    Image.fromarray(np.random.default_rng(1).integers(0, 255, (8, 8, 3), np.uint8)).save(f"{folder}/maps/é t.png")
    Path(folder, "square.mtl").write_text("newmtl a\nKd 1 1 1\nmap_Kd maps/é t.png\n")
    corners = "".join(f"v {x} {y} {-x / 2}\nvt {x} {y}\n" for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)])
    Path(folder, "square.obj").write_text(f"mtllib square.mtl\nusemtl a\n{corners}f 1/1 2/2 3/3 4/4\n")


def write_mixed_scene(folder="."):
    write_textured_square(f"{folder}/models")
    Path(folder, "scenes").mkdir()
    for seed in (1, 2):
        write_ply(f"{folder}/models/blobs{seed}.ply", random_blobs(200, seed))
    write_figure(f"{folder}/models/figure.glb")
    write_sky(f"{folder}/models/sky.hdr")
    elements = [
        *({"file": f"../models/blobs{seed}.ply", "layer": f"blobs {seed}"} for seed in (1, 2)),
        {"file": "../models/square.obj"},
        {"file": "../models/figure.glb", "position": [-1, -1, 0]},
        {"renderer": "crowd", "options": {"count": 3}, "position": [0, -2, -3]},
        {"renderer": "particles", "options": {"count": 500}},
    ]
    return write_scene(f"{folder}/scenes/mixed.json", *elements, lights={"environment": "../models/sky.hdr"})


def composited_on(trace):
    events = json.loads(Path(trace).read_text())["traceEvents"]
    devices = {event["pid"]: event["args"]["name"] for event in events if event["name"] == "process_name"}
    return {devices[event["pid"]] for event in events if event["name"] == "composite"}


def same(picture, wanted):
    return wanted[..., 3].mean() > 0.1 and np.abs(picture - wanted)[..., :4].max() <= 1.01 / 255


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (1, ()),
        (2, ()),
        (5, ()),
        (8, ()),
        (2, ("--split", "even", "--precision", "full")),
        (5, ("--split", "elements", "--composite", "display")),
        (5, ("--split", "elements", "--composite", "parallel", "--foveate", "0.5")),
        (8, ("--composite", "parallel")),
        # A modelled bus keeps the ranks from sharing rank 0's memory, as if they were on other machines.
        (3, ("--split", "even", "--link-speed", "0.1")),
        (3, ("--split", "even", "--link-speed", "100", "--precision", "full")),
    ],
)
def test_any_number_of_ranks_gives_the_picture_of_one_process(device, count, options):
    scene = write_mixed_scene()
    run_ranks(count, "render", scene, *SMALL, *options, "--devices", device, "-o", "ranks.npy", "--trace", "trace.json")
    assert same(np.load("ranks.npy"), render(scene, *SMALL[2:], *options, size=SMALL[1], devices=device))
    if "--composite" in options:
        assert (len(composited_on("trace.json")) > 1) == ("parallel" in options)


def test_translucent_layers_that_interleave_are_composited_exactly_in_parallel():
    random = np.random.default_rng(2)
    alpha = random.integers(0, 200, (6, 300, 200, 1))
    layers = np.concatenate([alpha * random.random((6, 300, 200, 3)), alpha], -1).round() / 255
    depths = random.permuted(np.broadcast_to(np.arange(1.0, 7.0)[:, None, None], (6, 300, 200)), axis=0)
    for index in range(6):
        np.save(f"{index}.npy", np.dstack([layers[index], depths[index]]).astype(np.float32))
    wanted = np.zeros((300, 200, 4))
    for layer in np.take_along_axis(layers, depths.argsort(0)[..., None], 0):
        wanted += (1 - wanted[..., 3:]) * layer
    scene = write_scene("scene.json", *({"file": f"{index}.npy"} for index in range(6)))
    arguments = ("--size", "200x300", "--split", "elements", "--composite", "parallel", "--trace", "trace.json")
    run_ranks(6, "render", scene, *arguments, "--devices", "cpu", "-o", "ranks.npy")
    assert len(composited_on("trace.json")) == 4
    assert np.array_equal(np.load("ranks.npy"), render(scene, size="200x300"))
    assert np.abs(np.load("ranks.npy")[..., :4] - wanted).max() <= 0.501 / 255


@pytest.mark.parametrize(("options", "shares"), [((), True), (("--link-speed", "1"), False)])
def test_ranks_on_rank_0s_machine_draw_in_its_memory(options, shares):
    def look(launched):
        assert ("plait-mailbox" in Path(f"/proc/{rank_process(launched, 1)}/maps").read_text()) == shares

    whole_film(look, *options)


def test_only_rank_0_prints_and_it_lists_every_ranks_devices():
    groups = [(("-n", 1), ("devices", "--json")), (("-n", 2), ("bench", "none", "--devices", "cpu/2"))]
    names = [device["name"] for device in json.loads(finish(launch(*groups)).stdout)["devices"]]
    assert names[-4:] == ["rank1/cpu.0", "rank1/cpu.1", "rank2/cpu.0", "rank2/cpu.1"]
    assert run_ranks(3, "render", "--sise", status=2).stderr.count("plait: ") == 1
    assert "without mpirun" in run_ranks(2, "check", "mine.py:draw", status=2).stderr
    assert run_ranks(3, "--version").stdout.count("plait") == 1


def in_two_folders(*arguments, status=0, other=()):
    Path("far").mkdir(exist_ok=True)
    Path("temporary").mkdir(exist_ok=True)
    far = ("-n", 2, "-wdir", Path("far").resolve(), "-x", f"TMPDIR={Path('temporary').resolve()}", *other)
    arguments = ("render", *arguments, *SMALL, "--devices", "cpu", "--split", "even", "-o", "ranks.npy")
    return finish(launch((("-n", 1, "-wdir", Path("near").resolve()), arguments), (far, arguments)), status)


@pytest.mark.parametrize("present", [[], ["square.obj", "blobs1.ply"]])
def test_ranks_are_sent_the_files_that_they_lack_and_remove_them(present):
    scene = write_mixed_scene("near")
    Path("far/scenes").mkdir(parents=True)
    Path("far/models").mkdir()
    for name in present:
        shutil.copy(f"near/models/{name}", "far/models")
    in_two_folders("scenes/mixed.json")
    assert same(np.load("near/ranks.npy"), render(scene, *SMALL[2:], size=SMALL[1]))
    assert not list(Path("temporary").glob("plait*"))
    assert sorted(path.name for path in Path("far/models").iterdir()) == sorted(present)


def test_a_file_that_differs_is_caught_at_the_start():
    write_mixed_scene("near")
    shutil.copytree("near", "far")
    texture = Path("far/models/maps/é t.png")
    texture.write_bytes(texture.read_bytes()[:-1] + b"?")
    assert "rank 1: scenes/../models/maps/é t.png: it differs" in in_two_folders("scenes/mixed.json", status=1).stderr
    assert not Path("near/ranks.npy").exists()


def test_another_release_is_caught_at_the_start():
    write_mixed_scene("near")
    version = run("--version").stdout.split()[1].encode()
    Path("old").mkdir()
    for name in ("libplait.so.0", "plait-mpi.so"):
        Path("old", name).write_bytes((BUILD / name).read_bytes().replace(version, b"0.0.7"))
    result = in_two_folders("scenes/mixed.json", status=1, other=("-x", f"LD_LIBRARY_PATH={Path('old').resolve()}"))
    assert "rank 1: plait 0.0.7" in result.stderr


def test_what_leaves_the_scene_is_unloaded_on_the_ranks():
    finish(launch((("-n", 2), ()), program=BUILD / "tests/test_removal"))


def test_a_rank_without_its_device_says_so():
    groups = [(("-n", 1), ("demo", "--devices", "cpu")), (("-n", 1), ("demo", "--devices", "cuda:99"))]
    assert "rank 1: can't use the device cuda:99" in finish(launch(*groups), status=1).stderr


@pytest.mark.parametrize("process", [False, True])
def test_plugins_run_on_the_ranks_in_or_out_of_their_processes(device, process):
    ball = {"renderer": str(built_plugin("tests/plugins/ball", device)), "process": process}
    scene = write_scene("scene.json", ball, {"file": write_ply("blobs.ply", random_blobs(300)), "process": process})
    arguments = (scene, "--plugins", *SMALL, "--split", "even", "--devices", device)
    run_ranks(3, "render", *arguments, "-o", "ranks.npy")
    assert same(np.load("ranks.npy"), render(scene, "--plugins", *SMALL[2:], size=SMALL[1], devices=device))
    report = json.loads(run_ranks(3, "bench", *arguments, "--frames", 2, "--json").stdout)
    assert {one["name"]: one["busy_ms"] for one in report["devices"]}[f"rank2/{device}{'#0' * process}"] > 0
    assert 0 < report["wire_bytes"] <= report["raw_bytes"]


def test_a_crash_in_a_ranks_child_fails_the_file_by_the_elements_name():
    faulty = {"renderer": FICKLE, "process": True, "layer": "the sheet", "options": {"fault": "render"}}
    arguments = ("render", write_scene("scene.json", faulty), "--plugins", "--split", "even", "-o", "out.png")
    assert "the sheet: its process died" in run_ranks(2, *arguments, "--devices", "cpu", status=1).stderr


def whole_film(meddle, *more, rank_timeout=100, **launching):
    """Calls `meddle` with the job while the film is held at its gate. Returns what the job said.

    A slow machine may have a sound rank taken for lost. Once the film has begun, that only moves its work. Before
    then it ends the job, which is started again with a longer timeout.
    """
    blobs = ({"file": write_ply(f"{n}.ply", random_blobs(200, n)), "layer": str(n)} for n in range(4))
    scene = write_scene("scene.json", *blobs, GATE)
    arguments = ("render", scene, "--plugins", "--size", "300x280", "--devices", "cpu", "--split", "even")
    arguments += ("--fps", 60, "--frames", 20, "--rank-timeout", rank_timeout, *more, "-o", "%d.npy")
    launched = launch((("-n", 4), arguments), **launching)
    try:
        eventually(lambda: Path("2.npy").exists() or launched.poll() is not None)
        if launched.poll() is None:
            meddle(launched)
    finally:
        Path("go").touch()
    if not Path("2.npy").exists():
        assert "has fallen silent" in finish(launched, status=1).stderr
        Path("go").unlink()
        return whole_film(meddle, *more, rank_timeout=4 * rank_timeout, **launching)
    errors = finish(launched).stderr
    assert all(same(np.load(f"{n}.npy"), np.load("0.npy")) for n in range(20))
    return errors


def signal_rank(rank, number):
    def deliver(launched):
        process = rank_process(launched, rank)
        os.kill(process, number)
        if number != signal.SIGKILL:
            eventually(lambda: not any(int(mask, 16) for mask in thread_facts(process, "ShdPnd")))

    return deliver


@pytest.mark.parametrize("where", ["display", "parallel"])
def test_a_silent_rank_is_dropped_and_its_work_moves(where):
    errors = whole_film(signal_rank(2, signal.SIGSTOP), "--composite", where, rank_timeout=1)
    assert "rank2/cpu has failed, and its work moves to the other devices: rank 2 has fallen silent" in errors


def test_a_rank_that_is_told_to_stop_leaves_its_work_to_the_others():
    assert "rank 1" in whole_film(signal_rank(1, signal.SIGTERM))


@pytest.mark.parametrize("where", ["display", "parallel"])
def test_a_killed_rank_is_survived_with_a_fault_tolerant_mpi(where):
    prefix = os.environ.get("PLAIT_TEST_TOLERANT_MPI")
    if not prefix:
        pytest.skip("PLAIT_TEST_TOLERANT_MPI does not name an Open MPI 5")
    options = ("--with-ft", "ulfm", "--mca", "btl", "self,sm", "-x", f"LD_LIBRARY_PATH={prefix}/lib")
    launching = {"launcher": f"{prefix}/bin/mpirun", "options": options, "rank_timeout": 1}
    assert "rank2/cpu has failed" in whole_film(signal_rank(2, signal.SIGKILL), "--composite", where, **launching)


@pytest.mark.parametrize("where", ["display", "parallel"])
def test_the_live_view_goes_on_while_a_rank_is_quiet_and_uses_it_again(where, request):
    need(module="web")
    blobs = [{"file": write_ply(f"{seed}.ply", random_blobs(100, seed)), "layer": str(seed)} for seed in (1, 2)]
    pictures = [on_backdrop(render(write_scene("scene.json", *blobs[:count]))) for count in (1, 2)]
    arguments = ("view", "scene.json", "--size", "96x64", "--devices", "cpu", "--split", "even", "--web", 0)
    launched = launch((("-n", 3), (*arguments, "--composite", where, "--rank-timeout", 1000)))
    request.addfinalizer(launched.terminate)
    client = Client(launched.stdout.readline().split()[1])
    client.sees(pictures[1])
    signal_rank(1, signal.SIGSTOP)(launched)
    client.send("show", 0, element=1)
    client.sees(pictures[0])
    signal_rank(1, signal.SIGCONT)(launched)
    client.send("show", 1, element=1)
    client.sees(pictures[1])
    client.until(lambda: client.times and any(span[0] == 1 for span in client.times["spans"]))
    os.kill(rank_process(launched, 0), signal.SIGINT)
    assert "has failed" not in finish(launched).stderr


def test_rank_0_learns_how_long_each_rank_took():
    """tests/test_planner.c checks that a slow device then gets less work."""
    arguments = ("render", FICKLE, "--plugins", "--size", "32x192", "--devices", "cpu", "--split", "even")
    arguments += ("--frames", 3, "-o", "%d.png", "--trace", "trace.json")
    costs = (0, 200, 800)
    finish(launch(*((("-n", 1, "-x", f"FICKLE_ROW_MICROSECONDS={cost}"), arguments) for cost in costs)))
    spans = [event for event in json.loads(Path("trace.json").read_text())["traceEvents"] if event["name"] == "render"]
    assert sorted(span["pid"] for span in spans) == [1, 1, 1, 2, 2, 2, 3, 3, 3]
    assert all(span["dur"] >= 64 * costs[span["pid"] - 1] for span in spans)


def test_ranks_that_wait_leave_their_cores_free():
    """A thread that spins is never asleep, and one that polls wakes often. A slow machine wakes them only less."""
    slow = {"renderer": FICKLE, "process": True, "timeout": 1000, "options": {"fault": "hang"}}
    arguments = ("render", write_scene("scene.json", slow), "--plugins", "--devices", "cpu", "--split", "even")
    launched = launch((("-n", 2), (*arguments, "--size", "64x64", "-o", "out.png")))

    def wakes_seldom(rank):
        start = time.monotonic()
        before = sum(map(int, thread_facts(rank, "voluntary_ctxt_switches")))
        time.sleep(0.2)
        return sum(map(int, thread_facts(rank, "voluntary_ctxt_switches"))) - before < 1000 * (time.monotonic() - start)

    try:
        ranks = [eventually(lambda rank=rank: rank_process(launched, rank)) for rank in (0, 1)]
        eventually(lambda: "plait-layers" in Path(f"/proc/{ranks[1]}/maps").read_text())
        for rank in ranks:
            eventually(lambda rank=rank: wakes_seldom(rank))
        for rank in ranks * 5:
            eventually(lambda rank=rank: set(thread_facts(rank, "State")) == {"S"})
    finally:
        launched.terminate()
        launched.communicate(timeout=300)


def test_ctrl_c_leaves_no_copy_of_the_files_that_were_sent(tmp_path, monkeypatch):
    """The rank gets mpirun's SIGTERM from the test, because mpirun would follow it with SIGKILL within a second."""
    for folder in "elsewhere", "copies":
        Path(folder).mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "copies"))
    scene = write_scene("scene.json", {"file": write_ply("blobs.ply", random_blobs(50))}, GATE)
    arguments = ("render", scene, "--plugins", "--size", "32x32", "--frames", 20, "-o", "%d.npy")
    job = launch((("-n", 1), arguments), (("-n", 1, "-wdir", "elsewhere"), ("render",)))
    try:
        eventually(lambda: Path("0.npy").exists())
        assert list(Path("copies").glob("plait-scene-*"))
        os.kill(rank_process(job, 1), signal.SIGTERM)
        eventually(lambda: not list(Path("copies").glob("plait-scene-*")))
    finally:
        job.terminate()
        job.communicate(timeout=300)


def test_a_rank_needs_no_input_and_a_slip_in_its_options_is_told():
    first = (("-n", 1), ("bench", "particles", "--size", "32x32", "--frames", 2))
    assert "rank1/cpu.1" in finish(launch(first, (("-n", 1), ("bench", "--devices", "cpu/2")))).stdout
    slipped = finish(launch(first, (("-n", 1), ("bench", "--device", "cpu/2"))), status=1)
    assert 'rank 1: unknown option "--device"' in slipped.stderr
