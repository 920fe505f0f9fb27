"""Draws docs/scaling.svg from the tables in docs/performance.md."""

import math
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"
COLORS = ("#1f6fb2", "#c4501b", "#2c8a4a")
SIDE = 260
TOP = 44

Curve = list[tuple[float, float]]


def rows_under(heading: str) -> list[list[str]]:
    section = (DOCS / "performance.md").read_text().split(f"### {heading}\n")[1].split("\n#")[0]
    lines = [line for line in section.splitlines() if line.startswith("| `")]
    return [[cell.strip(" `") for cell in line.strip("|").split("|")] for line in lines]


def text(x: float, y: float, words: str, anchor: str = "middle", color: str = "#333") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{color}">{words}</text>'


def panel(left: int, title: str, axis: str, most: int, curves: dict[tuple[str, str, bool], Curve]) -> list[str]:
    """Curves go by their scene, their variant, and whether they are dashed."""

    def place(count: float, gain: float) -> tuple[float, float]:
        return left + SIDE * math.log(count, most), TOP + SIDE * (1 - math.log(max(gain, 1), most))

    def line(points: Curve, color: str, dashed: bool = False) -> str:
        path = " ".join("{:.1f},{:.1f}".format(*place(*point)) for point in points)
        dashes = ' stroke-dasharray="5 4"' if dashed else ""
        return f'<polyline points="{path}" fill="none" stroke="{color}" stroke-width="1.6"{dashes}/>'

    parts = [text(left + SIDE / 2, 24, title), text(left + SIDE / 2, TOP + SIDE + 38, axis)]
    for tick in (4**power for power in range(round(math.log(most, 4)) + 1)):
        x, y = place(tick, tick)
        parts += [line([(tick, 1), (tick, most)], "#e8e8e8"), line([(1, tick), (most, tick)], "#e8e8e8")]
        parts += [text(x, TOP + SIDE + 18, str(tick)), text(left - 8, y + 4, f"{tick}x", "end")]
    parts.append(line([(1, 1), (most, most)], "#bbb"))
    scenes = list(dict.fromkeys(scene for scene, _, _ in curves))
    for index, ((scene, variant, dashed), points) in enumerate(curves.items()):
        color = COLORS[scenes.index(scene)]
        label = f"{'╌╌' if dashed else '──'} {scene}, {variant}"
        parts += [line([(1, 1), *points], color, dashed), text(left + 8, TOP + 16 + 15 * index, label, "start", color)]
    return parts


def main() -> None:
    measured: dict[tuple[str, str, bool], Curve] = {}
    for scene, count, alone, even, auto, *_ in rows_under("Over partitions"):
        for variant, time in ("auto", auto), ("even", even):
            measured.setdefault((scene, variant, variant == "even"), []).append(
                (int(count), float(alone) / float(time))
            )
    forecast: dict[tuple[str, str, bool], Curve] = {}
    for scene, count, rendering, slow, fast in rows_under("Forecast"):
        if count == "1":
            alone = rendering
            continue
        for variant, time in ("100 Gbit/s", fast), ("10 Gbit/s", slow):
            key = (scene, variant, variant == "10 Gbit/s")
            forecast.setdefault(key, []).append((int(count), float(alone) / float(time)))
    parts = panel(50, "Measured, on one H200", "partitions of 8 multiprocessors", 16, measured)
    parts += panel(390, "Forecast, from a simulation", "GPUs", 256, forecast)
    frame = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 680 356" font-family="sans-serif" font-size="12">'
    (DOCS / "scaling.svg").write_text(
        "\n".join([frame, '<rect width="680" height="356" fill="#fff"/>', *parts, "</svg>\n"])
    )


if __name__ == "__main__":
    main()
