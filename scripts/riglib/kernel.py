# SPDX-License-Identifier: GPL-2.0
"""Kernels to boot.

The kernel NAME is made by the program scripts/kernels/NAME, which runs in the
chroot at the top of the checkout. Its argument is a directory, in which it
leaves:

  vmlinux            what QEMU boots: an ELF file with a PVH entry, or a bzImage
  build              what modules are built against (a link will do)
  lib/modules/REL/   the kernel's modules, uncompressed, after depmod

A change to it, or to a file beside it that it names, makes a new kernel.
"""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import root
from .util import CACHE, CHECKOUT, RigError, digest, lock, make_image, output, read, run, say

SUPPORTED = ("6.12", "7.3")
RECIPES = CHECKOUT / "scripts/kernels"


@dataclass(frozen=True)
class Kernel:
    name: str
    directory: Path

    @property
    def modules(self) -> Path:
        return next((self.directory / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name

    @property
    def kdir(self) -> Path:
        return root.inside(self.directory / "build")


def _recipe_key(recipe: Path) -> str:
    text = read(recipe)
    named = [path for path in sorted(RECIPES.iterdir())
             if re.search(rf"/{re.escape(path.name)}(?![\w.-])", text)]
    guest = [CHECKOUT / "scripts/guest" / name for name in ("mkinitramfs", "initramfs-init")]
    return digest(text, *map(read, named + guest))


def prepare(name: str) -> Kernel:
    """Return a kernel that is ready to boot, making it first if need be."""
    recipe = RECIPES / name
    known = sorted(path.name for path in RECIPES.iterdir() if path.stat().st_mode & 0o100)
    if name not in known:
        raise RigError(f"no kernel {name!r}: there are {', '.join(known)}")
    kernel = Kernel(name, CACHE / "kernels" / f"{name}-{_recipe_key(recipe)}")
    image = kernel.directory / "modules.img"
    with lock(f"kernel-{name}"):
        if not image.exists():
            say(f"preparing the kernel {name}")
            kernel.directory.mkdir(parents=True, exist_ok=True)
            shutil.rmtree(kernel.directory / "lib", ignore_errors=True)
            target = root.inside(kernel.directory)
            run(root.chroot([recipe.relative_to(CHECKOUT), target], CHECKOUT))
            output(root.chroot(["scripts/guest/mkinitramfs", target, kernel.release], CHECKOUT))
            make_image(kernel.modules.parent, image, "2G", 16_000)
    return kernel
