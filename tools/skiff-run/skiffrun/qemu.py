# SPDX-License-Identifier: GPL-2.0
"""QEMU's command line, and whether KVM can be trusted."""

import os
import subprocess
from pathlib import Path

from .util import locked, read, say

QEMU = "qemu-system-x86_64"
KERNEL_ARGS = (
    "console=ttyS0 loglevel=5 printk.devkmsg=on log_buf_len=4M panic=-1 oops=panic "
    "no_timer_check tsc=reliable cryptomgr.notests sysrq_always_enabled"
)
# A second emulated CPU can lose the end of an interrupt while PCI devices are probed, which
# hangs the guest. So a guest's job starts the other CPUs, once its drivers are loaded.
ONE_CPU_AT_BOOT = "maxcpus=1"
KVM = ["-accel", "kvm", "-cpu", "host"]
KVM_TRIAL_SECONDS = 8


def escape(path: Path) -> str:
    return str(path).replace(",", ",,")


def machine(image: Path, cpus: int, memory: int, append: str = "") -> list[str]:
    """Return the command line of a machine that has no processor model or devices yet."""
    # setpriv: a guest must not outlive a parent that was killed.
    return ["setpriv", "--pdeathsig", "KILL", QEMU, "-nodefaults", "-no-user-config",
            "-display", "none", "-no-reboot", "-smp", str(cpus), "-m", str(memory),
            "-kernel", str(image), "-append", f"{KERNEL_ARGS} {append}"]


def share(directory: Path, tag: str, writable: bool = True) -> list[str]:
    """Offer a directory over 9P. The guest has the rights of the user who runs QEMU."""
    return ["-fsdev", f"local,id={tag},path={escape(directory)},security_model=none,"
                      f"multidevs=remap,readonly={'off' if writable else 'on'}",
            "-device", f"virtio-9p-pci,fsdev={tag},mount_tag={tag}"]


def kvm_works(image: Path, cache: Path) -> bool:
    """Nested KVM can start and then hang, so boot once, as far as the missing root."""
    verdict = cache / "kvm"
    boot = read(Path("/proc/sys/kernel/random/boot_id")).strip()
    if not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return False
    with locked(cache / "locks/kvm"):
        if not read(verdict).startswith(boot):
            try:
                works = b"Unable to mount root" in subprocess.run(
                    [*machine(image, 2, 512), *KVM, "-serial", "stdio"], stdin=subprocess.DEVNULL,
                    capture_output=True, timeout=KVM_TRIAL_SECONDS, check=False).stdout
            except subprocess.TimeoutExpired:
                works = False
            say("using KVM" if works else "KVM does not work here: emulating")
            verdict.write_text(f"{boot} {works}")
    return read(verdict).endswith("True")
