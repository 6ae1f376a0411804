# SPDX-License-Identifier: GPL-2.0
"""A skiff_tcp link against a peer that keeps to the framing, and one that does not."""

import contextlib
import ctypes
import os
import struct
import unittest

import pyverbs.enums as e
import stream
from ends import BUFFER_SIZE, FIRST_PSN, TRAFFIC_CLASS, A, End, connected_ends, generator, wait_for
from pyverbs.mr import MR
from stream import ASK, OPEN, YES, Peer, is_reset, read, record, reth

PEER_QPN = 0x123456
MAX_VISITORS_OF_PEER = 16
MAX_VISITORS = 256


def post_write(end, length, address=0, rkey=0):
    end.qp.wr_start()
    end.qp.wr_flags = e.IBV_SEND_SIGNALED
    end.qp.wr_rdma_write(rkey, address)
    end.qp.wr_set_sge(end.sge(0, length))
    end.qp.wr_complete()


class Case(unittest.TestCase):
    @contextlib.contextmanager
    def counts(self, name, amount=1):
        before = A.counter(name)
        yield
        wait_for(lambda: A.counter(name) >= before + amount, name)

    def end_for(self, peer, **attributes):
        end = End(A, "RC", 4)
        self.addCleanup(end.close)
        end.connect_to(peer.gid, PEER_QPN, **attributes)
        return end

    def assert_others_are_served(self):
        a, b = connected_ends(self, "RC", 4)
        post_write(a, BUFFER_SIZE, b.mr.buf, b.mr.rkey)
        a.completion()
        self.assertEqual(a.memory(), b.memory())


class Greetings(Case):
    def test_a_wrong_one_is_refused(self):
        peer = Peer(self)
        for change in ({"magic": b"GET "}, {"version": 2}, {"kind": 0}, {"kind": 4}, {"lane": 4},
                       {"tos": 1}, {"source": bytes(16)}):
            with self.counts("tcp_bad_greetings"):
                connection = peer.connect()
                connection.sendall(peer.greeting(**{"kind": OPEN, "nonce": bytes(16)} | change))
                self.assertEqual(read(connection, 1), b"", change)

    def test_a_program_cannot_speak_for_its_host(self):
        for listens in (False, True):
            peer = Peer(self, listens=listens)
            with self.counts("tcp_unproven"):
                connection = peer.connect()
                connection.sendall(peer.greeting(OPEN, b"x" * 16))
                if listens:
                    peer.accept(ASK)[0].sendall(peer.greeting(YES, b"y" * 16))
                self.assertEqual(read(connection, 1), b"")

    def test_we_own_up_only_to_our_call(self):
        peer = Peer(self)
        post_write(self.end_for(peer), 1)
        _, (nonce, lane, tos) = peer.accept(OPEN)
        self.assertEqual(tos, TRAFFIC_CLASS)
        for asker, asked, answered in ((peer, bytes(16), False), (Peer(self), nonce, False),
                                       (peer, nonce, True)):
            connection = asker.connect()
            connection.sendall(asker.greeting(ASK, asked, lane, tos))
            self.assertEqual(bool(read(connection, 1)), answered)

    def test_silent_visitors_are_bounded(self):
        peer = Peer(self, listens=False)
        held = [peer.connect() for _ in range(MAX_VISITORS_OF_PEER)]
        with self.counts("tcp_refusals"):
            held.append(peer.connect())
            self.assertTrue(is_reset(held.pop(0)))
        for _ in range(MAX_VISITORS // MAX_VISITORS_OF_PEER):
            other = Peer(self, listens=False)
            for _ in range(MAX_VISITORS_OF_PEER):
                other.connect()
        self.assertTrue(is_reset(held[-1]))
        self.assert_others_are_served()

    def test_a_successor_silences_the_old_connection(self):
        peer = Peer(self)
        old = peer.open()
        peer.open()
        self.assertTrue(is_reset(old))


class Records(Case):
    def test_a_write_is_one_record(self):
        peer = Peer(self)
        end = self.end_for(peer)
        post_write(end, 5001, 0x1122334455667788, 0x99)
        connection, _ = peer.answer_call()
        wanted = record(stream.WRITE_ONLY, PEER_QPN, FIRST_PSN,
                        reth(0x1122334455667788, 0x99, 5001), end.memory()[:5001])
        got = read(connection, len(wanted))
        self.assertEqual(got[:4], wanted[:3] + bytes([TRAFFIC_CLASS]))
        self.assertEqual(got[8:], wanted[8:])
        connection.sendall(record(stream.ACKNOWLEDGE, end.qp.qp_num, FIRST_PSN + 4,
                                  struct.pack("!I", 0x1F << 24)))
        end.completion()

    def test_a_long_record_is_placed_as_it_comes_and_completes_at_its_end(self):
        peer = Peer(self)
        end = self.end_for(peer)
        end.post_receive(0, BUFFER_SIZE)
        payload = generator.randbytes(20001)
        data = record(stream.SEND_ONLY, end.qp.qp_num, FIRST_PSN, payload=payload)
        connection = peer.open()
        for byte in data[:30]:
            connection.sendall(bytes([byte]))
        connection.sendall(data[30:-1])
        wait_for(lambda: end.memory()[:19456] == payload[:19456], "the whole packets")
        self.assertEqual(end.cq.poll(1)[0], 0)
        connection.sendall(data[-1:])
        self.assertEqual(end.completion().byte_len, len(payload))
        self.assertEqual(end.memory()[: len(payload)], payload)

    def test_a_malformed_one_ends_its_connection(self):
        peer = Peer(self)
        good = record(stream.SEND_ONLY, 77, 0, payload=b"abcd")
        for bad in (
            record(0xFF, 77, 0),
            record(stream.SEND_ONLY, 77, 0, mtu_shift=7),
            record(stream.SEND_ONLY, 77, 0, mtu_shift=13),
            record(stream.SEND_ONLY, 77, 0, length=256 * 1024 + 4),
            record(stream.READ_REQUEST, 77, 0, reth(0, 0, 0), b"abcd"),
            record(stream.WRITE_FIRST, 77, 0, reth(0, 0, 9000), length=1500),
            record(0x64, 1, 0, bytes(8), length=2048),
            good[:4] + b"\x10" + good[5:],
            good[:9] + b"\x50" + good[10:],
        ):
            connection = peer.open()
            with self.counts("rx_no_qp"), self.counts("rx_malformed"):
                connection.sendall(good + bad)
                self.assertEqual(read(connection, 1), b"", bad.hex())

    def test_fuzzing_reaches_no_memory_outside_the_window(self):
        peer = Peer(self)
        first, size = BUFFER_SIZE // 4, BUFFER_SIZE // 2
        rounds = 400 * int(os.environ["LENGTH"]) if os.environ["SOAK"] == "1" else 60
        placed = 0
        for _ in range(rounds):
            end = End(A, "RC", 4)
            window = type(end.mr)(end.pd, size, e.IBV_ACCESS_LOCAL_WRITE
                                  | e.IBV_ACCESS_REMOTE_WRITE | e.IBV_ACCESS_REMOTE_READ,
                                  address=end.mr.buf + first)
            end.connect_to(peer.gid, PEER_QPN)
            end.post_receive(first, size)
            before = end.memory()
            data = b"".join(self.mutants(end.qp.qp_num, window, size))
            connection = peer.open()
            # Whatever the mutants left unfinished, this ends in a malformed record.
            with contextlib.suppress(ConnectionError):
                connection.sendall(data + b"\xff" * (257 * 1024))
            self.assertTrue(is_reset(connection))
            after = end.memory()
            self.assertEqual(after[:first] + after[first + size:],
                             before[:first] + before[first + size:])
            placed += after != before
            connection.close()
            end.close()
            peer = Peer(self)
        self.assertGreater(placed, rounds // 4)
        self.assert_others_are_served()

    @staticmethod
    def mutants(qpn, window, size):
        psn = FIRST_PSN
        for _ in range(6):
            length = generator.randrange(size >> generator.randrange(10))
            offset = generator.randrange(size - length + 2)
            opcode = generator.choice([stream.WRITE_ONLY, stream.READ_REQUEST, stream.SEND_ONLY])
            data = bytearray(record(
                opcode, qpn, psn,
                b"" if opcode == stream.SEND_ONLY
                else reth(window.buf + offset, window.rkey, length),
                b"" if opcode == stream.READ_REQUEST else generator.randbytes(length)))
            if not generator.randrange(3):
                data[generator.randrange(min(36, len(data)))] ^= 1 << generator.randrange(8)
            psn += max(1, -(-length // 1024))
            yield data


class StalledPeer(Case):
    def stall(self):
        peer = Peer(self)
        end = self.end_for(peer)
        # pyverbs frees a buffer with the region that allocated it.
        self.allocation = end.mr
        end.mr = MR(end.pd, BUFFER_SIZE, 0, address=end.mr.buf)
        ctypes.memset(end.mr.buf, 0xAA, BUFFER_SIZE)
        with self.counts("tx_attached_bytes", BUFFER_SIZE):
            for _ in range(24):
                post_write(end, BUFFER_SIZE)
        return end, peer.answer_call()[0]

    def assert_no_later_contents(self, connection):
        ctypes.memset(self.allocation.buf, 0xBB, BUFFER_SIZE)
        received = read(connection, 1 << 24)
        self.assertIn(b"\xaa" * 64, received)
        self.assertNotIn(b"\xbb" * 64, received)

    def test_it_gets_no_later_contents_of_a_deregistered_region(self):
        end, connection = self.stall()
        end.mr.close()
        self.assert_no_later_contents(connection)

    def test_it_holds_up_nobody_and_never_gets_later_contents(self):
        end, connection = self.stall()
        self.assert_others_are_served()

        attr = end.qp.query(e.IBV_QP_STATE)[0]
        attr.qp_state = e.IBV_QPS_ERR
        end.qp.modify(attr, e.IBV_QP_STATE)
        for _ in range(24):
            wait_for(lambda: end.cq.poll(1)[0], "a flush")
        self.assert_no_later_contents(connection)
