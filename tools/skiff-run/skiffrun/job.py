# SPDX-License-Identifier: GPL-2.0
"""Boot the guest that has the nodes, and see the command through. guest/boot is the other half."""

import os
import re
import shutil
import sys
import tempfile
import termios
import tty
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from . import guest, initramfs, qemu
from .kernel import Kernel
from .streams import Input, Output
from .util import CHECKOUT, say

# The overlay lets the guest make its mount points. It is read-only by the time a command runs.
FSTAB = """\
host /host 9p trans=virtio,version=9p2000.L,msize=512000,cache=loose
root /new overlay lowerdir=/host,upperdir=/upper,workdir=/work
dev /new/dev devtmpfs mode=755
proc /new/proc proc rw
"""
BOOT_MODULES = ("virtio_pci", "virtio_console", "9pnet_virtio", "9p", "overlay")
# All the instructions that QEMU has, for programs that were built for this machine.
# It runs "fast" string instructions a byte at a time, and five-level paging costs too.
EMULATED = ["-accel", "tcg", "-cpu", "max,erms=off,fsrm=off,la57=off"]
# These name places or a shell's state that the guest does not have.
LEFT_OUT = ("TMPDIR", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS", "SSH_AUTH_SOCK", "MAKEFLAGS")
WROTE = re.compile(r"job: wrote (\d+) (\d+)$")


@dataclass(frozen=True)
class Job:
    command: Sequence[str]
    nodes: int
    link: str
    strict: bool
    netem: Sequence[str]
    cpus: int
    memory: int
    timeout: float


class NodesGuest(guest.Guest):
    """It has not finished until all that the command wrote has been passed on."""

    def __init__(self, work: Path, job: Job) -> None:
        super().__init__(work, "", self._show_log)
        self.input, self.outputs = Input(0), (Output(1), Output(2))
        self.terminal = all(map(os.isatty, range(3)))
        self.raw = self.terminal and not job.command
        self.started = False
        self.wrote = [0, 0]
        self.log: list[str] = []

    def _show_log(self, line: str) -> None:
        if counts := WROTE.search(line):
            self.wrote = [int(count) for count in counts.groups()]
            return
        self.log.append(line)
        print(line, end="\r\n" if self.raw else "\n", file=sys.stderr, flush=True)

    def running(self) -> bool:
        running = super().running()
        if not self.started and self.boot_log is None:
            self.started = True
            if self.raw:
                tty.setraw(0, termios.TCSADRAIN)
            self.input.start()
        for port in self.outputs:
            if port.error:
                raise port.error
        return running or (self.process.poll() is None and
                           any(port.copied < count
                               for port, count in zip(self.outputs, self.wrote, strict=True)))


def _script(job: Job, built: Path, terminal: bool) -> str:
    here = CHECKOUT / "tools/skiff-run/guest"
    environment = {name: value for name, value in os.environ.items() if name not in LEFT_OUT}
    environment["PATH"] = f"{built}/bin:{here}/bin:{environment['PATH']}"
    columns, rows = shutil.get_terminal_size()
    return initramfs.job(here / "boot", {
        "here": here, "built": built, "directory": Path.cwd(), "nodes": job.nodes,
        "link": job.link, "strict": int(job.strict), "terminal": int(terminal),
        "columns": columns, "rows": rows, "command": job.command, "netem": job.netem,
        "environment": [f"{name}={value}" for name, value in environment.items()]})


def _attempt(job: Job, kernel: Kernel, built: Path,
             cache: Path) -> tuple[guest.Outcome, NodesGuest]:
    processor = qemu.KVM if qemu.kvm_works(kernel.image, cache) else EMULATED
    with ExitStack() as stack:
        work = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=cache, prefix="job-")))
        nodes = NodesGuest(work, job)
        ports = (nodes.input, *nodes.outputs)
        initramfs.write(work / "initramfs", built / "init",
                        initramfs.module_files(built, kernel.release, BOOT_MODULES), FSTAB,
                        _script(job, built, nodes.terminal), directories=("upper", "work"))
        append = f"mitigations=off {qemu.ONE_CPU_AT_BOOT}"
        args = [*qemu.machine(kernel.image, job.cpus, job.memory, append), *processor,
                "-initrd", str(work / "initramfs"), *qemu.share(Path("/"), "host", writable=False),
                *qemu.share(Path.cwd(), "directory", writable=Path.cwd() != Path("/")),
                "-device", "virtio-serial-pci,max_ports=4",
                *(word for port in ports for word in port.qemu_args())]
        if nodes.raw:
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        nodes.start(args, [port.qemus.fileno() for port in ports])
        for port in ports:
            port.qemus.close()
        for output in nodes.outputs:
            output.thread.start()
            stack.callback(output.thread.join, 1)
        stack.callback(nodes.stop)
        return guest.watch([nodes], job.timeout, dump_stacks=False), nodes


def run(job: Job, kernel: Kernel, built: Path, cache: Path) -> guest.Outcome:
    outcome, nodes = _attempt(job, kernel, built, cache)
    if outcome.failed_to_boot and guest.is_emulator_crash(nodes.log):
        say("booting again, as the emulator crashed before the command began")
        outcome, nodes = _attempt(job, kernel, built, cache)
    if not nodes.started and not outcome.fault:
        return guest.Outcome(outcome.status, "the nodes could not be set up", outcome.seconds)
    return outcome
