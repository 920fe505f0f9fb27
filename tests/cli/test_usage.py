"""The program loses nothing that it was asked to write."""

import json
import subprocess
from pathlib import Path

import pytest
from support.program import BUILD, run


def test_a_report_that_cannot_be_printed_is_a_failure():
    command = [BUILD / "plait", "check", "particles", "--devices", "cpu"]
    with Path("/dev/full").open("w") as full:
        result = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=300)
    assert result.returncode == 1
    assert "can't write the output" in result.stderr


@pytest.mark.parametrize("options", [("--trace", "--record"), ("--trace", "--save-as"), ("--record", "--save-as")])
def test_two_outputs_need_two_names(options):
    named = [f"{option}=a.json" for option in options]
    assert "choose another name" in run("view", "absent.ply", *named, status=2).stderr


@pytest.mark.parametrize("option", ["--trace", "--record", "--save-as"])
@pytest.mark.parametrize("name", ["capture.ply", "transforms.json"])
def test_a_file_of_another_kind_is_not_replaced(option, name):
    content = b'{"frames": []}' if name.endswith("json") else b"ply\n" + bytes(100_000)
    Path(name).write_bytes(content)
    result = run("view", option, name, "--web", 0, "--size", "32x32", "--frames", 1, status=1)
    assert f"{name}: a file of another kind" in result.stderr
    assert Path(name).read_bytes() == content


def test_an_empty_file_or_an_earlier_output_is_replaced():
    Path("path").touch()
    for side in (32, 48):
        run("view", "--record", "path", "--trace", "trace", "--web", 0, "--size", f"{side}x{side}", "--frames", 1)
        assert json.loads(Path("path").read_text())["poses"][0]["size"] == [side, side]
