from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np

from . import _native, _tensors
from ._foreign import Calls, Foreign, OnDevice, place_flags
from ._splats import export_splats

Array = np.ndarray[Any, Any]


@dataclass(frozen=True)
class DecoderInput:
    """What a decoder gets, as float32 arrays. Positions and directions are in the element's own axes."""

    code: Array
    time: float
    frame: int
    element: int
    eyes: Array
    """A row for each view."""
    sun_direction: Array
    sun_color: Array
    diffuse: Array
    """9 x 3: what a white matte surface reflects of all other light, by 1, x, y, z, xy, yz, zx, 3zz - 1 and xx - yy."""
    device: str
    """As PyTorch names it: "cpu" or "cuda:0"."""
    stream: int | None
    """The cudaStream_t to work on, or None. It is already PyTorch's current stream."""
    state: Any
    """What the decoder's `setup` returned for this device."""


@dataclass(frozen=True, eq=False)
class Decoder:
    """A function from a code to an avatar, called once a frame for all eyes.

    `decode` returns Gaussians, as the five arguments of Splats. With `triangles`, it returns V x 3 vertices and a
    rows x columns x 3 texture instead, which is sRGB-encoded and is drawn unlit.
    """

    decode: Callable[[DecoderInput], Sequence[Any]]
    _: KW_ONLY
    code_length: int
    bounds: Sequence[Sequence[float]]
    """The low and the high corner of a box around all that it draws."""
    setup: Callable[[str], Any] | None = None
    """Called once for each device, with its PyTorch name. The result is the input's `state`."""
    runs_on: Literal["any", "cpu", "cuda"] = "any"
    default_stream: bool = False
    antialiased: bool = False
    triangles: Any = None
    """T x 3 indices of vertices."""
    uvs: Any = None
    """V x 2, from the texture's top left."""
    texture_size: tuple[int, int] = (0, 0)
    """Columns and rows."""


class DecoderBinding(Foreign):
    """A decoder in one scene."""

    def __init__(self, decoder: Decoder, name: str, calls: Calls) -> None:
        super().__init__(decoder.setup, decoder.default_stream, calls)
        self._decoder = decoder
        self.callbacks = _native.Decoder(
            name=_native.encode(name),
            flags=place_flags(decoder.runs_on) + decoder.default_stream * _native.FLAGS["DEFAULT_STREAM"],
            code_length=decoder.code_length,
            bounds=_native.box(decoder.bounds, "bounds"),
            decode=_native.Decode(self._decode),
            close=_native.Close(self._close),
        )
        if decoder.triangles is None:
            return
        triangles = _tensors.host_array(decoder.triangles, np.int64).astype(np.uint32)
        uvs = _tensors.host_array(decoder.uvs, np.float32)
        if triangles.shape[1:] != (3,) or uvs.shape[1:] != (2,):
            raise _native.ArgumentError(f"triangles are T x 3 and uvs are V x 2, not {triangles.shape} and {uvs.shape}")
        self._arrays = triangles, uvs
        size = _native.size(decoder.texture_size)
        self.callbacks.mesh = _native.DecoderMesh(
            len(uvs), len(triangles), triangles.ctypes.data, uvs.ctypes.data, size
        )

    def _decode(self, _user: None, given: Any, result: Any, error: Any) -> bool:
        return self._run(lambda device: self._decode_here(given[0], device, result[0]), given[0], error)

    def _decode_here(self, raw: Any, device: OnDevice, result: Any) -> None:
        code = np.array(raw.code[: raw.code_length], np.float32)
        lights = np.array(raw.sun_direction), np.array(raw.sun_color), np.array(raw.diffuse)
        eyes = np.array(raw.eyes)[: raw.eye_count]
        arrays = self._decoder.decode(
            DecoderInput(
                code, raw.time, raw.frame, raw.element, eyes, *lights, device.name, device.stream, device.state
            )
        )
        is_mesh = self._decoder.triangles is not None
        if not isinstance(arrays, tuple | list) or len(arrays) != (2 if is_mesh else 5):
            wanted = "vertices and a texture" if is_mesh else "means, quats, scales, opacities and sh"
            raise TypeError(f"this decoder must return {wanted}")
        if is_mesh:
            result.vertices, result.texture = (
                _tensors.export(array, name, device.stream, device.results)
                for name, array in zip(("vertices", "texture"), arrays, strict=True)
            )
        else:
            result.splats = export_splats(arrays, self._decoder.antialiased, device.stream, device.results)
