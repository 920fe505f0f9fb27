"""Python code that the library calls on its devices' threads."""

import ctypes
import os
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from . import _native, _tensors

_PLACES = {"any": ("RUNS_ON_CPU", "RUNS_ON_CUDA"), "cpu": ("RUNS_ON_CPU",), "cuda": ("RUNS_ON_CUDA",)}


@dataclass
class OnDevice:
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


def place_flags(runs_on: str) -> int:
    if runs_on not in _PLACES:
        raise _native.ArgumentError(f'runs_on must be "any", "cpu" or "cuda", not {runs_on!r}')
    return sum(_native.FLAGS[flag] for flag in _PLACES[runs_on])


def describe_exception(exception: BaseException) -> str:
    """Its traceback, from the first frame that is the user's."""
    start = exception.__traceback__
    while start and os.path.dirname(start.tb_frame.f_code.co_filename) == os.path.dirname(__file__):
        start = start.tb_next
    return "".join(traceback.format_exception(type(exception), exception, start)).strip()


def report_exception(exception: BaseException, error: Any) -> None:
    """Fills a plait_error with the end of the traceback, and leaves room for what the library puts before it."""
    text = describe_exception(exception).encode(errors="replace")
    error[0].message = text[-_native.ErrorText.message.size * 3 // 4 :]


class Foreign:
    """Runs a function with its device set up and its stream current. It must outlive the scene's engines."""

    def __init__(self, setup: Callable[[str], Any] | None, default_stream: bool, calls: Calls) -> None:
        self._setup = setup
        self._default_stream = default_stream
        self._calls = calls
        self._devices: dict[int, OnDevice] = {}

    def _open(self, address: int) -> OnDevice:
        device = _native.Device.from_address(address)
        stream = None if self._default_stream else device.stream
        name = "cpu" if device.kind == _native.CPU else f"cuda:{device.cuda_ordinal}"
        # ctypes ends a worker's thread state after each callback, unless it is held like this. A library that is first
        # imported there keeps a pointer to it: PyTorch would later wait for the GIL that it holds.
        held_state = ctypes.pythonapi.PyGILState_Ensure()
        return self._devices.setdefault(address, OnDevice(name, stream, held_state))

    def _close(self, _user: None, address: int) -> None:
        device = self._devices.pop(address, None)
        if not device:
            return
        ctypes.pythonapi.PyGILState_Release(device.held_state)
        if device.torch_stream:
            # PyTorch caches memory by stream, and this stream is about to end.
            del device
            _tensors.loaded_torch().cuda.empty_cache()

    def _run(self, work: Callable[[OnDevice], None], raw: Any, error: Any) -> bool:
        thread = threading.get_ident()
        self._calls.threads.add(thread)
        try:
            device = self._devices.get(raw.device) or self._open(raw.device)
            torch = _tensors.loaded_torch() if device.stream else None
            if not torch or not (device.torch_stream or torch.cuda.is_available()):
                self._run_here(work, raw, device)
                return True
            if not device.torch_stream:
                device.torch_stream = torch.cuda.ExternalStream(device.stream, device.name)
            before = torch.cuda.current_stream(device.torch_stream.device_index)
            torch.cuda.set_stream(device.torch_stream)
            try:
                self._run_here(work, raw, device)
            finally:
                torch.cuda.set_stream(before)
            return True
        except BaseException as exception:  # noqa: BLE001 - it can't pass through C, so the caller raises it again
            self._calls.exceptions[:] = [exception]
            report_exception(exception, error)
            return False
        finally:
            self._calls.threads.discard(thread)

    def _run_here(self, work: Callable[[OnDevice], None], raw: Any, device: OnDevice) -> None:
        if not device.is_set_up:
            device.state = self._setup(device.name) if self._setup else None
            device.is_set_up = True
        if device.frame != raw.frame or device.name == "cpu":
            device.frame = raw.frame
            device.results.clear()
        work(device)
