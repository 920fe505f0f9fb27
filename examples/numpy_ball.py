"""A glowing ball of fog in NumPy, in closed form.

python3 numpy_ball.py ball.png
"""

import sys
from typing import Any

import numpy as np

import plait

RADIUS = 0.5
DENSITY = 4.0


def draw(view: plait.View) -> tuple[Any, Any, Any]:
    origin, directions = view.rays()
    speed = np.linalg.norm(directions, axis=-1)
    depth = -(directions * origin).sum(-1) / speed**2
    nearest = origin + depth[..., None] * directions
    chord = 2 * np.sqrt(np.maximum(RADIUS**2 - (nearest**2).sum(-1), 0))
    alpha = np.where(depth > view.near, 1 - np.exp(-DENSITY * chord), 0)
    color = 0.6 + 0.4 * np.sin(9 * nearest + view.time)
    return color * alpha[..., None], alpha, depth


ball = plait.Renderer(draw, bounds=([-RADIUS] * 3, [RADIUS] * 3), parts=True)

if __name__ == "__main__":
    scene = plait.Scene()
    scene.add(ball)
    plait.render(scene, size=(640, 480)).save(sys.argv[1])
