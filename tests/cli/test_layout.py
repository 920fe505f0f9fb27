"""The folders of src include each other only in the order that docs/architecture.md gives."""

import re

from support.program import ROOT


def test_includes_point_down():
    rows = re.findall(r"^\| `(\w+)` \|", (ROOT / "docs/architecture.md").read_text().partition("##")[0], re.MULTILINE)
    assert sorted(rows) == sorted(folder.name for folder in (ROOT / "src").iterdir())
    upward = [
        f"{path.relative_to(ROOT)} includes {included}/"
        for place, folder in enumerate(rows)
        for path in (ROOT / "src" / folder).rglob("*.[ch]*")
        for included in re.findall(r'^#include "(\w+)/', path.read_text(), re.MULTILINE)
        if included in rows[:place]
    ]
    assert not upward
