# SPDX-License-Identifier: GPL-2.0
"""The two hosts that wire.sh has made, and verbs objects on them."""

import contextlib
import ctypes
import os
import random
import subprocess
import time
from pathlib import Path

import pyverbs.enums as e
from pyverbs.addr import AH, AHAttr, GlobalRoute
from pyverbs.cq import CQ
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QP, QPAttr, QPCap, QPEx, QPInitAttrEx
from pyverbs.srq import SRQ, SrqInitAttrEx
from pyverbs.wr import SGE, RecvWR
from pyverbs.xrcd import XRCD, XRCDInitAttr

DEADLINE = int(os.environ["DEADLINE"])
IS_SKIFF = os.environ["DRIVER"] == "skiff"

MTU = 1024
BUFFER_SIZE = 32768
FIRST_PSN = 0xFFFFFA
QKEY = 0x11223344
RNR_TIMER = 12
HOP_LIMIT = 64  # the core replaces any other with that of the route
TRAFFIC_CLASS = 0x68
FLOW_LABEL = 0x54321

REMOTE_ACCESS = (
    e.IBV_ACCESS_REMOTE_WRITE
    | e.IBV_ACCESS_REMOTE_READ
    | e.IBV_ACCESS_REMOTE_ATOMIC
    | e.IBV_ACCESS_FLUSH_GLOBAL
)
UD_OPS = e.IBV_QP_EX_WITH_SEND | e.IBV_QP_EX_WITH_SEND_WITH_IMM
UC_OPS = UD_OPS | e.IBV_QP_EX_WITH_RDMA_WRITE | e.IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM
RC_OPS = (
    UC_OPS
    | e.IBV_QP_EX_WITH_RDMA_READ
    | e.IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP
    | e.IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD
    | e.IBV_QP_EX_WITH_BIND_MW
    | e.IBV_QP_EX_WITH_SEND_WITH_INV
    | e.IBV_QP_EX_WITH_FLUSH
    | e.IBV_QP_EX_WITH_ATOMIC_WRITE
)
TRANSPORTS = {
    "RC": (e.IBV_QPT_RC, RC_OPS),
    "UC": (e.IBV_QPT_UC, UC_OPS),
    "UD": (e.IBV_QPT_UD, UD_OPS),
    "XRC": (e.IBV_QPT_XRC_SEND, RC_OPS & ~e.IBV_QP_EX_WITH_FLUSH & ~e.IBV_QP_EX_WITH_ATOMIC_WRITE),
}

generator = random.Random(1)


def wait_for(condition, what, seconds=DEADLINE):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.005)
    return result


class Host:
    def __init__(self, name):
        fields = os.environ[f"HOST_{name}"].split()
        self.namespace, self.nic, self.switch_port, self.mac, self.device = fields[:5]
        self.address = dict(zip((4, 6), fields[5::2], strict=False))
        self.gid_index = dict(zip((4, 6), map(int, fields[6::2]), strict=False))
        self.sysfs = Path("/sys/class/infiniband", self.device)
        (self.sysfs / "ports/1/hw_counters/lifespan").write_text("0")

    def counter(self, name):
        return int((self.sysfs / "ports/1/hw_counters" / name).read_text())

    def set_offloads(self, on):
        state = "on" if on else "off"
        command = ["ip", "netns", "exec", self.namespace, "ethtool", "-K", self.nic]
        for feature in ("tx", "sg", "tso", "tx-udp-segmentation", "gro"):
            command += [feature, state]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    @contextlib.contextmanager
    def nic_stopped(self):
        tc = ["tc", "-n", self.namespace, "qdisc"]
        plug = ["root", "plug", "limit", "10000000"]
        subprocess.run([*tc, "add", "dev", self.nic, *plug], check=True)
        try:
            yield
        finally:
            subprocess.run([*tc, "delete", "dev", self.nic, "root"], check=True)

    def set_udp_checksum(self, on):
        if IS_SKIFF:
            (self.sysfs / "udp_checksum").write_text(str(int(on)))


class End:
    """One QP, and a buffer of random bytes."""

    def __init__(self, host, transport, version):
        self.host = host
        self.transport = transport
        self.version = version
        self.context = Context(name=host.device)
        self.gid = self.context.query_gid(1, host.gid_index[version])
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 32)
        access = REMOTE_ACCESS | e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_MW_BIND
        self.mr = MR(self.pd, BUFFER_SIZE, access)
        ctypes.memmove(self.mr.buf, generator.randbytes(BUFFER_SIZE), BUFFER_SIZE)
        self.qp = self.create_qp(*TRANSPORTS[transport])

    def create_qp(self, qp_type, operations):
        init = QPInitAttrEx(
            qp_type=qp_type,
            scq=self.cq,
            rcq=self.cq,
            pd=self.pd,
            cap=QPCap(max_send_wr=32, max_recv_wr=4),
            comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
            send_ops_flags=operations,
        )
        return QPEx(self.context, init)

    def connect(self, peer):
        self.connect_to(peer.gid, peer.qp.qp_num)

    def connect_to(self, gid, qpn, **attributes):
        route = GlobalRoute(
            dgid=gid,
            sgid_index=self.host.gid_index[self.version],
            hop_limit=HOP_LIMIT,
            traffic_class=TRAFFIC_CLASS,
            flow_label=FLOW_LABEL,
        )
        path = AHAttr(is_global=1, gr=route)
        attr = QPAttr(path_mtu=e.IBV_MTU_1024)
        attr.ah_attr = path
        attr.dest_qp_num = qpn
        attr.qp_access_flags = REMOTE_ACCESS
        attr.qkey = QKEY
        attr.rq_psn = attr.sq_psn = FIRST_PSN
        attr.max_rd_atomic = attr.max_dest_rd_atomic = 4
        attr.min_rnr_timer = RNR_TIMER
        attr.timeout = 20
        attr.retry_cnt = 7
        for name, value in attributes.items():
            setattr(attr, name, value)
        self.qp.to_rts(attr)
        self.ah = AH(self.pd, attr=path)

    def close(self):
        self.qp.close()
        self.context.close()

    def memory(self):
        return ctypes.string_at(self.mr.buf, BUFFER_SIZE)

    def sge(self, offset, length):
        return SGE(self.mr.buf + offset, length, self.mr.lkey)

    def post_receive(self, offset, length):
        self.qp.post_recv(RecvWR(num_sge=1, sg=[self.sge(offset, length)]))

    def completion(self):
        wc = wait_for(lambda: self.cq.poll(1)[1], "a completion")[0]
        assert wc.status == e.IBV_WC_SUCCESS, f"completion status {wc.status}"
        return wc


class XrcTarget(End):
    """The responding half of an XRC connection, and one SRQ."""

    def create_qp(self, _qp_type, _operations):
        mask = e.IBV_XRCD_INIT_ATTR_FD | e.IBV_XRCD_INIT_ATTR_OFLAGS
        self.domain = XRCD(self.context, XRCDInitAttr(mask, os.O_CREAT, -1))
        self.srq = self.create_srq()
        init = QPInitAttrEx(
            qp_type=e.IBV_QPT_XRC_RECV, comp_mask=e.IBV_QP_INIT_ATTR_XRCD, xrcd=self.domain
        )
        return QP(self.context, init)

    def create_srq(self):
        init = SrqInitAttrEx(max_wr=4)
        init.srq_type, init.pd, init.xrcd, init.cq = e.IBV_SRQT_XRC, self.pd, self.domain, self.cq
        init.comp_mask = (
            e.IBV_SRQ_INIT_ATTR_TYPE
            | e.IBV_SRQ_INIT_ATTR_PD
            | e.IBV_SRQ_INIT_ATTR_XRCD
            | e.IBV_SRQ_INIT_ATTR_CQ
        )
        return SRQ(self.context, init)

    def post_receive(self, offset, length):
        self.srq.post_recv(RecvWR(num_sge=1, sg=[self.sge(offset, length)]))


def connected_ends(case, transport, version):
    """An end on a and one on b, which close with the test case."""
    if version not in A.address:
        case.skipTest("IPv6 is disabled")
    responder = XrcTarget if transport == "XRC" else End
    ends = End(A, transport, version), responder(B, transport, version)
    for end, peer in (ends, reversed(ends)):
        case.addCleanup(end.close)
        end.connect(peer)
    return ends


A, B = Host("a"), Host("b")
