# SPDX-License-Identifier: GPL-2.0
"""Check the driver's modules against an index of its symbols, which sparse's semind makes.

The fields of a struct that follow "/* private: */" belong to the header and to the .c
file of its name; after "/* private: mem/ */", to that directory. KUnit may see all.
"""

import graphlib
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

DEFINITION = 1 << 16  # U_DEF in semind.c
MEMBER, FUNCTION = ord("m"), ord("f")
PRIVATE = re.compile(r"\s*/\* private:\s*(\S*/)?\s*\*/")


class Mention(NamedTuple):
    file: str
    line: int
    symbol: str
    kind: int
    mode: int


def read_index(index: Path) -> list[Mention]:
    with closing(sqlite3.connect(index)) as database:
        return [Mention(*row) for row in database.execute(
            "SELECT DISTINCT name, line, symbol, kind, mode FROM semind JOIN file ON file = id")]


def _scope(mention: Mention, text: str) -> str | None:
    """Return how the names of the files that may use a field begin, if it is private."""
    for line in reversed(text.splitlines()[:mention.line]):
        if match := PRIVATE.match(line):
            return match[1] or mention.file.removesuffix("h")
        if line.startswith(("struct ", "union ")):
            break
    return None


def trespasses(mentions: Iterable[Mention], text_of: Callable[[str], str]) -> Iterator[str]:
    """Yield a complaint for each use of a private field from outside."""
    members = sorted(mention for mention in mentions if mention.kind == MEMBER)
    scopes = {member.symbol: _scope(member, text_of(member.file))
              for member in members if member.mode & DEFINITION}
    for member in members:
        scope = scopes.get(member.symbol)
        if scope and not member.file.startswith((scope, "tests/")):
            yield f"{member.file}:{member.line}: {member.symbol} is private to {scope}*"


def cycles(mentions: Iterable[Mention]) -> Iterator[str]:
    """Yield a complaint if files call each other, directly or not."""
    functions = [mention for mention in mentions if mention.kind == FUNCTION]
    homes: dict[str, set[str]] = {}
    for function in functions:
        if function.mode & DEFINITION:
            homes.setdefault(function.symbol, set()).add(function.file)
    calls: dict[str, set[str]] = {}
    for function in functions:
        files = homes.get(function.symbol, set())
        if function.mode and function.file not in files and len(files) == 1:
            calls.setdefault(function.file, set()).update(files)
    try:
        graphlib.TopologicalSorter(calls).prepare()
    except graphlib.CycleError as error:
        yield f"a cycle of calls: {' -> '.join(reversed(error.args[1]))}"
