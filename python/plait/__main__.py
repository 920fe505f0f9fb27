"""The wheel's `plait` command. `--prefix` prints where its headers and its pkg-config and CMake files are."""

import os
import sys

from ._native import PREFIX


def main() -> None:
    if sys.argv[1:] == ["--prefix"]:
        print(PREFIX)
        return
    program = PREFIX / "bin" / "plait"
    os.environ["PLAIT_PYTHON"] = sys.executable
    os.execvp(program if program.exists() else "plait", ["plait", *sys.argv[1:]])


if __name__ == "__main__":
    main()
