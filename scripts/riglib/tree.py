# SPDX-License-Identifier: GPL-2.0
"""A built copy of the checkout, one for each kernel, kept in the cache."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skiffrun.util import CHECKOUT, Failure, digest, mirror_sources, output, read

from . import root
from .kernel import SUPPORTED, Kernel
from .util import CACHE, lock, make_image

JOBS = f"-j{os.cpu_count()}"
# The linters compile with these. So do the tests' builds, which then find their objects in ccache.
STRICT = ["W=1", "KCFLAGS=-Werror -g0"]
MODULE_FACT = re.compile(rb"\b(?:name|alias|depends|softdep)=[^\0]*")
# What a guest has no use for.
INTERMEDIATE = shutil.ignore_patterns("*.o", "*.cmd", "*.mod", "*.mod.c")


def sources() -> list[str]:
    """Return the checkout's files: all that .gitignore lets through, committed or not."""
    empty = CACHE / "empty.git"  # So that an unpacked archive will do as well as a clone.
    with lock("git"):
        if not empty.exists():
            output(["git", "init", "--bare", empty])
    names = output(["git", f"--git-dir={empty}", f"--work-tree={CHECKOUT}", "-C", CHECKOUT,
                    "ls-files", "-z", "--others", "--exclude-standard"]).split("\0")
    return sorted(name for name in names if (CHECKOUT / name).is_file())


@contextmanager
def copy(purpose: str) -> Iterator[Path]:
    """Hold an up-to-date copy of the checkout, with what was built there before."""
    name = f"{CHECKOUT.name}-{digest(str(CHECKOUT))[:8]}-{purpose}"
    with lock(name):
        tree = CACHE / "trees" / name
        mirror_sources(sources(), tree, tree / ".rig/built")
        yield tree


def _index_modules(tree: Path, kernel: Kernel) -> None:
    """Let modprobe find our modules. depmod is slow, and its answer seldom changes."""
    modules = tree / ".rig/install/lib/modules" / kernel.release
    facts = [fact.decode(errors="replace") for module in sorted(modules.rglob("*.ko"))
             for fact in MODULE_FACT.findall(module.read_bytes())]
    index = kernel.directory / "indexes" / digest(*facts)
    with lock(f"index-{kernel.name}"):
        if not (index / "done").exists():
            shutil.rmtree(index, ignore_errors=True)
            both = index / "lib/modules" / kernel.release
            both.mkdir(parents=True)
            for path in kernel.modules.iterdir():
                if not path.is_dir():
                    shutil.copy(path, both, follow_symlinks=False)
            (both / "kernel").symlink_to(root.inside(kernel.modules / "kernel"))
            if modules.exists():
                shutil.copytree(modules, both, dirs_exist_ok=True)
            output(root.chroot(["depmod", "-b", root.inside(index), kernel.release]))
            (index / "done").touch()
    modules.mkdir(parents=True, exist_ok=True)
    for name in ("modules.dep", "modules.dep.bin", "modules.alias.bin", "modules.softdep"):
        shutil.copy(index / "lib/modules" / kernel.release / name, modules)


def make(kernel: Kernel) -> list[str]:
    """Return the command that builds for a kernel, less its targets."""
    # BTF takes seconds to generate, and no test needs it.
    command = ["make", "-sk", JOBS, f"KDIR={kernel.kdir}", "CONFIG_DEBUG_INFO_BTF_MODULES="]
    if "/kunit.ko:" in read(kernel.modules / "modules.dep"):
        command.append("CONFIG_RDMA_SKIFF_KUNIT_TEST=m")
    if (symbols := kernel.directory / "extra.symvers").exists():
        command.append(f"KBUILD_EXTRA_SYMBOLS={root.inside(symbols)}")
    return command


def _build(tree: Path, kernel: Kernel) -> None:
    shutil.rmtree(tree / ".rig/install", ignore_errors=True)
    flags = STRICT if kernel.name in SUPPORTED else []
    command = root.chroot(["scripts/guest/build", kernel.release, *make(kernel), *flags], tree)
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode:
        raise Failure(f"the build for {kernel.name} failed")
    _index_modules(tree, kernel)


def build(kernel: Kernel, image: Path | None = None) -> None:
    """Build the checkout, and leave at "image" a disk of it that later edits do not touch."""
    with copy(kernel.directory.name) as tree:
        packed = tree.with_name(f"{tree.name}.img")
        if not (tree / ".rig/built").exists():
            _build(tree, kernel)
            staged = tree.with_name(f"{tree.name}.staged")
            shutil.rmtree(staged, ignore_errors=True)
            shutil.copytree(tree, staged, symlinks=True, ignore=INTERMEDIATE)
            make_image(staged, packed, "1G", 8_000)
            shutil.rmtree(staged)
            (tree / ".rig/built").touch()
        if image:
            os.link(packed, image)
