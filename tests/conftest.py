"""PLAIT_BUILD names the build folder to test, and PLAIT_TEST_DATA a folder of real captures."""

import os
import sys
from pathlib import Path

import pytest
from support.program import BUILD, ROOT, device_names

# For this process and for those that it starts.
os.environ["PLAIT_LIBRARY"] = str(BUILD / "libplait.so")
os.environ["PLAIT_PYTHON"] = sys.executable
os.environ["PYTHONPATH"] = os.pathsep.join([str(ROOT / "python"), *filter(None, [os.environ.get("PYTHONPATH")])])
sys.path += [str(ROOT / "python"), str(ROOT / "examples")]


@pytest.fixture(autouse=True)
def _in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request):
    if request.param not in device_names():
        pytest.skip("no GPU")
    return request.param


@pytest.fixture
def data():
    folder = os.environ.get("PLAIT_TEST_DATA")
    if not folder:
        pytest.skip("PLAIT_TEST_DATA is not set")
    return Path(folder)
