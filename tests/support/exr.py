"""OpenEXR scanline files by hand, from the format's description, so that the tests don't share plait's library."""

import struct
from pathlib import Path

import numpy as np

TYPES = {1: "<f2", 2: "<f4"}


def write_exr(path, channels, origin=(0, 0), display=None, tile=None):
    """Uncompressed. `channels` maps names to float16 or float32 planes. With `tile`, they are one tile of that size."""
    names = sorted(channels)
    height, width = channels[names[0]].shape
    listing = b"".join(n.encode() + struct.pack("<xi4xii", channels[n].itemsize // 2, 1, 1) for n in names) + b"\0"
    data_window = struct.pack("<4i", *origin, origin[0] + width - 1, origin[1] + height - 1)
    display_width, display_height = display or (width, height)
    attributes = [
        ("channels", "chlist", listing),
        ("compression", "compression", b"\0"),
        ("dataWindow", "box2i", data_window),
        ("displayWindow", "box2i", struct.pack("<4i", 0, 0, display_width - 1, display_height - 1)),
        ("lineOrder", "lineOrder", b"\0"),
        ("pixelAspectRatio", "float", struct.pack("<f", 1)),
        ("screenWindowCenter", "v2f", bytes(8)),
        ("screenWindowWidth", "float", struct.pack("<f", 1)),
    ]
    if tile:
        attributes.append(("tiles", "tiledesc", struct.pack("<IIB", *tile, 0)))
    header = struct.pack("<ii", 20000630, 0x202 if tile else 2)
    header += b"".join(f"{n}\0{t}\0".encode() + struct.pack("<i", len(v)) + v for n, t, v in attributes) + b"\0"
    rows = [b"".join(channels[name][y].tobytes() for name in names) for y in range(height)]
    first = len(header) + 8 * height
    offsets = b"".join(struct.pack("<Q", first + y * (8 + len(rows[0]))) for y in range(height))
    blocks = b"".join(struct.pack("<ii", origin[1] + y, len(row)) + row for y, row in enumerate(rows))
    if tile:
        offsets, blocks = (
            struct.pack("<Q", len(header) + 8),
            struct.pack("<16xi", height * len(rows[0])) + b"".join(rows),
        )
    Path(path).write_bytes(header + offsets + blocks)
    return path


def expand_runs(block):
    place, expanded = 0, b""
    while place < len(block):
        (count,) = struct.unpack_from("b", block, place)
        length = -count if count < 0 else 1
        expanded += block[place + 1 : place + 1 + length] * (1 if count < 0 else count + 1)
        place += 1 + length
    return expanded


def read_exr(path):
    """Reads run-length compression, a row to a block."""
    data = Path(path).read_bytes()
    place, attributes = 8, {}
    while data[place]:
        name, kind, _ = data[place : place + 80].split(b"\0", 2)
        place += len(name) + len(kind) + 6
        (size,) = struct.unpack_from("<i", data, place - 4)
        attributes[name] = data[place : place + size]
        place += size
    assert attributes[b"compression"] == b"\1"
    _, _, right, bottom = struct.unpack("<4i", attributes[b"dataWindow"])
    listing = attributes[b"channels"]
    row_type = np.dtype([(chr(listing[i]), TYPES[listing[i + 2]], right + 1) for i in range(0, len(listing) - 1, 18)])
    rows = b""
    for offset in struct.unpack_from(f"<{bottom + 1}Q", data, place + 1):
        _, size = struct.unpack_from("<ii", data, offset)
        block = data[offset + 8 : offset + 8 + size]
        if size < row_type.itemsize:
            steps = np.frombuffer(expand_runs(block), np.uint8)
            values = (np.cumsum(steps.astype(int) - 128) + 128).astype(np.uint8)
            block = values.reshape(2, -1).T.tobytes()
        rows += block
    return np.frombuffer(rows, row_type)
