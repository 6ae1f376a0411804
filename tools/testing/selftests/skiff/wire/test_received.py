# SPDX-License-Identifier: GPL-2.0
"""scapy plays the requester: good packets are executed, bad ones counted and dropped."""

import itertools
import socket
import subprocess
import unittest

import tap as t
from ends import FIRST_PSN, IS_SKIFF, QKEY, B, connected_ends, wait_for
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, in4_chksum

DATA = bytes(range(1, 202))
TO = 77
RNR_NAK_12, NAK_SEQUENCE, NAK_ACCESS = 0x2C, 0x60, 0x62


def flipped(frame, at):
    changed = bytearray(frame)
    changed[at] ^= 0x10
    return bytes(changed)


def with_udp_checksum(frame):
    checksum = in4_chksum(socket.IPPROTO_UDP, IP(frame[14:34]), frame[34:]) or 0xFFFF
    return frame[:40] + checksum.to_bytes(2) + frame[42:]


def set_gro_timeout(host, nanoseconds):
    tee = ["tee", f"/sys/class/net/{host.nic}/gro_flush_timeout"]
    command = ["ip", "netns", "exec", host.namespace, *tee]
    subprocess.run(command, input=b"%d" % nanoseconds, stdout=subprocess.DEVNULL, check=True)


class Received:
    def setUp(self):
        self.connect("RC")

    def connect(self, transport):
        a, self.b = connected_ends(self, transport, self.version)
        self.to_b = t.Tap(self, a, self.b)
        self.replies = t.Tap(self, self.b, a)
        self.before = self.b.memory()

    def frame(self, opcode, body, ip=None, **fields):
        fields = {"dqpn": self.b.qp.qp_num, "psn": FIRST_PSN, "ackreq": 1} | fields
        return self.to_b.build(BTH(opcode=opcode, **fields), body, **(ip or {}))

    def write(self, key_change=0, **fields):
        header = t.reth(self.b.mr.buf + TO, self.b.mr.rkey ^ key_change, len(DATA))
        return self.frame(t.WRITE_ONLY, header + DATA, **fields)

    def expect_executed(self, frame):
        self.to_b.inject(frame)
        seen = self.replies.next()
        self.assertEqual((seen.bth.opcode, seen.bth.psn), (t.ACK, FIRST_PSN))
        self.assertEqual(seen.body[0] >> 5, 0)
        after = self.before[:TO] + DATA + self.before[TO + len(DATA) :]
        self.assertEqual(self.b.memory(), after)

    def expect_dropped(self, frame, counter):
        if not IS_SKIFF:
            self.skipTest("needs skiff's counters")
        count = B.counter(counter)
        self.to_b.inject(frame)
        wait_for(lambda: B.counter(counter) > count, counter)
        self.assertEqual(B.counter(counter), count + 1)
        self.assertEqual(self.b.memory(), self.before)
        self.assertIsNone(self.replies.poll())
        self.assertEqual(self.b.cq.poll(1)[0], 0)

    def expect_nak(self, frame, syndrome):
        self.to_b.inject(frame)
        seen = self.replies.next()
        got = seen.bth.opcode, seen.bth.psn, seen.body[0]
        self.assertEqual(got, (t.ACK, FIRST_PSN, syndrome))
        self.assertEqual(self.b.memory(), self.before)

    def test_packet_as_hardware_sends_it(self):
        self.expect_executed(self.write())

    def test_fields_that_routers_change(self):
        ip = {"ttl": 3, "tos": 0xB8} if self.version == 4 else {"hlim": 3, "tc": 0xB8, "fl": 9}
        self.expect_executed(self.write(ip=ip))

    def test_wrong_icrc(self):
        good = self.write()
        udp = 34 if self.version == 4 else 54
        source_port, psn, address, payload, pad, icrc = udp + 1, udp + 19, udp + 27, -99, -5, -1
        for at in (source_port, psn, address, payload, pad, icrc):
            self.expect_dropped(flipped(good, at), "rx_bad_icrc")
        self.expect_executed(good)

    def test_wrong_icrc_consumes_no_receive(self):
        self.b.post_receive(TO, len(DATA))
        good = self.frame(t.SEND_ONLY, DATA)
        self.expect_dropped(flipped(good, -99), "rx_bad_icrc")
        self.expect_executed(good)
        self.assertEqual(self.b.completion().byte_len, len(DATA))

    def test_misdirected_and_malformed(self):
        stranger = B.address[self.version][:-1] + "9"
        self.expect_dropped(self.write(dqpn=0xFEDCBA), "rx_no_qp")
        self.expect_dropped(self.write(ip={"src": stranger}), "rx_wrong_peer")
        self.expect_dropped(self.write(pkey=0x8123), "rx_bad_pkey")
        self.expect_dropped(self.write(version=1), "rx_malformed")
        self.expect_dropped(self.frame(t.WRITE_ONLY, bytes(8)), "rx_malformed")
        self.expect_executed(self.write())

    def test_wrong_qkey(self):
        self.connect("UD")
        self.b.post_receive(TO, 40 + len(DATA))
        opcode = t.TRANSPORT_BASE["UD"] + t.SEND_ONLY
        for_qkey = {
            qkey: self.frame(opcode, qkey.to_bytes(4) + (5).to_bytes(4) + DATA, ackreq=0)
            for qkey in (QKEY, QKEY + 1)
        }
        self.expect_dropped(for_qkey[QKEY + 1], "rx_bad_qkey")
        self.to_b.inject(for_qkey[QKEY])
        self.assertEqual(self.b.completion().src_qp, 5)
        self.assertEqual(self.b.memory()[TO + 40 :][: len(DATA)], DATA)

    def test_no_plain_ack_for_a_read(self):
        if not IS_SKIFF:
            self.skipTest("rxe answers a duplicate with its latest PSN")
        self.expect_executed(self.write())
        read = t.reth(self.b.mr.buf, self.b.mr.rkey, 8)
        self.to_b.inject(self.frame(t.READ_REQUEST, read, psn=FIRST_PSN + 1))
        self.assertEqual(self.replies.next().bth.psn, FIRST_PSN + 1)
        self.expect_executed(self.write())

    def test_ack_that_overtakes_is_repeated(self):
        if not IS_SKIFF:
            self.skipTest("rxe keeps no early packets")
        self.expect_nak(self.write(psn=FIRST_PSN + 1), NAK_SEQUENCE)
        self.to_b.inject(self.write(ackreq=0))
        for _ in range(3):
            self.replies.frames.clear()
            seen = self.replies.next()
            got = seen.bth.opcode, seen.bth.psn, seen.body[0] >> 5
            self.assertEqual(got, (t.ACK, FIRST_PSN + 1, 0))

    def test_nak_for_a_wrong_key(self):
        self.expect_nak(self.write(key_change=1), NAK_ACCESS)

    def test_nak_for_a_gap(self):
        self.expect_nak(self.write(psn=FIRST_PSN + 2), NAK_SEQUENCE)

    def test_nak_for_no_receive(self):
        self.expect_nak(self.frame(t.SEND_ONLY, DATA), RNR_NAK_12)


class IPv4(Received, unittest.TestCase):
    version = 4

    @unittest.skipUnless(IS_SKIFF, "needs skiff's counters")
    def test_constant_id_under_gro(self):
        B.set_offloads(True)
        set_gro_timeout(B, 20_000_000)
        self.addCleanup(set_gro_timeout, B, 0)
        psns = itertools.count(FIRST_PSN)
        bad = B.counter("rx_bad_icrc")

        def burst_is_merged():
            burst = [next(psns) & 0xFFFFFF for _ in range(8)]
            frames = [self.write(psn=psn, ackreq=psn == burst[-1]) for psn in burst]
            frames = [with_udp_checksum(frame) for frame in frames]
            trains, packets = B.counter("rx_trains"), B.counter("rx_packets")
            for frame in frames:
                self.to_b.inject(frame)
            wait_for(lambda: B.counter("rx_packets") >= packets + len(burst), "the burst")
            self.assertEqual(B.counter("rx_bad_icrc"), bad)
            while (seen := self.replies.next()).bth.psn != burst[-1]:
                pass
            self.assertEqual((seen.bth.opcode, seen.body[0] >> 5), (t.ACK, 0))
            return B.counter("rx_trains") - trains < len(burst)

        wait_for(burst_is_merged, "GRO")


class IPv6(Received, unittest.TestCase):
    version = 6
