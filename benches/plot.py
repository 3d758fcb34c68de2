"""Draws size against oracle calls as an SVG, one panel for each case, on logarithmic axes."""

import math
from html import escape

from reducers import Run

COLOURS = {
    "spirv-shrink": "#0b6bcb",
    "spirv-reduce": "#c2410c",
    "llvm-reduce-15": "#86b049",
    "llvm-reduce-22": "#15803d",
    "shrinkray": "#6b7280",
}
WIDTH, HEIGHT, LEFT, TOP, RIGHT, BOTTOM = 300, 230, 48, 28, 14, 40


def panel(case: str, runs: dict[str, Run]) -> str:
    most_calls = max(1000, *(run.calls for run in runs.values()))
    largest = max(1000, *(run.progress[0][1] for run in runs.values()))

    def x(calls: int) -> float:
        return round(LEFT + (WIDTH - LEFT - RIGHT) * math.log(max(calls, 1)) / math.log(most_calls), 1)

    def y(size: int) -> float:
        return round(
            HEIGHT - BOTTOM - (HEIGHT - TOP - BOTTOM) * math.log(max(size, 10) / 10) / math.log(largest / 10), 1
        )

    parts = [f'<text x="{LEFT}" y="18" font-weight="bold">{escape(case)}</text>']
    for tick in (10**power for power in range(7)):
        if tick <= most_calls:
            parts.append(f'<path d="M{x(tick)} {TOP}V{HEIGHT - BOTTOM}" stroke="#e5e7eb"/>')
            parts.append(f'<text x="{x(tick)}" y="{HEIGHT - BOTTOM + 14}" text-anchor="middle">{tick}</text>')
        if 10 <= tick <= largest:
            parts.append(f'<path d="M{LEFT} {y(tick)}H{WIDTH - RIGHT}" stroke="#e5e7eb"/>')
            parts.append(f'<text x="{LEFT - 4}" y="{y(tick) + 4}" text-anchor="end">{tick}</text>')
    parts.append(f'<text x="{(LEFT + WIDTH) / 2}" y="{HEIGHT - 10}" text-anchor="middle">oracle calls</text>')
    parts.append(f'<text transform="translate(11 {HEIGHT / 2}) rotate(-90)" text-anchor="middle">instructions</text>')
    for reducer, run in runs.items():
        steps = "".join(f"H{x(calls)}V{y(size)}" for calls, size in run.progress)
        line = f"M{LEFT} {y(run.progress[0][1])}{steps}H{x(run.calls)}"
        parts.append(f'<path d="{line}" fill="none" stroke-width="2" stroke="{COLOURS[reducer]}"/>')
        parts.append(f'<circle cx="{x(run.calls)}" cy="{y(run.progress[-1][1])}" r="3" fill="{COLOURS[reducer]}"/>')
    return "\n".join(parts)


def draw(cases: dict[str, dict[str, Run]]) -> str:
    panels = [
        f'<g transform="translate({WIDTH * index})">{panel(*case)}</g>' for index, case in enumerate(cases.items())
    ]
    reducers = dict.fromkeys(reducer for runs in cases.values() for reducer in runs)
    legend = [
        f'<text x="{LEFT + 100 * index}" y="{HEIGHT + 12}" font-weight="bold" fill="{COLOURS[reducer]}">{reducer}</text>'
        for index, reducer in enumerate(reducers)
    ]
    size = f'width="{WIDTH * len(cases)}" height="{HEIGHT + 22}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11"><rect {size} fill="white"/>'
    return "\n".join([head, *panels, *legend, "</svg>\n"])
