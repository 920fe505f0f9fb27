import os
import weakref
from ctypes import byref, c_void_p
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from . import _native
from ._handle import SceneHandle
from ._native import FilePath, call, library
from ._picture import Picture
from ._scene import Scene, handle_of

Precision = Literal["auto", "full"]
_FORMATS = {"auto": _native.BYTE, "full": _native.FLOAT}


@dataclass(frozen=True)
class Device:
    name: str
    model: str
    units: int
    """Threads or multiprocessors."""
    memory_bytes: int


def devices() -> list[Device]:
    """The CPU and each usable GPU."""
    found = (_native.DeviceInfo * _native.MAX_DEVICES)()
    count = library.plait_list_devices(found, len(found), byref(_native.LOGGED_NOTES))
    return [
        Device(each.name.decode(), os.fsdecode(each.model), each.units, each.memory_bytes) for each in found[:count]
    ]


def _destroy_engine(pointer: c_void_p, scene: SceneHandle) -> None:
    """The scene is an argument so that it outlives the engine, even at exit."""
    with scene:
        library.plait_engine_destroy(pointer)


class Engine:
    """Renders one scene on some devices, which are as for `--devices`. Closing it, or `with`, frees them at once."""

    def __init__(
        self,
        scene: Scene,
        devices: str = "auto",
        *,
        split: str = "auto",
        precision: Precision = "auto",
        onload: str = "auto",
    ):
        if precision not in _FORMATS:
            raise _native.ArgumentError(f'precision must be "auto" or "full", not {precision!r}')
        if "/" in str(devices):
            _native.ask_for_queues()
        self._scene = handle_of(scene)
        with self._scene as pointer:
            texts = _native.encode(devices), _native.encode(split)
            desc = _native.EngineDesc(pointer, *texts, _FORMATS[precision], _native.LOGGED_NOTES)
            desc.onload = _native.encode(onload)
            self._pointer = c_void_p(call(library.plait_engine_create, byref(desc)))
        self._finalizer = weakref.finalize(self, _destroy_engine, self._pointer, self._scene)
        _engines.add(self)
        self._views = (_native.View * 2)()
        self._desc = _native.FrameDesc(self._views)
        self._frame = _native.Frame()
        self._frame_count = 0
        self._arguments = library.plait_render, self._pointer, byref(self._desc), byref(self._frame)
        self._size: tuple[int, int] = (0, 0)

    def render(
        self, size: tuple[int, int] = (1024, 1024), *, stereo: bool = False, time: float = 0.0, quality: float = 1.0
    ) -> "Frame":
        """Draws width x height pixels for each eye, and leaves them on the display device."""
        with self._scene as scene:
            if not self._finalizer.alive:
                raise _native.Error("the engine is closed, or was made before this process forked")
            # A frame can take 0.4 ms, so every call here shows.
            if type(size) is not tuple or size != self._size:
                self._size = _native.size(size)
            desc, view_count = self._desc, 2 if stereo else 1
            desc.view_count, desc.time, desc.quality = view_count, time, quality
            self._frame_count += 1
            library.plait_scene_views(scene, self._size[0], self._size[1], view_count, self._views)
            self._scene.call_drawing(*self._arguments)
            return Frame(self)

    def close(self) -> None:
        self._finalizer()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


_engines: weakref.WeakSet[Engine] = weakref.WeakSet()
_abandoned: list[object] = []


def _abandon_engines() -> None:
    """A forked process lacks their threads, so it can neither use nor destroy them, nor their scenes."""
    _abandoned.extend(engine._finalizer.detach() for engine in _engines)


os.register_at_fork(after_in_child=_abandon_engines)


class Frame:
    """A picture on the display device. It lasts until its engine renders again."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._number = engine._frame_count
        self.frame_ms: float = engine._frame.frame_ms
        """From the pose to the composited picture."""

    def _current(self) -> Any:
        if self._number != self._engine._frame_count or not self._engine._finalizer.alive:
            raise _native.Error("this frame is gone: read it before its engine renders again or is closed")
        return self._engine._frame

    def read(self) -> Picture:
        with self._engine._scene:
            frame = self._current()
            pixels = np.empty((frame.height, frame.width, 5), np.float32)
            call(library.plait_frame_read, byref(frame), c_void_p(pixels.ctypes.data))
        return pixels.view(Picture)

    def save(self, path: FilePath) -> None:
        """In a format that follows from the name, as for `plait render`."""
        with self._engine._scene:
            call(library.plait_frame_write, byref(self._current()), _native.encode(path))


def render(
    scene: Scene,
    size: tuple[int, int] = (1024, 1024),
    *,
    devices: str = "auto",
    stereo: bool = False,
    time: float = 0.0,
    quality: float = 1.0,
    split: str = "auto",
    precision: Precision = "auto",
) -> Picture:
    """Draws width x height pixels for each eye. The scene keeps the engine for the next call with the same devices."""
    settings = (devices, split, precision)
    with handle_of(scene):
        if scene._last_engine[0] != settings or not scene._last_engine[1]._finalizer.alive:
            # First, so that the two never hold their memory together.
            scene._last_engine = (None, None)
            scene._last_engine = (settings, Engine(scene, devices, split=split, precision=precision))
        engine: Engine = scene._last_engine[1]
        return engine.render(size, stereo=stereo, time=time, quality=quality).read()
