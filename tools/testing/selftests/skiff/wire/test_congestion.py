# SPDX-License-Identifier: GPL-2.0
"""A scripted peer sends CNPs: they slow what the QP is sending, and nothing else."""

import re
import subprocess
import time

import peer as p
import pyverbs.enums as e
from ends import MTU, QKEY, A, wait_for

PACKETS = 16
SLOW_KBPS = 2000


class Congestion(p.Scripted):
    COUNTERS = ("rx_cnps",)

    def connect(self, transport):
        self.peer = p.Peer(self, 0, transport)
        self.end = self.peer.end
        self.psn = 0

    def detail(self, name):
        command = ["rdma", "-dd", "resource", "show", "qp", "link", f"{A.device}/1"]
        command = ["ip", "netns", "exec", A.namespace, *command, "lqpn", str(self.peer.qpn)]
        shown = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        return int(re.search(rf"drv_{name} (\d+)", shown)[1])

    def notify(self, peer):
        self.start_counting()
        peer.send(p.cnp())
        self.expect_counts(rx_cnps=1)

    def read(self):
        self.peer.send(p.read_request(self.psn, self.end.mr.buf, self.end.mr.rkey, PACKETS * MTU))
        self.psn += PACKETS
        for _ in range(PACKETS):
            self.peer.next()

    def post(self):
        qp = self.end.qp
        qp.wr_start()
        for _ in range(PACKETS):
            qp.wr_flags = e.IBV_SEND_SIGNALED
            qp.wr_send()
            if self.end.transport == "UD":
                qp.wr_set_ud_addr(self.end.ah, p.QPN, QKEY)
            qp.wr_set_sge(self.end.sge(0, MTU))
        qp.wr_complete()

    def send(self):
        self.post()
        for _ in range(PACKETS):
            self.peer.next()
            self.peer.completion()

    def expect_slowed(self, burst):
        """The limit only rises during a burst, so the one after it bounds its rate."""

        def is_slow():
            for _ in range(8):
                self.notify(self.peer)
                start = time.monotonic()
                burst()
            took, limit = time.monotonic() - start, self.detail("limit_kbps")
            if not 0 < limit <= SLOW_KBPS:
                return False
            self.assertLessEqual((PACKETS - 2) * MTU * 8 / 1000 / took, limit)
            return True

        burst()
        self.assertEqual(self.detail("limit_kbps"), 0)
        wait_for(is_slow, "a low limit")

    def test_read_responses_slow_and_the_idle_requester_does_not(self):
        self.connect("RC")
        window = self.detail("window")
        self.expect_slowed(self.read)
        self.assertEqual(self.detail("window"), window)

    def test_a_busy_requester_narrows_its_window(self):
        self.connect("RC")
        window = self.detail("window")
        self.post()
        self.peer.next()
        self.notify(self.peer)
        self.assertLess(self.detail("window"), window)

    def test_uc_slows(self):
        self.connect("UC")
        self.expect_slowed(self.send)

    def test_ud_slows(self):
        self.connect("UD")
        self.expect_slowed(self.send)

    def test_ud_heeds_only_its_destination(self):
        self.connect("UD")
        stranger = p.Peer(self, 0, "UD")
        stranger.qpn = self.peer.qpn
        for _ in range(3):
            self.send()
            self.notify(stranger)
        self.assertEqual(self.detail("limit_kbps"), 0)
