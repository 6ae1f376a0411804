# SPDX-License-Identifier: GPL-2.0
"""InfiniBand in UDP, from its description in the manual and sharing no code with the driver."""

import socket
import struct
import zlib
from dataclasses import dataclass

HOST_PORT, SWITCH_PORT = 14791, 14792
PACKET, CELL, HELLO, BYE, MEMBER = range(1, 6)
DOWN, INIT, ARMED, ACTIVE = range(1, 5)
GET, SET = 1, 2
NODE_INFO, PORT_INFO = 0x11, 0x15
PERMISSIVE = 0xFFFF
MAD_OFFSET = 32


def header(kind):
    return struct.pack("!BBH", 1, kind, 0)


def endport(guid, serial, lid=0, state=DOWN):
    return struct.pack("!QIHBB128x", guid, serial, lid, 0, state)


def hello(session, echo, self, port=0, timeout=0):
    fields = struct.pack("!BBHQQ8x", 0, port, timeout, session, echo)
    return header(HELLO) + fields + self + bytes(512)


@dataclass
class Hello:
    port: int
    session: int
    echo: int

    @classmethod
    def parse(cls, data):
        return cls(*struct.unpack_from("!5xB2xQQ", data))


def bye(echo, reason=1):
    return header(BYE) + struct.pack("!B3xQ", reason, echo)


def member(port, echo, address, about):
    mapped = socket.inet_pton(socket.AF_INET6, f"::ffff:{address}")
    return header(MEMBER) + struct.pack("!B3xQ", port, echo) + mapped + about


def seal(data):
    """Append the ICRC of a packet that has no GRH."""
    masked = bytearray(data[4:])
    masked[0] |= 0xF0
    masked[12] = 0xFF
    return bytes(data) + struct.pack("<I", zlib.crc32(masked))


def packet(payload, qp, slid=PERMISSIVE, dlid=PERMISSIVE, lane=None):
    if lane is None:
        lane = 0 if qp else 15
    lrh = struct.pack("!BBHHH", lane << 4, 2, dlid, (32 + len(payload)) // 4, slid)
    bth = struct.pack("!BBHII", 0x64, 0, 0xFFFF, qp, 0)
    deth = struct.pack("!II", 0x80010000 if qp else 0, qp)
    return seal(header(PACKET) + lrh + bth + deth + payload)


def directed(method, attribute, tid, data=b"", path=(1,), modifier=0):
    """An SMP as it is on the first cable of its path."""
    head = struct.pack("!BBBBHBBQHHIQHH28x", 1, 0x81, 1, method, 0, 1, len(path), tid,
                       attribute, 0, modifier, 0, PERMISSIVE, PERMISSIVE)
    return head + data.ljust(64, b"\0") + bytes([0, *path]).ljust(128, b"\0")


def performance_query(tid):
    return struct.pack("!BBBBHHQHHI232x", 1, 4, 1, GET, 0, 0, tid, 1, 0, 0)


def tid_of(data):
    return struct.unpack_from("!Q", data, MAD_OFFSET + 8)[0]


def data_of(data):
    return data[MAD_OFFSET + 64:MAD_OFFSET + 128]


def cells(packets, slid, train, body):
    whole = b"".join(packets)
    return [header(CELL) + struct.pack("!IHHHH", train, slid, len(whole), len(packets[0]), at)
            + whole[at:at + body] for at in range(0, len(whole), body)]


class Endpoint:
    """A UDP socket with one correspondent."""

    def __init__(self, address, port, to, deadline):
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.bind((address, port))
        self.socket.settimeout(deadline)
        self.to = to

    def send(self, *datagrams):
        for datagram in datagrams:
            self.socket.sendto(datagram, self.to)

    def send_train(self, datagrams):
        """As one GSO skb, which a veth delivers as if GRO had merged it."""
        udp_segment = (socket.IPPROTO_UDP, 103, struct.pack("H", len(datagrams[0])))
        self.socket.sendmsg([b"".join(datagrams)], [udp_segment], 0, self.to)

    def expect(self, kind, wanted=lambda data: True):
        while True:
            data = self.socket.recv(65536)
            assert data[0] == 1, "wrong version"
            if data[1] == PACKET:
                assert data == seal(data[:-4]), "wrong ICRC"
            if data[1] == kind and wanted(data):
                return data

    def ask(self, request):
        self.send(request)
        return self.expect(PACKET, lambda data: tid_of(data) == tid_of(request))
