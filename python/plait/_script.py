"""Finding the renderer in a script that is named as FILE.py or FILE.py:NAME."""

import difflib
import inspect
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from ._native import Error
from ._renderer import Renderer


def _lacking(function: Any, arguments: dict[str, Any]) -> list[str]:
    """The parameters that need a value besides those."""
    # A PyTorch module takes anything, and passes it on.
    parameters = inspect.signature(getattr(function, "forward", function)).parameters.values()
    needed = [one for one in parameters if one.default is one.empty and one.kind != one.VAR_KEYWORD]
    return [one.name for one in needed if one.name not in arguments]


def _make(member: Any, name: str, arguments: dict[str, Any]) -> Renderer:
    """A function that still needs one argument draws, and that is its view. Any other makes the renderer."""
    lacking = _lacking(member, arguments) if callable(member) else []
    if callable(member) and not lacking:
        member, arguments = member(**arguments), {}
        name = f"what {name}() returns"
    elif len(lacking) > 1 or lacking == ["file"]:
        raise Error(f"{name}() needs {', '.join(lacking)}; give the element those as its options, or its file")
    if arguments:
        raise Error(f"{name} is given {', '.join(arguments)}; only a function that makes a renderer can take those")
    if not isinstance(member, Renderer) and not callable(member):
        raise Error(f"{name} must be a plait.Renderer or a function of a view, not {type(member).__name__}")
    return member if isinstance(member, Renderer) else Renderer(member)


def _run(path: Path) -> dict[str, Any]:
    """As the module of its name, so that pickle finds its classes. Cached bytecode could miss a quick edit."""
    sys.path.insert(0, str(path.resolve().parent))
    sys.argv = [str(path)]
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    sys.modules.setdefault(path.stem, module)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return vars(module)


def find_renderers(target: str, arguments: dict[str, Any]) -> dict[str, Renderer]:
    """Runs the script. Without a name, it gives every plait.Renderer that the script has."""
    path, _, name = (target, "", "") if target.lower().endswith(".py") else target.rpartition(":")
    if not Path(path).is_file():
        raise Error(f"{path}: there is no such file")
    members = _run(Path(path))
    chosen = {key: value for key, value in members.items() if (key == name if name else isinstance(value, Renderer))}
    if not chosen:
        own = [key for key, value in members.items() if getattr(value, "__module__", None) == Path(path).stem]
        own += [key for key, value in members.items() if isinstance(value, Renderer)]
        likely = difflib.get_close_matches(name, own, 1) or [key for key in ("make", "draw") if key in own]
        lack = f"nothing named {name}" if name else "no plait.Renderer"
        example = f"{Path(path).name}:{likely[0] if likely else 'NAME'}"
        choice = f" (it has {', '.join(own)})" if own and not likely else ""
        raise Error(f"{Path(path).name} has {lack}; name what draws, as in {example}{choice}")
    return {key: _make(member, key, arguments) for key, member in chosen.items()}
