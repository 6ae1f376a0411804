# SPDX-License-Identifier: GPL-2.0
"""Start guests, follow their kernels' logs, and judge how they ended."""

import re
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from . import qemu
from .util import pause

Printer = Callable[[str], None]

# A guest's job writes these to the kernel's log, in order with its warnings.
STARTED = re.compile(r"job: started$")
EXITED = re.compile(r"job: exit status (\d+)$")
EXPECTED = re.compile(r"taints kernel|tainting kernel")
KERNEL_FAULT = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|UBSAN:|blocked for more than|detected stall"
    r"|unregister_netdevice: waiting|new suspected memory leaks"
)
# How long a guest may go on once the run has failed.
GRACE_SECONDS = 30
# How long it may take to boot, however long its command may run.
START_SECONDS = 300


@dataclass(frozen=True)
class Outcome:
    status: int
    fault: str | None  # What went wrong besides the command's own status.
    seconds: float
    failed_to_boot: bool = False  # A guest's fault came before its command began.
    timed_out: bool = False


class Lines:
    """The lines of a file that QEMU is still writing."""

    def __init__(self, path: Path) -> None:
        path.touch()
        self.path = path
        self.offset = 0

    def new(self, final: bool) -> list[str]:
        with self.path.open("rb") as file:
            file.seek(self.offset)
            data = file.read()
        if not final:
            data = data[: data.rfind(b"\n") + 1]
        self.offset += len(data)
        return data.decode(errors="replace").splitlines()


class Guest:
    """One QEMU. What its kernel logs before the command starts is shown only if it never does."""

    def __init__(self, job: Path, role: str, printer: Printer) -> None:
        self.role = role
        self.printer = printer
        self.console = Lines(job / f"console{role}")
        self.boot_log: list[str] | None = []
        self.status: int | None = None
        self.fault: str | None = None

    def start(self, args: Sequence[str], fds: Sequence[int] = (), terminal: bool = False) -> None:
        """Without the terminal, QEMU is in a session of its own, so that only we hear Ctrl-C."""
        self.monitor, theirs = socket.socketpair()
        with theirs:
            self.process = subprocess.Popen(
                [*args, "-chardev", f"file,id=log,path={qemu.escape(self.console.path)}",
                 "-serial", "chardev:log", "-chardev", f"socket,id=monitor,fd={theirs.fileno()}",
                 "-mon", "monitor"],
                stdin=None if terminal else subprocess.DEVNULL, pass_fds=[*fds, theirs.fileno()],
                start_new_session=not terminal)

    def stop(self) -> None:
        try:
            # Unlike a signal, this is silent, and QEMU gives the terminal back in order.
            self._tell("quit")
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.monitor.close()
        self.relay(final=True)
        for line in self.boot_log or []:
            self.show(f"kernel: {line}")

    def show(self, line: str) -> None:
        self.printer(f"{self.role}: {line}" if self.role else line)

    def relay(self, final: bool = False) -> None:
        for line in self.console.new(final):
            if KERNEL_FAULT.search(line):
                self.fault = self.fault or f"the kernel reported: {line}"
            if exited := EXITED.search(line):
                self.status = int(exited[1])
            elif self.boot_log is None:
                if not EXPECTED.search(line):
                    self.show(f"kernel: {line}")
            elif STARTED.search(line) and not self.fault:
                self.boot_log = None
            else:
                self.boot_log.append(line)

    def running(self) -> bool:
        alive = self.process.poll() is None
        self.relay()
        if not alive and self.status is None:
            self.fault = self.fault or "the guest died"
        return alive and self.status is None

    def failed_to_boot(self) -> bool:
        return bool(self.fault) and self.boot_log is not None

    def dump_stacks(self) -> None:
        """Have the kernel log what its CPUs and its blocked tasks are doing."""
        for key in "8wl":
            self._tell(f"sendkey alt-sysrq-{key}")
            time.sleep(1)

    def _tell(self, command: str) -> None:
        with suppress(OSError):
            self.monitor.sendall(f"{command}\n".encode())


def watch(guests: Sequence[Guest], timeout: float, dump_stacks: bool = True) -> Outcome:
    """Wait until each guest has given its status. It stays up, for a peer may still need it."""
    start = time.monotonic()
    deadline = limit = start + timeout
    while running := [guest for guest in guests if guest.running()]:
        now = time.monotonic()
        for guest in running:
            if guest.boot_log is not None and now > start + START_SECONDS:
                guest.fault = guest.fault or f"the guest did not boot in {START_SECONDS} s"
        if any(guest.status or guest.fault for guest in guests):
            deadline = min(deadline, now + GRACE_SECONDS)
        if now > deadline:
            for guest in running:
                guest.fault = guest.fault or (f"timed out after {timeout:g} s" if deadline == limit
                                              else "stopped, because the run had failed")
                if dump_stacks:
                    guest.dump_stacks()
            break
        pause(0.1)
    fault = next((guest.fault for guest in guests if guest.fault), None)
    status = next((guest.status for guest in guests if guest.status), 0)
    return Outcome(status or int(bool(fault)), fault, time.monotonic() - start,
                   any(guest.failed_to_boot() for guest in guests),
                   bool(running) and deadline == limit)


def is_emulator_crash(lines: Sequence[str]) -> bool:
    """With several CPUs, QEMU now and then runs a stale translation of text that the kernel
    is patching, and so meets a breakpoint that is no longer there."""
    log = "\n".join(lines)
    first = KERNEL_FAULT.search(log)
    return bool(first and re.match(r"Oops: int3.*\n(.*\n)*?.*RIP: ", log[first.start():])
                and not re.search(r"RIP: .*skiff", log))
