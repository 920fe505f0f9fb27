"""Runs the plait program."""

import functools
import json
import os
import subprocess
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("PLAIT_BUILD", "build")


def run(*arguments, status=0, **options):
    # By default a sanitizer exits with 1, which would pass for an orderly failure.
    environment = {**os.environ, "ASAN_OPTIONS": "exitcode=99", "UBSAN_OPTIONS": "exitcode=99"}
    command = [BUILD / "plait", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, env=environment, **options)
    assert result.returncode == status, result.stdout + result.stderr
    return result


def run_json(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def render(*arguments, size="96x64", devices="cpu"):
    run("render", *arguments, "--size", size, "--devices", devices, "-o", "rendered.npy")
    return np.load("rendered.npy")


@functools.cache
def device_names():
    return [device["name"] for device in run_json("devices")["devices"]]


def built_plugin(name, device):
    return BUILD / f"{name}{'' if device == 'cpu' else '_cuda'}.so"


def compile_ball(path, *options):
    """The test plug-in, with other macros."""
    source = ROOT / "tests/plugins/ball.c"
    subprocess.run(["cc", "-shared", "-fPIC", f"-I{ROOT}/include", source, *options, "-o", path, "-lm"], check=True)
    return path
