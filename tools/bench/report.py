#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Turn the output of the benchmark's sections into reStructuredText tables, and charts."""

import argparse
import re
import statistics
import sys
from pathlib import Path

import chart
from figures import Row, Table, parse, short


def _figure(values: list[float]) -> str:
    median = short(statistics.median(values))
    if min(values) == max(values):
        return median
    return f"{median} ({short(min(values))}-{short(max(values))})"


def _cells(table: Table, row: Row) -> dict[str, str]:
    cells = {column: _figure(values) for column, values in row.items() if column != "floor"}
    if against_rxe := table.advantage(row, "rxe"):
        cells["vs rxe"] = f"{against_rxe:.2f}"
    if with_provider := table.advantage(row, "rxe", "provider"):
        cells["provider vs rxe"] = f"{with_provider:.2f}"
    if against_tcp := table.advantage(row, "tcp"):
        cells["vs tcp"] = f"{against_tcp:.2f}"
    if over_tcp := table.advantage(row, "tcp", "skiff_tcp"):
        cells["skiff_tcp vs tcp"] = f"{over_tcp:.2f}"
    if against_floor := table.advantage(row, "floor"):
        cells["x floor"] = f"{1 / against_floor:.2f}"
    return cells


def render(table: Table) -> str:
    rows = {name: _cells(table, row) for name, row in table.rows.items()}
    columns = list(dict.fromkeys(column for cells in rows.values() for column in cells))
    grid = [["case", *columns]]
    grid += [[name, *(cells.get(column, "") for column in columns)] for name, cells in rows.items()]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    rule = "  ".join("=" * width for width in widths)
    lines = ["  ".join([cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]).rstrip()
             for cells in grid]
    return "\n".join([f"{table.title}:", "", rule, lines[0], rule, *lines[1:], rule, ""])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, metavar="DIR", help="draw each table there")
    args = parser.parse_args()
    tables = parse(sys.stdin.read().splitlines())
    if not tables:
        sys.exit("report.py: no figures in the input")
    for table in tables:
        print(render(table))
        if args.charts and chart.suits(table):
            name = "-".join(re.findall(r"[a-z0-9]+", table.title.lower()))
            (args.charts / f"{name}.svg").write_text(chart.draw(table))
    print('"vs" is how many times better skiff is. Repeated figures: median (least-most).')
    return 0


if __name__ == "__main__":
    sys.exit(main())
