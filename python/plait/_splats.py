import math
from collections.abc import Callable, Sequence
from ctypes import byref, c_void_p
from typing import Any

from . import _native, _tensors
from ._native import FilePath, call, library


def export_splats(arrays: Sequence[Any], antialiased: bool, stream: int | None, kept: list[Any]) -> Any:
    named = zip(("means", "quats", "scales", "opacities", "sh"), arrays, strict=True)
    *addresses, sh = (_tensors.export(array, name, stream, kept) for name, array in named)
    color = {"colors" if getattr(arrays[-1], "ndim", 3) == 2 else "harmonics": sh}
    return _native.SplatTensors(*addresses, **color, antialiased=antialiased, stream=stream)


def _share(values: Any, test: Callable[[Any], Any]) -> float:
    """Of floats that pass. A few stray ones are usual in training."""
    is_float = hasattr(values, "sum") and "float" in str(values.dtype)
    return float(test(values).sum()) / max(math.prod(values.shape), 1) if is_float else 0.0


def _check_activated(scales: Any, opacities: Any, sh: Any) -> None:
    if hasattr(scales, "mean") and len(scales) and scales.mean() < 0:
        raise _native.ArgumentError("the scales are negative; pass exp(scales) and sigmoid(opacities)")
    if _share(opacities, lambda values: (values < -0.5) | (values > 1.5)) > 0.25:
        raise _native.ArgumentError("the opacities are not from 0 to 1; pass sigmoid(opacities)")
    if getattr(sh, "ndim", 3) == 2 and _share(sh, lambda values: values > 16) > 0.25:
        raise _native.ArgumentError("the colours are far above 1; divide them by 255")


class Splats:
    """Gaussians in arrays or tensors, drawn by the built-in renderer. The arguments are as in gsplat.

    `means` and `scales` are N x 3, `quats` N x 4 (w x y z, of any length) and `opacities` N, all after activation. `sh`
    is N x K x 3 spherical harmonics, of which up to 16 terms are drawn, or N x 3 plain colours.
    """

    def __init__(
        self, means: Any, quats: Any, scales: Any, opacities: Any, sh: Any, *, antialiased: bool = False
    ) -> None:
        self._pointer = c_void_p(call(library.plait_splats_create))
        self._destroy = library.plait_splats_destroy
        self._antialiased = antialiased
        self.update(means, quats, scales, opacities, sh)
        # Not in `update`, where it would wait for the GPU in every step.
        _check_activated(scales, opacities, sh)

    def __del__(self) -> None:
        if hasattr(self, "_destroy"):
            self._destroy(self._pointer)

    def update(self, means: Any, quats: Any, scales: Any, opacities: Any, sh: Any) -> None:
        """Copies them for the next frame, from any thread. Their number may change. A GPU's stay on the GPU."""
        torch_stream = _tensors.torch_stream(means.device) if getattr(means, "is_cuda", False) else None
        stream = (torch_stream.cuda_stream or None) if torch_stream else None
        kept: list[Any] = []
        tensors = export_splats((means, quats, scales, opacities, sh), self._antialiased, stream, kept)
        call(library.plait_splats_update, self._pointer, byref(tensors))

    @classmethod
    def from_gsplat(cls, *checkpoints: FilePath, antialiased: bool = False) -> "Splats":
        """From the .pt file of gsplat's trainer, or one for each rank. Only weights are read, so no code runs."""
        import torch

        parts = []
        for path in checkpoints:
            try:
                checkpoint = torch.load(path, map_location="cpu", weights_only=True)
            except Exception as cause:
                reason = cause.strerror if isinstance(cause, OSError) else "it is cut off, or holds more than weights"
                raise _native.Error(f"{path}: can't read it as a PyTorch checkpoint: {reason}") from cause
            part = checkpoint.get("splats", checkpoint) if isinstance(checkpoint, dict) else {}
            missing = [key for key in ("means", "quats", "scales", "opacities", "sh0", "shN") if key not in part]
            if missing:
                raise _native.Error(f"{path}: it is no gsplat checkpoint with harmonics: it lacks {', '.join(missing)}")
            parts.append(part)

        def joined(key: str) -> Any:
            return torch.cat([part[key].detach() for part in parts])

        harmonics = torch.cat([joined("sh0"), joined("shN")], dim=1)
        scales, opacities = joined("scales").exp(), joined("opacities").sigmoid()
        return cls(joined("means"), joined("quats"), scales, opacities, harmonics, antialiased=antialiased)
