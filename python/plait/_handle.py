import ctypes
import sys
import threading
from collections import Counter
from typing import Any

from . import _native, _tensors
from ._foreign import Calls
from ._sources import Sources


class SceneHandle:
    """Owns a plait_scene. Engines and elements keep it alive, and `with` it takes its lock."""

    def __init__(self, plugins: bool, adaptive: bool) -> None:
        desc = _native.SceneDesc(notes=_native.LOGGED_NOTES, plugins=plugins, adaptive=adaptive)
        desc.python = _native.encode(sys.executable)
        self.pointer = ctypes.c_void_p(_native.call(_native.library.plait_scene_create, ctypes.byref(desc)))
        self.calls = Calls()
        self.sources = Sources(self.pointer, self.calls)
        self.removals: Counter[int] = Counter()
        """How many elements have left each index."""
        self._error = _native.ErrorText()
        self._error_argument = ctypes.byref(self._error)
        self._lock = threading.RLock()
        self._destroy = _native.library.plait_scene_destroy

    def __del__(self) -> None:
        if hasattr(self, "_destroy"):
            self._destroy(self.pointer)

    def __enter__(self) -> ctypes.c_void_p:
        if threading.get_ident() in self.calls.threads:
            raise _native.Error("a renderer can't use its scene while it draws; its view has the time and the code")
        self._lock.acquire()
        return self.pointer

    def __exit__(self, *_: object) -> None:
        try:
            if self.sources.unused:
                self.sources.release_unused()
        finally:
            self._lock.release()

    def call_drawing(self, function: Any, *arguments: Any) -> Any:
        """With the lock held, calls something that runs renderers, and raises again what one of them raised."""
        # Devices have streams of their own, which would not wait for weights that this thread is still computing.
        stream = _tensors.torch_stream() if self.sources.entries else None
        if stream:
            stream.synchronize()
        result = function(*arguments, self._error_argument)
        if result is False or result == -1:
            raise self.calls.exceptions.pop() if self.calls.exceptions else _native.error_from(self._error)
        return result
