"""What `plait check FILE.py[:NAME]` runs."""

import sys

from . import Error, check
from ._script import find_renderers


def check_file(target: str, devices: str) -> int:
    count = 0
    for key, renderer in find_renderers(target, {}).items():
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
