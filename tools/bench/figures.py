# SPDX-License-Identifier: GPL-2.0
"""The figures that the sections print (see lib.sh), gathered into tables."""

import re
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

RECORD = re.compile(r"# (table|result)\|(.*)")

Row = dict[str, list[float]]


@dataclass
class Table:
    title: str
    lower_is_better: bool
    rows: dict[str, Row] = field(default_factory=dict)

    def advantage(self, column: str, rival: str) -> str:
        """Name the ratio that says how many times better a column is than its rival."""
        return f"{rival}/{column}" if self.lower_is_better else f"{column}/{rival}"


def ratio(row: Row, name: str) -> float | None:
    """For "a/b", divide the median of column a by that of column b."""
    over, _, under = name.partition("/")
    if over not in row or under not in row or not statistics.median(row[under]):
        return None
    return statistics.median(row[over]) / statistics.median(row[under])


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
    """Spell a figure with two significant digits."""
    return f"{Decimal(f'{value:.1e}'):,f}" if value else "0"
