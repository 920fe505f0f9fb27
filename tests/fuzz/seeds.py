"""The fuzzers' first inputs. Most of fuzz_files' are what the tests had plait open, in the form of unfold.h."""

import contextlib
import hashlib
import tempfile
from collections import defaultdict
from pathlib import PurePath

from fuzz.fold import MARK, MOST_BYTES, fold
from fuzz.made_seeds import made_seeds

MOST_BYTES_IN = {"avatars": 96 << 10, "sog": 6 << 10, "layers": 24 << 10}
MOST_OF_A_NAME = 24


def uses(name, data):
    """Each corpus that a file belongs in, with the first byte that fuzz_files takes."""
    ending = PurePath(name).suffix.lower()
    if ending in (".glb", ".gltf") and b"KHR_gaussian" not in data:
        return [("gltf", b"-"), ("models", b"r"), ("models", b"m"), ("models", b"c")]
    if ending == ".obj" or (ending == ".ply" and b"element face" in data):
        return [("meshes", b"-")]
    if ending == ".safetensors" or b"offset.ply" in data:
        return [("avatars", b"-")]
    if ending in (".sog", ".zip") or name.endswith("meta.json"):
        return [("sog", b"-")]
    if ending in (".ply", ".splat", ".spz", ".glb", ".gltf"):
        return [("splats", b"-"), ("splats", b"a")]
    if ending == ".json" and b'"elements"' in data:
        return [("avatars" if b'"drive"' in data else "elements", b"-")]
    if ending == ".json" and any(key in data for key in (b'"poses"', b'"camera_path"', b'"transform_matrix"')):
        return [("paths", b"p")]
    # A whole grid takes megabytes, and so does the room for zlib data, which does not state its size.
    if ending in (".ingp", ".msgpack") and (data.startswith(b"\x78") or MARK + b"s" in fold(name, data)):
        return [("grids", b"-")]
    corpus = {".ingp": "fields", ".msgpack": "fields", ".npy": "layers", ".exr": "layers"}.get(ending)
    return [(corpus, b"-")] if corpus else []


def with_companions(opened):
    """The first file, after those of the later ones that it names, or that they do."""
    (path, text), found = opened[0], {}
    for other, data in opened[1:]:
        if other != path and other.is_relative_to(path.parent) and other.name.encode() in text:
            found.setdefault(str(other.relative_to(path.parent)), data)
            text += data
    return b"".join(fold(*each) for each in found.items()) + fold(path.name, opened[0][1])


def file_seeds(records):
    processes, taken = defaultdict(list), defaultdict(set)
    for record in sorted(records.iterdir()):
        path, _, data = record.read_bytes().partition(b"\n")
        processes[record.name.split("-")[0]].append((PurePath(path.decode(errors="replace")), data))
    for opened in processes.values():
        for index, (path, data) in enumerate(opened):
            for corpus, use in uses(path.name, data) if len(taken[path.name]) < MOST_OF_A_NAME else []:
                seed = with_companions(opened[index : index + 40])
                if len(seed) <= MOST_BYTES_IN.get(corpus, MOST_BYTES):
                    taken[path.name].add(seed)
                    yield corpus, use + seed


def write_seeds(records, corpora):
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        seeds = [*file_seeds(records), *made_seeds()]
    for corpus, seed in seeds:
        (corpora / corpus).mkdir(parents=True, exist_ok=True)
        (corpora / corpus / hashlib.sha256(seed).hexdigest()[:16]).write_bytes(seed)
