# SPDX-License-Identifier: GPL-2.0
"""A scripted client of host a, which builds its packets as an RDMA adapter does."""

import ctypes
import ipaddress
import itertools
import os
import signal
import socket
import struct
import zlib
from contextlib import contextmanager
from dataclasses import dataclass

import pyverbs.cm_enums as ce
import pyverbs.enums as e
import tap as t
from ends import DEADLINE, A, End
from pyverbs.addr import GID
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, ConnParam

CLONE_NEWNET = 0x40000000
UD_SEND_ONLY = 0x64
MIG_REQ, ACK_REQUEST, PSN_MASK = 0x40, 1 << 31, 0xFFFFFF
QP1_DETH = struct.pack("!II", 0x80010000, 1)
REQ, REP, RTU, DREQ, DREP = 0x10, 0x13, 0x14, 0x15, 0x16
CM_DATA_AT, MAD_BYTES = 24, 256

NETWORK = ipaddress.ip_network(os.environ["PEER_NETWORK"])
serials = itertools.count(1)


@dataclass(frozen=True)
class Habits:
    source_port: int
    ip_id_step: int  # from one packet to the next; without one, the ID is 0
    tos: int
    credits: int  # the code in its AETHs
    request_flags: int = 0  # the BTH's fifth byte in a SEND, a WRITE or a READ


@dataclass(frozen=True)
class Packet:
    opcode: int
    psn: int
    body: bytes  # all that follows the BTH
    ack_request: bool = False


@contextmanager
def in_network_of(host):
    setns = ctypes.CDLL(None).setns
    with open("/proc/self/ns/net") as home, open(f"/run/netns/{host.namespace}") as away:
        assert setns(away.fileno(), CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert setns(home.fileno(), CLONE_NEWNET) == 0


def mapped(address):
    return bytes(10) + b"\xff\xff" + address


class Adapter:
    """It has an address of its own at the switch, and one QP, whose peer is @end."""

    def __init__(self, case, habits, qpn=0x169):
        self.case, self.habits, self.qpn = case, habits, qpn
        address = NETWORK[~(os.getpid() << 8 | next(serials)) % NETWORK.num_addresses]
        self.source, self.dest = address.packed, socket.inet_aton(A.address[4])
        self.ip_ids = itertools.count(0xFFFD * bool(habits.ip_id_step), habits.ip_id_step)
        self.seen = set()

        self.input = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        case.addCleanup(self.input.close)
        self.input.setsockopt(socket.SOL_SOCKET, t.SO_RCVBUFFORCE, 1 << 24)
        self.input.settimeout(DEADLINE / 4)
        self.input.bind((str(address), t.ROCE_PORT))
        self.output = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        case.addCleanup(self.output.close)
        self.output.bind((A.switch_port, 0))

        self.end = End(A, "RC", 4)
        case.addCleanup(self.end.close)

    def send_datagram(self, datagram, source_port=None):
        """From the BTH to the pad. It gets no UDP checksum."""
        length = 8 + len(datagram) + 4
        ip_id = next(self.ip_ids) & 0xFFFF
        source_port = self.habits.source_port if source_port is None else source_port

        def headers(tos, ttl, ip_check, udp_check):
            fields = 0x45, tos, 20 + length, ip_id, 0x4000, ttl, socket.IPPROTO_UDP, ip_check
            udp = struct.pack("!HHHH", source_port, t.ROCE_PORT, length, udp_check)
            return struct.pack("!BBHHHBBH", *fields) + self.source + self.dest + udp

        masked = headers(0xFF, 0xFF, 0xFFFF, 0xFFFF) + datagram[:4] + b"\xff" + datagram[5:]
        icrc = zlib.crc32(b"\xff" * 8 + masked).to_bytes(4, "little")
        ip_check = -int.from_bytes(headers(self.habits.tos, 64, 0, 0)[:20]) % 0xFFFF
        ethernet = bytes.fromhex(A.mac.replace(":", "") + "020000000001" + "0800")
        self.output.send(ethernet + headers(self.habits.tos, 64, ip_check, 0) + datagram + icrc)

    def send(self, packet, qpn=None):
        pad = -len(packet.body) % 4
        flags = self.habits.request_flags if packet.opcode <= t.READ_REQUEST else 0
        qp_word = flags << 24 | (qpn or self.end.qp.qp_num)
        psn_word = packet.psn & PSN_MASK | ACK_REQUEST * packet.ack_request
        bth = struct.pack("!BBHII", packet.opcode, MIG_REQ | pad << 4, 0xFFFF, qp_word, psn_word)
        self.send_datagram(bth + packet.body + bytes(pad))

    def send_cnp(self):
        """It has BECN, no MigReq, and UDP source port 0."""
        bth = struct.pack("!BBHII", t.CNP, 0, 0xFFFF, 0x40 << 24 | self.end.qp.qp_num, 0)
        self.send_datagram(bth + bytes(16), source_port=0)

    def next(self):
        """The next packet that is not a retransmission."""
        while True:
            datagram = self.input.recv(8192)
            opcode, flags, _, qpn, word = struct.unpack_from("!BBHII", datagram)
            body = datagram[t.BTH_BYTES : -4 - (flags >> 4 & 3)]
            self.case.assertEqual(qpn, 1 if opcode == UD_SEND_ONLY else self.qpn)
            key = body if opcode == UD_SEND_ONLY else (opcode, word & PSN_MASK)
            if key not in self.seen:
                self.seen.add(key)
                return Packet(opcode, word & PSN_MASK, body, bool(word & ACK_REQUEST))

    def send_cm(self, attribute, data):
        mad = struct.pack("!4B4xQH6x", 1, 7, 2, 3, self.qpn, attribute) + data
        self.send(Packet(UD_SEND_ONLY, 0, QP1_DETH + mad.ljust(MAD_BYTES, b"\0")), qpn=1)

    def next_cm(self, attribute):
        while (packet := self.next()).opcode != UD_SEND_ONLY:
            pass
        self.case.assertEqual(packet.body[:8], QP1_DETH)
        self.case.assertEqual(int.from_bytes(packet.body[24:26]), attribute)
        return packet.body[8 + CM_DATA_AT :]

    def connect_by_hand(self, our_psn, their_psn):
        gid = GID(mapped(self.source).hex(":", 2))
        self.end.connect_to(gid, self.qpn, rq_psn=our_psn, sq_psn=their_psn)

    @contextmanager
    def event(self, kind):
        """pyverbs can only block for one, until a signal comes."""
        signal.signal(signal.SIGALRM, lambda *_: self.case.fail(f"no rdma_cm event {kind}"))
        signal.alarm(DEADLINE // 4)
        try:
            event = CMEvent(self.channel)
        finally:
            signal.alarm(0)
        try:
            self.case.assertEqual(event.event_type, kind)
            yield event
        finally:
            event.ack_cm_event()

    def connect(self, request):
        """Send a REQ, with our addresses filled in, to a listener that accepts. Return the REP."""
        request = bytearray(request)
        request[56:88] = mapped(self.source) + mapped(self.dest)
        request[144:176] = bytes(12) + self.source + bytes(12) + self.dest
        port = str(int.from_bytes(request[14:16]))

        with in_network_of(A):
            self.channel = CMEventChannel()
            self.case.addCleanup(self.channel.close)
            listener = CMID(creator=self.channel, port_space=ce.RDMA_PS_TCP)
            self.case.addCleanup(listener.close)
            place = {"src": A.address[4], "src_service": port, "flags": ce.RAI_PASSIVE}
            listener.bind_addr(AddrInfo(port_space=ce.RDMA_PS_TCP, **place))
            listener.listen()
        self.send_cm(REQ, bytes(request))
        with self.event(ce.RDMA_CM_EVENT_CONNECT_REQUEST) as event:
            self.id = CMID(creator=event, listen_id=listener)
        self.case.addCleanup(self.id.close)
        for state in (e.IBV_QPS_INIT, e.IBV_QPS_RTR, e.IBV_QPS_RTS):
            self.end.qp.modify(*self.id.init_qp_attr(state))
        resources, depth = request[39], request[35]
        self.id.accept(ConnParam(resources=resources, depth=depth, qp_num=self.end.qp.qp_num))

        reply = self.next_cm(REP)
        self.comm_ids = reply[4:8] + reply[:4]
        self.send_cm(RTU, self.comm_ids)
        with self.event(ce.RDMA_CM_EVENT_ESTABLISHED):
            return reply

    def disconnect(self):
        self.send_cm(DREQ, self.comm_ids + self.end.qp.qp_num.to_bytes(3))
        with self.event(ce.RDMA_CM_EVENT_DISCONNECTED):
            self.id.disconnect()
        return self.next_cm(DREP)
