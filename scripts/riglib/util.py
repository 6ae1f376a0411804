# SPDX-License-Identifier: GPL-2.0
"""Paths, locks and commands that every part of the rig needs."""

import fcntl
import hashlib
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("SKIFF_CACHE", "/var/cache/skiff")).resolve()

Command = Sequence[str | Path]
# Only the main thread hears a signal: this tells the others to stop their guests.
CANCELLED = threading.Event()


class RigError(Exception):
    """A failure that its message explains, so that no traceback is due."""


def say(message: str) -> None:
    print(f"rig: {message}", file=sys.stderr, flush=True)


def pause(seconds: float) -> None:
    if CANCELLED.wait(seconds):
        raise RigError("cancelled")


def _failure(command: Command, details: str = "") -> RigError:
    words = [str(word) for word in command]
    if "--" in words:  # Leave out the way into the chroot.
        words = words[words.index("--") + 1:]
    return RigError(f"failed: {shlex.join(words)}\n{details}".strip())


def run(command: Command) -> None:
    """Run a command whose output is the progress report."""
    if subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False).returncode:
        raise _failure(command)


def output(command: Command) -> str:
    """Run a command, and return what it printed."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise _failure(command, done.stdout + done.stderr)
    return done.stdout


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:16]


def read(path: Path) -> str:
    """Return a file's text, which is empty if there is no such file."""
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


def read_list(path: Path) -> list[str]:
    """Return a file's lines, without comments and blanks."""
    lines = (line.partition("#")[0].strip() for line in read(path).splitlines())
    return [line for line in lines if line]


@contextmanager
def lock(name: str) -> Iterator[None]:
    """Exclude every other rig on this machine that asks for the same name."""
    (CACHE / "locks").mkdir(parents=True, exist_ok=True)
    with open(CACHE / "locks" / name, "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def make_image(directory: Path, image: Path, size: str, inodes: int) -> None:
    """Pack a directory into a sparse ext4 image. Running guests keep the old one."""
    new = image.with_suffix(".new")
    new.unlink(missing_ok=True)
    output(["mke2fs", "-q", "-t", "ext4", "-b", "4096", "-N", str(inodes),
            "-O", "^has_journal,^metadata_csum,^resize_inode,uninit_bg",
            "-d", directory, new, size])
    new.replace(image)
