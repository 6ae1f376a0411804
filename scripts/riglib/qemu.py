# SPDX-License-Identifier: GPL-2.0
"""The virtual machine: QEMU's command line, and whether KVM can be trusted."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from . import root
from .host import QEMU
from .kernel import Kernel
from .util import CACHE, lock, read, say

NICS = {"virtio": "virtio-net-pci", "e1000e": "e1000e"}
KERNEL_ARGS = (
    "console=ttyS0 loglevel=5 printk.devkmsg=on log_buf_len=4M panic=-1 oops=panic "
    "no_timer_check tsc=reliable cryptomgr.notests sysrq_always_enabled"
)
KVM_TRIAL_SECONDS = 8


@dataclass(frozen=True)
class Machine:
    kernel: str = "7.3"
    cpus: int = 1
    memory: int = 2048
    icount: bool = False
    nic: str | None = None
    pair: bool = False
    append: str = ""
    alone: bool = False  # No other guest runs meanwhile.


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def _base(kernel: Kernel) -> list[str]:
    # setpriv: a guest must not outlive a rig that was killed.
    return ["setpriv", "--pdeathsig", "KILL", QEMU, "-nodefaults", "-no-user-config",
            "-display", "none", "-no-reboot", "-kernel", str(kernel.directory / "vmlinux")]


def _kvm_works(kernel: Kernel) -> bool:
    """Nested KVM can start and then hang, so boot once, as far as the missing root."""
    verdict = CACHE / "kvm"
    boot = read(Path("/proc/sys/kernel/random/boot_id")).strip()
    if not os.path.exists("/dev/kvm"):
        return False
    with lock("kvm"):
        if not read(verdict).startswith(boot):
            trial = [*_base(kernel), "-accel", "kvm", "-cpu", "host", "-smp", "2", "-m", "512",
                     "-serial", "stdio", "-append", KERNEL_ARGS]
            try:
                works = b"Unable to mount root" in subprocess.run(
                    trial, stdin=subprocess.DEVNULL, capture_output=True,
                    timeout=KVM_TRIAL_SECONDS, check=False).stdout
            except subprocess.TimeoutExpired:
                works = False
            say("using KVM" if works else "KVM does not work here: emulating")
            verdict.write_text(f"{boot} {works}")
    return read(verdict).endswith("True")


def _processor(machine: Machine, kernel: Kernel) -> list[str]:
    if not machine.icount and _kvm_works(kernel):
        return ["-accel", "kvm", "-cpu", "host"]
    # Later models advertise fast string instructions, which TCG runs a byte at a time.
    emulated = ["-accel", "tcg", "-cpu", "Westmere"]
    return [*emulated, "-icount", "shift=0,sleep=off"] if machine.icount else emulated


def nic(model: str, netdev: str, number: int) -> list[str]:
    return ["-netdev", f"{netdev},id=net{number}", "-device",
            f"{NICS[model]},netdev=net{number},mac=52:54:00:00:00:{number:02x},romfile="]


def disk(image: Path) -> list[str]:
    return ["-drive", f"file={escape(image)},if=virtio,format=raw,snapshot=on"]


def bare(machine: Machine, kernel: Kernel) -> list[str]:
    """Return the command line of a machine that has no devices yet."""
    # Page table isolation makes emulation crawl, but counts as part of a system call's cost.
    mitigations = "" if machine.icount else "mitigations=off"
    return [*_base(kernel), *_processor(machine, kernel),
            "-smp", str(machine.cpus), "-m", str(machine.memory),
            "-initrd", str(kernel.directory / "initramfs"),
            "-append", f"{KERNEL_ARGS} {mitigations} {machine.append}"]


def command(machine: Machine, kernel: Kernel, job: Path, shared: Path) -> list[str]:
    """Return the command line, less the consoles and the network."""
    args = bare(machine, kernel)
    for image in (root.IMAGE, kernel.directory / "modules.img", job / "tree.img"):
        args += disk(image)
    return [*args, "-virtfs",
            f"local,path={escape(shared)},mount_tag=shared,security_model=none,multidevs=remap"]
