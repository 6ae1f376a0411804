# SPDX-License-Identifier: GPL-2.0
"""Count the results in KTAP, and notice those that are missing."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

LINE = re.compile(
    r"(?P<indent> *)(?:(?P<header>K?TAP version \d+)|1\.\.(?P<plan>\d+)(?P<remark>.*)"
    r"|(?P<verdict>ok|not ok) \d+\b *(?P<name>.*))"
)
# KUnit gives no plan for the parameters of a case, which are this deep.
UNPLANNED_DEPTH = 3


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed,
                     self.skipped + other.skipped)

    def __len__(self) -> int:
        return self.passed + len(self.failed) + len(self.skipped)

    def __str__(self) -> str:
        return "\n".join([
            *(f"skipped: {name}" for name in self.skipped),
            *(f"FAILED: {name}" for name in self.failed),
            f"{self.passed} passed, {len(self.failed)} failed, {len(self.skipped)} skipped"])

    def within(self, where: str) -> "Tally":
        return Tally(self.passed, [f"{where}: {name}" for name in self.failed],
                     [f"{where}: {name}" for name in self.skipped])

    @property
    def status(self) -> int:
        return int(bool(self.failed) or not self)


@dataclass
class _Level:
    indent: int
    plan: int | None = None
    results: int = 0
    tally: Tally = field(default_factory=Tally)

    def close(self, depth: int) -> Tally:
        if self.plan is None and depth < UNPLANNED_DEPTH:
            self.tally.failed.append("the report has no plan")
        elif self.plan not in (None, self.results):
            self.tally.failed.append(f"{self.results} results of {self.plan}")
        return self.tally


def _result(verdict: str, name: str, inner: Tally) -> Tally:
    """A result that sums up others counts only if it says something that they do not."""
    if verdict == "not ok":
        return inner if inner.failed else inner + Tally(failed=[name])
    if inner:
        return inner
    # An expected failure is listed with the skips: neither has shown that anything works.
    return Tally(skipped=[name]) if re.search("# (SKIP|XFAIL)", name.upper()) else Tally(passed=1)


def count(lines: Iterable[str]) -> Tally:
    levels = [_Level(0)]

    def close_beyond(indent: int) -> Tally:
        tally = Tally()
        while levels[-1].indent > indent:
            tally = levels.pop().close(len(levels) + 1) + tally
        return tally

    for match in filter(None, map(LINE.match, lines)):
        indent = len(match["indent"])
        inner = close_beyond(indent)
        if levels[-1].indent < indent:
            levels.append(_Level(indent))
        level = levels[-1]
        if match["verdict"]:
            level.results += 1
            level.tally += _result(match["verdict"], match["name"], inner)
            continue
        level.tally += inner
        if match["plan"]:
            level.plan = int(match["plan"])
            if not level.plan and "# SKIP" not in match["remark"].upper():
                level.tally.failed.append("no results")
        elif level.results:  # One report follows another.
            levels[-1] = _Level(indent, tally=level.close(len(levels)))
    unfinished = close_beyond(0)
    return levels[0].close(1) + unfinished
