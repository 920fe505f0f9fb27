import contextlib
import os
import threading
from concurrent.futures import Future, wait
from ctypes import byref, c_void_p, pointer
from typing import Any

from . import _native
from ._native import call, library
from ._scene import Scene, handle_of

_TURN_SECONDS = 1e-4
"""Between frames, for a thread that waits for the scene to get it."""
_SIGNAL_SECONDS = 0.1
"""A Ctrl-C that the kernel gives to another thread ends no wait, and is raised only once the main thread runs."""


class Viewer:
    """Shows a scene from a thread of its own, while the caller goes on: training, say, and updating `Splats`.

    The keywords are the options of `plait view`. `web` is a port, "HOST:PORT" or True. With no display chosen, it is a
    window if there can be one, and otherwise the browser. What a renderer raises is shown, and the rest goes on.
    """

    def __init__(
        self,
        scene: Scene,
        *,
        window: bool = False,
        xr: bool = False,
        web: int | str | None = None,
        devices: str = "auto",
        split: str = "auto",
        size: tuple[int, int] | None = None,
        stereo: bool = False,
        fps: float | None = None,
        frames: int | None = None,
    ) -> None:
        self._scene = handle_of(scene)
        _native.ask_for_queues()
        texts = _native.encode(devices), _native.encode(split)
        engine = _native.EngineDesc(self._scene.pointer, *texts, _native.BYTE, _native.LOGGED_NOTES)
        desc = _native.ViewerDesc(pointer(engine), window=window, headset=xr, stereo=stereo)
        desc.web = None if web is None or web is False else _native.encode("" if web is True else str(web))
        desc.width, desc.height = _native.size(size or (0, 0))
        desc.fps, desc.frames = fps or 0.0, frames or 0
        self._closing = threading.Event()
        self._ended: Future[None] = Future()
        opened: Future[bytes | None] = Future()
        self._thread = threading.Thread(target=self._run, args=(desc, opened), name="plait viewer")
        self._thread.start()
        url = opened.result()
        self.url = os.fsdecode(url) if url else None
        """The page's address, if there is one."""

    def _run(self, desc: Any, opened: "Future[bytes | None]") -> None:
        viewer = c_void_p()
        try:
            try:
                with self._scene:
                    viewer.value = call(library.plait_viewer_create, byref(desc))
                opened.set_result(library.plait_viewer_url(viewer))
                # It ends with the program, and before the interpreter does, which its renderers need.
                while (
                    threading.main_thread().is_alive() and self._step(viewer) and not self._closing.wait(_TURN_SECONDS)
                ):
                    library.plait_viewer_wait(viewer)
            finally:
                with self._scene:
                    call(library.plait_viewer_close, viewer)
        except BaseException as exception:  # noqa: BLE001 - the caller's thread raises it again
            (self._ended if opened.done() else opened).set_exception(exception)
        else:
            self._ended.set_result(None)

    def _step(self, viewer: c_void_p) -> bool:
        with self._scene:
            self._scene.call_drawing(library.plait_viewer_step, viewer)
            # The viewer has shown it, so it is not for a later call to raise.
            self._scene.calls.exceptions.clear()
        return bool(library.plait_viewer_is_open(viewer))

    @property
    def is_open(self) -> bool:
        return not self._ended.done()

    def wait(self) -> None:
        """Until the user closes it. Raises what ended it, if that was a failure."""
        while self.is_open:
            wait([self._ended], _SIGNAL_SECONDS)
        self._ended.result()

    def close(self) -> None:
        self._closing.set()
        self.wait()

    def __enter__(self) -> "Viewer":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def view(scene: Scene, **options: Any) -> None:
    """Shows a scene until the user closes it or interrupts. The keywords are those of `Viewer`."""
    with Viewer(scene, **options) as viewer, contextlib.suppress(KeyboardInterrupt):
        if viewer.url:
            print(f"Open {viewer.url}", flush=True)
        viewer.wait()
