# SPDX-License-Identifier: GPL-2.0
"""Generic netlink for the fuzzers, which need to send what no library would."""

import socket
import struct

NETLINK_GENERIC, GENL_ID_CTRL, CTRL_GETFAMILY, CTRL_ID, CTRL_NAME = 16, 16, 3, 1, 2
REQUEST, ACK, DUMP, ERROR, DONE = 1, 4, 0x300, 2, 3

sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)
sock.settimeout(120)


def attribute(kind, value, slack=0):
    header = struct.pack("HH", max(0, 4 + len(value) + slack), kind)
    return header + value + bytes(-len(value) % 4)


def attributes_of(data):
    found = {}
    while data:
        length, kind = struct.unpack_from("HH", data)
        found[kind] = data[4:length]
        data = data[(length + 3) & ~3:]
    return found


def ask(family, command, body, flags=0):
    """Return the errno, and the attributes of each answer."""
    sock.send(struct.pack("IHHIIBBH", 20 + len(body), family, REQUEST | ACK | flags, 0, 0,
                          command, 1, 0) + body)
    answers = []
    while True:
        data = sock.recv(65536)
        while data:
            length, kind = struct.unpack_from("IH", data)
            if kind in (ERROR, DONE):
                return -struct.unpack_from("i", data, 16)[0], answers
            answers.append(attributes_of(data[20:length]))
            data = data[(length + 3) & ~3:]


def family_id(name):
    _, (answer,) = ask(GENL_ID_CTRL, CTRL_GETFAMILY, attribute(CTRL_NAME, name + b"\0"))
    return struct.unpack("H", answer[CTRL_ID])[0]


def spoiled(rng, kind, value):
    match rng.randrange(24):
        case 0:
            return b""
        case 1:
            return attribute(kind, value[:rng.randrange(len(value))])
        case 2:
            return attribute(kind, value + rng.randbytes(rng.choice((1, 4, 60, 3000))))
        case 3:
            return attribute(rng.choice((0, 4, 11, 12, 0x3FFF, kind | 0x8000)), value)
        case 4:
            return attribute(kind, value, rng.choice((-100, -1, 1, 4, 100)))
        case 5:
            return 2 * attribute(kind, value)
    return attribute(kind, value)
