import copy
import math
from typing import Any, Literal

import numpy as np

from . import _native

Convention = Literal["opencv", "opengl"]
_AXIS_SIGNS = {"opencv": np.array([1, 1, 1, 1], np.float32), "opengl": np.array([1, -1, -1, 1], np.float32)}


class View:
    """What a renderer is to draw, in its own axes and units: plait has taken the element's placement out.

    The size and the intrinsics are those of the rectangle to draw; `whole` has those of the view that it is part of.
    Pixel centres are at +0.5 and row 0 is the top. OpenCV's camera has x right, y down and z forward; OpenGL's has y up
    and z backward. Arrays are float32 NumPy arrays; those of `view.torch()` are tensors on the view's device.
    """

    def __init__(self, raw: Any, device: str, stream: int | None, state: Any) -> None:
        self._raw = raw
        self._code = raw.code[: raw.code_length] if raw.code_length else []
        self._torch: Any = None
        rect = raw.rect
        self.rect: tuple[int, int, int, int] = (rect.x, rect.y, rect.width, rect.height)
        """x, y, width and height within the whole view."""
        self.device = device
        """As PyTorch names it: "cpu" or "cuda:0"."""
        self.stream = stream
        """The cudaStream_t to work on, or None. It is already PyTorch's current stream."""
        self.state = state
        """What the renderer's `setup` returned for this device."""

    @property
    def width(self) -> int:
        return self.rect[2]

    @property
    def height(self) -> int:
        return self.rect[3]

    @property
    def fx(self) -> float:
        return float(self._raw.focal[0])

    @property
    def fy(self) -> float:
        return float(self._raw.focal[1])

    @property
    def cx(self) -> float:
        return float(self._raw.center[0] - self.rect[0])

    @property
    def cy(self) -> float:
        return float(self._raw.center[1] - self.rect[1])

    @property
    def fov(self) -> tuple[float, float]:
        """Across and down, in radians. They say all only for a renderer that is declared `centered`."""
        return 2 * math.atan(0.5 * self.width / self.fx), 2 * math.atan(0.5 * self.height / self.fy)

    @property
    def near(self) -> float:
        return float(self._raw.near)

    @property
    def time(self) -> float:
        """Seconds."""
        return float(self._raw.time)

    @property
    def frame(self) -> int:
        return int(self._raw.frame)

    @property
    def quality(self) -> float:
        """From 0 to 1, where 1 is full."""
        return float(self._raw.quality)

    @property
    def eye(self) -> int:
        """0 for the left or only view."""
        return int(self._raw.eye)

    @property
    def element(self) -> int:
        """Its index in the scene."""
        return int(self._raw.element)

    @property
    def code(self) -> Any:
        """The numbers that the application gave the element, such as an expression."""
        return self._array(self._code)

    @property
    def position(self) -> Any:
        return self._array(self._raw.to_object[3::4])

    @property
    def viewer(self) -> Any:
        """The midpoint of the eyes. What they share, such as a level of detail, should come from here."""
        return self._array(self._raw.viewer[:])

    @property
    def whole(self) -> "View":
        whole = copy.copy(self)
        whole.rect = (0, 0, self._raw.width, self._raw.height)
        return whole

    def torch(self) -> "View":
        """The same view, with tensors in place of arrays."""
        import torch

        other = copy.copy(self)
        other._torch = torch
        return other

    def intrinsics(self) -> Any:
        """OpenCV's 3 x 3 matrix K."""
        return self._array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def camera_to_world(self, convention: Convention = "opencv") -> Any:
        """4 x 4, for column vectors."""
        return self._array(_square(self._raw.to_object) * _signs(convention))

    def world_to_camera(self, convention: Convention = "opencv") -> Any:
        """4 x 4, for column vectors."""
        return self._array(_square(self._raw.to_camera) * _signs(convention)[:, None])

    def projection(self, far: float = 1000.0) -> Any:
        """OpenGL's 4 x 4 matrix from its camera space to clip space, with y up and z from -1 to 1."""
        near, width, height = self.near, self.width, self.height
        return self._array(
            [
                [2 * self.fx / width, 0, 1 - 2 * self.cx / width, 0],
                [0, 2 * self.fy / height, 2 * self.cy / height - 1, 0],
                [0, 0, (near + far) / (near - far), 2 * near * far / (near - far)],
                [0, 0, -1, 0],
            ]
        )

    def rays(self, normalized: bool = False) -> tuple[Any, Any]:
        """The origin (3) and the directions (height x width x 3).

        origin + t * direction is at depth t. With `normalized`, t is distance: declare `ray_distance`.
        """
        x, y, width, height = self.rect
        raw, matrix = self._raw, _square(self._raw.to_object)
        # From the whole view's numbers, so that a pixel's ray is the same in every rectangle, to the last bit.
        right = (np.arange(x, x + width, dtype=np.float32) + 0.5 - raw.center[0]) / raw.focal[0]
        down = (np.arange(y, y + height, dtype=np.float32) + 0.5 - raw.center[1]) / raw.focal[1]
        columns = self._array(right[None, :, None] * matrix[:3, 0] + matrix[:3, 2])
        directions = columns + self._array(down[:, None, None] * matrix[:3, 1])
        if normalized:
            directions = directions / (directions * directions).sum(-1)[..., None] ** 0.5
        return self.position, directions

    def _array(self, values: Any) -> Any:
        array = np.asarray(values, np.float32)
        return self._torch.from_numpy(array).to(self.device, non_blocking=True) if self._torch else array


def _square(rows: Any) -> Any:
    return np.array([*rows, 0, 0, 0, 1], np.float32).reshape(4, 4)


def _signs(convention: str) -> Any:
    if convention not in _AXIS_SIGNS:
        raise _native.ArgumentError(f'the convention must be "opencv" or "opengl", not {convention!r}')
    return _AXIS_SIGNS[convention]
