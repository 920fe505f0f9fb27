import ctypes
import threading

import pytest
from support.samples import random_blobs, write_ply

import plait


@pytest.mark.skipif(len(plait.devices()) < 2, reason="no GPU")
def test_another_thread_may_wait_for_the_whole_gpu():
    """As torch.cuda.synchronize does in a training loop."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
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
