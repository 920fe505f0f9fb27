"""What `plait check FILE.py[:NAME]` runs."""

import faulthandler
import sys

from . import Error, check
from ._foreign import describe_exception
from ._script import find_renderers


def check_file(target: str, devices: str) -> int:
    count = 0
    for key, renderer in find_renderers(target, {}).items():
        findings = check(renderer, devices=devices)
        count += len(findings)
        for finding in findings or ["no mistakes found"]:
            print(f"{key}: {finding}.")
    return count


def main(target: str, devices: str) -> None:
    faulthandler.enable()
    try:
        mistakes = check_file(target, devices)
    except Error as error:
        sys.exit(f"plait: {error}")
    except Exception as exception:  # noqa: BLE001 - whatever the script raises is told as in the other commands
        sys.exit(f"plait: {target}: {describe_exception(exception)}")
    sys.exit(f"plait: found {mistakes} mistake{'s' * (mistakes > 1)}" if mistakes else 0)
