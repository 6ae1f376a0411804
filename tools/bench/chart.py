# SPDX-License-Identifier: GPL-2.0
"""Draw a table as an SVG bar chart."""

import statistics
from html import escape

from figures import Table, ratio, short

COLOURS = {"skiff": "#0072b2", "provider": "#56b4e9", "rxe": "#d55e00", "tcp": "#999999"}
LABEL_WIDTH, BAR_WIDTH, WIDTH = 300, 400, 840
BAR_HEIGHT, GAP, TOP = 12, 10, 64


def _text(x: float, y: float, text: str, extra: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {extra}>{escape(text)}</text>'


def _bar(x: float, y: float, width: float, driver: str) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{BAR_HEIGHT - 1}" '
            f'fill="{COLOURS[driver]}"/>')


def suits(table: Table) -> bool:
    return all(row.keys() & COLOURS for row in table.rows.values())


def draw(table: Table) -> str:
    """Rows differ by orders of magnitude, so each has its own scale."""
    better = "Shorter" if table.lower_is_better else "Longer"
    parts = [_text(12, 24, table.title, 'font-size="16" font-weight="bold"'),
             _text(12, 46, f"{better} is better. Each row has its own scale.")]
    for index, driver in enumerate(COLOURS):
        x = LABEL_WIDTH + 85 * index
        parts += [_bar(x, 36, BAR_HEIGHT, driver), _text(x + 16, 46, driver)]

    y = TOP
    for name, row in table.rows.items():
        values = {driver: statistics.median(row[driver]) for driver in COLOURS if driver in row}
        middle = y + BAR_HEIGHT * len(values) / 2 + 4
        parts.append(_text(LABEL_WIDTH - 8, middle, name, 'text-anchor="end"'))
        for driver, value in values.items():
            width = BAR_WIDTH * value / (max(values.values()) or 1)
            label = short(value)
            if driver == "skiff" and (gain := ratio(row, table.advantage("skiff", "rxe"))):
                label += f" ({short(gain)}x against rxe)"
            parts += [_bar(LABEL_WIDTH, y, width, driver),
                      _text(LABEL_WIDTH + width + 4, y + 10, label, 'font-size="11"')]
            y += BAR_HEIGHT
        y += GAP
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
