# SPDX-License-Identifier: GPL-2.0
"""Each operation puts exactly the packets on the wire that the specification names."""

import struct
import unittest

import pyverbs.enums as e
import tap as t
from ends import FIRST_PSN, IS_SKIFF, MTU, QKEY, A, B, connected_ends
from pyverbs.mr import MW, MWBindInfo

FROM, TO = 101, 203  # offsets in the requester's and the responder's buffer
WORD = 64  # an aligned one, for atomics
IMMEDIATE = 0xA1B2C3D4
# One packet, and enough for a train of middle packets. Both need padding.
LENGTHS = (61, 4 * MTU + 2)


def patched(memory, offset, data):
    return memory[:offset] + data + memory[offset + len(data) :]


class Conversation:
    """Requests from a to b, one at a time, and the packets that each must cause.

    A slow machine may retransmit at any time. So packets from before the
    expected PSN are skipped, once their outer layers have been checked.
    """

    def __init__(self, case, transport):
        self.case = case
        self.a, self.b = connected_ends(case, transport, case.version)
        self.requests = t.Tap(case, self.a, self.b, case.udp_checksum)
        self.replies = t.Tap(case, self.b, self.a, case.udp_checksum)
        self.qp = self.a.qp
        self.base = t.TRANSPORT_BASE[transport]
        self.psn = FIRST_PSN
        self.msn = 0

    def start(self, flags=0):
        self.before = self.a.memory(), self.b.memory()
        self.qp.wr_start()
        self.qp.wr_flags = e.IBV_SEND_SIGNALED | flags

    def finish(self, offset=None, length=0):
        if offset is not None:
            self.qp.wr_set_sge(self.a.sge(offset, length))
        self.qp.wr_complete()
        self.a.completion()
        self.msn += 1

    def packet(self, tap, index):
        psn = (self.psn + index) & 0xFFFFFF
        while (ahead := ((seen := tap.next()).bth.psn - psn) & 0xFFFFFF) != 0:
            self.case.assertGreater(ahead, 0x800000, f"PSN {psn:#x} is missing")
        return seen

    def expect_requests(self, packets, solicited=False):
        for index, (opcode, body) in enumerate(packets):
            seen = self.packet(self.requests, index)
            self.case.assertEqual((seen.bth.opcode, seen.body), (self.base + opcode, body))
            last = index == len(packets) - 1
            self.case.assertEqual(seen.bth.solicited, solicited and last)

    def expect_reply(self, index, opcode, data=b""):
        seen = self.packet(self.replies, index)
        body = seen.body
        if opcode != t.READ_MIDDLE:
            aeth, body = int.from_bytes(body[:4]), body[4:]
            self.case.assertEqual(aeth >> 29, 0, "the syndrome is not an ACK")
            # A READ may count as complete from its first response or its last.
            msns = [self.msn] + [self.msn - 1] * (opcode == t.READ_FIRST)
            self.case.assertIn(aeth & 0xFFFFFF, msns)
        self.case.assertEqual((seen.bth.opcode, body), (self.base + opcode, data))

    def expect_message(self, packets, solicited=False):
        self.expect_requests(packets, solicited)
        if self.a.transport in ("RC", "XRC"):
            self.expect_reply(len(packets) - 1, t.ACK)
        self.psn += len(packets)

    def expect_memory(self, at_a=(0, b""), at_b=(0, b"")):
        self.case.assertEqual(self.a.memory(), patched(self.before[0], *at_a))
        self.case.assertEqual(self.b.memory(), patched(self.before[1], *at_b))

    def bind_window(self):
        window = self.window = MW(self.b.pd, e.IBV_MW_TYPE_2)
        key = window.rkey ^ 1
        info = MWBindInfo(self.b.mr, self.b.mr.buf, 64, e.IBV_ACCESS_REMOTE_READ)
        self.b.qp.wr_start()
        self.b.qp.wr_flags = e.IBV_SEND_SIGNALED
        self.b.qp.wr_bind_mw(window, key, info)
        self.b.qp.wr_complete()
        self.b.completion()
        return key

    def send(self, length, kind="plain"):
        self.b.post_receive(TO, length)
        self.start(e.IBV_SEND_SOLICITED)
        if kind == "immediate":
            self.qp.wr_send_imm(IMMEDIATE)
            ends, tail = (t.SEND_LAST_IMM, t.SEND_ONLY_IMM), IMMEDIATE.to_bytes(4)
        elif kind == "invalidate":
            key = self.bind_window()
            self.qp.wr_send_inv(key)
            ends, tail = (t.SEND_LAST_INV, t.SEND_ONLY_INV), key.to_bytes(4)
        else:
            self.qp.wr_send()
            ends, tail = (t.SEND_LAST, t.SEND_ONLY), b""
        self.finish(FROM, length)
        self.case.assertEqual(self.b.completion().byte_len, length)
        data = self.before[0][FROM : FROM + length]
        opcodes = (t.SEND_FIRST, t.SEND_MIDDLE, *ends)
        self.expect_message(t.segments(data, opcodes, tail=tail), solicited=True)
        self.expect_memory(at_b=(TO, data))

    def write(self, length, immediate):
        address, key = self.b.mr.buf + TO, self.b.mr.rkey
        self.start()
        if immediate:
            self.b.post_receive(0, 1)
            self.qp.wr_rdma_write_imm(key, address, IMMEDIATE)
            ends, tail = (t.WRITE_LAST_IMM, t.WRITE_ONLY_IMM), IMMEDIATE.to_bytes(4)
        else:
            self.qp.wr_rdma_write(key, address)
            ends, tail = (t.WRITE_LAST, t.WRITE_ONLY), b""
        self.finish(FROM, length)
        data = self.before[0][FROM : FROM + length]
        opcodes = (t.WRITE_FIRST, t.WRITE_MIDDLE, *ends)
        self.expect_message(t.segments(data, opcodes, t.reth(address, key, length), tail))
        if immediate:
            self.b.completion()
        t.wait_for(lambda: self.b.memory()[TO : TO + length] == data, "the data")
        self.expect_memory(at_b=(TO, data))

    def read(self, length):
        address, key = self.b.mr.buf + TO + MTU, self.b.mr.rkey
        self.start()
        self.qp.wr_rdma_read(key, address)
        self.finish(FROM, length)
        data = self.before[1][TO + MTU : TO + MTU + length]
        self.expect_requests([(t.READ_REQUEST, t.reth(address, key, length))])
        opcodes = (t.READ_FIRST, t.READ_MIDDLE, t.READ_LAST, t.READ_ONLY)
        packets = t.segments(data, opcodes)
        for index, (opcode, part) in enumerate(packets):
            self.expect_reply(index, opcode, part)
        self.psn += len(packets)
        self.expect_memory(at_a=(FROM, data))

    def atomic(self, opcode):
        address, key = self.b.mr.buf + WORD, self.b.mr.rkey
        operand = 0x0102030405060708
        self.start()
        (old,) = struct.unpack_from("=Q", self.before[1], WORD)
        if opcode == t.COMPARE_SWAP:
            self.qp.wr_atomic_cmp_swp(key, address, old, operand)
            new, compare = operand, old
        else:
            self.qp.wr_atomic_fetch_add(key, address, operand)
            new, compare = (old + operand) % 2**64, 0
        self.finish(WORD, 8)
        header = struct.pack("!QIQQ", address, key, operand, compare)
        self.expect_requests([(opcode, header)])
        self.expect_reply(0, t.ATOMIC_ACK, old.to_bytes(8))
        self.psn += 1
        self.expect_memory((WORD, struct.pack("=Q", old)), (WORD, struct.pack("=Q", new)))

    def atomic_write(self):
        address, key = self.b.mr.buf + WORD, self.b.mr.rkey
        data = b"8 bytes!"
        self.start()
        self.qp.wr_atomic_write(key, address, data)
        self.finish()
        self.expect_requests([(t.ATOMIC_WRITE, t.reth(address, key, 8) + data)])
        self.expect_reply(0, t.READ_ONLY)
        self.psn += 1
        self.expect_memory(at_b=(WORD, data))

    def flush(self):
        address, key = self.b.mr.buf + TO, self.b.mr.rkey
        self.start()
        self.qp.wr_flush(key, address, 100, e.IBV_FLUSH_GLOBAL, e.IBV_FLUSH_MR)
        self.finish()
        feth = (e.IBV_FLUSH_MR << 4 | e.IBV_FLUSH_GLOBAL).to_bytes(4)
        self.expect_requests([(t.FLUSH, feth + t.reth(address, key, 100))])
        self.expect_reply(0, t.READ_ONLY)
        self.psn += 1
        self.expect_memory()

    def datagram(self, length, immediate):
        self.b.post_receive(TO, 40 + length)
        self.start()
        header = struct.pack("!II", QKEY, self.qp.qp_num)
        if immediate:
            self.qp.wr_send_imm(IMMEDIATE)
            opcode, header = t.SEND_ONLY_IMM, header + IMMEDIATE.to_bytes(4)
        else:
            self.qp.wr_send()
            opcode = t.SEND_ONLY
        self.qp.wr_set_ud_addr(self.a.ah, self.b.qp.qp_num, QKEY)
        self.finish(FROM, length)
        self.case.assertEqual(self.b.completion().byte_len, 40 + length)
        data = self.before[0][FROM : FROM + length]
        self.expect_message([(opcode, header + data)])
        grh = self.b.memory()[TO : TO + 40]
        self.expect_memory(at_b=(TO, grh + data))


class Sent:
    version = 4
    offloads = True
    udp_checksum = True

    def setUp(self):
        if not self.udp_checksum and not IS_SKIFF:
            self.skipTest("only skiff has udp_checksum")
        for host in (A, B):
            host.set_offloads(self.offloads)
            host.set_udp_checksum(self.udp_checksum)

    def sends_and_writes(self, talk):
        for length in LENGTHS:
            talk.send(length)
            talk.send(length, "immediate")
            talk.write(length, immediate=False)
            talk.write(length, immediate=True)

    def test_rc(self):
        talk = Conversation(self, "RC")
        self.sends_and_writes(talk)
        for length in LENGTHS:
            talk.send(length, "invalidate")
            talk.read(length)
        talk.atomic(t.COMPARE_SWAP)
        talk.atomic(t.FETCH_ADD)
        talk.atomic_write()
        talk.flush()

    def test_uc(self):
        talk = Conversation(self, "UC")
        self.sends_and_writes(talk)
        self.assertIsNone(talk.replies.poll())

    def test_ud(self):
        talk = Conversation(self, "UD")
        talk.datagram(61, immediate=False)
        talk.datagram(MTU, immediate=True)
        self.assertIsNone(talk.replies.poll())


class IPv4(Sent, unittest.TestCase):
    pass


class IPv4WithoutOffloads(IPv4):
    offloads = False


class IPv4WithoutUdpChecksum(IPv4):
    udp_checksum = False


class IPv6(Sent, unittest.TestCase):
    version = 6


class IPv6WithoutOffloads(IPv6):
    offloads = False


class IPv6WithoutUdpChecksum(IPv6):
    udp_checksum = False
