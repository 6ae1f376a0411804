# SPDX-License-Identifier: GPL-2.0
"""Compile the driver inside kernel trees, for other machines."""

import subprocess
from collections.abc import Sequence

from . import root, tree
from .ktap import Tally
from .util import CACHE, RigError, lock, say

PORTS = ("arm", "arm64", "ppc64")
WORK = CACHE / "ports"


def run(ports: Sequence[str]) -> Tally:
    if unknown := set(ports) - set(PORTS):
        raise RigError(f"no port {unknown.pop()!r}: there are {', '.join(PORTS)}")
    top = root.other("cross")
    WORK.mkdir(exist_ok=True)
    tally = Tally()
    with tree.copy("ports") as copy, lock("ports"):
        for port in ports or PORTS:
            say(f"compiling for {port}")
            command = root.chroot(["scripts/ports/build", port, root.inside(root.ROOT / "usr/src"),
                                   root.inside(WORK)], copy, top)
            failed = subprocess.run(command, stdin=subprocess.DEVNULL, check=False).returncode
            tally += Tally(failed=[port]) if failed else Tally(passed=1)
    return tally
