"""Other libraries' arrays, through DLPack. PyTorch is used only if the application has imported it."""

import ctypes
import sys
from typing import Any

import numpy as np

_DLPACK_CUDA = 2
# A prototype of our own, because other packages set the types of ctypes.pythonapi's shared one.
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def loaded_torch() -> Any:
    return sys.modules.get("torch")


def torch_stream(device: Any = None) -> Any:
    """This thread's current stream, or None if PyTorch has not touched a GPU."""
    torch = loaded_torch()
    return torch.cuda.current_stream(device) if torch and torch.cuda.is_initialized() else None


def host_array(values: Any, kind: Any) -> np.ndarray[Any, Any]:
    """From a list, an array, or a tensor on any device."""
    is_foreign = hasattr(values, "tolist") and not isinstance(values, np.ndarray)
    return np.ascontiguousarray(values.tolist() if is_foreign else values, kind)


def export(array: Any, name: str, stream: int | None, kept: list[Any]) -> int | None:
    """The address of a DLManagedTensor that is ready on that CUDA stream. It lasts while `kept` does."""
    if array is None:
        return None
    torch = loaded_torch()
    if torch and isinstance(array, torch.Tensor):
        # Its stream is already ours, or is one that the library orders with ours.
        capsule = torch.utils.dlpack.to_dlpack(array.detach())
    elif isinstance(array, np.ndarray):
        # Older versions of NumPy export neither of these.
        plain = array.flags.writeable and array.dtype != np.bool_
        usable: Any = array if plain else array.astype(np.uint8 if array.dtype == np.uint8 else np.float32)
        capsule = usable.__dlpack__()
    elif hasattr(array, "__dlpack__"):
        on_gpu = array.__dlpack_device__()[0] == _DLPACK_CUDA
        capsule = array.__dlpack__(stream=stream) if on_gpu else array.__dlpack__()
    else:
        raise TypeError(f"{name} must be a NumPy array or a tensor that supports DLPack, not {type(array).__name__}")
    kept.append(capsule)
    address: int = _capsule_pointer(capsule, b"dltensor")
    return address
