"""The C library through ctypes, which releases the GIL for every call.

The structs mirror include/plait; tests/python/test_native.py holds them to it. Those that may gain members end in
`spare` zeros, which are every member's default.
"""

import ctypes
import logging
import os
from ctypes import (
    POINTER,
    Structure,
    c_bool,
    c_byte,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_uint,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any

FilePath = str | os.PathLike[str]
PREFIX = Path(__file__).parent
UP_AXES = (None, "+y", "-y", "+z")
CPU, CUDA = 0, 1
BYTE, HALF, FLOAT = 0, 1, 2
MAX_VIEWS = 4
MAX_DEVICES = 256
FLAGS = {
    "RUNS_ON_CPU": 1 << 0,
    "RUNS_ON_CUDA": 1 << 1,
    "WHOLE_VIEWS": 1 << 2,
    "STRAIGHT_ALPHA": 1 << 7,
    "LINEAR_LIGHT": 1 << 8,
    "RAY_DISTANCE": 1 << 9,
    "CENTERED": 1 << 10,
    "DEFAULT_STREAM": 1 << 11,
}

STRUCTS: dict[str, Any] = {}
SPARE = c_byte * 256


def struct(c_name: str, /, **members: Any) -> Any:
    STRUCTS[c_name] = type(c_name, (Structure,), {"_fields_": list(members.items())})
    return STRUCTS[c_name]


Vector = c_float * 3
Matrix = c_float * 12
ErrorText = struct("plait_error", message=c_char * 2048, bad_argument=c_bool)
Receive = ctypes.CFUNCTYPE(None, c_void_p, c_char_p)
Notes = struct("plait_notes", receive=Receive, user=c_void_p)
Box = struct("plait_box", min=Vector, max=Vector)
Rect = struct("plait_rect", x=c_int, y=c_int, width=c_int, height=c_int)
Image = struct("plait_image", color=c_void_p, depth=c_void_p, pitch=c_int, format=c_int, rect=Rect)
View = struct(
    "plait_view", position=Vector, rotation=c_float * 4, tangents=c_float * 4, near=c_float, width=c_int, height=c_int
)
Placement = struct("plait_placement", position=Vector, rotation=c_float * 4, scale=Vector)
SceneDesc = struct("plait_scene_desc", notes=Notes, adaptive=c_bool, plugins=c_bool, python=c_char_p, spare=SPARE)
ElementDesc = struct(
    "plait_element_desc",
    file=c_char_p,
    renderer=c_char_p,
    options=c_char_p,
    folder=c_char_p,
    layer=c_char_p,
    up=c_int,
    placement=Placement,
    crop=POINTER(Box),
    quality=c_float,
    fps=c_float,
    process=c_bool,
    python=c_char_p,
    timeout=c_float,
    spare=SPARE,
)
ElementInfo = struct(
    "plait_element_info",
    file=c_char_p,
    renderer=c_char_p,
    layer=c_char_p,
    kind=c_char_p,
    count=c_uint64,
    up=c_int,
    placement=Placement,
    visible=c_bool,
    bounded=c_bool,
    bounds=Box,
    picture_size=c_int * 2,
    removed=c_bool,
    spare=SPARE,
)
CameraDesc = struct(
    "plait_camera_desc",
    position=Vector,
    look_at=Vector,
    up=Vector,
    fov_y=c_float,
    tangents=c_float * 4,
    near=c_float,
    spare=SPARE,
)
DeviceInfo = struct(
    "plait_device_info", name=c_char * 32, model=c_char * 256, kind=c_int, units=c_int, memory_bytes=c_uint64
)
PostDesc = struct("plait_post_desc", exposure=c_float, auto_exposure=c_bool, bloom=c_float, tone_map=c_int)
EngineDesc = struct(
    "plait_engine_desc",
    scene=c_void_p,
    devices=c_char_p,
    split=c_char_p,
    format=c_int,
    notes=Notes,
    link_gb_per_s=c_double,
    feedback_gain=c_float,
    tuning=c_uint,
    onload=c_char_p,
    spare=SPARE,
)
FrameDesc = struct(
    "plait_frame_desc", views=POINTER(View), view_count=c_int, time=c_double, quality=c_float, spare=SPARE
)
ViewerDesc = struct(
    "plait_viewer_desc",
    engine=POINTER(EngineDesc),
    inputs=c_void_p,
    input_count=c_int,
    plugins=c_bool,
    window=c_bool,
    headset=c_bool,
    web=c_char_p,
    width=c_int,
    height=c_int,
    stereo=c_bool,
    paused=c_bool,
    panel=c_bool,
    time=c_double,
    fps=c_double,
    quality=c_float,
    foveation=c_float,
    frames=c_int,
    spare=SPARE,
)
Frame = struct(
    "plait_frame",
    engine=c_void_p,
    view_count=c_int,
    images=Image * MAX_VIEWS,
    memory=c_int,
    width=c_int,
    height=c_int,
    frame_ms=c_double,
    spare=c_byte * 1024,
)
Device = struct(
    "plait_device",
    size=ctypes.c_size_t,
    kind=c_int,
    name=c_char_p,
    threads=c_void_p,
    simd=c_int,
    cuda_ordinal=c_int,
    multiprocessors=c_int,
    stream=c_void_p,
    spare=SPARE,
)
TensorView = struct(
    "plait_tensor_view",
    device=c_void_p,
    to_object=Matrix,
    to_camera=Matrix,
    focal=c_float * 2,
    center=c_float * 2,
    near=c_float,
    width=c_int,
    height=c_int,
    rect=Rect,
    viewer=Vector,
    eye=c_int,
    element=c_int,
    quality=c_float,
    time=c_double,
    frame=c_uint64,
    code=POINTER(c_float),
    code_length=c_int,
)
Tensors = struct("plait_tensors", color=c_void_p, alpha=c_void_p, depth=c_void_p)
Draw = ctypes.CFUNCTYPE(c_bool, c_void_p, POINTER(TensorView), POINTER(Tensors), POINTER(ErrorText))
Close = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)
TensorRenderer = struct(
    "plait_tensor_renderer",
    name=c_char_p,
    flags=ctypes.c_uint,
    margin=c_int,
    fixed_size=c_int * 2,
    channels_first=c_bool,
    up=c_int,
    bounds=Box,
    user=c_void_p,
    draw=Draw,
    close=Close,
)
SplatTensors = struct(
    "plait_splat_tensors",
    means=c_void_p,
    rotations=c_void_p,
    scales=c_void_p,
    opacities=c_void_p,
    harmonics=c_void_p,
    colors=c_void_p,
    antialiased=c_bool,
    stream=c_void_p,
)

DecoderInput = struct(
    "plait_decoder_input",
    device=c_void_p,
    code=POINTER(c_float),
    code_length=c_int,
    element=c_int,
    time=c_double,
    frame=c_uint64,
    eye_count=c_int,
    eyes=Vector * MAX_VIEWS,
    sun_direction=Vector,
    sun_color=Vector,
    diffuse=Vector * 9,
)
Decoded = struct("plait_decoded", splats=SplatTensors, vertices=c_void_p, texture=c_void_p)
Decode = ctypes.CFUNCTYPE(c_bool, c_void_p, POINTER(DecoderInput), POINTER(Decoded), POINTER(ErrorText))
DecoderMesh = struct(
    "plait_decoder_mesh",
    vertex_count=c_int,
    triangle_count=c_int,
    triangles=c_void_p,
    uvs=c_void_p,
    texture_size=c_int * 2,
)
Decoder = struct(
    "plait_decoder",
    name=c_char_p,
    flags=ctypes.c_uint,
    code_length=c_int,
    bounds=Box,
    mesh=DecoderMesh,
    user=c_void_p,
    decode=Decode,
    close=Close,
)
CallDesc = struct(
    "plait_call_desc",
    to=c_char_p,
    key=c_char_p,
    avatar=c_char_p,
    drive=c_char_p,
    animation=c_char_p,
    input=c_char_p,
    rate=c_double,
    step=c_float,
    token=c_char_p,
    spare=SPARE,
)
CallReport = struct(
    "plait_call_report",
    packets=c_uint64,
    bytes=c_uint64,
    answered=c_bool,
    **dict.fromkeys(["lost", "late", "forged", "replayed", "malformed", "foreign"], c_uint64),
    delay_ms=c_double,
)

_bundled = PREFIX / "lib" / "libplait.so"
library = ctypes.CDLL(os.environ.get("PLAIT_LIBRARY") or (str(_bundled) if _bundled.exists() else "libplait.so.0"))

# Arguments need no declaring: they are ints, bytes, arrays, c_void_p handles, and structs passed with byref.
for _result, _names in {
    c_void_p: "scene_create engine_create splats_create viewer_create call_open",
    c_char_p: "viewer_url",
    c_bool: "scene_add_file scene_add_demo scene_add_tensor_renderer scene_add_splats scene_element scene_place "
    "scene_show scene_set_code scene_set_camera render frame_read frame_write splats_update viewer_step "
    "scene_write viewer_close viewer_is_open crowd_describe crowd_add crowd_set crowd_remove "
    "scene_set_post scene_add_decoder scene_call_report call_step call_send serve_as_child scene_remove "
    "scene_remove_renderer",
}.items():
    for _name in _names.split():
        getattr(library, f"plait_{_name}").restype = _result


class Error(Exception):
    """A file, a device or a renderer failed."""


class ArgumentError(Error, ValueError):
    """The call itself was wrong."""


def error_from(error: Any) -> Error:
    return (ArgumentError if error.bad_argument else Error)(os.fsdecode(error.message))


def call(function: Any, *arguments: Any) -> Any:
    """Calls a function whose last parameter is a plait_error."""
    error = ErrorText()
    result = function(*arguments, ctypes.byref(error))
    if result is None or result is False or result == -1:
        raise error_from(error)
    return result


def ask_for_queues() -> None:
    """With CUDA's default of 8, partitions and slow layers wait for each other. It counts only before CUDA starts, and
    adds 0.6 s to that."""
    os.environ.setdefault("CUDA_DEVICE_MAX_CONNECTIONS", "32")


def encode(text: FilePath | None) -> bytes | None:
    encoded = None if text is None else os.fsencode(text)
    if encoded and b"\0" in encoded:
        raise ArgumentError(f"{text!r} holds a NUL")
    return encoded


def floats(values: Any, count: int, name: str) -> Any:
    try:
        numbers = [float(value) for value in values]
    except (TypeError, ValueError) as cause:
        raise ArgumentError(f"{name} must be {count} numbers, not {values!r}") from cause
    if len(numbers) != count:
        raise ArgumentError(f"{name} must be {count} numbers, not {len(numbers)}")
    return (c_float * count)(*numbers)


def box(corners: Any, name: str) -> Any:
    if len(corners) != 2:
        raise ArgumentError(f"{name} must be two corners: ([x, y, z], [x, y, z])")
    low, high = corners
    return Box(floats(low, 3, f"a corner of {name}"), floats(high, 3, f"a corner of {name}"))


def up_axis(name: str | None) -> int:
    if name not in UP_AXES:
        raise ArgumentError(f'up must be "+y", "-y" or "+z", not {name!r}')
    return UP_AXES.index(name)


def size(pair: Any) -> tuple[int, int]:
    """ctypes would wrap a larger number round silently."""
    try:
        width, height = map(int, pair)
    except (TypeError, ValueError) as cause:
        raise ArgumentError(f"a size is (width, height), not {pair!r}") from cause
    if not (-(2**31) < width < 2**31 and -(2**31) < height < 2**31):
        raise ArgumentError(f"a size of {width}x{height} is impossible")
    return width, height


LOGGED_NOTES = Notes(Receive(lambda _, text: logging.getLogger("plait").warning("%s", os.fsdecode(text))))
