# SPDX-License-Identifier: GPL-2.0
"""The rig's cache, and the locks, logs and disk images in it."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from skiffrun.util import Command, locked, output, read, run

CACHE = Path(os.environ.get("SKIFF_CACHE", "/var/cache/skiff")).resolve()


def read_list(path: Path) -> list[str]:
    """Return a file's lines, without comments and blanks."""
    lines = (line.partition("#")[0].strip() for line in read(path).splitlines())
    return [line for line in lines if line]


def lock(name: str) -> AbstractContextManager[None]:
    """Exclude every other rig on this machine that asks for the same name."""
    return locked(CACHE / "locks" / name)


def run_logged(command: Command, log: str = "apt") -> None:
    run(command, CACHE / "logs" / f"{log}.log")


def make_image(directory: Path, image: Path, size: str, inodes: int) -> None:
    """Pack a directory into a sparse ext4 image. Running guests keep the old one."""
    new = image.with_suffix(".new")
    new.unlink(missing_ok=True)
    output(["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-N", str(inodes),
            "-O", "^has_journal,^metadata_csum,^resize_inode,uninit_bg",
            "-d", directory, new, size])
    new.replace(image)
