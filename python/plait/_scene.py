import json
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import byref, c_bool, c_void_p, pointer
from typing import Any, Literal

import numpy as np

from . import _native, _tensors
from ._call import describe_call
from ._handle import SceneHandle
from ._native import FilePath, call, library
from ._renderer import Renderer
from ._sources import Drawable
from ._view import View

Numbers = Sequence[float] | np.ndarray[Any, Any]
Source = FilePath | Drawable
_TONE_MAPS = ("neutral", "aces", "reinhard", "none")


def _placement(position: Numbers, rotation: Numbers, scale: float | Numbers) -> Any:
    scales = _native.floats(np.repeat(scale, 3) if np.size(scale) == 1 else scale, 3, "scale")
    if not all(scales):
        raise _native.ArgumentError("a scale can't be 0")
    return _native.Placement(_native.floats(position, 3, "position"), _native.floats(rotation, 4, "rotation"), scales)


def _plain(option: Any) -> Any:
    """An array, one of its numbers or a path, for JSON."""
    return option.tolist() if hasattr(option, "tolist") else os.fspath(option)


class Element:
    """One thing in a scene. Changes show in the next frame."""

    # So that a misspelt property is an error.
    __slots__ = ("_handle", "_index", "_removals")

    def __init__(self, handle: SceneHandle, index: int) -> None:
        self._handle = handle
        self._index = index
        self._removals = handle.removals[index]

    def _identity(self) -> tuple[SceneHandle, int, int]:
        return self._handle, self._index, self._removals

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Element) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    @property
    def index(self) -> int:
        """In the scene; -1 once it is removed, since a later element may take its place."""
        return self._index if self._handle.removals[self._index] == self._removals else -1

    @property
    def _live_index(self) -> int:
        if self.index < 0:
            raise _native.ArgumentError("this element has been removed from its scene")
        return self._index

    def _info(self) -> Any:
        info = _native.ElementInfo()
        with self._handle as scene:
            call(library.plait_scene_element, scene, self._live_index, byref(info))
        return info

    def _place(self, **change: Any) -> None:
        with self._handle as scene:
            now = {"position": self.position, "rotation": self.rotation, "scale": self.scale}
            call(library.plait_scene_place, scene, self._live_index, byref(_placement(**{**now, **change})))

    @property
    def kind(self) -> str:
        return os.fsdecode(self._info().kind)

    @property
    def count(self) -> int:
        """Splats, triangles or the like, when it was added."""
        return int(self._info().count)

    @property
    def bounds(self) -> tuple[Numbers, Numbers] | None:
        """The low and the high corner in the world."""
        info = self._info()
        return (tuple(info.bounds.min), tuple(info.bounds.max)) if info.bounded else None

    @property
    def position(self) -> Numbers:
        return tuple(self._info().placement.position)

    @position.setter
    def position(self, position: Numbers) -> None:
        self._place(position=position)

    @property
    def rotation(self) -> Numbers:
        """A quaternion: x, y, z, w."""
        return tuple(self._info().placement.rotation)

    @rotation.setter
    def rotation(self, rotation: Numbers) -> None:
        self._place(rotation=rotation)

    @property
    def scale(self) -> float | Numbers:
        return tuple(self._info().placement.scale)

    @scale.setter
    def scale(self, scale: float | Numbers) -> None:
        self._place(scale=scale)

    @property
    def visible(self) -> bool:
        return bool(self._info().visible)

    @visible.setter
    def visible(self, visible: bool) -> None:
        with self._handle as scene:
            call(library.plait_scene_show, scene, self._live_index, c_bool(visible))

    @property
    def call(self) -> dict[str, Any]:
        """What its option "listen" has accepted and dropped: the members of plait_call_report."""
        report = _native.CallReport()
        with self._handle as scene:
            call(library.plait_scene_call_report, scene, self._live_index, byref(report))
        return describe_call(report)

    def remove(self) -> None:
        """Its file or object is let go unless another element has it. To keep that, hide the element instead."""
        with self._handle as scene:
            call(library.plait_scene_remove, scene, self._live_index)
            self._handle.removals[self._index] += 1
            self._handle.sources.forget_element(self._index)

    def set_code(self, code: Any) -> None:
        """Numbers for its renderer, such as an avatar's expression."""
        numbers = _tensors.host_array(code, np.float32)
        with self._handle as scene:
            call(library.plait_scene_set_code, scene, self._live_index, c_void_p(numbers.ctypes.data), numbers.size)


class Scene:
    """Elements, a camera and a background.

    With `plugins`, elements may name shared libraries and scripts, which runs them. With `adaptive`, splat files get
    the levels of detail that a quality below 1 needs.
    """

    def __init__(self, *, plugins: bool = False, adaptive: bool = False) -> None:
        self._handle = SceneHandle(plugins, adaptive)
        self._last_engine: tuple[Any, Any] = (None, None)

    @classmethod
    def load(cls, *paths: FilePath, plugins: bool = False, adaptive: bool = False) -> "Scene":
        """From scene files and assets."""
        scene = cls(plugins=plugins, adaptive=adaptive)
        for path in paths:
            call(library.plait_scene_add_file, scene._handle.pointer, _native.encode(path))
        return scene

    @classmethod
    def demo(cls) -> "Scene":
        """A procedural scene that needs no files."""
        scene = cls()
        call(library.plait_scene_add_demo, scene._handle.pointer)
        return scene

    @property
    def elements(self) -> list[Element]:
        with self._handle as scene:
            places = [Element(self._handle, index) for index in range(library.plait_scene_element_count(scene))]
            return [element for element in places if not element._info().removed]

    def add(
        self,
        source: Source | None = None,
        *,
        renderer: FilePath | None = None,
        options: Mapping[str, Any] | None = None,
        up: Literal["+y", "-y", "+z"] | None = None,
        crop: Sequence[Numbers] | None = None,
        scale: float | Numbers = 1.0,
        rotation: Numbers = (0, 0, 0, 1),
        position: Numbers = (0, 0, 0),
        layer: str | None = None,
        quality: float | None = None,
        visible: bool = True,
        fps: float = 30.0,
        process: bool = False,
        python: FilePath | None = None,
        timeout: float | None = None,
    ) -> Element:
        """Adds an asset file, a Renderer, a render function, Splats or a Decoder. The keywords are the scene file's."""
        if quality is not None and not 0.0 < quality <= 1.0:
            raise _native.ArgumentError(f"quality must be above 0 and up to 1, not {quality!r}")
        desc = _native.ElementDesc(
            renderer=_native.encode(renderer),
            options=json.dumps(dict(options or {}), default=_plain).encode(),
            layer=_native.encode(layer),
            up=_native.up_axis(up),
            placement=_placement(position, rotation, scale),
            crop=None if crop is None else pointer(_native.box(crop, "crop")),
            quality=quality or 0.0,
            fps=fps,
            process=process,
            python=_native.encode(python),
            timeout=timeout or 0.0,
        )
        with self._handle as scene:
            if source is None or isinstance(source, str | os.PathLike):
                desc.file = _native.encode(source)
                index = call(library.plait_scene_add, scene, byref(desc))
            else:
                index = self._handle.sources.add_element(source, desc)
            element = Element(self._handle, index)
            element.visible = visible
            return element

    def set_camera(
        self,
        position: Numbers,
        look_at: Numbers = (0, 0, 0),
        *,
        up: Numbers = (0, 1, 0),
        fov_y: float = 60.0,
        tangents: Numbers = (0, 0, 0, 0),
        near: float = 0.05,
    ) -> None:
        """`fov_y` is in degrees; `tangents` (left, right, down, up) take its place. Without a camera, all is framed."""
        vectors = [_native.floats(vector, 3, "each of position, look_at and up") for vector in (position, look_at, up)]
        camera = _native.CameraDesc(*vectors, fov_y, _native.floats(tangents, 4, "tangents"), near)
        with self._handle as scene:
            call(library.plait_scene_set_camera, scene, byref(camera))

    def set_background(self, red: float, green: float, blue: float, alpha: float = 1.0) -> None:
        color = _native.floats((red, green, blue, alpha), 4, "the background")
        if not all(0.0 <= value <= 1.0 for value in color):
            raise _native.ArgumentError("the background's red, green, blue and alpha must each be from 0 to 1")
        with self._handle as scene:
            library.plait_scene_set_background(scene, color)

    def set_post(
        self,
        exposure: float | Literal["auto"] | None = 1.0,
        *,
        brightness: float = 1.0,
        bloom: float = 0.0,
        tone_map: str = "neutral",
    ) -> None:
        """As the scene file's "post". `set_post(None)` turns the effects off."""
        if tone_map not in _TONE_MAPS:
            raise _native.ArgumentError(f"tone_map must be one of {', '.join(_TONE_MAPS)}, not {tone_map!r}")
        automatic = exposure == "auto"
        if not automatic and brightness != 1.0:
            raise _native.ArgumentError('brightness goes with an exposure of "auto"; give exposure a number instead')
        factor = brightness if automatic or exposure is None else exposure
        # In C, 0 stands for the default.
        if isinstance(factor, str) or not factor > 0.0:
            raise _native.ArgumentError(f'exposure must be "auto" or above 0, and brightness above 0, not {factor!r}')
        post = _native.PostDesc(factor, automatic, bloom, _TONE_MAPS.index(tone_map))
        with self._handle as scene:
            call(library.plait_scene_set_post, scene, None if exposure is None else byref(post))

    def save(self, path: FilePath) -> None:
        """As a scene file, with paths that are right from there."""
        with self._handle as scene:
            call(library.plait_scene_write, scene, _native.encode(path))

    def reload_plugins(self) -> int:
        """Loads again each plug-in whose file has changed, and returns how many there were."""
        with self._handle as scene:
            return int(call(library.plait_scene_reload_plugins, scene))


def handle_of(scene: Scene) -> SceneHandle:
    if not isinstance(scene, Scene):
        raise TypeError(f"expected a Scene, such as plait.Scene.load(path) gives, not {type(scene).__name__}")
    return scene._handle


def check(subject: Element | Renderer | Callable[[View], Any], *, devices: str = "auto") -> list[str]:
    """Each contract that a renderer breaks, and how to mend it. An element is seen from its scene's camera."""
    element = subject if isinstance(subject, Element) else Scene().add(subject)
    findings: list[str] = []
    notes = _native.Notes(_native.Receive(lambda _, text: findings.append(text.decode())))
    with element._handle as scene:
        arguments = (scene, element._live_index, _native.encode(devices), byref(notes))
        element._handle.call_drawing(library.plait_check_element, *arguments)
    return findings
