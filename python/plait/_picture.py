import tempfile
from ctypes import byref
from pathlib import Path
from typing import Any

import numpy as np

from . import _native


class Picture(np.ndarray[Any, np.dtype[np.float32]]):
    """height x width x 5: premultiplied red, green and blue, alpha, and depth (0 where empty). Notebooks show it."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """The result of arithmetic is no longer a picture."""
        return array[()] if array.ndim == 0 else array.view(np.ndarray)

    def _is_whole(self) -> bool:
        return self.ndim == 3 and self.shape[2] == 5 and self.size > 0

    def save(self, path: _native.FilePath) -> None:
        """In a format that follows from the name, as for `plait render`."""
        if not self._is_whole():
            raise _native.ArgumentError(f"a picture is height x width x 5, not {self.shape}")
        height, width, _ = self.shape
        color, depth = (np.ascontiguousarray(part, np.float32) for part in (self[..., :4], self[..., 4]))
        frame = _native.Frame(view_count=1, memory=_native.CPU, width=width, height=height)
        rect = _native.Rect(0, 0, width, height)
        frame.images[0] = _native.Image(color.ctypes.data, depth.ctypes.data, width, _native.FLOAT, rect)
        _native.call(_native.library.plait_frame_write, byref(frame), _native.encode(path))

    def _repr_png_(self) -> bytes | None:
        if not self._is_whole():
            return None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "picture.png")
            self.save(path)
            return path.read_bytes()
