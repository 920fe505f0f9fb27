"""The program loses nothing that it was asked to write."""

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
