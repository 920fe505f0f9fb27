"""What every generator of inputs shares. A generator writes into the current folder."""

import ctypes
import io
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

TEXT_BLOCK = 20_000


@dataclass
class Order:
    huge: bool
    random: np.random.Generator
    build: Path

    def pick(self, tiny: int, huge: int) -> int:
        return huge if self.huge else tiny

    def library(self) -> Any:
        """Its symbols include those of the libraries that plait reads with."""
        return ctypes.CDLL(str(self.build / "libplait.so"))


@dataclass
class Input:
    files: list[str]
    contents: str
    floor: list[tuple[str, str | int]] = field(default_factory=list)
    """The steps of floor.c that reading it takes."""
    size: tuple[int, int] | None = None
    """Of the view, if it can have only one."""


def address(array: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(array.ctypes.data)


def save(name: str, *parts: Any) -> str:
    with Path(name).open("wb") as file:
        file.writelines(part.tobytes() if isinstance(part, np.ndarray) else part for part in parts)
        # Otherwise the disk would be busy with it while something is timed.
        os.fsync(file.fileno())
    return name


def as_text(table: Any, line: str) -> bytes:
    blocks = (table[first : first + TEXT_BLOCK] for first in range(0, len(table), TEXT_BLOCK))
    return "".join((line + "\n") * len(block) % tuple(block.ravel().tolist()) for block in blocks).encode()


def ply_header(elements: dict[str, tuple[int, list[str]]], encoding: str = "binary_little_endian") -> bytes:
    lines = ["ply", f"format {encoding} 1.0"]
    for name, (count, properties) in elements.items():
        lines += [f"element {name} {count}", *(f"property {each}" for each in properties)]
    return "\n".join([*lines, "end_header\n"]).encode()


def clouds(random: np.random.Generator, width: int, height: int) -> Any:
    """RGB bytes with detail at every scale, which compress about as a photograph does."""
    picture = Image.fromarray(random.integers(32, 224, (3, 3, 3), "u1"))
    while picture.size != (width, height):
        size = min(4 * picture.width, width), min(4 * picture.height, height)
        reach = 2 + 400 // max(size)
        coarse = np.asarray(picture.resize(size, Image.Resampling.BILINEAR), "i2")
        noise = random.integers(-reach, reach + 1, (size[1], size[0], 1), "i2")
        picture = Image.fromarray((coarse + noise).clip(0, 255).astype("u1"))
    return np.asarray(picture)


def encode_image(pixels: Any, kind: str, **settings: Any) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, kind, **settings)
    return stream.getvalue()
