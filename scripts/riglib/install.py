# SPDX-License-Identifier: GPL-2.0
"""Install skiff on a clean machine, from packages and from source, and boot the result.

Compiling is slow in a guest, so each installation runs in a chroot of the guest's disk.
"""

import shutil
import tempfile
from pathlib import Path

from skiffrun.util import Failure, say

from . import guest, root, tree
from .ktap import Tally
from .machine import Machine, bare_args, disk_args, nic_args
from .util import CACHE, make_image, run_logged

MACHINE = Machine(cpus=2, append="root=/dev/vda rw systemd.unit=rig.service "
                                 "systemd.show_status=no systemd.log_target=journal")
BOOT_SECONDS = 600


def _step(top: Path, sources: Path, *words: str) -> None:
    say(" ".join(words))
    run_logged(root.chroot(["scripts/package/step", *words], sources, top), "install")


def _releases(top: Path) -> set[str]:
    return {path.name.removeprefix("vmlinuz-") for path in top.glob("boot/vmlinuz-*")}


def _boot(top: Path, sources: Path, releases: set[str], title: str) -> Tally:
    disk = top.parent / "disk.img"
    _step(top, sources, "prepare_boot")
    make_image(top, disk, "8G", 200_000)
    tally = Tally()
    for release in sorted(releases):
        args = [*bare_args(MACHINE, top / f"boot/vmlinuz-{release}", top / f"boot/rig-{release}"),
                *disk_args(disk), *nic_args("virtio", "hubport,hubid=0", 1)]
        outcome = guest.boot(args, BOOT_SECONDS, lambda line: print(line, flush=True))
        name = f"{title} on {release}: {outcome.fault or f'exit status {outcome.status}'}"
        tally += Tally(failed=[name]) if outcome.status else Tally(passed=1)
    return tally


def run(build_only: bool) -> Tally:
    """A step in a chroot that fails ends the run, as the later ones build on it."""
    with tree.copy("install") as sources, tempfile.TemporaryDirectory(dir=CACHE) as job:
        _step(root.other("packager"), sources, "build")
        if build_only:
            return Tally(passed=1)

        top = Path(job) / "root"
        run_logged(["cp", "-a", root.other("clean"), top])
        shutil.copyfile("/etc/resolv.conf", top / "etc/resolv.conf")
        _step(top, sources, "install_packages")
        first = _releases(top)
        _step(top, sources, "add_kernel", f"{root.SUITE}-backports")
        if not (second := _releases(top) - first):
            raise Failure("Debian's backports have no second kernel")
        # The mirror may have had a newer kernel than the clean root, whose own has no headers.
        built = {name for name in first if (top / f"usr/src/linux-headers-{name}").exists()}
        tally = Tally(passed=1) + _boot(top, sources, built | second, "the packages")
        _step(top, sources, "unfit_kernel", min(second))
        _step(top, sources, "purge")
        _step(top, sources, "from_source", min(second))
        tally += Tally(passed=2) + _boot(top, sources, second, "make install")
        _step(top, sources, "uninstall")
        return tally + Tally(passed=1)
