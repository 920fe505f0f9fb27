"""What `plait check FILE.py[:NAME]` runs."""

import runpy
import sys
from pathlib import Path

from . import Error, Renderer, check


def check_file(target: str, devices: str) -> int:
    path, _, name = (target, "", "") if target.endswith(".py") else target.rpartition(":")
    if not Path(path).is_file():
        raise Error(f"{path}: there is no such file")
    sys.path.insert(0, str(Path(path).resolve().parent))
    sys.argv = [path]
    members = runpy.run_path(path, run_name=Path(path).stem)
    chosen = {key: value for key, value in members.items() if (key == name if name else isinstance(value, Renderer))}
    if not chosen:
        hint = f"nothing named {name}" if name else f"no plait.Renderer; name a function, as in {path}:draw"
        raise Error(f"{path} has {hint}")
    count = 0
    for key, renderer in chosen.items():
        findings = check(renderer, devices=devices)
        count += len(findings)
        for finding in findings or ["no mistakes found"]:
            print(f"{key}: {finding}.")
    return count


if __name__ == "__main__":
    try:
        mistakes = check_file(*sys.argv[1:])
    except Error as error:
        sys.exit(f"plait: {error}")
    sys.exit(f"plait: found {mistakes} mistake{'s' * (mistakes > 1)}" if mistakes else 0)
