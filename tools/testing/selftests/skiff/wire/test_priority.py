# SPDX-License-Identifier: GPL-2.0
"""The SL becomes the VLAN priority, and the traffic class the DSCP and ECN fields."""

import socket
import struct
import subprocess
import unittest

import pyverbs.enums as e
import tap as t
from ends import IS_SKIFF, QKEY, A, End, wait_for
from pyverbs.addr import AH, GID, AHAttr, GlobalRoute

VLAN, SOURCE, DEST = 7, "198.18.7.1", "198.18.7.2"
SOL_PACKET, PACKET_AUXDATA, AUXDATA = 263, 8, struct.Struct("=IIIHHHH")


def ip(*commands):
    script = "\n".join(commands).encode()
    subprocess.run(["ip", "-n", A.namespace, "-batch", "-"], input=script, check=True)


def has_egress_hooks():
    chain = "table netdev t { chain c { type filter hook egress device lo priority 0; }; }"
    return subprocess.run(["nft", "--check", chain], check=False).returncode == 0


def gid_text(address):
    return "0000:" * 5 + "ffff:" + socket.inet_aton(address).hex(":", 2)


@unittest.skipUnless(IS_SKIFF, "rxe ignores the SL")
class Priority(unittest.TestCase):
    def setUp(self):
        ip(
            f"link add vlan link {A.nic} up type vlan id {VLAN}",
            f"address add {SOURCE}/24 dev vlan",
            f"neighbour add {DEST} dev vlan lladdr 02:00:00:00:00:02",
        )
        self.addCleanup(ip, "link delete vlan")
        self.end = End(A, "UD", 4)
        self.addCleanup(self.end.close)
        self.end.connect(self.end)
        self.index = wait_for(self.find_gid, "the VLAN's GID")

        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.addCleanup(self.socket.close)
        self.socket.setsockopt(SOL_PACKET, PACKET_AUXDATA, 1)
        self.socket.settimeout(30)
        self.socket.bind((A.switch_port, t.ETH_P_ALL))

    def find_gid(self):
        gids = (self.end.context.query_gid(1, index).gid for index in range(16))
        return next((index for index, gid in enumerate(gids) if gid == gid_text(SOURCE)), None)

    def sent(self, sl, traffic_class=0):
        """The priority and the TOS of a datagram."""
        dest = GID(gid_text(DEST))
        route = GlobalRoute(dgid=dest, sgid_index=self.index, traffic_class=traffic_class)
        handle = AH(self.end.pd, attr=AHAttr(is_global=1, gr=route, sl=sl))
        qp = self.end.qp
        qp.wr_start()
        qp.wr_flags = e.IBV_SEND_SIGNALED
        qp.wr_send()
        qp.wr_set_ud_addr(handle, 99, QKEY)
        qp.wr_set_sge(self.end.sge(0, 8))
        qp.wr_complete()
        self.end.completion()
        handle.close()

        while True:
            frame, control, *_ = self.socket.recvmsg(2048, socket.CMSG_SPACE(AUXDATA.size))
            if t.is_roce(frame) and frame[30:34] == socket.inet_aton(DEST):
                tag = AUXDATA.unpack(control[0][2])[5]
                self.assertEqual(tag & 0xFFF, VLAN)
                return tag >> 13, frame[15]

    def test_sl_without_an_egress_map(self):
        if not has_egress_hooks():
            self.skipTest("this kernel has no CONFIG_NETFILTER_EGRESS")
        self.assertEqual(self.sent(3), (3, 0))
        self.assertEqual([self.sent(sl)[0] for sl in range(16)], [*range(8)] * 2)

    def test_egress_map(self):
        ip("link set vlan type vlan egress-qos-map 2:5 6:1 4:4")
        self.assertEqual(self.sent(5, 0x08), (5, 0x08))  # as rdma_cm has it
        self.assertEqual(self.sent(4, 0x08), (4, 0x08))
        self.assertEqual(self.sent(0, 0x10), (1, 0x10))

    def test_ecn(self):
        sent = [self.sent(0, 0x68 | ecn)[1] for ecn in range(4)]
        self.assertEqual(sent, [0x68, 0x6A, 0x6A, 0x6A])
