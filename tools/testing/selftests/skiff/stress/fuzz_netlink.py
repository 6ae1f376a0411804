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

from genetlink import DUMP, ask, attribute, family_id, spoiled

GET, CONNECT, DISCONNECT = 1, 2, 3
DEVICE, ADDRESS, TIMEOUT = 1, 2, 3
REFUSALS = {errno.EINVAL, errno.ERANGE, errno.ENODEV, errno.EOPNOTSUPP, errno.EADDRNOTAVAIL}

NAME = sys.argv[1].encode() + b"\0"
ADDRESSES = [socket.inet_pton(socket.AF_INET6, text) for text in
             (f"::ffff:{sys.argv[2]}", "::", "ff02::1", "::ffff:224.0.0.1", "::ffff:0.0.0.0")]
rng = random.Random(int(sys.argv[3]))
FAMILY = family_id(b"skiff")


def cable():
    error, answers = ask(FAMILY, GET, attribute(DEVICE, NAME))
    assert not error, errno.errorcode[error]
    return answers[0].get(ADDRESS), answers[0].get(TIMEOUT)


def one_request(before):
    command = rng.choice((GET, CONNECT, CONNECT, CONNECT, DISCONNECT, rng.randrange(256)))
    address = ADDRESSES[0] if rng.randrange(3) else rng.choice(ADDRESSES)
    timeout = struct.pack("I", rng.choice((0, 2, 3, 15, 15, 3600, 3601, 2**32 - 1)))
    parts = [(DEVICE, NAME)]
    if command == CONNECT or not rng.randrange(10):
        parts += [(ADDRESS, address), (TIMEOUT, timeout)]
    rng.shuffle(parts)
    body = b"".join(spoiled(rng, *part) for part in parts)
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
