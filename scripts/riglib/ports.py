# SPDX-License-Identifier: GPL-2.0
"""Build the driver inside kernel trees for other machines, and run it on one of them."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from skiffrun.guest import KERNEL_FAULT
from skiffrun.util import CHECKOUT, Command, Failure, digest, say

from . import host, ktap, root, slots, tree
from .ktap import Tally
from .util import CACHE, lock, read_list, run_logged

PORTS = ("arm", "ppc64", "arm64")
BOOT = "arm64-boot"
STEPS = (*PORTS, BOOT)
WORK = CACHE / "ports"


def _userland() -> Path:
    packages = read_list(CHECKOUT / "scripts/roots/arm64")
    top = WORK / f"userland-{digest(*packages)}"
    if not top.exists():
        new = top.with_suffix(".new")
        shutil.rmtree(new, ignore_errors=True)
        run_logged(["unshare", "--mount", "mmdebstrap", "--variant=extract", "--arch=arm64",
                     "--skip=check/qemu", f"--include={','.join(packages)}",
                     *(f"--aptopt={line}" for line in host.apt_proxies()),
                     root.SUITE, new, f"deb {host.mirror()} {root.SUITE} main"])
        new.rename(top)
    return top


def _boot(command: Command) -> Tally:
    lines = []
    with slots.take(1), subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                         text=True, errors="replace") as process:
        for line in process.stdout or ():
            print(line, end="", flush=True)
            lines.append(line.rstrip())
    tally = ktap.count(lines)
    tally.failed += filter(KERNEL_FAULT.search, lines)
    if process.returncode:
        tally.failed.append(f"exit status {process.returncode}")
    return tally.within(BOOT)


def run(steps: Sequence[str], env: Sequence[str]) -> Tally:
    if unknown := set(steps) - set(STEPS):
        raise Failure(f"no step {unknown.pop()!r}: there are {', '.join(STEPS)}")
    top = root.other("cross")
    WORK.mkdir(exist_ok=True)
    work = root.inside(WORK)
    tally = Tally()
    with tree.copy("ports") as copy, lock("ports"):
        for step in steps or STEPS:
            say(step)
            if step == BOOT:
                command: Command = ["scripts/ports/boot", work, root.inside(_userland()), *env]
                tally += _boot(root.chroot(command, copy, top))
                continue
            command = ["scripts/ports/build", step, root.inside(root.ROOT / "usr/src"), work]
            done = subprocess.run(root.chroot(command, copy, top), stdin=subprocess.DEVNULL,
                                  check=False)
            tally += Tally(failed=[step]) if done.returncode else Tally(passed=1)
    return tally
