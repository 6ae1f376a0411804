# SPDX-License-Identifier: GPL-2.0
"""The switch between the hosts: what leaves it, dissected and checked by scapy."""

import socket
import struct

from ends import FLOW_LABEL, HOP_LIMIT, IS_SKIFF, MTU, TRAFFIC_CLASS, wait_for
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP, in4_chksum
from scapy.layers.inet6 import IPv6, in6_chksum
from scapy.layers.l2 import Ether

ROCE_PORT = 4791
ETH_P_ALL = 3
SO_RCVBUFFORCE = 33
BTH_BYTES = 12

# Opcodes, from the InfiniBand specification: a transport's base plus an operation.
TRANSPORT_BASE = {"RC": 0x00, "UC": 0x20, "UD": 0x60, "XRC": 0xA0}
SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM = range(6)
WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMM = range(0x06, 0x0A)
WRITE_ONLY, WRITE_ONLY_IMM, READ_REQUEST = range(0x0A, 0x0D)
READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY = range(0x0D, 0x11)
ACK, ATOMIC_ACK, COMPARE_SWAP, FETCH_ADD = range(0x11, 0x15)
CNP = 0x81
SEND_LAST_INV, SEND_ONLY_INV, FLUSH, ATOMIC_WRITE = 0x16, 0x17, 0x1C, 0x1D


def reth(address, key, length):
    return struct.pack("!QII", address, key, length)


def segments(data, opcodes, head=b"", tail=b""):
    """A message as (opcode, body) for each packet."""
    first, middle, last, only = opcodes
    parts = [data[at : at + MTU] for at in range(0, len(data), MTU)]
    if len(parts) <= 1:
        return [(only, head + tail + data)]
    middles = [(middle, part) for part in parts[1:-1]]
    return [(first, head + parts[0]), *middles, (last, tail + parts[-1])]


class Seen:
    """A packet, whose outer layers are right whatever its opcode."""

    def __init__(self, frame, sender, receiver, udp_checksum):
        ip = Ether(frame).payload
        udp = ip[UDP]
        self.bth = udp[BTH]
        datagram = frame[-udp.len :]
        version = sender.version
        ends = sender.host.address[version], receiver.host.address[version]

        assert (ip.version, ip.src, ip.dst) == (version, *ends), ip.summary()
        if version == 4:
            assert (ip.ihl, ip.flags, ip.frag) == (5, "DF", 0)
            assert (ip.ttl, ip.tos & 0xFC) == (HOP_LIMIT, TRAFFIC_CLASS)
            assert len(frame) == 14 + ip.len == 34 + udp.len
            residue = in4_chksum(socket.IPPROTO_UDP, ip, datagram)
        else:
            assert (ip.hlim, ip.tc & 0xFC) == (HOP_LIMIT, TRAFFIC_CLASS)
            assert ip.fl == FLOW_LABEL or not IS_SKIFF, f"flow label {ip.fl:#x}"
            assert len(frame) == 54 + ip.plen == 54 + udp.len
            residue = in6_chksum(socket.IPPROTO_UDP, ip, datagram)
        assert udp.sport >= 0xC000, f"source port {udp.sport}"
        assert udp.chksum == 0 or (udp_checksum and residue == 0), "UDP checksum"

        bth = self.bth
        assert bth.compute_icrc(b"") == frame[-4:], f"ICRC of {bth.summary()}"
        assert (bth.version, bth.pkey, bth.dqpn) == (0, 0xFFFF, receiver.qp.qp_num)
        assert (bth.fecn, bth.becn, bth.resv6, bth.resv7) == (0, 0, 0, 0)
        padded = datagram[8 + BTH_BYTES : -4]
        assert len(padded) % 4 == 0, "padding"
        self.body = padded[: len(padded) - bth.padcount]
        assert not any(padded[len(self.body) :]), "padding is not zero"


def is_roce(frame):
    udp = {b"\x08\x00": (23, 34), b"\x86\xdd": (20, 54)}.get(frame[12:14])
    return (
        udp is not None
        and frame[udp[0]] == socket.IPPROTO_UDP
        and struct.unpack_from("!H", frame, udp[1] + 2)[0] == ROCE_PORT
    )


class Tap:
    """The switch's port towards one end."""

    def __init__(self, case, sender, receiver, udp_checksum=True):
        self.sender = sender
        self.receiver = receiver
        self.udp_checksum = udp_checksum
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        case.addCleanup(self.socket.close)
        self.socket.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 1 << 24)
        self.socket.bind((receiver.host.switch_port, ETH_P_ALL))
        self.socket.setblocking(False)
        self.frames = set()

    def poll(self):
        """The next packet, if there is one that has not been here before."""
        while True:
            try:
                frame, (_, _, kind, *_) = self.socket.recvfrom(65536)
            except BlockingIOError:
                return None
            if kind != socket.PACKET_OUTGOING or not is_roce(frame):
                continue
            if frame not in self.frames:
                self.frames.add(frame)
                return Seen(frame, self.sender, self.receiver, self.udp_checksum)

    def next(self):
        return wait_for(self.poll, "a packet")

    def build(self, bth, body, **ip_fields):
        """A frame as hardware would send it: MigReq, any IP ID, no UDP checksum."""
        source, target = self.sender.host, self.receiver.host
        version = self.sender.version
        ip = IP(id=0x7A31, flags="DF") if version == 4 else IPv6()
        ip.src, ip.dst = source.address[version], target.address[version]
        for name, value in ip_fields.items():
            setattr(ip, name, value)
        bth.migreq = 1
        bth.padcount = -len(body) % 4
        udp = UDP(sport=0xC123, dport=ROCE_PORT, chksum=0)
        padded = body + bytes(bth.padcount)
        return bytes(Ether(src=source.mac, dst=target.mac) / ip / udp / bth / padded)

    def inject(self, frame):
        self.socket.send(frame)
