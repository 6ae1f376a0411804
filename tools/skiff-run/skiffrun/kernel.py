# SPDX-License-Identifier: GPL-2.0
"""The kernel to boot: one that is installed, or the distribution's, unpacked in the cache.

It comes from this machine's own distribution, so that its Kbuild tools run here and its
modules build with the compiler that is here.
"""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .util import Failure, locked, output, run, say

OLDEST, NEWEST = (6, 12), (7, 3)
HEADERS = re.compile(r"linux-headers-(\d[\d.]*(?:\+deb[\d.]+|\+bpo|-\d+))-(?:amd64|generic)")
# Modules for hardware that no guest has. depmod would take long to read them.
UNUSED = ("sound", "drivers/gpu", "drivers/media", "drivers/iio", "drivers/staging",
          "drivers/comedi", "drivers/net/wireless", "drivers/net/ethernet", "drivers/usb",
          "drivers/hid", "drivers/hwmon", "drivers/input", "drivers/platform", "drivers/scsi/*/*")


@dataclass(frozen=True)
class Kernel:
    image: Path
    release: str
    modules: Path


def _numbers(text: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", text))


def installed(name: str) -> Kernel:
    """Return the kernel that --kernel names: a RELEASE, or PREFIX/boot/vmlinuz-RELEASE."""
    image = Path(name).resolve() if "/" in name else Path(f"/boot/vmlinuz-{name}")
    if not image.name.startswith("vmlinuz-") or not image.exists():
        raise Failure(f"--kernel takes a release or the path of a vmlinuz-RELEASE: "
                      f"{image} is neither")
    if not os.access(image, os.R_OK):
        raise Failure(f"{image} is not readable")
    release = image.name.removeprefix("vmlinuz-")
    if _numbers(release)[:2] < OLDEST:
        raise Failure(f"skiff needs Linux {OLDEST[0]}.{OLDEST[1]} or later, not {release}")
    modules = image.parent.parent / "lib/modules" / release
    for path, what in ((modules / "kernel", "modules"), (modules / "build/Makefile", "headers")):
        if not path.exists():
            raise Failure(f"the {what} of Linux {release} are missing: there is no {path}")
    return Kernel(image, release, modules)


def _apt_options(work: Path) -> list[str]:
    """Give apt lists of our own and no hooks, so that it needs no root and changes nothing."""
    (work / "lists/partial").mkdir(parents=True)
    (work / "apt.conf").write_text(
        f'Dir::State::Lists "{work}/lists"; Dir::Cache "{work}";\n'
        'Dir::Cache::pkgcache "cache.bin";\n'
        'Acquire::Languages "none"; Acquire::GzipIndexes "false"; Acquire::Retries "2";\n'
        "#clear APT::Update;\n#clear Acquire::IndexTargets::deb::DEP-11;\n")
    return ["-c", str(work / "apt.conf")]


def _choose(apt: list[str]) -> tuple[str, list[str]]:
    """Return the newest release that skiff supports, and its packages."""
    names = set(output(["apt-cache", *apt, "pkgnames", "linux-"]).split())
    offers = {found[0].removeprefix("linux-headers-"): found[1]
              for found in map(HEADERS.fullmatch, names) if found}
    releases = [release for release in offers if OLDEST <= _numbers(release)[:2] <= NEWEST
                and f"linux-image-{release}" in names]
    if not releases:
        raise Failure(f"apt offers no Linux from {OLDEST[0]}.{OLDEST[1]} to "
                      f"{NEWEST[0]}.{NEWEST[1]}: install one, and name it with --kernel")
    release = max(releases, key=_numbers)
    packages = [name for kind in ("headers", "image", "modules-extra")
                if (name := f"linux-{kind}-{release}") in names]
    # Distributions split a kernel differently, but each part has the version in its name.
    for package in packages:
        depends = re.findall(r"^ [ |]Depends: (linux-\S+)$",
                             output(["apt-cache", *apt, "depends", package]), re.MULTILINE)
        packages += [name for name in depends if offers[release] in name
                     and "unsigned" not in name and name not in packages]
    return release, packages


def _unpack(deb: Path, top: Path) -> None:
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", deb], stdout=subprocess.PIPE) as archive:
        tar = subprocess.run(["tar", "-x", "--keep-directory-symlink", "-C", top,
                              *(f"--exclude=*/kernel/{path}" for path in UNUSED)],
                             stdin=archive.stdout, check=False)
    if tar.returncode or archive.returncode:
        raise Failure(f"could not unpack {deb}")


def _fetch(top: Path, log: Path) -> None:
    if not shutil.which("apt-get"):
        raise Failure("only apt can fetch a kernel: install one, and name it with --kernel")
    work = top / "apt"
    apt = _apt_options(work)
    say("looking for a kernel in this distribution")
    run(["apt-get", *apt, "update"], log)
    try:
        release, packages = _choose(apt)
    except Failure as error:
        raise Failure(f"{error}\nWhat apt said is in {log}.") from None
    say(f"fetching Linux {release} into {top}")
    run(["env", "-C", work, "apt-get", *apt, "download", *packages], log)

    (top / "usr/lib").mkdir(parents=True)
    (top / "lib").symlink_to("usr/lib")
    for deb in work.glob("*.deb"):
        _unpack(deb, top)
    shutil.rmtree(work)

    # The packages expect to be in /usr.
    headers = top / "usr/src" / f"linux-headers-{release}"
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{top}/usr/src/"))
    modules = top / "lib/modules" / release
    (modules / "build").unlink(missing_ok=True)
    (modules / "build").symlink_to(headers)
    # Debian's newer packages leave it to their scripts to fill /boot.
    if (modules / "vmlinuz").exists():
        (top / "boot").mkdir(exist_ok=True)
        (modules / "vmlinuz").replace(top / f"boot/vmlinuz-{release}")


def fetched(cache: Path) -> Kernel:
    top = cache / "kernel"
    with locked(cache / "locks/kernel"):
        if not (top / "done").exists():
            shutil.rmtree(top, ignore_errors=True)
            (cache / "apt.log").unlink(missing_ok=True)
            _fetch(top, cache / "apt.log")
            (top / "done").touch()
    return installed(str(next(top.glob("boot/vmlinuz-*"))))
