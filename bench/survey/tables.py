"""Results as text and as Markdown."""

from survey.measure import INTERFACES, Result


def number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}" if value >= 1 else f"{value:.2g}"


def beside_peer(result: Result) -> str:
    if result.failure:
        return f"failed: {result.failure}"
    if result.peer and not result.peer_ms:
        return f"skipped: no {result.peer}"
    return f"{number(result.over_peer())} x {result.peer}" if result.peer else ""


def by_gap(results: list[Result]) -> list[Result]:
    return sorted(results, key=lambda result: -(result.gap("cli") or float("inf")))


def line(name: str, contents: str, *cells: str) -> str:
    return f"{name:27}{contents:21}" + "".join(f"{cell:>8}" for cell in cells[:-1]) + f"  {cells[-1]}"


def heading() -> str:
    groups = f"{'':48}{'cold process, ms':>24}{'floor':>8}{'over its floor':>24}{'peak':>8}{'call alone, ms':>16}"
    names = "CLI", "C", "Python"
    return groups + "\n" + line("", "", *names, "ms", *names, "MB", *names[1:], "beside its peer")


def row(result: Result) -> str:
    figures = [result.cold.get(each) for each in INTERFACES] + [result.floor.get("cli")]
    figures += [result.gap(each) for each in INTERFACES] + [result.peak_mb.get("cli")]
    figures += [result.call.get(each) for each in INTERFACES[1:]]
    return line(f"{result.name}, {result.size}", result.contents, *map(number, figures), beside_peer(result))


def markdown(results: list[Result]) -> str:
    """A row for each subject, in the order of the huge inputs' gaps."""
    tiny = {result.name: result for result in results if result.size == "tiny"}
    rows = [["job", "huge input", "tiny", "huge", "peak, MB", "the call, beside its peer"], ["---"] * 6]
    for huge in by_gap([result for result in results if result.size == "huge"]):
        pair = tiny.get(huge.name), huge
        gaps = [", ".join(number(each.gap(name)) for name in INTERFACES) if each else "" for each in pair]
        rows.append([huge.name, huge.contents, *gaps, number(huge.peak_mb.get("cli")), beside_peer(huge)])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)
