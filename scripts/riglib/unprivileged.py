# SPDX-License-Identifier: GPL-2.0
"""Run skiff-run's tests and benchmark, which boot guests of their own, as a user would."""

import pwd
import shutil
import subprocess
import time
from collections.abc import Sequence

from skiffrun.guest import Outcome, Printer
from skiffrun.host import NEEDS, NEEDS_FOR_INFINIBAND, missing

from . import host, slots, tree
from .util import CACHE

USER = "nobody"
NEEDED = NEEDS | NEEDS_FOR_INFINIBAND | {
    "/usr/bin/python3": "python3", "ib_send_bw": "perftest", "ibv_devices": "ibverbs-utils",
    "rping": "rdmacm-utils",
}


def run(command: Sequence[str], timeout: int, printer: Printer, alone: bool = False) -> Outcome:
    """The command is in a copy of the checkout. The user's home, and so the kernel, is kept."""
    if packages := missing(NEEDED):
        host.install(packages)
    user = pwd.getpwnam(USER)
    home = CACHE / USER
    home.mkdir(exist_ok=True)
    shutil.chown(home, user.pw_uid, user.pw_gid)
    with tree.copy(USER) as copy, slots.take(slots.SLOTS if alone else 1):
        start = time.monotonic()
        with subprocess.Popen(
                ["timeout", str(timeout), *command], cwd=copy, stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace",
                user=user.pw_uid, group=user.pw_gid, extra_groups=[],
                env={**host.proxies(), "PATH": "/usr/bin:/bin", "HOME": str(home),
                     "LANG": "C.UTF-8"}) as process:
            try:
                for line in process.stdout or ():
                    printer(line.rstrip("\n"))
            except BaseException:
                process.terminate()
                raise
        return Outcome(process.returncode, None, time.monotonic() - start)
