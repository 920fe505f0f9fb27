from collections.abc import Sequence
from ctypes import byref, c_void_p
from typing import Any

from . import _native, _tensors
from ._native import FilePath, call, library


def export_splats(arrays: Sequence[Any], antialiased: bool, stream: int | None, kept: list[Any]) -> Any:
    *geometry, sh = arrays
    addresses = [_tensors.export(array, stream, kept) for array in geometry]
    color = {"colors" if getattr(sh, "ndim", 3) == 2 else "harmonics": _tensors.export(sh, stream, kept)}
    return _native.SplatTensors(*addresses, **color, antialiased=antialiased, stream=stream)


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
        if hasattr(scales, "mean") and len(scales) and scales.mean() < 0:
            raise _native.ArgumentError("the scales are negative; pass exp(scales) and sigmoid(opacities)")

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
