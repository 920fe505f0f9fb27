"""plait: any number of renderers, on any number of devices, in one stereo picture.

scene = plait.Scene.load("scene.json")
scene.add(my_render_function, position=(0, 1, -2))
image = plait.render(scene, size=(640, 480))
"""

from ._call import Call
from ._crowd import Crowd
from ._decoder import Decoder, DecoderInput
from ._engine import Device, Engine, Frame, devices, render
from ._native import Error
from ._picture import Picture
from ._renderer import Renderer
from ._scene import Element, Scene, check
from ._splats import Splats
from ._view import View
from ._viewer import Viewer, view

__all__ = [
    "Call",
    "Crowd",
    "Decoder",
    "DecoderInput",
    "Device",
    "Element",
    "Engine",
    "Error",
    "Frame",
    "Picture",
    "Renderer",
    "Scene",
    "Splats",
    "View",
    "Viewer",
    "check",
    "devices",
    "render",
    "view",
]
