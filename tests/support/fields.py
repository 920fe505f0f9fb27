"""instant-ngp snapshots of any architecture, whose weights are all zero."""

import math
import struct
from itertools import pairwise
from pathlib import Path


def pack(value):
    """MessagePack, in its widest forms."""
    if isinstance(value, dict):
        return struct.pack(">BI", 0xDF, len(value)) + b"".join(pack(key) + pack(each) for key, each in value.items())
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(pack, value))
    if isinstance(value, int | float):
        return struct.pack(">Bd", 0xCB, value)
    data, kind = (value.encode(), 0xDB) if isinstance(value, str) else (value, 0xC6)
    return struct.pack(">BI", kind, len(data)) + data


def write_field(levels=1, features=2, table_bits=8, resolution=16, width=16, layers=1, latents=0, space=1, dense=False):
    """All levels have one resolution."""
    count = levels * features * (math.ceil(resolution**3 / 8) * 8 if dense else 1 << table_bits)
    for inputs in levels * features, 32 + latents:
        sizes = [math.ceil(inputs / 16) * 16, *[width] * layers, 16]
        count += sum(rows * columns for rows, columns in pairwise(sizes))
    network = {"n_neurons": width, "n_hidden_layers": layers}
    encoding = {"otype": "DenseGrid" if dense else "HashGrid", "n_levels": levels, "n_features_per_level": features}
    encoding |= {"log2_hashmap_size": table_bits, "base_resolution": resolution, "per_level_scale": 1}
    dataset = {"scale": 1, "offset": [0, 0, 0], "n_extra_learnable_dims": latents}
    nerf = {"aabb_scale": space, "dataset": dataset, "extra_dims_opt": [{"variable": [0] * latents}]}
    densities = b"\0\x3c".ljust(2 * 128**3 * space.bit_length(), b"\0")
    snapshot = {"version": 1, "n_params": count, "params_binary": bytes(2 * count), "nerf": nerf}
    snapshot |= {"density_grid_size": 128, "density_grid_binary": densities}
    root = {"encoding": encoding, "dir_encoding": {"otype": "SphericalHarmonics"}, "snapshot": snapshot}
    Path("a.msgpack").write_bytes(pack({**root, "network": network, "rgb_network": network}))
    return "a.msgpack"
