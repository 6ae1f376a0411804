# SPDX-License-Identifier: GPL-2.0
"""The Debian root: a chroot to build in, and an image of it to boot.

The root only ever gains packages, so checkouts whose lists differ can share it.
Checks that "make test" does not run have roots of their own, to keep this one small.
"""

import shutil
from pathlib import Path

from skiffrun.util import CHECKOUT, Command, say

from . import host
from .util import CACHE, lock, make_image, read_list, run_logged

SUITE = "trixie"
ROOT = CACHE / "root"
IMAGE = CACHE / "root.img"
INSTALLED = CACHE / "root.packages"

# Runs in a mount namespace of its own, so that no mount outlives the command.
ENTER = """
root=$1 cache=$2 tree=$3; shift 3
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --bind "$cache" "$root/cache"
mount --bind "$tree" "$root/skiff"
exec chroot "$root" env -C /skiff "$@"
"""
ENVIRONMENT = [
    "PATH=/usr/lib/ccache:/usr/sbin:/usr/bin",
    "CCACHE_DIR=/cache/ccache",
    "DEBIAN_FRONTEND=noninteractive",
    "HOME=/root",
    "INITRD=No",  # The rig makes its own initramfs.
    "LC_ALL=C.UTF-8",
]


def chroot(command: Command, tree: Path = ROOT / "skiff", top: Path = ROOT) -> Command:
    """Wrap a command to run in a root, with the cache at /cache and a tree at /skiff."""
    proxies = [f"{name}={value}" for name, value in host.proxies().items()]
    return ["unshare", "--mount", "sh", "-ec", ENTER, "sh", top, CACHE, tree,
            "-i", *ENVIRONMENT, *proxies, "env", "--", *command]


def inside(path: Path) -> Path:
    """Return the name that a path in the cache has in the chroot."""
    return "/cache" / path.relative_to(CACHE)


def _bootstrap(top: Path) -> None:
    say(f"building a Debian {SUITE} root in {top}: this takes some minutes, once")
    mirror = host.mirror()
    new = top.with_suffix(".new")
    shutil.rmtree(new, ignore_errors=True)
    top.with_suffix(".packages").unlink(missing_ok=True)
    run_logged(["unshare", "--mount", "mmdebstrap", "--variant=apt", "--include=ca-certificates",
         "--dpkgopt=force-unsafe-io", *(f"--aptopt={line}" for line in host.apt_proxies()),
         SUITE, new, f"deb {mirror} {SUITE} main", f"deb {mirror} {SUITE}-backports main"])
    for name in ("cache", "skiff", "shared"):
        (new / name).mkdir()
    (new / "etc/hosts").write_text("127.0.0.1 localhost guest a b\n::1 localhost\n")
    policy = new / "usr/sbin/policy-rc.d"  # Packages must not start daemons on the host.
    policy.write_text("#!/bin/sh\nexit 101\n")
    policy.chmod(0o755)
    new.rename(top)


def install(top: Path, packages: list[str]) -> None:
    def apt(*command: str) -> None:
        run_logged(chroot(command, top=top))

    say(f"installing {len(packages)} packages in {top}; apt writes to {CACHE}/logs/apt.log")
    shutil.copyfile("/etc/resolv.conf", top / "etc/resolv.conf")
    apt("dpkg", "--configure", "--pending")
    apt("apt-get", "update")
    # One apt command for each suite, the stable one first: a name has one candidate.
    for suite in sorted({package.partition("/")[2] for package in packages}):
        names = [p.partition("/")[0] for p in packages if p.partition("/")[2] == suite]
        apt(*host.APT_INSTALL, *(["-t", suite] if suite else []), *names)
    apt("apt-get", "clean")


def other(name: str) -> Path:
    """Return the root that has the packages of scripts/roots/NAME, and little else."""
    top = CACHE / "roots" / name
    record = top.with_suffix(".packages")
    top.parent.mkdir(exist_ok=True)
    with lock(f"root-{name}"):
        if not top.exists():
            _bootstrap(top)
        installed = read_list(record)
        wanted = read_list(CHECKOUT / "scripts/roots" / name)
        if missing := [package for package in wanted if package not in installed]:
            install(top, missing)
            record.write_text("\n".join(installed + missing))
    return top


def prepare(name: str = "packages") -> None:
    """Bring the root and its image up to this checkout's list scripts/guest/NAME."""
    wanted = read_list(CHECKOUT / "scripts/guest" / name)
    if IMAGE.exists() and set(wanted) <= set(read_list(INSTALLED)):
        return
    with lock("root"):
        if not ROOT.exists():
            _bootstrap(ROOT)
        installed = read_list(INSTALLED)
        missing = [package for package in wanted if package not in installed]
        if missing:
            install(ROOT, missing)
            # Some test programs are built only where their libraries are.
            for mark in CACHE.glob("trees/*/.rig/built"):
                mark.unlink(missing_ok=True)
        if missing or not IMAGE.exists():
            say("packing the guest's disk")
            make_image(ROOT, IMAGE, "8G", 200_000)
            INSTALLED.write_text("\n".join(installed + missing))
