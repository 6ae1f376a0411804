# SPDX-License-Identifier: GPL-2.0
"""What skiff-run needs of this machine."""

import os
import platform
import shutil
from pathlib import Path

from .qemu import QEMU
from .util import Failure

# A program or a file, and the package of Debian and Ubuntu that has it.
NEEDS = {
    QEMU: "qemu-system-x86",
    "gcc": "gcc",
    "make": "make",
    "depmod": "kmod",
    "rdma": "iproute2",
    "script": "bsdutils",
    "/etc/libibverbs.d/rxe.driver": "ibverbs-providers",
    "/usr/include/stdio.h": "libc6-dev",
    "/usr/include/gnutls/gnutls.h": "libgnutls28-dev",
    "/usr/include/infiniband/umad_sm.h": "libibumad-dev",
    "/usr/include/libmnl/libmnl.h": "libmnl-dev",
    "/usr/include/rdma/rdma_cma.h": "librdmacm-dev",
}
NEEDS_FOR_INFINIBAND = {"opensm": "opensm"}


def cache() -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "skiff-run"
    if set(str(path)) & set(" \t\n:#$%;'\"\\()&|<>*?`"):
        raise Failure(f"Kbuild cannot work in {path}: set XDG_CACHE_HOME to a plainer path")
    return path


def missing(needs: dict[str, str]) -> list[str]:
    return [package for name, package in needs.items()
            if not (os.path.exists(name) if name.startswith("/") else shutil.which(name))]


def check(link: str, more: dict[str, str]) -> None:
    if platform.machine() != "x86_64":
        raise Failure("this needs an x86-64 machine")
    if packages := missing(NEEDS | more | (NEEDS_FOR_INFINIBAND if link == "skiff_ib" else {})):
        raise Failure(f"some packages are missing: sudo apt install {' '.join(packages)}")
