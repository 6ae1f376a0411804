#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Play a switch to a port, or hosts to a switch, with good input and bad.

usage: wire.py CASE TARGET_ADDRESS DEVICE OWN_ADDRESS OWN_ADDRESS OWN_ADDRESS
"""

import itertools
import os
import random
import struct
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import protocol as ib

CASE, TARGET, DEVICE, FIRST, SECOND, THIRD = sys.argv[1:]
DEADLINE = int(os.environ.get("DEADLINE", "120"))
SEED = int(os.environ.get("SEED", "1"))
ROUNDS = 120 * int(os.environ["LENGTH"]) if os.environ.get("SOAK") == "1" else 60
PORT = Path("/sys/class/infiniband", DEVICE, "ports/1")
PORT_LID, MEMBER_LID = 5, 9
tids = itertools.count(1)


def counter(name):
    return int((PORT / "hw_counters" / name).read_text())


def wait_for(condition, what):
    end = time.monotonic() + DEADLINE
    while not condition():
        assert time.monotonic() < end, f"still waiting for {what}"
        time.sleep(0.01)


@contextmanager
def counted(name, count=1):
    before = counter(name)
    yield
    wait_for(lambda: counter(name) >= before + count, name)
    assert counter(name) == before + count, name


def patched(data, offset, *values):
    return data[:offset] + bytes(values) + data[offset + len(values):]


def mutate(rng, data):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        reach = rng.choice((16, 64, 160, len(data)))
        data[rng.randrange(min(reach, len(data)))] = rng.choice((0, 1, 0xFF, rng.randrange(256)))
    if rng.random() < 0.1:
        return bytes(data[:rng.randrange(len(data))])
    return ib.seal(data[:-4]) if data[1] == ib.PACKET and len(data) > 20 else bytes(data)


class Fabric:
    """A switch that has made the port active, one other member, and an outsider."""

    def __init__(self):
        target = (TARGET, ib.HOST_PORT)
        self.switch = ib.Endpoint(FIRST, ib.SWITCH_PORT, target, DEADLINE)
        self.member = ib.Endpoint(SECOND, ib.HOST_PORT, target, DEADLINE)
        self.outsider = ib.Endpoint(THIRD, ib.HOST_PORT, target, DEADLINE)
        self.session = ib.Hello.parse(self.switch.expect(ib.HELLO)).session
        self.switch.send(self.hello())
        self.switch.expect(ib.HELLO, lambda data: ib.Hello.parse(data).port == 1)
        self.switch.send(self.introduction())
        self.switch.expect(ib.HELLO, lambda data: data[180:184] == struct.pack("!I", 3))
        for state in ib.ARMED, ib.ACTIVE:
            self.set_state(state)

    def hello(self):
        return ib.hello(77, self.session, ib.endport(0x5A, 1, 1, ib.ACTIVE), port=1)

    def introduction(self):
        return ib.member(2, self.session, SECOND, ib.endport(0x5B, 3, MEMBER_LID, ib.ACTIVE))

    def smp(self, method, attribute, data=b""):
        return ib.packet(ib.directed(method, attribute, next(tids), data), 0)

    def set_state(self, state):
        info = ib.data_of(self.switch.ask(self.smp(ib.GET, ib.PORT_INFO)))
        info = patched(patched(info, 16, 0, PORT_LID), 32, state, 0)
        info = ib.data_of(self.switch.ask(self.smp(ib.SET, ib.PORT_INFO, info)))
        assert info[32] & 0xF == state

    def query(self, slid=MEMBER_LID, dlid=PORT_LID):
        return ib.packet(ib.performance_query(next(tids)), 1, slid, dlid)

    def answers(self, queries, kept):
        """Of these queries, just those were answered, in order."""
        last = self.query()
        self.member.send(last)
        wanted = [ib.tid_of(queries[i]) for i in kept] + [ib.tid_of(last)]
        assert [ib.tid_of(self.member.expect(ib.PACKET)) for _ in wanted] == wanted


def port_trusts_only_its_fabric():
    fabric = Fabric()
    guid = int((PORT / "../../node_guid").read_text().replace(":", ""), 16)
    info = ib.data_of(fabric.switch.ask(fabric.smp(ib.GET, ib.NODE_INFO)))
    assert struct.unpack_from("!Q", info, 20)[0] == guid

    program = ib.Endpoint(SECOND, 0, fabric.member.to, DEADLINE)
    for name, sender, datagram in (
        ("rx_stranger", fabric.member, fabric.smp(ib.GET, ib.NODE_INFO)),
        ("rx_stranger", fabric.outsider, fabric.smp(ib.GET, ib.NODE_INFO)),
        ("rx_stranger", fabric.member, ib.bye(fabric.session)),
        ("rx_stranger", fabric.outsider, fabric.introduction()),
        ("rx_stranger", program, fabric.query()),
        ("rx_not_member", fabric.outsider, fabric.query()),
        ("rx_not_member", fabric.member, fabric.query(slid=10)),
        ("rx_not_member", fabric.outsider, ib.cells([fabric.query()], MEMBER_LID, 1, 400)[0]),
        ("rx_wrong_lid", fabric.member, fabric.query(dlid=6)),
        ("rx_stale_control", fabric.switch, ib.bye(fabric.session + 2)),
        ("rx_malformed", fabric.member,
         ib.packet(ib.directed(ib.GET, ib.NODE_INFO, 0), 0, MEMBER_LID, PORT_LID, lane=0)),
    ):
        with counted(name):
            sender.send(datagram)
    fabric.answers([], [])

    fabric.switch.send(ib.member(2, fabric.session, SECOND, ib.endport(0, 0)))
    fabric.switch.expect(ib.HELLO, lambda data: data[180:184] == bytes(4))
    with counted("rx_not_member"):
        fabric.member.send(fabric.query())


def port_counts_bad_input():
    fabric = Fabric()
    query = fabric.query()
    cell = ib.cells([query], MEMBER_LID, 1, 100)[0]
    for name, sender, datagram in (
        ("rx_bad_version", fabric.member, patched(query, 0, 2)),
        ("rx_bad_icrc", fabric.member, patched(query, 100, 0xAA)),
        ("rx_malformed", fabric.member, b""),
        ("rx_malformed", fabric.member, query[:20]),
        ("rx_malformed", fabric.member, query[:-4]),
        ("rx_malformed", fabric.member, patched(query, 5, 0)),
        ("rx_malformed", fabric.member, cell[:10]),
        ("rx_malformed", fabric.member, patched(cell, 10, 0, 50)),
        ("rx_malformed", fabric.member, patched(cell, 12, 0, 0)),
        ("rx_malformed", fabric.switch, ib.header(9)),
        ("rx_malformed", fabric.switch, fabric.hello()[:-1]),
        ("rx_malformed", fabric.switch, patched(fabric.hello(), 5, 129)),
        ("rx_malformed", fabric.switch, patched(fabric.introduction(), 4, 0)),
        ("rx_malformed", fabric.switch, patched(fabric.introduction(), 28, 224)),
        ("rx_malformed", fabric.switch, patched(fabric.introduction(), 44, 0xC0)),
        ("rx_malformed", fabric.switch, patched(fabric.introduction(), 46, 8)),
    ):
        with counted(name):
            sender.send(datagram)
    fabric.answers([], [])


def port_sorts_merged_datagrams():
    fabric = Fabric()
    queries = [fabric.query(), fabric.query(dlid=6), fabric.query(), fabric.query(),
               fabric.query(slid=10), patched(fabric.query(), 0, 2), fabric.query()]
    fabric.member.send_train(queries)
    fabric.answers(queries, [0, 2, 3, 6])


def port_joins_cells():
    """Whatever is lost, exactly the packets that are whole get through."""
    fabric = Fabric()
    rng = random.Random(SEED)
    for train in range(ROUNDS):
        queries = [fabric.query() for _ in range(rng.randint(1, 8))]
        size, body = len(queries[0]), rng.randint(64, 700)
        cells = ib.cells(queries, MEMBER_LID, train, body)
        lost = {i for i in range(len(cells)) if train % 2 and rng.random() < 0.2}
        sent = [cell for i, cell in enumerate(cells) if i not in lost]
        if sent and rng.random() < 0.5:
            fabric.member.send_train(sent)
        else:
            fabric.member.send(*sent)
        fabric.answers(queries, [
            i for i in range(len(queries))
            if lost.isdisjoint(range(i * size // body, ((i + 1) * size - 1) // body + 1))])


def port_joins_mingled_trains():
    fabric = Fabric()
    queries = [fabric.query() for _ in range(32)]
    trains = [ib.cells([query], MEMBER_LID, 7 * i, 200) for i, query in enumerate(queries)]
    with counted("rx_late_cells"):
        fabric.member.send(*(train[0] for train in trains), trains[0][0])
    fabric.member.send(*(train[1] for train in trains))
    fabric.answers(queries, range(32))

    # More than there is room for, and none of them ever ends.
    with counted("rx_broken_trains", 100):
        for i in range(100):
            fabric.member.send(ib.cells([queries[0]], MEMBER_LID, 1000 + i, 200)[0])
    fabric.answers([], [])


def port_survives_noise():
    fabric = Fabric()
    rng = random.Random(SEED)
    for _ in range(ROUNDS):
        for _ in range(10):
            cells = ib.cells([fabric.query(), fabric.query()], MEMBER_LID, rng.randrange(4), 200)
            fabric.member.send(*(mutate(rng, data) for data in (fabric.query(), *cells)))
            # No Set of PortInfo, which would be obeyed, and end the conversation.
            smp = mutate(rng, fabric.smp(rng.choice((ib.GET, ib.SET)), 0x16, rng.randbytes(64)))
            if smp[48:50] != b"\0\x15":
                fabric.switch.send(smp)
            fabric.switch.send(mutate(rng, patched(fabric.introduction(), 4, 3)))
        fabric.switch.ask(fabric.smp(ib.GET, ib.NODE_INFO))
    for _ in range(ROUNDS):
        fabric.switch.send(mutate(rng, fabric.hello()), mutate(rng, ib.bye(fabric.session)))


class Host:
    def __init__(self, address, guid):
        self.end = ib.Endpoint(address, ib.HOST_PORT, (TARGET, ib.SWITCH_PORT), DEADLINE)
        self.guid, self.session, self.echo = guid, guid + 100, 0
        self.end.send(self.hello())
        self.echo = ib.Hello.parse(self.end.expect(ib.HELLO)).session

    def hello(self, port=0):
        return ib.hello(self.session, self.echo, ib.endport(self.guid, 1), port, 600)

    def plug(self, port):
        self.end.send(self.hello(port))
        self.end.expect(ib.HELLO, lambda data: ib.Hello.parse(data).port == port)

    def probe(self):
        answer = self.end.ask(ib.packet(ib.directed(ib.GET, ib.NODE_INFO, next(tids)), 0))
        assert ib.data_of(answer)[2] == 2, "not a switch"


def switch_counts_bad_input():
    """ib_wire.sh checks the counts."""
    host, twin = Host(FIRST, 1), Host(SECOND, 1)
    host.plug(1)
    twin.end.send(twin.hello(2))
    assert twin.end.expect(ib.BYE)[4] == 4, "not refused as a duplicate"

    smp = ib.packet(ib.directed(ib.GET, ib.NODE_INFO, 0), 0)
    twin.end.send(smp)
    host.end.send(ib.bye(host.echo + 2), patched(smp, 0, 2), patched(smp, 100, 1),
                  b"", smp[:-4], host.hello()[:-1],
                  ib.packet(ib.directed(ib.GET, ib.NODE_INFO, 0, path=(1, 2)), 0),
                  ib.packet(ib.directed(ib.GET, ib.NODE_INFO, 0, path=(1, 200)), 0))
    host.probe()


def switch_repairs_what_was_lost():
    first, second = Host(FIRST, 1), Host(SECOND, 2)
    first.plug(1)
    second.plug(2)
    news = ib.member(2, first.session, SECOND, ib.endport(2, 1))
    assert first.end.expect(ib.MEMBER) == news
    first.end.send(first.hello(1))
    assert first.end.expect(ib.MEMBER) == news


def switch_survives_noise():
    rng = random.Random(SEED)
    noisy, quiet = Host(FIRST, 1), Host(SECOND, 2)
    quiet.plug(2)
    for _ in range(ROUNDS):
        noisy.end.send(noisy.hello(1))
        for _ in range(20):
            mad = ib.directed(rng.choice((ib.GET, ib.SET)), rng.randint(0x10, 0x1B), 0,
                              rng.randbytes(64), modifier=rng.choice((1, 3, rng.getrandbits(32))))
            smp = mutate(rng, ib.packet(mad, 0))
            # PortInfo of the switch itself holds its M_Key, and that of port 2 its cable.
            if smp[48:50] != b"\0\x15" or smp[55:56] not in (b"\0", b"\2"):
                noisy.end.send(smp)
            noisy.end.send(mutate(rng, ib.packet(ib.performance_query(0), 1)))
        noisy.end.send(mutate(rng, noisy.hello(1)), mutate(rng, ib.bye(noisy.echo)))
        quiet.probe()


globals()[CASE]()
