# SPDX-License-Identifier: GPL-2.0
"""What the rig needs of the Debian machine that it runs on."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

from skiffrun.qemu import QEMU
from skiffrun.util import Failure, output, say

from .util import CACHE, lock, read_list, run_logged

# Older versions emulate the CRC instructions several times more slowly.
QEMU_MAJOR = 10
PROGRAMS = {"git": "git", "mke2fs": "e2fsprogs", "mmdebstrap": "mmdebstrap", "modprobe": "kmod",
            "mount": "mount"}
APT_INSTALL = ["apt-get", "install", "-y", "--no-install-recommends"]


def become_root() -> None:
    """Start again under sudo if need be: chroots and mounts take root."""
    if os.geteuid():
        if not shutil.which("sudo"):
            raise Failure("the guests are built in a chroot: run this as root, or install sudo")
        say("the guests are built in a chroot, which takes root: using sudo")
        os.execvp("sudo", ["sudo", "env", f"SKIFF_CACHE={CACHE}", f"PATH={os.environ['PATH']}",
                           sys.executable, *sys.argv])
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.environ["DEBIAN_FRONTEND"] = "noninteractive"
    os.umask(0o022)


def mirror() -> str:
    """Return the Debian mirror that this machine's apt uses."""
    for refresh in (False, True):
        if refresh:
            run_logged(["apt-get", "update"])
        found = output(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                        "Origin: Debian", "Label: Debian"]).split()
        if not found:
            continue
        scheme, _, path = found[0].partition(":")
        if scheme == "mirror+file":  # Debian's cloud images name a list of mirrors.
            return read_list(Path(path))[0].split()[0]
        return found[0]
    raise Failure("apt has no Debian mirror configured")


def proxies() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.endswith("_proxy")}


def apt_proxies() -> list[str]:
    """Return apt's proxy settings, as lines of configuration."""
    settings = output(["apt-config", "dump"]).splitlines()
    return [line for line in settings if re.match(r"Acquire::https?::Proxy\b", line)]


def _qemu_is_recent() -> bool:
    version = shutil.which(QEMU) and re.search(r"version (\d+)", output([QEMU, "--version"]))
    return bool(version and int(version[1]) >= QEMU_MAJOR)


def _install_qemu() -> None:
    if platform.freedesktop_os_release().get("VERSION_CODENAME") != "bookworm":
        say("installing on this machine: qemu-system-x86")
        run_logged([*APT_INSTALL, "qemu-system-x86"])
        return
    suite = "bookworm-backports"
    say(f"installing on this machine: qemu-system-x86 from {suite}")
    if suite not in output(["apt-get", "indextargets", "--format", "$(CODENAME)"]).split():
        sources = Path("/etc/apt/sources.list.d/skiff-backports.list")
        say(f"adding {sources}")
        sources.write_text(f"deb {mirror()} {suite} main\n")
        run_logged(["apt-get", "update"])
    run_logged([*APT_INSTALL, "-t", suite, "qemu-system-x86"])


def install(packages: list[str]) -> None:
    with lock("host"):
        say(f"installing on this machine: {' '.join(packages)}")
        run_logged(["apt-get", "update"])
        run_logged([*APT_INSTALL, *packages])


def prepare() -> None:
    """Install the few programs that run outside the chroot."""
    if platform.machine() != "x86_64":
        raise Failure("the rig needs an x86-64 machine")
    missing = [package for name, package in PROGRAMS.items() if not shutil.which(name)]
    if _qemu_is_recent() and not missing:
        return
    if not shutil.which("apt-get"):
        raise Failure("the rig needs Debian 12 or later")
    install([*missing, "debian-archive-keyring"])  # An old one lacks the guest's keys.
    with lock("host"):
        if not _qemu_is_recent():
            _install_qemu()
