# SPDX-License-Identifier: GPL-2.0
"""Run a command in one guest or a pair, and judge how it ended."""

import re
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from . import kernel as kernels
from . import qemu, slots, tree
from .qemu import Machine
from .util import CACHE, pause

Printer = Callable[[str], None]

ADDRESSES = {"a": "192.0.2.1", "b": "192.0.2.2"}
# scripts/guest/job writes these to the kernel's log, in order with its warnings.
STARTED = re.compile(r"rig: started$")
EXITED = re.compile(r"rig: exit status (\d+)$")
EXPECTED = re.compile(r"taints kernel|tainting kernel")
KERNEL_FAULT = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Kernel panic|UBSAN:|blocked for more than|detected stall"
    r"|unregister_netdevice: waiting|new suspected memory leaks"
)
# How long a guest may go on once the run has failed.
GRACE_SECONDS = 30


@dataclass(frozen=True)
class Outcome:
    status: int
    fault: str | None  # What went wrong besides the command's own status.
    seconds: float
    failed_to_boot: bool = False  # A guest's fault came before its command began.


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
    def __init__(self, job: Path, role: str, printer: Printer) -> None:
        self.role = role
        self.printer = printer
        self.output = Lines(job / f"output{role}")
        self.console = Lines(job / f"console{role}")
        self.monitor = job / f"monitor{role}"
        self.boot_log: list[str] | None = []
        self.status: int | None = None
        self.fault: str | None = None

    def start(self, args: list[str], interactive: bool, fds: Sequence[int]) -> None:
        log = qemu.escape(self.output.path)
        terminal = "stdio,signal=off" if interactive else f"file,path={log}"
        self.process = subprocess.Popen(
            [*args, "-serial", f"file:{self.console.path}", "-chardev", f"{terminal},id=out",
             "-device", "virtio-serial-pci,max_ports=1", "-device", "virtconsole,chardev=out",
             "-monitor", f"unix:{qemu.escape(self.monitor)},server,nowait"],
            stdin=None if interactive else subprocess.DEVNULL, pass_fds=fds)

    def stop(self) -> None:
        try:
            # Unlike a signal, this is silent, and QEMU gives the terminal back in order.
            self._tell("quit", wait=0.1)
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.relay(final=True)
        for line in self.boot_log or []:
            self.show(f"kernel: {line}")

    def show(self, line: str) -> None:
        self.printer(f"{self.role}: {line}" if self.role else line)

    def relay(self, final: bool = False) -> None:
        console = self.console.new(final)
        for line in self.output.new(final):
            self.show(line)
        for line in console:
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
            self._tell(f"sendkey alt-sysrq-{key}", wait=1)

    def _tell(self, command: str, wait: float) -> None:
        with socket.socket(socket.AF_UNIX) as monitor, suppress(OSError):
            monitor.connect(str(self.monitor))
            monitor.sendall(f"{command}\n".encode())
            time.sleep(wait)


def _watch(guests: list[Guest], timeout: float) -> Outcome:
    start = time.monotonic()
    deadline = start + timeout
    reason = f"timed out after {timeout:g} s"
    # A guest that has finished stays up, for its peer may still need it.
    while running := [guest for guest in guests if guest.running()]:
        now = time.monotonic()
        if any(guest.status or guest.fault for guest in guests) and now + GRACE_SECONDS < deadline:
            deadline, reason = now + GRACE_SECONDS, "stopped, because the run had failed"
        if now > deadline:
            for guest in running:
                guest.fault = guest.fault or reason
                guest.dump_stacks()
            break
        pause(0.1)
    fault = next((guest.fault for guest in guests if guest.fault), None)
    status = next((guest.status for guest in guests if guest.status), 0)
    return Outcome(status or int(bool(fault)), fault, time.monotonic() - start,
                   any(guest.failed_to_boot() for guest in guests))


def boot(args: list[str], timeout: float, printer: Printer) -> Outcome:
    """Boot a machine whose own disk has the job, and reports as scripts/guest/job does."""
    with tempfile.TemporaryDirectory(dir=CACHE) as job, slots.take(1):
        guest = Guest(Path(job), "", printer)
        guest.start(args, False, [])
        try:
            return _watch([guest], timeout)
        finally:
            guest.stop()


def _write_job(path: Path, machine: Machine, role: str, command: Sequence[str]) -> None:
    """Tell scripts/guest/job what to do, on a disk that it reads up to the first NUL."""
    variables = {"RIG_KERNEL": machine.kernel}
    if role:
        peer = "b" if role == "a" else "a"
        variables |= {"RIG_ROLE": role, "RIG_NIC": "eth0",
                      "RIG_ADDR": ADDRESSES[role], "RIG_PEER": ADDRESSES[peer]}
    elif machine.nic:
        variables |= {"RIG_NIC": "eth0", "RIG_NIC2": "eth1"}
    driver = "e1000e" if machine.nic == "e1000e" else "virtio_net"
    columns, rows = shutil.get_terminal_size()
    path.write_text(
        "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
        + f"driver={driver} columns={columns} rows={rows}\n"
        + f"command=({shlex.join(command)})\n" + "\0" * 4096)


def run(machine: Machine, command: Sequence[str], timeout: float, printer: Printer,
        shared: Path | None = None) -> Outcome:
    """Build the checkout and run a command on it. No command means a shell on the terminal."""
    kernel = kernels.prepare(machine.kernel)
    roles = list(ADDRESSES) if machine.pair else [""]
    (CACHE / "jobs").mkdir(exist_ok=True)
    with ExitStack() as stack:
        job = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE / "jobs")))
        shared = shared or job / "shared"
        shared.mkdir(parents=True, exist_ok=True)
        tree.build(kernel, job / "tree.img")
        stack.enter_context(slots.take(slots.SLOTS if machine.alone else len(roles)))
        cable = [stack.enter_context(end).fileno() for end in socket.socketpair()]
        guests = [Guest(job, role, printer) for role in roles]
        for number, guest in enumerate(guests):
            script = job / f"job{guest.role}"
            _write_job(script, machine, guest.role, command)
            args = qemu.command(machine, kernel, job, shared)
            args += ["-drive", f"file={qemu.escape(script)},if=virtio,format=raw,readonly=on"]
            ends = [number] if machine.pair else [0, 1] if machine.nic else []
            for end in ends:
                args += qemu.nic(machine.nic or "virtio", f"socket,fd={cable[end]}", end + 1)
            guest.start(args, not command, [cable[end] for end in ends])
            stack.callback(guest.stop)
        return _watch(guests, timeout)
