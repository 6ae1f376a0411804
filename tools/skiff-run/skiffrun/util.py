# SPDX-License-Identifier: GPL-2.0
"""Messages, commands, locks and files."""

import fcntl
import filecmp
import hashlib
import shlex
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
LOG_TAIL = 15

Command = Sequence[str | Path]
# Only the main thread hears a signal: this tells the others to stop their guests.
CANCELLED = threading.Event()


class Failure(Exception):
    """A failure that its message explains, so that no traceback is due."""


def say(message: str) -> None:
    print(f"{Path(sys.argv[0]).name}: {message}", file=sys.stderr, flush=True)


def pause(seconds: float) -> None:
    if CANCELLED.wait(seconds):
        raise Failure("cancelled")


def _failure(command: Command, details: str = "") -> Failure:
    words = [str(word) for word in command]
    if "--" in words:  # Leave out a wrapper, such as the way into a chroot.
        words = words[words.index("--") + 1:]
    return Failure(f"failed: {shlex.join(words)}\n{details}".strip())


def run(command: Command, log: Path) -> None:
    """Run a command that prints a lot. Only if it fails is the end of that shown."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a") as file:
        status = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=file,
                                check=False).returncode
    if status:
        tail = read(log).splitlines()[-LOG_TAIL:]
        raise _failure(command, "\n".join([*tail, f"The rest is in {log}."]))


def output(command: Command) -> str:
    """Run a command, and return what it printed."""
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise _failure(command, done.stdout + done.stderr)
    return done.stdout


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogateescape")).hexdigest()[:16]


def read(path: Path) -> str:
    """Return a file's text, which is empty if there is no such file."""
    try:
        return path.read_text(errors="replace")
    except FileNotFoundError:
        return ""


@contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _same(a: Path, b: Path) -> bool:
    return b.exists() and a.stat().st_mode == b.stat().st_mode and filecmp.cmp(a, b, shallow=False)


def mirror_sources(names: Sequence[str], tree: Path, built: Path) -> None:
    """Bring a copy of the checkout's files up to date, and delete "built" if any has changed.

    Each file that differs gets a new time stamp for make, and each that is gone is dropped.
    """
    manifest = built.with_name("sources")
    manifest.parent.mkdir(parents=True, exist_ok=True)
    gone = set(read(manifest).splitlines()) - set(names)
    changed = [name for name in names if not _same(CHECKOUT / name, tree / name)]
    if gone or changed:
        built.unlink(missing_ok=True)
    for name in (*gone, *changed):
        (tree / name).unlink(missing_ok=True)
    for name in changed:
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(CHECKOUT / name, tree / name)
    manifest.write_text("\n".join(names))
