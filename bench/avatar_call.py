"""What a call adds on loopback, and how smooth it stays behind a relay that drops and delays its packets.

PYTHONPATH=python:tests python bench/avatar_call.py build/plait

`plait avatar send` is one process, and this one listens, drawing frames of 8 x 8 pixels whose decoder notes the code.
The targets are under 5 ms from a tracker's packet to that decoder, and smooth motion with 10% loss and 30 ms of jitter.
"""

import contextlib
import heapq
import multiprocessing
import os
import random
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from support.avatars import Head
from support.packets import free_port, live_link_face, own_socket

import plait

PERIOD_S = 1 / 72
SECONDS = 12


class Listener:
    def __init__(self) -> None:
        self.port, self.value = free_port(), 0.0
        self.scene = plait.Scene()
        decoder = plait.Decoder(self.decode, code_length=512, bounds=[[-1] * 3, [1] * 3])
        self.element = self.scene.add(decoder, options={"listen": self.port, "key": "call.key"})

    def decode(self, given: plait.DecoderInput) -> list[object]:
        self.value = float(given.code[0])
        return [np.zeros((0, 3)), np.zeros((0, 4)), np.zeros((0, 3)), np.zeros(0), np.zeros((0, 3))]

    def look(self) -> float:
        plait.render(self.scene, (8, 8), devices="cpu")
        return self.value


@contextlib.contextmanager
def sending(program: Path, listener: Listener, *arguments: object) -> Iterator[None]:
    listener.look()
    command = [program, "avatar", "send", "head.zip", "--key", "call.key", *arguments]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as sender:
        try:
            while listener.element.call["packets"] < 20:
                time.sleep(0.01)
            yield
        finally:
            sender.terminate()


def measure_latency(program: Path) -> None:
    listener, port, times = Listener(), free_port(), []
    with own_socket() as tracker, sending(program, listener, "--to", listener.port, "--input", port):
        for number in range(1, 60 * SECONDS):
            packet, start = live_link_face({17: number}), time.perf_counter()
            tracker.sendto(packet, ("127.0.0.1", port))
            while listener.look() < number - 0.01:
                pass
            times.append(time.perf_counter() - start)
            time.sleep(max(1 / 60 - times[-1], 0))
    median, high = np.percentile(times, [50, 99]) * 1e3
    print(f"from a tracker at 60 Hz to the decoder: median {median:.2f} ms, p99 {high:.2f}")


def relay(own: socket.socket, port: int, loss: float, jitter_s: float) -> None:
    held: list[tuple[float, bytes, tuple[str, int]]] = []
    listener = caller = ("127.0.0.1", port)
    while True:
        if select.select([own], [], [], max(held[0][0] - time.monotonic(), 0) if held else None)[0]:
            packet, source = own.recvfrom(4096)
            caller = caller if source == listener else source
            if random.random() >= loss:
                due = time.monotonic() + random.uniform(0, jitter_s)
                heapq.heappush(held, (due, packet, caller if source == listener else listener))
        while held and held[0][0] <= time.monotonic():
            own.sendto(*heapq.heappop(held)[1:])


def measure_smoothness(program: Path, loss: float, jitter_s: float) -> None:
    """The code is the sender's time, so what is shown should advance as the clock does."""
    np.save("ramp.npy", np.arange(3000)[:, None] / 30)
    listener, own, shown = Listener(), own_socket(), []
    network = multiprocessing.get_context("fork").Process(target=relay, args=(own, listener.port, loss, jitter_s))
    network.start()
    try:
        with sending(program, listener, "--to", own.getsockname()[1], "--drive", "ramp.npy"):
            start = time.perf_counter()
            for frame in range(72 * (SECONDS + 1)):
                time.sleep(max(start + frame * PERIOD_S - time.perf_counter(), 0))
                shown.append((time.perf_counter(), listener.look()))
            call = listener.element.call
    finally:
        network.terminate()
    steps = np.diff(shown[72:], axis=0)
    speeds = steps[:, 1] / steps[:, 0]
    print(
        f"{loss:.0%} loss, {jitter_s * 1e3:.0f} ms of jitter:",
        f"of {len(speeds)} frames, {(speeds == 0).sum()} stood still,",
        f"{(speeds < 0).sum()} went back and {(abs(speeds - 1) > 0.3).sum()} were over 30% off in speed;",
        f"{call['lost']} packets lost, {call['late']} late, {call['delay_ms']:.0f} ms of buffer",
    )


if __name__ == "__main__":
    plait_program = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Head("head.zip")
        Path("call.key").write_text(os.urandom(32).hex())
        measure_latency(plait_program)
        measure_smoothness(plait_program, 0.1, 0.03)
