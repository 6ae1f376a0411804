# SPDX-License-Identifier: GPL-2.0
"""Guests start in the order of their arrival, and never too many."""

import tempfile
import threading
from pathlib import Path
from queue import Queue
from unittest import TestCase, mock

from riglib import slots

DEADLINE = 60


class Turns(TestCase):
    def test_a_waiting_pair_is_not_overtaken(self):
        events = Queue()
        queue = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (queue / "000000000001.2").touch()  # Left by a run that was killed.
        self.enterContext(mock.patch.multiple(slots, QUEUE=queue, SLOTS=2,
                                              say=lambda _: events.put("waits")))

        def arrive(name, guests):
            def visit():
                with slots.take(guests):
                    events.put(name)

            thread = threading.Thread(target=visit, daemon=True)
            thread.start()
            self.addCleanup(thread.join, DEADLINE)
            self.assertEqual(events.get(timeout=DEADLINE), "waits")

        with slots.take(1):
            arrive("pair", 2)
            arrive("single", 1)
        self.assertEqual([events.get(timeout=DEADLINE) for _ in range(2)], ["pair", "single"])
