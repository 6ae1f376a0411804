# SPDX-License-Identifier: GPL-2.0
"""XRC is RC with opcodes of its own, and an XRCETH after the BTH of every request."""

import os
import unittest

import pyverbs.enums as e
import tap as t
import test_sent
from ends import FIRST_PSN, MTU, A, B, connected_ends, wait_for
from scapy.contrib.roce import BTH

XRC = t.TRANSPORT_BASE["XRC"]
NAK_INVALID = 0x61


def xrceth(srq):
    return srq.get_srq_num().to_bytes(4)


class Conversation(test_sent.Conversation):
    def finish(self, offset=None, length=0):
        self.qp.wr_set_xrc_srqn(self.b.srq.get_srq_num())
        super().finish(offset, length)

    def expect_requests(self, packets, solicited=False):
        header = xrceth(self.b.srq)
        super().expect_requests([(opcode, header + body) for opcode, body in packets], solicited)


@unittest.skipUnless(os.environ.get("PROVIDER") == "skiff", "XRC needs PROVIDER=skiff")
class Xrc(unittest.TestCase):
    version = 4
    udp_checksum = True

    def test_sent(self):
        for host in (A, B):
            host.set_offloads(True)
            host.set_udp_checksum(True)
        talk = Conversation(self, "XRC")
        for length in test_sent.LENGTHS:
            talk.send(length)
            talk.send(length, "immediate")
            talk.write(length, immediate=False)
            talk.write(length, immediate=True)
            talk.read(length)
        talk.atomic(t.COMPARE_SWAP)
        talk.atomic(t.FETCH_ADD)

    def inject(self, tap, opcode, body, index=0, ackreq=0):
        qpn = tap.receiver.qp.qp_num
        bth = BTH(opcode=XRC + opcode, dqpn=qpn, psn=FIRST_PSN + index, ackreq=ackreq)
        tap.inject(tap.build(bth, body))

    def test_reserved_bits_are_ignored(self):
        a, b = connected_ends(self, "XRC", self.version)
        b.post_receive(0, 4)
        self.inject(t.Tap(self, a, b), t.SEND_ONLY, b"\xff" + xrceth(b.srq)[1:] + b"data")
        self.assertEqual(b.completion().byte_len, 4)
        self.assertEqual(b.memory()[:4], b"data")

    def test_message_that_changes_its_srq(self):
        a, b = connected_ends(self, "XRC", self.version)
        requests, replies, other = t.Tap(self, a, b), t.Tap(self, b, a), b.create_srq()
        before = b.memory()
        b.post_receive(0, 2 * MTU)
        self.inject(requests, t.SEND_FIRST, xrceth(b.srq) + bytes(MTU))
        wait_for(lambda: b.memory()[:MTU] == bytes(MTU), "the first packet")
        self.inject(requests, t.SEND_LAST, xrceth(other) + bytes(MTU), index=1, ackreq=1)
        seen = replies.next()
        got = seen.bth.opcode, seen.bth.psn, seen.body[0]
        self.assertEqual(got, (XRC + t.ACK, FIRST_PSN + 1, NAK_INVALID))
        wc = wait_for(lambda: b.cq.poll(1)[1], "the receive")[0]
        self.assertEqual(wc.status, e.IBV_WC_WR_FLUSH_ERR)
        self.assertEqual(b.memory()[MTU:], before[MTU:])

    def test_request_to_an_initiator(self):
        a, b = connected_ends(self, "XRC", self.version)
        count = A.counter("rx_wrong_transport")
        self.inject(t.Tap(self, b, a), t.SEND_ONLY, xrceth(b.srq), ackreq=1)
        wait_for(lambda: A.counter("rx_wrong_transport") > count, "the drop")
        self.assertEqual(a.qp.query(e.IBV_QP_STATE)[0].qp_state, e.IBV_QPS_RTS)
