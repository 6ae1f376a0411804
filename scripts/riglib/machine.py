# SPDX-License-Identifier: GPL-2.0
"""The rig's virtual machines: their processors, disks and NICs."""

from dataclasses import dataclass
from pathlib import Path

from skiffrun import qemu

from .util import CACHE

NICS = {"virtio": "virtio-net-pci", "e1000e": "e1000e"}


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


def _processor(machine: Machine, image: Path) -> list[str]:
    if not machine.icount and qemu.kvm_works(image, CACHE):
        return qemu.KVM
    # Later models advertise fast string instructions, which TCG runs a byte at a time.
    emulated = ["-accel", "tcg", "-cpu", "Westmere"]
    return [*emulated, "-icount", "shift=0,sleep=off"] if machine.icount else emulated


def nic_args(model: str, netdev: str, number: int) -> list[str]:
    return ["-netdev", f"{netdev},id=net{number}", "-device",
            f"{NICS[model]},netdev=net{number},mac=52:54:00:00:00:{number:02x},romfile="]


def disk_args(image: Path) -> list[str]:
    return ["-drive", f"file={qemu.escape(image)},if=virtio,format=raw,snapshot=on"]


def bare_args(machine: Machine, image: Path, initramfs: Path) -> list[str]:
    """Return the command line of a machine that has no devices yet."""
    # Page table isolation makes emulation crawl, but counts as part of a system call's cost.
    mitigations = "" if machine.icount else "mitigations=off"
    return [*qemu.machine(image, machine.cpus, machine.memory, f"{mitigations} {machine.append}"),
            *_processor(machine, image), "-initrd", str(initramfs)]
