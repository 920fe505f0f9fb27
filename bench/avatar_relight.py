"""How far relit matte shapes are from the path tracer's. The target is 5%.

PYTHONPATH=python:tests python bench/avatar_relight.py [DEVICE [SHAPE...]]
"""

import os
import sys
import tempfile

from support.relighting import LIGHTS, SHAPES, relighting_error

SIZE = 512
SAMPLES = 256

if __name__ == "__main__":
    device = sys.argv[1] if len(sys.argv) > 1 else "auto"
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for shape in sys.argv[2:] or SHAPES:
            errors = [f"{name} {relighting_error(device, shape, name, SIZE, SAMPLES):.1%}" for name in LIGHTS]
            print(f"{shape}: {', '.join(errors)}")
