import ctypes
import os
import re
import threading
from pathlib import Path

import numpy as np
import pytest
from support.avatars import write_ring
from support.program import run
from support.samples import random_blobs, write_ply, write_scene

import plait

pytestmark = pytest.mark.skipif(len(plait.devices()) < 2, reason="no GPU")


def open_driver():
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    return driver, context


def test_another_thread_may_wait_for_the_whole_gpu():
    """As torch.cuda.synchronize does in a training loop."""
    driver, context = open_driver()
    statuses, stop = set(), threading.Event()

    def wait():
        driver.cuCtxSetCurrent(context)
        while not stop.is_set():
            statuses.add(driver.cuCtxSynchronize())

    scene = plait.Scene.load(write_ply("cloud.ply", random_blobs(100)))
    waiter = threading.Thread(target=wait)
    waiter.start()
    try:
        for _ in range(5):
            with plait.Engine(scene, "cuda:0") as engine:
                assert engine.render((64, 64)).read().any()
    finally:
        stop.set()
        waiter.join()
    assert statuses == {0}


@pytest.mark.skipif(not os.environ.get("PLAIT_TEST_FILL_GPU"), reason="PLAIT_TEST_FILL_GPU is not set")
@pytest.mark.parametrize("devices", ["cuda:0", "cuda:0/2"])
def test_another_library_has_taken_the_memory(devices):
    """It gives back 4 MB at a time, so that one allocation after another is the first to fail."""
    write_ring("ring.obj", 0.7, 0.2)
    elements = [{"file": write_ply("cloud.ply", random_blobs(5000))}, {"file": "ring.obj"}, {"renderer": "particles"}]
    path = write_scene("scene.json", *elements, {"file": "ring.obj", "renderer": "raytrace", "scale": 0.5})
    scene = plait.Scene.load(path)

    def draw():
        with plait.Engine(scene, devices) as engine:
            return engine.render((512, 512)).read()

    expected = draw()
    driver, context = open_driver()
    driver.cuCtxSetCurrent(context)
    taken = []

    def take(size):
        memory = ctypes.c_uint64()
        if driver.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(size)) != 0:
            return False
        taken.append(memory)
        return True

    try:
        while take(1 << 30):
            pass
        for _ in range(2):
            driver.cuMemFree_v2(taken.pop())
        while take(4 << 20):
            pass
        Path("out.png").write_bytes(b"earlier")
        refusals = [run("render", path, "--devices", devices, "-o", "out.png", status=1).stderr]
        assert Path("out.png").read_bytes() == b"earlier"
        while True:
            try:
                picture = draw()
                break
            except plait.Error as error:
                refusals.append(str(error))
                driver.cuMemFree_v2(taken.pop())
    finally:
        for memory in taken:
            driver.cuMemFree_v2(memory)
    assert len(refusals) > 4
    assert all(re.search("out of (GPU )?memory", message) for message in refusals), set(refusals)
    np.testing.assert_array_equal(picture, expected)
