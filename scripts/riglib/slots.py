# SPDX-License-Identifier: GPL-2.0
"""A first come, first served limit on the guests that run on this machine.

A run draws a ticket: a file, named by its place and its number of guests, that
it keeps locked. It starts when it fits beside all the earlier tickets. A ticket
that nobody has locked belongs to a run that was killed.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skiffrun.util import pause, say

from .util import CACHE, lock

SLOTS = max(2, len(os.sched_getaffinity(0)))
QUEUE = CACHE / "queue"


def _tickets() -> list[Path]:
    for ticket in QUEUE.iterdir():
        with open(ticket) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
        ticket.unlink()
    return sorted(QUEUE.iterdir())


def _guests_before(mine: Path) -> int:
    with lock("queue"):
        return sum(int(ticket.suffix[1:]) for ticket in _tickets() if ticket < mine)


@contextmanager
def take(guests: int) -> Iterator[None]:
    QUEUE.mkdir(exist_ok=True)
    with lock("queue"):
        last = max((int(ticket.stem) for ticket in _tickets()), default=0)
        mine = QUEUE / f"{last + 1:012}.{guests}"
        file = mine.open("w")
        fcntl.flock(file, fcntl.LOCK_EX)
    with file:
        if (before := _guests_before(mine)) + guests > SLOTS:
            say(f"waiting for a turn, behind {before} guest(s)")
        while _guests_before(mine) + guests > SLOTS:
            pause(0.3)
        yield
