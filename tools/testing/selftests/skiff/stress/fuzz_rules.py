# SPDX-License-Identifier: GPL-2.0
"""fuzz_rules.py DEVICE SEED ROUNDS: rules for faults that are nearly right.

One that is refused changes nothing, and one that is taken is listed after the others.
"""

import errno
import random
import struct
import sys

from genetlink import DUMP, ask, attribute, family_id, spoiled

REPORT_GET, RULE_ADD, RULE_GET, RULE_CLEAR = 1, 2, 3, 4
DEVICE, ID, ACTION, PROCESS, PEER, COUNT = 1, 2, 3, 11, 12, 18
# By action: delay, nak, complete and verb.
ARGUMENTS = {3: [4], 4: [5], 5: [6], 11: [7, 8]}
NUMBERS = (0, 1, 1, 1, 2, 2, 4, 12, 31, 32, 255, 256, 4096, 60001, 2**24, 2**32 - 1)
REFUSALS = {errno.EINVAL, errno.ERANGE, errno.ENODEV, errno.EOPNOTSUPP, errno.ENOSPC}

NAME = sys.argv[1].encode() + b"\0"
FAMILY = family_id(b"skiff-diag")
rng = random.Random(int(sys.argv[2]))


def rule_ids():
    error, answers = ask(FAMILY, RULE_GET, attribute(DEVICE, NAME), DUMP)
    assert not error, errno.errorcode[error]
    return [answer[ID] for answer in answers]


def value(kind):
    if kind in (PROCESS, PEER):
        return rng.randbytes(15) + b"\0"
    return struct.pack("I", rng.choice(NUMBERS))


def one_request(before):
    command = rng.choice((*20 * [RULE_ADD], REPORT_GET, RULE_CLEAR, rng.randrange(256)))
    parts = [(DEVICE, NAME)]
    if command == RULE_ADD:
        action = rng.randrange(13)
        kinds = ARGUMENTS.get(action, []) + rng.sample(range(4, COUNT + 1), rng.randrange(3))
        parts += [(ACTION, struct.pack("I", action))] + [(kind, value(kind)) for kind in kinds]
    body = b"".join(spoiled(rng, *part) for part in parts)
    error, _ = ask(FAMILY, command, body, DUMP if command == REPORT_GET else 0)

    after = rule_ids()
    context = f"command {command}, {body[:200].hex()}: errno {error}, {before} became {after}"
    if error or command == REPORT_GET:
        assert error in REFUSALS | {0} and after == before, context
    elif command == RULE_ADD:
        assert after and after[:-1] == before, context
    else:
        assert command == RULE_CLEAR and not after, context
    return after, error


state, errors = rule_ids(), set()
for _ in range(int(sys.argv[3])):
    state, result = one_request(state)
    errors.add(result)
assert {0, errno.EINVAL, errno.ERANGE} <= errors, errors
