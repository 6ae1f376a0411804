# SPDX-License-Identifier: GPL-2.0
"""A scripted skiff_tcp port at the switch, written from Documentation/tcp.rst."""

import ipaddress
import multiprocessing
import os
import socket
import struct

from ends import DEADLINE, A, generator
from pyverbs.addr import GID

PORT = 4791
OPEN, ASK, YES = 1, 2, 3
GREETING = struct.Struct("!4sBBBB16s16s")
SEND_ONLY, WRITE_FIRST, WRITE_ONLY, READ_REQUEST, ACKNOWLEDGE = 0x04, 0x06, 0x0A, 0x0C, 0x11

NETWORK = ipaddress.ip_network(os.environ["PEER_NETWORK"])

# Each case is a forked process, and must not meet what the link remembers of another's peers.
peers_made = multiprocessing.RawValue("i")


def mapped(address):
    return ipaddress.ip_address(f"::ffff:{address}")


def read(connection, length):
    """Exactly so many bytes, or fewer if the connection ends."""
    data = b""
    try:
        while len(data) < length and (more := connection.recv(length - len(data))):
            data += more
    except ConnectionResetError:
        pass
    return data


def is_reset(connection):
    """Read to the end, which must come."""
    return len(read(connection, 1 << 24)) < 1 << 24


def record(opcode, qpn, psn, headers=b"", payload=b"", *, mtu_shift=10, length=None):
    length = len(payload) if length is None else length
    prefix = struct.pack("!II", mtu_shift << 28 | length << 8, 64)
    flags = 0x40 | (-length & 3) << 4
    bth = struct.pack("!BBHII", opcode, flags, 0xFFFF, qpn, 1 << 31 | psn & 0xFFFFFF)
    return prefix + bth + headers + payload


def reth(address, rkey, length):
    return struct.pack("!QII", address, rkey, length)


class Peer:
    """It has an address of its own, and closes its sockets with the test case."""

    def __init__(self, case, *, listens=True):
        self.case = case
        peers_made.value += 1
        self.address = str(NETWORK[peers_made.value])
        self.gid = GID(mapped(self.address).packed.hex(":", 2))
        if listens:
            self.listener = self.keep(socket.socket())
            self.listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            self.listener.bind((self.address, PORT))
            self.listener.listen()

    def keep(self, connection):
        connection.settimeout(DEADLINE)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.case.addCleanup(connection.close)
        return connection

    def connect(self):
        return self.keep(socket.create_connection((A.address[4], PORT), DEADLINE,
                                                  (self.address, 0)))

    def greeting(self, kind, nonce, lane=0, tos=0, **changes):
        fields = {"magic": b"skif", "version": 1, "kind": kind, "lane": lane, "tos": tos,
                  "source": mapped(self.address).packed, "nonce": nonce}
        return GREETING.pack(*(fields | changes).values())

    def accept(self, wanted):
        """Take a connection, and return it with its greeting's nonce, lane and TOS."""
        connection = self.keep(self.listener.accept()[0])
        magic, version, kind, lane, tos, source, nonce = GREETING.unpack(
            read(connection, GREETING.size))
        self.case.assertEqual((magic, version, kind, source),
                              (b"skif", 1, wanted, mapped(A.address[4]).packed))
        return connection, (nonce, lane, tos)

    def answer_call(self):
        connection, call = self.accept(OPEN)
        connection.sendall(self.greeting(YES, *call))
        return connection, call

    def open(self, lane=0, tos=0):
        """Open a connection for records, and own up to it."""
        call = (generator.randbytes(16), lane, tos)
        connection = self.connect()
        connection.sendall(self.greeting(OPEN, *call))
        call_back, question = self.accept(ASK)
        self.case.assertEqual(question, call)
        call_back.sendall(self.greeting(YES, *call))
        self.case.assertEqual(GREETING.unpack(read(connection, GREETING.size))[2], YES)
        call_back.close()
        return connection
