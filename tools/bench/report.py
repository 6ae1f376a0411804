#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Turn the output of the benchmark's sections into reStructuredText tables, and charts.

With --update, the figures also go into a page of the manual. There a table's caption names
the benchmark's table, and its first row and column choose what it shows.
"""

import argparse
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path

import chart
from figures import Row, Table, parse, ratio, short

Grid = list[list[str]]

RIVALS = (("skiff", "rxe"), ("provider", "rxe"), ("skiff", "tcp"), ("skiff_tcp", "tcp"))
OPERATION = re.compile(r"^(WRITE|SEND|READ) |, (WRITE|SEND|READ)$")
PAGE_TABLE = re.compile(r"^\.\. table:: (.*)\n\n(?:   .*\n)+", re.MULTILINE)


def _figure(values: list[float], spread: bool) -> str:
    figures = [short(pick(values)) for pick in (statistics.median, min, max)]
    # A section that counts in whole numbers has measured no decimal.
    if all(value.is_integer() for value in values):
        figures = [figure.removesuffix(".0") for figure in figures]
    median, least, most = figures
    return f"{median} ({least}-{most})" if spread and least != most else median


def _cell(row: Row, column: str, spread: bool = True) -> str:
    if column in row:
        return _figure(row[column], spread)
    value = ratio(row, column)
    return "" if value is None else short(value)


def _page_cell(table: Table, name: str, column: str) -> str:
    """A name without an operation stands for the rows of all operations together."""
    if name in table.rows:
        return _cell(table.rows[name], column)
    cells = [_cell(row, column, spread=False) for full_name, row in table.rows.items()
             if OPERATION.sub("", full_name) == name]
    if not all(cells):
        return ""
    return cells[0] if len(set(cells)) == 1 else " / ".join(cells)


def render(title: str, grid: Grid) -> str:
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    rule = "  ".join("=" * width for width in widths)
    head, *body = ("  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
                   for row in grid)
    lines = (f"   {line.rstrip()}\n" for line in (rule, head, rule, *body, rule))
    return f".. table:: {title}\n\n{''.join(lines)}"


def _whole_grid(table: Table) -> Grid:
    rows = table.rows.values()
    columns = list(dict.fromkeys(column for row in rows for column in row if column != "floor"))
    ratios = [*(table.advantage(*pair) for pair in RIVALS), "skiff/floor"]
    columns += [name for name in ratios if any(_cell(row, name) for row in rows)]
    return [["case", *columns], *([name, *(_cell(row, column) for column in columns)]
                                  for name, row in table.rows.items())]


def _page_grid(text: str) -> Grid:
    _, _, rule, *lines = text.splitlines()
    spans = [match.span() for match in re.finditer("=+", rule)]
    return [[line[start:end].strip() for start, end in spans] for line in lines if line != rule]


def update(page: str, tables: Sequence[Table]) -> str:
    """Cells that this run has not measured keep their figures."""
    by_title = {table.title: table for table in tables}

    def refill(match: re.Match[str]) -> str:
        if not (table := by_title.get(match[1])):
            return match[0]
        head, *body = grid = _page_grid(match[0])
        for row in body:
            for index, column in enumerate(head[1:], 1):
                if cell := _page_cell(table, row[0], column):
                    row[index] = cell
                elif row[index]:
                    print(f"not measured: {table.title}: {row[0]}: {column}", file=sys.stderr)
        return render(table.title, grid)

    return PAGE_TABLE.sub(refill, page)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, metavar="DIR", help="draw each table there")
    parser.add_argument("--update", type=Path, metavar="PAGE", help="refill that page's tables")
    args = parser.parse_args()
    tables = parse(sys.stdin.read().splitlines())
    if not tables:
        sys.exit("report.py: no figures in the input")
    for table in tables:
        print(render(table.title, _whole_grid(table)))
        if args.charts and chart.suits(table):
            name = "-".join(re.findall(r"[a-z0-9]+", table.title.lower()))
            (args.charts / f"{name}.svg").write_text(chart.draw(table))
    print('A column "a/b" is a divided by b. Repeated figures are: median (least-most).')
    if args.update:
        args.update.write_text(update(args.update.read_text(), tables))
    return 0


if __name__ == "__main__":
    sys.exit(main())
