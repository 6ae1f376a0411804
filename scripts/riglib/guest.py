# SPDX-License-Identifier: GPL-2.0
"""Run a command in one guest or a pair, on the rig's disks."""

import shutil
import socket
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from skiffrun import initramfs, qemu
from skiffrun.guest import Guest, Lines, Outcome, Printer, watch
from skiffrun.util import CHECKOUT, digest, output, read

from . import kernel as kernels
from . import root, slots, tree
from .machine import Machine, bare_args, disk_args, nic_args
from .util import CACHE, lock

ADDRESSES = {"a": "192.0.2.1", "b": "192.0.2.2"}
INIT = "tools/skiff-run/init.c"
FSTAB = """\
dev /dev devtmpfs mode=755
/dev/vda /new ext4 noinit_itable
/dev/vdb /new/usr/lib/modules ext4 noinit_itable
/dev/vdc /new/skiff ext4 noinit_itable
dev /new/dev devtmpfs mode=755
proc /new/proc proc rw
"""


class ConsoleGuest(Guest):
    """Its command writes to a virtio console, whose lines go to the printer."""

    def __init__(self, job: Path, role: str, printer: Printer) -> None:
        super().__init__(job, role, printer)
        self.output = Lines(job / f"output{role}")

    def boot(self, args: list[str], fds: Sequence[int] = (), terminal: bool = False) -> None:
        to = "stdio,signal=off" if terminal else f"file,path={qemu.escape(self.output.path)}"
        self.start([*args, "-chardev", f"{to},id=out", "-device", "virtio-serial-pci,max_ports=1",
                    "-device", "virtconsole,chardev=out"], fds, terminal)

    def relay(self, final: bool = False) -> None:
        for line in self.output.new(final):
            self.show(line)
        super().relay(final)


def boot(args: list[str], timeout: float, printer: Printer) -> Outcome:
    """Boot a machine whose own disk has the job, and reports as scripts/guest/job does."""
    with tempfile.TemporaryDirectory(dir=CACHE) as job, slots.take(1):
        guest = ConsoleGuest(Path(job), "", printer)
        guest.boot(args)
        try:
            return watch([guest], timeout)
        finally:
            guest.stop()


def _init() -> Path:
    program = CACHE / f"init-{digest(read(CHECKOUT / INIT))}"
    with lock("init"):
        if not program.exists():
            output(root.chroot(["gcc", "-static", "-Os", "-o", root.inside(program), INIT],
                               CHECKOUT))
    return program


def _script(machine: Machine, role: str, command: Sequence[str]) -> str:
    """The settings are for scripts/guest/job, which exports those named RIG_*."""
    variables = {"RIG_KERNEL": machine.kernel}
    if role:
        peer = "b" if role == "a" else "a"
        variables |= {"RIG_ROLE": role, "RIG_NIC": "eth0",
                      "RIG_ADDR": ADDRESSES[role], "RIG_PEER": ADDRESSES[peer]}
    elif machine.nic:
        variables |= {"RIG_NIC": "eth0", "RIG_NIC2": "eth1"}
    driver = "e1000e" if machine.nic == "e1000e" else "virtio_net"
    columns, rows = shutil.get_terminal_size()
    return initramfs.job(Path("/skiff/scripts/guest/init"), {
        **variables, "driver": driver, "columns": columns, "rows": rows, "command": command})


def run(machine: Machine, command: Sequence[str], timeout: float, printer: Printer,
        shared: Path | None = None) -> Outcome:
    """Build the checkout and run a command on it. No command means a shell on the terminal."""
    kernel = kernels.prepare(machine.kernel)
    modules = initramfs.module_files(kernel.directory, kernel.release, ["virtio_blk", "ext4"])
    machine = replace(machine, append=f"{qemu.ONE_CPU_AT_BOOT} {machine.append}")
    roles = list(ADDRESSES) if machine.pair else [""]
    (CACHE / "jobs").mkdir(exist_ok=True)
    with ExitStack() as stack:
        job = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=CACHE / "jobs")))
        shared = shared or job / "shared"
        shared.mkdir(parents=True, exist_ok=True)
        tree.build(kernel, job / "tree.img")
        stack.enter_context(slots.take(slots.SLOTS if machine.alone else len(roles)))
        cable = [stack.enter_context(end).fileno() for end in socket.socketpair()]
        guests = [ConsoleGuest(job, role, printer) for role in roles]
        for number, guest in enumerate(guests):
            archive = job / f"initramfs{guest.role}"
            initramfs.write(archive, _init(), modules, FSTAB, _script(machine, guest.role, command))
            args = [*bare_args(machine, kernel.image, archive), *qemu.share(shared, "shared")]
            for image in (root.IMAGE, kernel.directory / "modules.img", job / "tree.img"):
                args += disk_args(image)
            ends = [number] if machine.pair else [0, 1] if machine.nic else []
            for end in ends:
                args += nic_args(machine.nic or "virtio", f"socket,fd={cable[end]}", end + 1)
            guest.boot(args, [cable[end] for end in ends], terminal=not command)
            stack.callback(guest.stop)
        return watch(guests, timeout)
