# SPDX-License-Identifier: GPL-2.0
"""Build the module and the programs that a guest needs, in a copy of the sources."""

import os
import shutil
from pathlib import Path

from .kernel import Kernel
from .util import CHECKOUT, digest, locked, mirror_sources, run, say

DRIVER = "drivers/infiniband/sw/skiff"
PROGRAMS = ("skiffctl", "skiff-switch")
DIRECTORIES = (DRIVER, "include", "tools/lib", *(f"tools/{name}" for name in PROGRAMS))
OTHERS = ("Makefile", "tools/Makefile", "tools/program.mk", "tools/skiff-run/init.c")


def _sources() -> list[str]:
    found = (path for directory in DIRECTORIES for path in (CHECKOUT / directory).rglob("*")
             if path.name in ("Kbuild", "Makefile") or path.suffix in (".c", ".h"))
    return sorted([*OTHERS, *(str(path.relative_to(CHECKOUT)) for path in found
                              if not path.name.endswith(".mod.c"))])


def _compile(kernel: Kernel, tree: Path, log: Path) -> None:
    # Debugging information would only slow the first run.
    run(["env", "-u", "MAKEFLAGS", "make", "-C", tree, f"-j{len(os.sched_getaffinity(0))}",
         f"KDIR={kernel.modules}/build", "CC=gcc", "KCFLAGS=-g0", "CFLAGS=-O1",
         "CONFIG_DEBUG_INFO_BTF_MODULES=", f"PROGRAMS={' '.join(PROGRAMS)}", "modules", "programs"],
        log)
    run(["gcc", "-static", "-Os", "-o", tree / "init", tree / "tools/skiff-run/init.c"], log)


def _install(source: Path, target: Path) -> None:
    """A guest that is running keeps the file that it has open."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target.with_suffix(".new"))
    target.with_suffix(".new").replace(target)


def _stage(kernel: Kernel, tree: Path, top: Path, log: Path) -> None:
    modules = top / "lib/modules" / kernel.release
    _install(tree / DRIVER / "rdma_skiff.ko", modules / "skiff-run/rdma_skiff.ko")
    _install(tree / "init", top / "init")
    for name in PROGRAMS:
        _install(tree / "tools" / name / name, top / "bin" / name)
    for name in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
        _install(kernel.modules / name, modules / name)
    if not (modules / "kernel").is_symlink():
        (modules / "kernel").symlink_to(kernel.modules / "kernel")
    run(["depmod", "--basedir", top, kernel.release], log)


def prepare(kernel: Kernel, cache: Path) -> Path:
    """Return a directory with init, bin/ and lib/modules/RELEASE, built if need be."""
    key = digest(str(CHECKOUT), str(kernel.image), str(kernel.image.stat().st_mtime))
    top = cache / "builds" / key
    tree, built, log = top / "source", top / "built", top / "build.log"
    with locked(cache / "locks" / key):
        mirror_sources(_sources(), tree, built)
        if not built.exists():
            say(f"building skiff for Linux {kernel.release}")
            log.unlink(missing_ok=True)
            _compile(kernel, tree, log)
            _stage(kernel, tree, top, log)
            built.touch()
    return top
