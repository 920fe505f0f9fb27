from ctypes import byref, c_void_p
from typing import Any

import numpy as np

from . import _native, _tensors
from ._native import FilePath, call, library


def describe_call(report: Any) -> dict[str, Any]:
    return {name: getattr(report, name) for name, _ in report._fields_}


class Call:
    """The sending end of a call, to an element with the option "listen". Use it from one thread at a time.

    With `avatar`, step() encodes what `drive`, `animation` and `input` say, as `plait avatar send` does. send() takes a
    code from an encoder of your own.
    """

    def __init__(
        self,
        to: str | int,
        *,
        key: FilePath | None = None,
        avatar: FilePath | None = None,
        drive: FilePath | None = None,
        animation: str | None = None,
        input: str | int | None = None,
        token: FilePath | None = None,
        rate: float = 72.0,
        step: float | None = None,
    ) -> None:
        texts = (str(to), key, avatar, drive, animation, None if input is None else str(input))
        desc = _native.CallDesc(*map(_native.encode, texts), rate, step or 0.0, _native.encode(token))
        self._pointer = c_void_p(call(library.plait_call_open, byref(desc)))
        self._close = library.plait_call_close

    def __del__(self) -> None:
        if hasattr(self, "_close"):
            self._close(self._pointer)

    def step(self) -> None:
        """Waits until a packet is due, and sends it."""
        call(library.plait_call_step, self._pointer)

    def send(self, code: Any) -> None:
        """Sends it now. Nothing shows until the listener has answered the first."""
        numbers = _tensors.host_array(code, np.float32)
        call(library.plait_call_send, self._pointer, c_void_p(numbers.ctypes.data), numbers.size)

    @property
    def report(self) -> dict[str, Any]:
        """The members of plait_call_report."""
        report = _native.CallReport()
        library.plait_call_describe(self._pointer, byref(report))
        return describe_call(report)
