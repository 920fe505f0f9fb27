import os
from collections.abc import Iterable, Mapping, Sequence
from ctypes import POINTER, byref, c_char_p, c_double, c_float, c_int, c_uint64, c_void_p
from typing import Any

import numpy as np

from . import _native
from ._native import ArgumentError, call, library, struct
from ._scene import Element

PROPERTIES = ("positions", "headings", "outfits", "clips", "phases", "speeds", "emotes")
Names = POINTER(c_char_p)
Outfit = struct(
    "plait_outfit",
    wear=Names,
    wear_count=c_int,
    hide=Names,
    hide_count=c_int,
    tinted=Names,
    tinted_count=c_int,
    tints=POINTER(c_float),
)
Avatars = struct(
    "plait_avatars",
    count=c_int,
    **dict.fromkeys(PROPERTIES, c_void_p),
    fade_seconds=c_float,
)
Totals = struct(
    "plait_crowd_totals",
    **dict.fromkeys(("posing_ms", "skinning_ms", "drawing_ms", "impostor_ms", "choosing_ms"), c_double),
    meshes=c_uint64 * 8,
    **dict.fromkeys(("impostors", "posed", "built", "triangles"), c_uint64),
)
Info = struct(
    "plait_crowd_info",
    bot_count=c_int,
    avatar_count=c_int,
    outfit_count=c_int,
    clip_count=c_int,
    clips=Names,
    name_count=c_int,
    names=Names,
    first_element=c_int,
    totals=Totals,
)


def _names(names: Iterable[str]) -> tuple[Any, int]:
    encoded = [_native.encode(name) for name in ([names] if isinstance(names, str) else names)]
    return (c_char_p * len(encoded))(*encoded), len(encoded)


def _array(name: str, values: Any, shape: tuple[int, ...], kind: type) -> Any:
    """One value serves every avatar."""
    array = np.asarray(values.cpu() if hasattr(values, "cpu") else values)
    if kind is np.int32 and array.size and (array.dtype.kind not in "iu" or abs(array).max() >= 2**31):
        raise ArgumentError(f"{name} must be whole numbers below 2**31")
    if array.size == 0 and shape[0] == 0:
        array = array.reshape(shape)
    if array.shape not in (shape, shape[1:]):
        raise ArgumentError(f"{name} must have the shape {shape} or {shape[1:]}, not {array.shape}")
    return np.ascontiguousarray(np.broadcast_to(array, shape), kind)


class Crowd:
    """Adds, dresses and moves the avatars of an element whose renderer is "crowd".

    Each property is an array with an entry for each avatar, or one value for all: `positions` (N x 3, metres),
    `headings` (radians about +Y), `outfits`, `clips` and `emotes` (names or numbers), `phases` (seconds) and `speeds`.
    """

    def __init__(self, element: Element) -> None:
        if not isinstance(element, Element):
            raise TypeError(f"a Crowd takes the element that scene.add returns, not {type(element).__name__}")
        self.element = element
        info = self._info()
        self.clips = [os.fsdecode(name) for name in info.clips[: info.clip_count]]
        self.names = [os.fsdecode(name) for name in info.names[: info.name_count]]
        """Of the parts and wearables that outfits can use."""

    def __len__(self) -> int:
        """Without the bots."""
        return int(self._info().avatar_count)

    def _call(self, function: Any, *arguments: Any) -> Any:
        with self.element._handle as scene:
            return call(function, scene, self.element._live_index, *arguments)

    def _info(self) -> Any:
        info = Info()
        self._call(library.plait_crowd_describe, byref(info))
        return info

    def _clip_number(self, clip: Any) -> Any:
        if not isinstance(clip, str):
            return -1 if clip is None else clip
        if clip not in self.clips:
            raise ArgumentError(f"there is no clip {clip!r}, only {', '.join(self.clips)}")
        # The last, so that a file under "clips" goes before the body's own.
        return max(number for number, name in enumerate(self.clips) if name == clip)

    def _clip_numbers(self, clips: Any) -> Any:
        """Names, numbers and None may be mixed."""
        if hasattr(clips, "cpu") or np.asarray(clips).dtype.kind not in "UO":
            return clips
        given = np.asarray(clips, object)
        numbers = {clip: self._clip_number(clip) for clip in set(given.flat)}
        return np.reshape([numbers[clip] for clip in given.flat], given.shape)

    def _change(self, function: Any, ids: Any, fade: float | None, properties: dict[str, Any]) -> None:
        arrays = {}
        for name, values in properties.items():
            if name not in PROPERTIES:
                raise TypeError(f"avatars have no property {name!r}, only {', '.join(PROPERTIES)}")
            if values is None:
                continue
            numbers = self._clip_numbers(values) if name in ("clips", "emotes") else values
            shape = (len(ids), 3) if name == "positions" else (len(ids),)
            kind = np.int32 if name in ("outfits", "clips", "emotes") else np.float32
            arrays[name] = _array(name, numbers, shape, kind)
        pointers = {name: array.ctypes.data for name, array in arrays.items()}
        avatars = Avatars(len(ids), fade_seconds=0.0 if fade is None else fade or -1.0, **pointers)
        self._call(function, byref(avatars), c_void_p(ids.ctypes.data))

    def add_outfit(
        self, wear: Iterable[str] = (), hide: Iterable[str] = (), tints: Mapping[str, Sequence[float]] | None = None
    ) -> int:
        """Returns its number. Tints are sRGB, from 0 to 1, and a later one wins."""
        colors = [value for color in (tints or {}).values() for value in _native.floats(color, 3, "a tint")]
        outfit = Outfit(*_names(wear), *_names(hide), *_names(tints or {}), (c_float * len(colors))(*colors))
        return int(self._call(library.plait_crowd_add_outfit, byref(outfit)))

    def add(self, positions: Any, **properties: Any) -> Any:
        """Returns an array of their ids."""
        ids = np.empty(len(positions) if np.ndim(positions) == 2 or np.shape(positions) == (0,) else 1, np.int32)
        self._change(library.plait_crowd_add, ids, None, {"positions": positions, **properties})
        return ids

    def set(self, ids: Any, *, fade: float | None = None, **properties: Any) -> None:
        """A new clip takes `fade` seconds to replace the old one: 0.3 by default."""
        self._change(library.plait_crowd_set, _array("ids", ids, (np.size(ids),), np.int32), fade, properties)

    def remove(self, ids: Any) -> None:
        array = _array("ids", ids, (np.size(ids),), np.int32)
        self._call(library.plait_crowd_remove, len(array), c_void_p(array.ctypes.data))
