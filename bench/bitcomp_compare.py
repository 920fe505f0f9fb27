"""Times nvCOMP's Bitcomp on layers that `codec SCENE LAYER_FILE` wrote, for comparison with plait's tile codec.

    python bitcomp_compare.py --library libnvcomp.so LAYER_FILE...

Needs PyTorch with CUDA. Each plane gets the settings that make it smallest.
"""

import argparse
import ctypes
import itertools
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch

CHUNK_BYTES = (16 << 10, 64 << 10, 256 << 10)
# nvcompType_t, by the size of its unsigned word.
WORD_TYPES = {1: 1, 2: 3, 4: 5}
CALLS = 50


class CompressOptions(ctypes.Structure):
    _fields_ = (("algorithm", ctypes.c_int), ("data_type", ctypes.c_int), ("reserved", ctypes.c_char * 56))


class DecompressOptions(ctypes.Structure):
    _fields_ = (("backend", ctypes.c_int), ("reserved", ctypes.c_char * 60))


@dataclass
class Result:
    size: int
    pack_ms: float
    unpack_ms: float
    settings: str


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"nvCOMP returned status {status}")


def pointer(tensor: torch.Tensor) -> ctypes.c_void_p:
    return ctypes.c_void_p(tensor.data_ptr())


def time_ms(call: Callable[[], None]) -> float:
    times = []
    for _ in range(5):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(CALLS):
            call()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end) / CALLS)
    return float(statistics.median(times))


def run(library: ctypes.CDLL, plane: torch.Tensor, chunk: int, word: int, algorithm: int) -> Result:
    size = ctypes.c_size_t
    options = CompressOptions(algorithm, WORD_TYPES[word])
    count = plane.numel() // chunk
    room = size()
    check(library.nvcompBatchedBitcompCompressGetMaxOutputChunkSize(size(chunk), options, ctypes.byref(room)))
    stride = (room.value + 255) // 256 * 256
    packed = torch.empty(count * stride, dtype=torch.uint8, device="cuda")
    restored = torch.empty_like(plane)
    scratch = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")
    steps = torch.arange(count, device="cuda")
    sources, targets = plane.data_ptr() + steps * chunk, restored.data_ptr() + steps * chunk
    parcels = packed.data_ptr() + steps * stride
    sizes = torch.full_like(steps, chunk)
    packed_sizes, restored_sizes, statuses = (torch.zeros_like(steps) for _ in range(3))
    room_arguments = (pointer(scratch), size(scratch.numel()))
    pack_arguments = (pointer(sources), pointer(sizes), size(chunk), size(count), *room_arguments)
    pack_arguments += (pointer(parcels), pointer(packed_sizes), options, pointer(statuses), None)  # type: ignore[assignment]
    unpack_arguments = (pointer(parcels), pointer(packed_sizes), pointer(sizes), pointer(restored_sizes), size(count))
    unpack_arguments += (*room_arguments, pointer(targets), DecompressOptions(), pointer(statuses), None)  # type: ignore[assignment]
    pack_ms = time_ms(lambda: check(library.nvcompBatchedBitcompCompressAsync(*pack_arguments)))
    unpack_ms = time_ms(lambda: check(library.nvcompBatchedBitcompDecompressAsync(*unpack_arguments)))
    if not torch.equal(plane, restored):
        raise RuntimeError("the round trip changed the layer")
    return Result(
        int(packed_sizes.sum()), pack_ms, unpack_ms, f"{chunk >> 10} KiB, {8 * word} bits, algorithm {algorithm}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", required=True)
    parser.add_argument("layers", nargs="+", type=Path)
    arguments = parser.parse_args()
    library = ctypes.CDLL(arguments.library)
    for path in arguments.layers:
        layer = torch.frombuffer(bytearray(path.read_bytes()), dtype=torch.uint8).cuda()
        planes = layer.split(layer.numel() * 4 // 6)
        settings = list(itertools.product(CHUNK_BYTES, WORD_TYPES, (0, 1)))
        results = [[run(library, plane, *setting) for setting in settings] for plane in planes]
        orders: dict[str, Callable[[Result], float]] = {
            "smallest": lambda result: result.size,
            "fastest": lambda result: result.pack_ms + result.unpack_ms,
        }
        for name, order in orders.items():
            best = [min(tried, key=order) for tried in results]
            pack_ms, unpack_ms = sum(part.pack_ms for part in best), sum(part.unpack_ms for part in best)
            print(
                f"{path.name}, {name}: {layer.numel() / sum(part.size for part in best):.2f} times smaller, "
                f"pack {pack_ms:.3f} ms, unpack {unpack_ms:.3f} ms ({'; '.join(part.settings for part in best)})"
            )


if __name__ == "__main__":
    main()
