# SPDX-License-Identifier: GPL-2.0
"""Kernels to boot.

The kernel NAME is made by the program scripts/kernels/NAME, which runs in the
chroot at the top of the checkout. Its argument is a directory, in which it
leaves:

  vmlinux            what QEMU boots: an ELF file with a PVH entry, or a bzImage
  build              what modules are built against (a link will do)
  lib/modules/REL/   the kernel's modules, uncompressed, after depmod
  extra.symvers      optional: the symbols of modules that "build" does not know

A change to it, or to a file beside it that it names, makes a new kernel.
"""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from skiffrun.util import CHECKOUT, Failure, digest, output, read, say

from . import root
from .util import CACHE, lock, make_image, run_logged

SUPPORTED = ("6.12", "7.3")
# The linters compile the module for these too. They need no recipe, as nothing boots them.
COMPILED_ONLY = ("7.2",)
RECIPES = CHECKOUT / "scripts/kernels"


@dataclass(frozen=True)
class Kernel:
    name: str
    directory: Path

    @property
    def image(self) -> Path:
        return self.directory / "vmlinux"

    @property
    def modules(self) -> Path:
        return next((self.directory / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def kdir(self) -> Path:
        return root.inside(self.directory / "build")


def _recipe(path: Path) -> str:
    """Return a recipe's text, and that of the files beside it that it names."""
    text = read(path)
    named = [other for other in sorted(RECIPES.iterdir())
             if other != path and re.search(rf"kernels/{re.escape(other.name)}(?![\w.-])", text)]
    return text + "".join(map(_recipe, named))


def prepare(name: str) -> Kernel:
    """Return a kernel that is ready to boot, making it first if need be."""
    recipe = RECIPES / name
    known = sorted(path.name for path in RECIPES.iterdir() if path.stat().st_mode & 0o100)
    if name not in known:
        raise Failure(f"no kernel {name!r}: there are {', '.join(known)}")
    kernel = Kernel(name, CACHE / "kernels" / f"{name}-{digest(_recipe(recipe))}")
    image = kernel.directory / "modules.img"
    with lock(f"kernel-{name}"):
        if not image.exists():
            say(f"preparing the kernel {name}; its log is {CACHE}/logs/kernel.log")
            if "kernels/source.sh" in read(recipe):
                say("it is compiled here: about 20 minutes on two cores, once")
            kernel.directory.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(kernel.directory / "lib", ignore_errors=True)
            target = root.inside(kernel.directory)
            run_logged(root.chroot([recipe.relative_to(CHECKOUT), target], CHECKOUT), "kernel")
            make_image(kernel.modules.parent, image, "2G", 16_000)
    return kernel


def headers(version: str) -> Path | None:
    """Install Debian's latest headers of that Linux in the chroot, if it still has any."""
    pattern = rf"^linux-headers-{re.escape(version)}\.[0-9]+\+deb[0-9]+-amd64$"
    with lock("root"):
        found = output(root.chroot(["apt-cache", "search", "--names-only", pattern]))
        names = [line.split()[0] for line in found.splitlines()]
        if not names:
            return None
        latest = max(names, key=lambda name: [int(part) for part in re.findall(r"\d+", name)])
        if not (root.ROOT / "usr/src" / latest).exists():
            root.install(root.ROOT, [f"{latest}/{root.SUITE}-backports"])
    return Path("/usr/src") / latest
