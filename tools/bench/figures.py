# SPDX-License-Identifier: GPL-2.0
"""The figures that the sections print (see lib.sh), gathered into tables."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field

RECORD = re.compile(r"# (table|result)\|(.*)")

Row = dict[str, list[float]]


@dataclass
class Table:
    title: str
    lower_is_better: bool
    rows: dict[str, Row] = field(default_factory=dict)

    def advantage(self, row: Row, rival: str, column: str = "skiff") -> float | None:
        """Return how many times better than a rival skiff is."""
        if column not in row or rival not in row:
            return None
        ours, theirs = statistics.median(row[column]), statistics.median(row[rival])
        over, under = (theirs, ours) if self.lower_is_better else (ours, theirs)
        return over / under if under else None


def parse(lines: Iterable[str]) -> list[Table]:
    tables: dict[str, Table] = {}
    table = None
    for match in filter(None, map(RECORD.search, lines)):
        fields = match[2].split("|")
        if match[1] == "table":
            table = tables.setdefault(fields[1], Table(fields[1], fields[0] == "lower"))
        elif table:
            row, column, value = fields
            table.rows.setdefault(row, {}).setdefault(column, []).append(float(value))
    return [table for table in tables.values() if table.rows]


def short(value: float) -> str:
    """Spell a figure with three significant digits."""
    value = float(f"{value:.3g}")
    for suffix, unit, least in (("G", 1e9, 1e9), ("M", 1e6, 1e6), ("K", 1e3, 1e4)):
        if value >= least:
            return f"{value / unit:g}{suffix}"
    return f"{value:g}"
