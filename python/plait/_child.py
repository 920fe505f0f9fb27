"""What the process of a script runs."""

import ctypes
import faulthandler
import json
import os
import sys
from typing import Any

from . import _native
from ._foreign import report_exception
from ._scene import Scene
from ._script import find_renderers

_Opener = ctypes.CFUNCTYPE(ctypes.c_void_p, *[ctypes.c_char_p] * 3, ctypes.POINTER(_native.ErrorText))


def main() -> None:
    faulthandler.enable()
    scene = Scene()
    name = ctypes.create_string_buffer(1024)

    def open_script(script: bytes, file: bytes | None, options: bytes | None, error: Any) -> int | None:
        try:
            arguments = {**json.loads(options or "{}"), **({"file": os.fsdecode(file)} if file else {})}
            renderers = find_renderers(os.fsdecode(script), arguments)
            if len(renderers) > 1:
                raise _native.Error(f"it has several renderers; put :{' or :'.join(renderers)} after its name")
            name.value = scene._handle.sources.name_of(*renderers.values())
            return ctypes.addressof(name)
        except _native.Error as mistake:
            error[0].message = os.fsencode(str(mistake))[: _native.ErrorText.message.size // 2]
        except BaseException as exception:  # noqa: BLE001 - it can't pass through C
            report_exception(exception, error)
        return None

    try:
        _native.call(_native.library.plait_serve_as_child, scene._handle.pointer, _Opener(open_script))
    except _native.Error as failure:
        sys.exit(f"plait-child.py: {failure}")
