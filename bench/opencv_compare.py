#!/usr/bin/env python3
"""Run the same post chain with plait and with OpenCV on the same threads, and compare times and pictures.

python3 bench/opencv_compare.py    # needs opencv-python-headless, and build/bench/post

OpenCV decodes through a table of every half float and encodes through one of 16 bits, which is its quickest way. It
leaves out the dither.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np

WIDTH, HEIGHT = 1920, 1080
with np.errstate(invalid="ignore"):
    HALVES = np.nan_to_num(np.arange(65536, dtype=np.uint16).view(np.float16).astype(np.float32)).clip(0, 65504)
DECODE = np.where(HALVES <= 0.04045, HALVES / 12.92, ((HALVES + 0.055) / 1.055) ** 2.4).astype(np.float32)
STEPS = np.linspace(0, 1, 65536)
ENCODE = np.rint(255 * np.where(STEPS <= 0.0031308, 12.92 * STEPS, 1.055 * STEPS ** (1 / 2.4) - 0.055)).astype("u1")


def peak(planes: Any) -> Any:
    return cv2.max(cv2.max(planes[0], planes[1]), planes[2])


def chain(halves: Any) -> Any:
    planes = [cv2.LUT(plane, DECODE) for plane in cv2.split(halves)[:3]]
    cells = [cv2.resize(plane, (WIDTH // 4, HEIGHT // 4), interpolation=cv2.INTER_AREA) for plane in planes]
    exposure = 0.18 / sum(
        share * cv2.mean(cell)[0] for share, cell in zip((0.2126, 0.7152, 0.0722), cells, strict=True)
    )
    bright = (1 - 1 / np.maximum(exposure * peak(cells), 1)) * exposure
    deviation = 0.003 * HEIGHT
    taps = 2 * int(np.ceil(3 * deviation)) + 1
    glows = [
        cv2.GaussianBlur(cell * bright, (taps, taps), deviation, borderType=cv2.BORDER_REPLICATE) for cell in cells
    ]
    planes = [
        cv2.addWeighted(plane, exposure, cv2.resize(glow, (WIDTH, HEIGHT)), 0.05, 0)
        for plane, glow in zip(planes, glows, strict=True)
    ]
    least = cv2.min(cv2.min(planes[0], planes[1]), cv2.min(planes[2], 0.08))
    offset = cv2.subtract(least, cv2.multiply(least, least, scale=6.25))
    top = cv2.max(cv2.subtract(peak(planes), offset), 0.76)
    mapped = cv2.subtract(1, cv2.divide(0.24**2, cv2.subtract(top, 0.52)))
    kept = cv2.divide(mapped, cv2.addWeighted(top, 0.15, mapped, -0.15, 1))
    gain = cv2.divide(kept, top)
    lift = cv2.subtract(cv2.subtract(mapped, kept), cv2.multiply(offset, gain))
    steps = [cv2.addWeighted(cv2.multiply(each, gain), 65535, lift, 65535, 0, dtype=cv2.CV_16U) for each in planes]
    return cv2.merge([cv2.LUT(each, ENCODE) for each in steps])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--program", default="build/bench/post")
    arguments = parser.parse_args()
    cv2.setNumThreads(len(os.sched_getaffinity(0)))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "frame"
        report = subprocess.check_output([arguments.program, "cpu", str(WIDTH), str(HEIGHT), "1", path], text=True)
        halves = np.fromfile(path, np.uint16, 4 * WIDTH * HEIGHT).reshape(HEIGHT, WIDTH, 4)
        own = np.fromfile(path, np.uint8, offset=halves.nbytes).reshape(HEIGHT, WIDTH, 4)[..., :3]
    times = []
    for _ in range(30):
        start = time.perf_counter()
        other = chain(halves)
        times.append(1e3 * (time.perf_counter() - start))
    ratio = min(times) / float(report.split()[-2])
    print(f"plait on {report.strip()}; OpenCV {cv2.__version__}: least {min(times):.1f} ms, {ratio:.1f} times as long")
    print(f"the pictures differ by at most {np.abs(own.astype(int) - other).max()}/255")


if __name__ == "__main__":
    main()
