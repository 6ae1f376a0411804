# SPDX-License-Identifier: GPL-2.0
"""Whole connections with clients that have the habits seen in captures of RDMA adapters.

All of them set MigReq and ECT, and send no UDP checksum.
"""

import struct
import unittest

import pyverbs.enums as e
import tap as t
from adapter import PSN_MASK, Adapter, Habits, Packet
from ends import IS_SKIFF, MTU, A, wait_for

OUR_FIRST_PSN, THEIR_FIRST_PSN = 0, 0x6AF7E4
COMM_ID, PORT = 0x1D2C3B4A, 18700
ADDRESS, KEY = 0x3_9F42_E000, 0x1942  # of the client's memory, which is only named
IMMEDIATE = (1).to_bytes(4)
DATA = bytes(range(251)) * 17
READS = 16
ERRORS = ("rx_bad_icrc", "rx_malformed", "rx_bad_request", "rx_wrong_peer", "tx_sequence_naks")


def connection_request(qpn):
    """A REQ of rdma_cm's over IPv4, for an MTU of 1024."""
    data = struct.pack("!I4xQQ8x", COMM_ID, 0x0106 << 16 | PORT, 0x0200_00FF_FE00_0001)
    timeouts = 20 << 3 | 1, THEIR_FIRST_PSN << 8 | 20 << 3 | 7
    data += struct.pack("!4I", qpn << 8 | READS, READS, *timeouts)
    data += struct.pack("!HBBHH32x", 0xFFFF, e.IBV_MTU_1024 << 4 | 7, 15 << 4, 0xFFFF, 0xFFFF)
    data += struct.pack("!IBBBB44x", 0, 0, 64, 0, 19 << 3)
    return data + struct.pack("!BBH32x", 0, 4 << 4, 50000)


@unittest.skipUnless(IS_SKIFF, "needs skiff's counters")
class Client:
    def setUp(self):
        self.errors = [A.counter(name) for name in ERRORS]
        self.adapter = Adapter(self, self.habits)
        self.end, self.qp = self.adapter.end, self.adapter.end.qp
        self.psn, self.their_psn = OUR_FIRST_PSN, THEIR_FIRST_PSN
        self.msn = self.their_msn = 0

    def tearDown(self):
        self.assertEqual([A.counter(name) for name in ERRORS], self.errors, ERRORS)

    def request(self, parts):
        """Only the last packet asks for an ACK."""
        for index, (opcode, body) in enumerate(parts, 1):
            self.adapter.send(Packet(opcode, self.psn, body, index == len(parts)))
            self.psn += 1
        self.their_msn += 1

    def expect_answer(self, opcode, data=b""):
        while (packet := self.adapter.next()).psn != (self.psn - 1) & PSN_MASK:
            self.assertEqual((packet.opcode, packet.body[0] >> 5), (t.ACK, 0))
        self.assertEqual((packet.opcode, packet.body[0] >> 5), (opcode, 0))
        self.assertEqual(packet.body[1:], self.their_msn.to_bytes(3) + data)

    def expect_request(self, parts, opcode=t.ACK, data=b""):
        """Answer what has been posted, with one packet."""
        for part in parts:
            packet = self.adapter.next()
            self.assertEqual((packet.opcode, packet.body, packet.psn), (*part, self.their_psn))
            self.their_psn += 1
        self.msn += 1
        aeth = struct.pack("!I", self.habits.credits << 24 | self.msn)
        self.adapter.send(Packet(opcode, packet.psn, aeth + data))
        self.end.completion()

    def post(self, length, operation, *arguments):
        self.qp.wr_start()
        self.qp.wr_flags = e.IBV_SEND_SIGNALED
        operation(*arguments)
        self.qp.wr_set_sge(self.end.sge(0, length))
        self.qp.wr_complete()
        return self.end.memory()[:length]

    def client_sends(self, length, immediate=b""):
        ends = (t.SEND_LAST_IMM, t.SEND_ONLY_IMM) if immediate else (t.SEND_LAST, t.SEND_ONLY)
        self.end.post_receive(0, length)
        opcodes = t.SEND_FIRST, t.SEND_MIDDLE, *ends
        self.request(t.segments(DATA[:length], opcodes, tail=immediate))
        self.expect_answer(t.ACK)
        self.assertEqual(self.end.completion().byte_len, length)
        self.assertEqual(self.end.memory()[:length], DATA[:length])

    def client_writes_and_reads(self, length):
        reth = t.reth(self.end.mr.buf + 5, self.end.mr.rkey, length)
        self.request([(t.WRITE_ONLY, reth + DATA[:length])])
        self.expect_answer(t.ACK)
        self.request([(t.READ_REQUEST, reth)])
        self.expect_answer(t.READ_ONLY, DATA[:length])

    def server_sends(self, length):
        self.expect_request([(t.SEND_ONLY, self.post(length, self.qp.wr_send))])

    def server_reads_and_writes(self):
        """As an NVMe-oF target does."""
        self.post(MTU, self.qp.wr_rdma_read, KEY, ADDRESS)
        self.expect_request([(t.READ_REQUEST, t.reth(ADDRESS, KEY, MTU))], t.READ_ONLY, DATA[-MTU:])
        self.assertEqual(self.end.memory()[:MTU], DATA[-MTU:])
        data = self.post(4 * MTU, self.qp.wr_rdma_write, KEY, ADDRESS)
        opcodes = t.WRITE_FIRST, t.WRITE_MIDDLE, t.WRITE_LAST, t.WRITE_ONLY
        self.expect_request(t.segments(data, opcodes, t.reth(ADDRESS, KEY, len(data))))

    def talk(self):
        self.client_sends(64)
        self.server_sends(16)
        self.client_writes_and_reads(22)
        self.server_sends(16)
        self.client_sends(4 * MTU + 64)
        self.client_sends(2 * MTU, IMMEDIATE)
        self.client_sends(141, IMMEDIATE)
        self.server_reads_and_writes()

    def test_through_the_connection_manager(self):
        reply = self.adapter.connect(connection_request(self.adapter.qpn))
        self.assertEqual(reply[4:8], COMM_ID.to_bytes(4))
        self.assertEqual(reply[12:15], self.qp.qp_num.to_bytes(3))
        self.psn = int.from_bytes(reply[20:23])
        self.talk()
        self.assertEqual(self.adapter.disconnect()[:8], reply[:8])

    def test_cnp(self):
        self.adapter.connect_by_hand(self.psn, self.their_psn)
        self.server_sends(16)
        before = A.counter("rx_cnps")
        self.adapter.send_cnp()
        wait_for(lambda: A.counter("rx_cnps") == before + 1, "the CNP")
        self.talk()


class ConnectX5(Client, unittest.TestCase):
    """Its IPv4 ID has nothing to do with the PSN. Its ACKs may give no credit at all."""

    habits = Habits(source_port=0xF7C7, ip_id_step=1, tos=0x02, credits=0)


class MellanoxWithManyQps(Client, unittest.TestCase):
    """Other QPs' packets take IPv4 IDs from the same counter. One such adapter sets ECT(1)."""

    habits = Habits(source_port=0xC000, ip_id_step=9, tos=0x01, credits=9)


class Huawei(Client, unittest.TestCase):
    """Its ID is 0, its source port is its QP number, and requests have a reserved bit."""

    habits = Habits(source_port=72, ip_id_step=0, tos=0x02, credits=6, request_flags=0x10)
