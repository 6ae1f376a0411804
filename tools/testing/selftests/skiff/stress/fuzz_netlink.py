# SPDX-License-Identifier: GPL-2.0
"""fuzz_netlink.py DEVICE PEER SEED ROUNDS: requests that are nearly right.

Each is answered. One that is refused changes nothing, and one that is taken
leaves the cable as it asked.
"""

import errno
import random
import socket
import struct
import sys

NETLINK_GENERIC, GENL_ID_CTRL, CTRL_GETFAMILY, CTRL_ID, CTRL_NAME = 16, 16, 3, 1, 2
REQUEST, ACK, DUMP, ERROR, DONE = 1, 4, 0x300, 2, 3
GET, CONNECT, DISCONNECT = 1, 2, 3
DEVICE, ADDRESS, TIMEOUT = 1, 2, 3
REFUSALS = {errno.EINVAL, errno.ERANGE, errno.ENODEV, errno.EOPNOTSUPP, errno.EADDRNOTAVAIL}

NAME = sys.argv[1].encode() + b"\0"
ADDRESSES = [socket.inet_pton(socket.AF_INET6, text) for text in
             (f"::ffff:{sys.argv[2]}", "::", "ff02::1", "::ffff:224.0.0.1", "::ffff:0.0.0.0")]
sock = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)
sock.settimeout(120)
rng = random.Random(int(sys.argv[3]))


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
    """Return the errno, and the attributes of the last answer."""
    sock.send(struct.pack("IHHIIBBH", 20 + len(body), family, REQUEST | ACK | flags, 0, 0,
                          command, 1, 0) + body)
    answer = {}
    while True:
        data = sock.recv(65536)
        while data:
            length, kind = struct.unpack_from("IH", data)
            if kind in (ERROR, DONE):
                return -struct.unpack_from("i", data, 16)[0], answer
            answer = attributes_of(data[20:length])
            data = data[(length + 3) & ~3:]


FAMILY = struct.unpack("H", ask(GENL_ID_CTRL, CTRL_GETFAMILY,
                                attribute(CTRL_NAME, b"skiff\0"))[1][CTRL_ID])[0]


def cable():
    error, answer = ask(FAMILY, GET, attribute(DEVICE, NAME))
    assert not error, errno.errorcode[error]
    return answer.get(ADDRESS), answer.get(TIMEOUT)


def spoiled(kind, value):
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


def one_request(before):
    command = rng.choice((GET, CONNECT, CONNECT, CONNECT, DISCONNECT, rng.randrange(256)))
    address = ADDRESSES[0] if rng.randrange(3) else rng.choice(ADDRESSES)
    timeout = struct.pack("I", rng.choice((0, 2, 3, 15, 15, 3600, 3601, 2**32 - 1)))
    parts = [(DEVICE, NAME)]
    if command == CONNECT or not rng.randrange(10):
        parts += [(ADDRESS, address), (TIMEOUT, timeout)]
    rng.shuffle(parts)
    body = b"".join(spoiled(*part) for part in parts)
    error, _ = ask(FAMILY, command, body, 0 if rng.randrange(10) else DUMP)

    after = cable()
    context = f"command {command}, {body[:200].hex()}: errno {error}, {before} became {after}"
    if error or command == GET:
        assert error in REFUSALS | {0} and after == before, context
    elif command == CONNECT:
        assert after[0] == address == ADDRESSES[0], context
        assert 3 <= struct.unpack("I", after[1])[0] <= 3600, context
    else:
        assert command == DISCONNECT and after == (None, None), context
    return after, error


state, errors = cable(), set()
for _ in range(int(sys.argv[4])):
    state, result = one_request(state)
    errors.add(result)
assert {0, errno.EINVAL, errno.ERANGE} <= errors, errors
