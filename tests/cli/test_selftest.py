from support.program import built_plugin, run
from support.samples import random_blobs, write_ply, write_scene


def test_devices_that_work_pass_every_trial(device):
    blobs = write_ply("blobs.ply", random_blobs(200))
    scene = write_scene("scene.json", {"file": blobs}, {"renderer": "crowd", "options": {"count": 2}})
    output = run("selftest", scene, "--size", "96x80", "--devices", f"{device}/2").stdout
    assert output.count(" ok ") == 8
    assert "displays" in output


def test_a_picture_that_depends_on_the_split_fails(device, monkeypatch):
    monkeypatch.setenv("BALL_FAULT", "rectangle")
    plugin = built_plugin("tests/plugins/ball", device)
    result = run("selftest", plugin, "--plugins", "--size", "96x80", "--devices", f"{device}/2", status=1)
    verdicts = {line[:20].strip(): line[21:].split()[0] for line in result.stdout.splitlines() if "dB" in line}
    assert (verdicts["bands, raw"], verdicts["alternate frames"]) == ("WRONG", "ok")
