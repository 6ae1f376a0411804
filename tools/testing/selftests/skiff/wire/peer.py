# SPDX-License-Identifier: GPL-2.0
"""A scripted peer for one QP of host a.

It is a UDP socket at the switch, as scapy is too slow to answer between two probes.
A script counts PSNs from 0, wherever they lie on the wire.
"""

import functools
import ipaddress
import itertools
import os
import socket
import struct
import unittest
import zlib
from collections import deque
from dataclasses import dataclass, field

import tap as t
from ends import DEADLINE, IS_SKIFF, MTU, A, End, wait_for
from pyverbs.addr import GID

PSNS = 1 << 24
QPN = 0x123456
PATIENCE = DEADLINE / 40  # for one packet, completion or count
ATTEMPTS = 8

IP_MTU_DISCOVER, IP_PMTUDISC_DO, UDP_GRO = 10, 2, 104
ACK_REQUEST = 1 << 31
ICRC_BYTES = 4

# AETH syndromes. The low five bits are an ACK's credits, or an RNR NAK's timer.
SYNDROME_ACK, SYNDROME_RNR, SYNDROME_SEQUENCE = 0x1F, 0x20, 0x60
HAS_AETH = (t.READ_FIRST, t.READ_LAST, t.READ_ONLY, t.ACK, t.ATOMIC_ACK)

NETWORK = ipaddress.ip_network(os.environ["PEER_NETWORK"])
serials = itertools.count(1)


@dataclass
class Packet:
    opcode: int
    psn: int
    body: bytes = field(default=b"", repr=False)  # what follows the BTH and the AETH
    syndrome: int = SYNDROME_ACK
    ack_request: bool = field(default=False, compare=False)
    skb: int = field(default=0, compare=False)  # the same for packets that came in one


def ack(psn):
    return Packet(t.ACK, psn)


def ack_with_credits(psn, code):
    return Packet(t.ACK, psn, syndrome=code)


def sequence_nak(psn):
    return Packet(t.ACK, psn, syndrome=SYNDROME_SEQUENCE)


def rnr_nak(psn, timer):
    return Packet(t.ACK, psn, syndrome=SYNDROME_RNR | timer)


def cnp():
    return Packet(t.CNP, 0, bytes(16))


def message(psn, data, opcodes, head=b""):
    """The packets of a message, of which the last asks for an ACK."""
    parts = t.segments(data, opcodes, head)
    packets = [Packet(opcode, psn + i, body) for i, (opcode, body) in enumerate(parts)]
    packets[-1].ack_request = True
    return packets


def write_request(psn, address, key, data):
    opcodes = t.WRITE_FIRST, t.WRITE_MIDDLE, t.WRITE_LAST, t.WRITE_ONLY
    return message(psn, data, opcodes, t.reth(address, key, len(data)))


def empty_write(psn):
    """A request that needs no key and no receive."""
    return write_request(psn, 0, 0, b"")[0]


def read_request(psn, address, key, length):
    return Packet(t.READ_REQUEST, psn, t.reth(address, key, length))


def read_response(psn, data):
    return message(psn, data, (t.READ_FIRST, t.READ_MIDDLE, t.READ_LAST, t.READ_ONLY))


def fetch_add(psn, address, key, operand):
    return Packet(t.FETCH_ADD, psn, struct.pack("!QIQQ", address, key, operand, 0))


def atomic_ack(psn, original):
    return Packet(t.ATOMIC_ACK, psn, original.to_bytes(8))


class Peer:
    """Each has its own address, so that what the driver learns of one holds for no other."""

    def __init__(self, case, base, transport="RC", **attributes):
        """The script's PSN 0 is @base on the wire. @attributes are for the QP."""
        self.base = base
        self.address = NETWORK[(os.getpid() << 8 | next(serials)) % NETWORK.num_addresses]
        self.addresses = self.address.packed + socket.inet_aton(A.address[4])
        self.received = deque()
        self.skbs = 0

        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        case.addCleanup(self.socket.close)
        # With DF, a socket that is not connected sends IP ID 0. The ICRC covers both.
        self.socket.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        self.socket.setsockopt(socket.IPPROTO_UDP, UDP_GRO, 1)
        self.socket.setsockopt(socket.SOL_SOCKET, t.SO_RCVBUFFORCE, 1 << 24)
        self.socket.settimeout(PATIENCE)
        self.socket.bind((str(self.address), t.ROCE_PORT))

        self.end = End(A, transport, 4)
        case.addCleanup(self.end.close)
        self.qpn = self.end.qp.qp_num
        gid = GID("0000:" * 5 + "ffff:" + self.address.packed.hex(":", 2))
        psns = {"rq_psn": base % PSNS, "sq_psn": base % PSNS}
        self.end.connect_to(gid, QPN, **psns | attributes)

    def icrc(self, datagram):
        """The fields that a router may change count as ones."""
        length = 8 + len(datagram) + ICRC_BYTES
        ip = struct.pack("!BBHHHBBH", 0x45, 0xFF, 20 + length, 0, 0x4000, 0xFF, 17, 0xFFFF)
        udp = struct.pack("!HHHH", t.ROCE_PORT, t.ROCE_PORT, length, 0xFFFF)
        masked = b"\xff" * 8 + ip + self.addresses + udp + datagram[:4] + b"\xff" + datagram[5:]
        return zlib.crc32(masked).to_bytes(ICRC_BYTES, "little")

    def send(self, *packets):
        for packet in packets:
            pad = -len(packet.body) % 4
            psn = (self.base + packet.psn) % PSNS | ACK_REQUEST * packet.ack_request
            datagram = struct.pack("!BBHII", packet.opcode, pad << 4, 0xFFFF, self.qpn, psn)
            if packet.opcode in HAS_AETH:
                datagram += struct.pack("!I", packet.syndrome << 24)
            datagram += packet.body + bytes(pad)
            self.socket.sendto(datagram + self.icrc(datagram), (A.address[4], t.ROCE_PORT))

    def parse(self, datagram):
        opcode, flags, _, qpn, word = struct.unpack_from("!BBHII", datagram)
        assert qpn == QPN, f"a packet for QP {qpn:#x}"
        psn = (word - self.base + PSNS // 2) % PSNS - PSNS // 2
        body = datagram[t.BTH_BYTES : -ICRC_BYTES - (flags >> 4 & 3)]
        syndrome = SYNDROME_ACK
        if opcode in HAS_AETH:
            syndrome, body = max(body[0], SYNDROME_ACK), body[4:]
        return Packet(opcode, psn, body, syndrome, bool(word & ACK_REQUEST), self.skbs)

    def next(self):
        if not self.received:
            data, control, *_ = self.socket.recvmsg(64 * MTU, socket.CMSG_SPACE(4))
            size = struct.unpack("i", control[0][2])[0] if control else len(data)
            self.skbs += 1
            self.received += (self.parse(data[at : at + size]) for at in range(0, len(data), size))
        return self.received.popleft()

    def completion(self):
        return wait_for(lambda: self.end.cq.poll(1)[1], "a completion", PATIENCE)[0]


@unittest.skipUnless(IS_SKIFF, "needs skiff's counters and its loss recovery")
class Scripted(unittest.TestCase):
    COUNTERS = ()

    def start_counting(self):
        self.counts = {name: A.counter(name) for name in self.COUNTERS}

    def counted(self, name):
        return A.counter(name) - self.counts[name]

    def expect_counts(self, **counts):
        """Those of COUNTERS that are not named have not moved."""
        for name, count in counts.items():
            wait_for(lambda n=name, c=count: self.counted(n) >= c, f"{count} {name}", PATIENCE)
        moved = {name: count for name in self.COUNTERS if (count := self.counted(name))}
        self.assertEqual(moved, counts)


def repeated_if(counter, exceeds=0):
    """Run a script anew if it fails after one of the driver's timers has overtaken it.

    @counter shows that timer. So the script can be exact, and must pass in full once.
    """

    def decorate(script):
        @functools.wraps(script)
        def run(case, *args):
            for _ in range(ATTEMPTS - 1):
                case.start_counting()
                try:
                    return script(case, *args)
                except AssertionError:
                    if case.counted(counter) <= exceeds:
                        raise
                print(f"# too slow, by {counter}: once more")
                case.doCleanups()
            return script(case, *args)

        return run

    return decorate
