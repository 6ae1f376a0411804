# SPDX-License-Identifier: GPL-2.0
"""A scripted requester leaves gaps and repeats itself: what is answered, executed and held?"""

import ctypes
import struct
from dataclasses import replace

import peer as p
import pyverbs.enums as e
import tap as t
from ends import MTU, RNR_TIMER, A, generator

BASE = 0x345678
WINDOW = 16384
DEVICE_EARLY_BYTES = 32 << 20


def send(psn, data):
    return p.Packet(t.SEND_ONLY, psn, data, ack_request=True)


class Responder(p.Scripted):
    COUNTERS = (
        "qp_errors",
        "rx_duplicate",
        "rx_kept_early",
        "rx_no_receive",
        "rx_out_of_sequence",
        "rx_overflow",
        "tx_rnr_naks",
        "tx_sequence_naks",
    )

    def connect(self, base=BASE):
        self.peer = p.Peer(self, base)
        self.end = self.peer.end
        self.target = self.end.mr.buf, self.end.mr.rkey
        self.last_ack = None
        self.start_counting()

    def request(self, *packets, responses):
        """After a gap or a duplicate, the latest ACK may be repeated at any time."""
        self.peer.send(*packets)
        for expected in responses:
            while (packet := self.peer.next()) != expected and packet == self.last_ack:
                pass
            self.assertEqual(packet, expected)
            if packet == p.ack(packet.psn):
                self.last_ack = packet

    def expect_memory(self, data):
        self.assertEqual(self.end.memory()[: len(data)], data)

    def expect_receives(self, *lengths):
        for length in lengths:
            wc = self.peer.completion()
            self.assertEqual((wc.status, wc.byte_len), (e.IBV_WC_SUCCESS, length))
        self.assertEqual(self.end.cq.poll(1)[0], 0, "a completion too many")

    @p.repeated_if("rx_out_of_sequence")
    def test_each_gap_gets_one_nak_and_needs_one_packet(self, base=BASE):
        self.connect(base)
        before, data = self.end.memory(), generator.randbytes(7 * MTU)
        write = p.write_request(0, *self.target, data)
        self.request(*(write[i] for i in (0, 2, 3, 3, 6, 5)), responses=[p.sequence_nak(1)])
        self.expect_memory(data[:MTU] + before[MTU:])
        self.request(replace(write[1], ack_request=True), responses=[p.sequence_nak(4)])
        self.request(replace(write[4], ack_request=True), responses=[p.ack(6)])
        self.expect_memory(data)
        self.expect_counts(rx_kept_early=4, rx_duplicate=1, tx_sequence_naks=2)

    @p.repeated_if("rx_out_of_sequence")
    def test_a_gap_that_is_passed_again_gets_another_nak(self):
        self.connect()
        first, *rest = (p.empty_write(psn) for psn in range(4))
        for _ in range(3):
            self.request(*rest, responses=[p.sequence_nak(0)])
        self.request(first, responses=[p.ack(3)])
        self.expect_counts(rx_kept_early=3, rx_duplicate=6, tx_sequence_naks=3)

    def test_a_write_behind_responses_holds_up_no_ack(self):
        """A qdisc that holds the responses stands for a very long READ."""
        self.connect()
        qp, data = self.end.qp, generator.randbytes(MTU)
        qp.wr_start()
        qp.wr_flags = e.IBV_SEND_SIGNALED
        qp.wr_rdma_write(0, 0)
        qp.wr_set_sge(self.end.sge(0, 64))
        qp.wr_complete()
        self.peer.next()

        before = self.end.memory()
        reads = [p.read_request(32 * i, *self.target, 32 * MTU) for i in range(4)]
        with A.nic_stopped():
            self.peer.send(*reads, *p.write_request(128, *self.target, data), p.ack(0))
            self.assertEqual(self.peer.completion().status, e.IBV_WC_SUCCESS)
            self.expect_memory(before)
        p.wait_for(lambda: self.end.memory()[:MTU] == data, "the WRITE", p.PATIENCE)

    def test_rnr_nak_drops_what_follows_in_silence(self):
        self.connect()
        first, second = send(0, b"first"), send(1, b"second")
        for _ in range(2):
            self.request(first, second, responses=[p.rnr_nak(0, RNR_TIMER)])
        self.expect_counts(rx_no_receive=2, tx_rnr_naks=2, rx_out_of_sequence=2)

        self.end.post_receive(0, 5)
        self.end.post_receive(5, 6)
        self.request(first, responses=[p.ack(0)])
        self.expect_receives(5)
        self.request(second, responses=[p.ack(1)])
        self.expect_receives(6)
        self.expect_memory(b"firstsecond")
        self.expect_counts(rx_no_receive=2, tx_rnr_naks=2, rx_out_of_sequence=2)

    def test_duplicate_send_takes_no_receive(self):
        self.connect()
        self.end.post_receive(0, 5)
        self.end.post_receive(5, 6)
        self.request(send(0, b"first"), responses=[p.ack(0)])
        self.request(send(0, b"again"), responses=[p.ack(0)])
        self.request(send(1, b"second"), responses=[p.ack(1)])
        self.expect_receives(5, 6)
        self.expect_memory(b"firstsecond")
        self.expect_counts(rx_duplicate=1)

    def test_duplicate_write_is_not_placed_and_gets_the_latest_ack(self, base=BASE):
        self.connect(base)
        old, new = generator.randbytes(2 * MTU), generator.randbytes(2 * MTU)
        self.request(*p.write_request(0, *self.target, old), responses=[p.ack(1)])
        self.request(*p.write_request(2, *self.target, new), responses=[p.ack(3)])
        self.last_ack = None
        self.request(*p.write_request(0, *self.target, old), responses=[p.ack(3)])
        self.expect_counts(rx_duplicate=2)
        self.expect_memory(new)

    def test_duplicate_read_is_executed_again(self, base=BASE):
        self.connect(base)
        address, key = self.target
        read = p.read_request(0, address, key, 4 * MTU)
        self.request(read, responses=p.read_response(0, self.end.memory()[: 4 * MTU]))

        data = generator.randbytes(4 * MTU)
        ctypes.memmove(address, data, len(data))
        self.request(read, responses=p.read_response(0, data))
        part = p.read_request(1, address + MTU, key, 2 * MTU)
        self.request(part, responses=p.read_response(1, data[MTU : 3 * MTU]))
        self.request(p.empty_write(4), responses=[p.ack(4)])
        self.expect_counts(rx_duplicate=2)

    def test_duplicate_atomic_gets_its_first_result(self, base=BASE):
        self.connect(base)
        ctypes.memmove(self.end.mr.buf, struct.pack("=Q", 100), 8)
        for psn in (0, 1, 2, 3, 0, 3, 1):
            add = p.fetch_add(psn, *self.target, 1)
            self.request(add, responses=[p.atomic_ack(psn, 100 + psn)])
        self.expect_memory(struct.pack("=Q", 104))
        self.expect_counts(rx_duplicate=3)

    def test_psn_wraps_after_a_gap(self):
        self.test_each_gap_gets_one_nak_and_needs_one_packet(-3)

    def test_psn_wraps_among_duplicates(self):
        self.test_duplicate_write_is_not_placed_and_gets_the_latest_ack(-2)
        self.test_duplicate_read_is_executed_again(-2)
        self.test_duplicate_atomic_gets_its_first_result(-2)

    @p.repeated_if("rx_out_of_sequence", exceeds=1)
    def test_early_packets_are_held_within_the_window(self):
        self.connect()
        self.request(*map(p.empty_write, (WINDOW, WINDOW - 1)), responses=[p.sequence_nak(0)])
        p.wait_for(lambda: self.counted("rx_kept_early"), "a packet to be kept", p.PATIENCE)
        self.expect_counts(rx_kept_early=1, rx_out_of_sequence=1, tx_sequence_naks=1)

    def test_early_packets_of_a_silent_peer_are_dropped(self):
        self.connect()
        self.request(p.empty_write(1), responses=[p.sequence_nak(0)])
        self.expect_counts(rx_kept_early=1, rx_out_of_sequence=1, tx_sequence_naks=1)
        self.request(p.empty_write(0), responses=[p.ack(0)])

    def test_early_packets_of_a_device_are_held_within_32_mib(self):
        payload, batch = bytes(4096), 128
        expected_psns = {}

        def held():
            return (self.counted("rx_kept_early") - self.counted("rx_out_of_sequence")) * 4096

        self.start_counting()
        while not self.counted("rx_overflow"):
            self.assertLess(len(expected_psns), 40, f"no overflow, with {held()} bytes held")
            peer = p.Peer(self, BASE, path_mtu=e.IBV_MTU_4096)
            expected_psns[peer] = 0
            for first in range(batch, 4 * batch, batch):
                peer.send(*(send(psn, payload) for psn in range(first, first + batch)))
                # No peer may fall silent, so each narrows its gap.
                for other, psn in expected_psns.items():
                    other.send(p.empty_write(psn))
                    expected_psns[other] += 1
            self.assertLessEqual(held(), DEVICE_EARLY_BYTES)
        # The limit is on memory, of which a packet may take twice its payload and more.
        self.assertGreater(self.counted("rx_kept_early") * 4096, DEVICE_EARLY_BYTES // 4)

        # Packets in order still pass, and destroying the QPs makes room.
        self.connect()
        self.request(p.empty_write(0), responses=[p.ack(0)])
        self.doCleanups()
        self.start_counting()
        p.Peer(self, BASE, path_mtu=e.IBV_MTU_4096).send(send(1, payload))
        p.wait_for(lambda: self.counted("rx_kept_early"), "room for a packet", p.PATIENCE)
