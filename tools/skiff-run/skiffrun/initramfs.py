# SPDX-License-Identifier: GPL-2.0
"""The initramfs that a guest boots from. init.c says what it does with each file."""

import shlex
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from .util import output


def _entry(name: str, mode: int, data: bytes = b"") -> bytes:
    """Return a member of a "newc" archive: see the kernel's buffer-format.rst."""
    fields = (0, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
    header = f"070701{''.join(f'{field:08x}' for field in fields)}{name}\0".encode()
    return b"".join(part + bytes(-len(part) % 4) for part in (header, data))


def module_files(prefix: Path, release: str, names: Sequence[str]) -> list[Path]:
    """Return what to load for these modules, in order, from PREFIX/lib/modules/RELEASE."""
    lines = output(["modprobe", "--config=/dev/null", "--dirname", prefix, "--set-version", release,
                    "--show-depends", "--all", *names]).splitlines()
    return list(dict.fromkeys(Path(line.removeprefix("insmod ").strip())
                              for line in lines if line.startswith("insmod ")))


def job(script: Path, settings: Mapping[str, int | Path | Sequence[str]]) -> str:
    """Return what the guest's first bash runs: a script that finds assignments in $settings.
    A sequence of words becomes an array. Users' words are only ever quoted values."""
    text = "".join(f"{name}={shlex.quote(str(value))}\n" if isinstance(value, str | int | Path)
                   else f"{name}=({shlex.join(value)})\n" for name, value in settings.items())
    return f"settings={shlex.quote(text)}\nsource {shlex.quote(str(script))} </dev/null\n"


def write(path: Path, init: Path, modules: Sequence[Path], fstab: str, script: str,
          directories: Sequence[str] = ()) -> None:
    files = {"init": init.read_bytes(), "fstab": fstab.encode(),
             "job": script.encode(errors="surrogateescape"),
             **{f"modules/{number:02}-{module.name}": module.read_bytes()
                for number, module in enumerate(modules)}}
    path.write_bytes(b"".join([
        *(_entry(name, stat.S_IFDIR | 0o755) for name in ("modules", "new", *directories)),
        *(_entry(name, stat.S_IFREG | 0o755, data) for name, data in files.items()),
        _entry("TRAILER!!!", 0)]))
