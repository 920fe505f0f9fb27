from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

from . import _native, _tensors
from ._foreign import Calls, Foreign, OnDevice, place_flags
from ._view import View


@dataclass(frozen=True, eq=False)
class Renderer:
    """A function from a View to a picture, and what plait must know about it.

    `draw` returns `(color, alpha, depth)`, where the last two may be None or left out, or one array of 3, 4 or 5
    channels. Colour is sRGB-encoded and multiplied by alpha, and depth is along the view axis, unless declared here.
    """

    draw: Callable[[View], Any]
    _: KW_ONLY
    setup: Callable[[str], Any] | None = None
    """Called once for each device, with its PyTorch name. The result is `view.state`."""
    bounds: Sequence[Sequence[float]] | None = None
    """The low and the high corner of a box around all that it draws."""
    up: Literal["+y", "-y", "+z"] = "+y"
    runs_on: Literal["any", "cpu", "cuda"] = "any"
    parts: bool = False
    """It can draw any rectangle of a view, so devices can share the view."""
    margin: int = 0
    """Pixels around a part that its screen-space passes need."""
    centered: bool = False
    """It needs the principal point in the middle of the picture."""
    size: tuple[int, int] | None = None
    """The only width and height that it can draw."""
    default_stream: bool = False
    """It launches CUDA kernels on the default stream, as many PyTorch extensions do."""
    channels_first: bool = False
    straight_alpha: bool = False
    linear_light: bool = False
    ray_distance: bool = False


class Binding(Foreign):
    """A renderer in one scene."""

    def __init__(self, renderer: Renderer, name: str, calls: Calls) -> None:
        super().__init__(renderer.setup, renderer.default_stream, calls)
        self._renderer = renderer
        declared = [flag for flag in _native.FLAGS if getattr(renderer, flag.lower(), False)]
        flags = [*declared, *([] if renderer.parts else ["WHOLE_VIEWS"])]
        self.callbacks = _native.TensorRenderer(
            name=_native.encode(name),
            flags=place_flags(renderer.runs_on) + sum(_native.FLAGS[flag] for flag in flags),
            margin=renderer.margin,
            fixed_size=_native.size(renderer.size or (0, 0)),
            channels_first=renderer.channels_first,
            up=_native.up_axis(renderer.up),
            bounds=_native.Box() if renderer.bounds is None else _native.box(renderer.bounds, "bounds"),
            draw=_native.Draw(self._draw),
            close=_native.Close(self._close),
        )

    def _draw(self, _user: None, view: Any, result: Any, error: Any) -> bool:
        raw = _native.TensorView.from_buffer_copy(view[0])
        return self._run(lambda device: self._draw_here(raw, device, result[0]), raw, error)

    def _draw_here(self, raw: Any, device: OnDevice, result: Any) -> None:
        drawn = self._renderer.draw(View(raw, device.name, device.stream, device.state))
        arrays = drawn if isinstance(drawn, tuple | list) else (drawn,)
        if not 1 <= len(arrays) <= 3:
            raise TypeError(f"a renderer returns colour, alpha and depth, not {len(arrays)} values")
        for member, array in zip(("color", "alpha", "depth"), arrays, strict=False):
            setattr(result, member, _tensors.export(array, member, device.stream, device.results))
