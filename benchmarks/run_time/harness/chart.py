"""Draws a race as SVG: each workload's speed as a share of its limit, for thunderc and the fastest peer."""

import statistics

from harness.results import TITLES, Result

COLUMNS, ROW, MARGIN, HEADER = 3, 14, 12, 58
# The widths of a column's parts.
NAME, PLOT, RATIO = 164, 126, 50
COLUMN = NAME + PLOT + RATIO
# A longer bar is cut off here, and drawn with a point.
MAX_SHARE = 1.1
OURS, PEER, GRID = "#2b7bd6", "#e8912d", "#d0d7de"


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{words}</text>'


def bar(x: float, y: float, share: float, height: int, colour: str) -> str:
    length = min(share, MAX_SHARE) / MAX_SHARE * PLOT
    point = height / 2 if share > MAX_SHARE else 0
    outline = f"M{x},{y}h{length:.1f}l{point},{height / 2}l{-point},{height / 2}H{x}z"
    return f'<path d="{outline}" fill="{colour}"/>'


def row(x: int, y: int, result: Result) -> list[str]:
    left = x + NAME
    rules = [
        f'<path d="M{left + share / MAX_SHARE * PLOT:.1f},{y}v{ROW}" stroke="{GRID}"/>'
        for share in (0, 0.5, 1)
    ]
    return [
        *rules,
        text(left - 5, y + 10, result.name, 'text-anchor="end"'),
        bar(left, y + 2, result.share("thunderc") if result.ran else 0, 6, OURS),
        bar(left, y + 8, result.share(result.fastest_peer), 4, PEER),
        text(x + COLUMN - 14, y + 10, f"{result.ratio:.2f}x" if result.ran else "out", 'text-anchor="end"'),
    ]


def heading(suite: str, results: list[Result]) -> str:
    mean = statistics.geometric_mean([result.ratio for result in results if result.ran] or [1])
    return f"{TITLES[suite]}: {mean:.2f}x"


def draw(suites: dict[str, list[Result]]) -> str:
    lines: list[str | Result] = []
    for suite, results in suites.items():
        lines += [
            heading(suite, results),
            *sorted(results, key=lambda r: -r.share("thunderc") if r.ran else 0),
            "",
        ]
    lines.pop()
    rows = -(-len(lines) // COLUMNS)
    # A heading does not end a column.
    while any(isinstance(line, str) and line for line in lines[rows - 1 :: rows]):
        rows += 1
    width, height = COLUMNS * COLUMN + MARGIN, HEADER + (rows + 1) * ROW + MARGIN
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="11" fill="#1f2328">',
        f'<rect width="{width}" height="{height}" rx="6" fill="#fff"/>',
        text(MARGIN, 24, "Speed as a share of the hardware's limit", 'font-size="15" font-weight="bold"'),
        bar(MARGIN, 36, 0.15, 6, OURS),
        text(MARGIN + 24, 43, "thunderc"),
        bar(MARGIN + 84, 37, 0.15, 4, PEER),
        text(
            MARGIN + 108,
            43,
            "the fastest peer of each workload. Figures are speed-ups over it, and their geometric means.",
        ),
    ]
    for index, line in enumerate(lines):
        x, y = index // rows * COLUMN, HEADER + index % rows * ROW
        if isinstance(line, Result):
            parts += row(x, y, line)
        elif line:
            parts.append(text(x + NAME, y + 10, line, 'font-weight="bold"'))
        if index % rows == 0:
            for share in (0, 0.5, 1):
                at = x + NAME + share / MAX_SHARE * PLOT
                parts.append(text(at, height - MARGIN, f"{share:.0%}", 'text-anchor="middle" fill="#59636e"'))
    return "\n".join([*parts, "</svg>\n"])
