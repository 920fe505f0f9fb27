"""The functions, Splats and Decoders that a scene points to."""

import itertools
from collections.abc import Callable
from ctypes import byref, c_void_p
from dataclasses import dataclass, field
from typing import Any

from ._decoder import Decoder, DecoderBinding
from ._foreign import Calls
from ._native import call, library
from ._renderer import Binding, Renderer
from ._splats import Splats
from ._view import View

Drawable = Renderer | Splats | Decoder | Callable[[View], Any]


@dataclass(eq=False)
class _Entry:
    source: Drawable
    number: int
    name: bytes
    binding: Binding | DecoderBinding | None = None
    elements: set[int] = field(default_factory=set)


class Sources:
    """Keeps each one alive from its first element until the library can no longer call it."""

    def __init__(self, scene: c_void_p, calls: Calls) -> None:
        self._scene = scene
        self._calls = calls
        self.entries: dict[int, _Entry] = {}
        """By id, because a model that can be called need not be hashable."""
        self._by_element: dict[int, _Entry] = {}
        self.unused: set[_Entry] = set()

    def name_of(self, source: Drawable) -> bytes:
        return self._find(source).name

    def add_element(self, source: Drawable, desc: Any) -> int:
        entry = self._find(source)
        desc.renderer = entry.name
        self.unused.discard(entry)
        try:
            index: int = call(library.plait_scene_add, self._scene, byref(desc))
            entry.elements.add(index)
        finally:
            self._note_if_unused(entry)
        self._by_element[index] = entry
        return index

    def forget_element(self, index: int) -> None:
        if entry := self._by_element.pop(index, None):
            entry.elements.remove(index)
            self._note_if_unused(entry)

    def _note_if_unused(self, entry: _Entry) -> None:
        if not entry.elements:
            self.unused.add(entry)

    def release_unused(self) -> None:
        """Those that an engine still holds stay for a later call."""
        for entry in list(self.unused):
            if library.plait_scene_remove_renderer(self._scene, entry.name, None):
                self.unused.remove(entry)
                del self.entries[id(entry.source)]
                if entry.binding:
                    # They point back at it, and a model on a GPU should not wait for the cycle collector.
                    del entry.binding.callbacks

    def _find(self, source: Drawable) -> _Entry:
        if id(source) in self.entries:
            return self.entries[id(source)]
        taken = {entry.number for entry in self.entries.values()}
        number = next(each for each in itertools.count() if each not in taken)
        if isinstance(source, Splats):
            entry = _Entry(source, number, f"Splats#{number}".encode())
            call(library.plait_scene_add_splats, self._scene, entry.name, source._pointer)
        elif isinstance(source, Decoder):
            decoding = DecoderBinding(source, f"Decoder#{number}", self._calls)
            entry = _Entry(source, number, decoding.callbacks.name, decoding)
            call(library.plait_scene_add_decoder, self._scene, byref(decoding.callbacks))
        elif isinstance(source, Renderer) or callable(source):
            renderer = source if isinstance(source, Renderer) else Renderer(source)
            name = getattr(renderer.draw, "__name__", type(renderer.draw).__name__)
            drawing = Binding(renderer, f"{name}#{number}", self._calls)
            entry = _Entry(source, number, drawing.callbacks.name, drawing)
            call(library.plait_scene_add_tensor_renderer, self._scene, byref(drawing.callbacks))
        else:
            raise TypeError(f"expected a path, Renderer, function, Splats or Decoder, not {type(source).__name__}")
        self.entries[id(source)] = entry
        return entry
