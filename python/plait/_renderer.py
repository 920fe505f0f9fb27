import ctypes
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from . import _native, _tensors
from ._view import View

_PLACES = {"any": ("RUNS_ON_CPU", "RUNS_ON_CUDA"), "cpu": ("RUNS_ON_CPU",), "cuda": ("RUNS_ON_CUDA",)}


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


@dataclass
class _OnDevice:
    name: str
    stream: int | None
    held_state: int
    torch_stream: Any = None
    is_set_up: bool = False
    state: Any = None
    frame: int = -1
    # The GPU reads a result after `draw` has returned, and has finished by the next frame.
    results: list[Any] = field(default_factory=list)


@dataclass
class Calls:
    """What a scene knows of the calls that its devices' threads make."""

    threads: set[int] = field(default_factory=set)
    exceptions: list[BaseException] = field(default_factory=list)


class Binding:
    """A renderer in one scene. It must outlive the scene's engines."""

    def __init__(self, renderer: Renderer, name: str, calls: Calls) -> None:
        if renderer.runs_on not in _PLACES:
            raise _native.ArgumentError(f'runs_on must be "any", "cpu" or "cuda", not {renderer.runs_on!r}')
        self._renderer = renderer
        self._calls = calls
        self._devices: dict[int, _OnDevice] = {}
        declared = [flag for flag in _native.FLAGS if getattr(renderer, flag.lower(), False)]
        flags = [*declared, *_PLACES[renderer.runs_on], *([] if renderer.parts else ["WHOLE_VIEWS"])]
        self.callbacks = _native.TensorRenderer(
            name=_native.encode(name),
            flags=sum(_native.FLAGS[flag] for flag in flags),
            margin=renderer.margin,
            fixed_size=_native.size(renderer.size or (0, 0)),
            channels_first=renderer.channels_first,
            up=_native.up_axis(renderer.up),
            bounds=_native.Box() if renderer.bounds is None else _native.box(renderer.bounds, "bounds"),
            draw=_native.Draw(self._draw),
            close=_native.Close(self._close),
        )

    def _open(self, address: int) -> _OnDevice:
        device = _native.Device.from_address(address)
        stream = None if self._renderer.default_stream else device.stream
        name = "cpu" if device.kind == _native.CPU else f"cuda:{device.cuda_ordinal}"
        # ctypes ends a worker's thread state after each callback, unless it is held like this. A library that is first
        # imported there keeps a pointer to it: PyTorch would later wait for the GIL that it holds.
        held_state = ctypes.pythonapi.PyGILState_Ensure()
        return self._devices.setdefault(address, _OnDevice(name, stream, held_state))

    def _close(self, _user: None, address: int) -> None:
        device = self._devices.pop(address, None)
        if not device:
            return
        ctypes.pythonapi.PyGILState_Release(device.held_state)
        if device.torch_stream:
            # PyTorch caches memory by stream, and this stream is about to end.
            del device
            _tensors.loaded_torch().cuda.empty_cache()

    def _draw(self, _user: None, view: Any, result: Any, error: Any) -> bool:
        thread = threading.get_ident()
        self._calls.threads.add(thread)
        try:
            raw = _native.TensorView.from_buffer_copy(view[0])
            device = self._devices.get(raw.device) or self._open(raw.device)
            torch = _tensors.loaded_torch() if device.stream else None
            if not torch or not (device.torch_stream or torch.cuda.is_available()):
                self._draw_here(raw, device, result[0])
                return True
            if not device.torch_stream:
                device.torch_stream = torch.cuda.ExternalStream(device.stream, device.name)
            before = torch.cuda.current_stream(device.torch_stream.device_index)
            torch.cuda.set_stream(device.torch_stream)
            try:
                self._draw_here(raw, device, result[0])
            finally:
                torch.cuda.set_stream(before)
            return True
        except BaseException as exception:  # noqa: BLE001 - it can't pass through C, so the caller raises it again
            self._calls.exceptions[:] = [exception]
            text = "".join(traceback.format_exception(exception)).encode(errors="replace").rstrip()
            error[0].message = text[-_native.ErrorText.message.size * 3 // 4 :]
            return False
        finally:
            self._calls.threads.discard(thread)

    def _draw_here(self, raw: Any, device: _OnDevice, result: Any) -> None:
        if not device.is_set_up:
            device.state = self._renderer.setup(device.name) if self._renderer.setup else None
            device.is_set_up = True
        if device.frame != raw.frame or device.name == "cpu":
            device.frame = raw.frame
            device.results.clear()
        drawn = self._renderer.draw(View(raw, device.name, device.stream, device.state))
        arrays = drawn if isinstance(drawn, tuple | list) else (drawn,)
        if not 1 <= len(arrays) <= 3:
            raise TypeError(f"a renderer returns colour, alpha and depth, not {len(arrays)} values")
        for member, array in zip(("color", "alpha", "depth"), arrays, strict=False):
            setattr(result, member, _tensors.export(array, device.stream, device.results))
