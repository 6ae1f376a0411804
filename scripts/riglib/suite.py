# SPDX-License-Identifier: GPL-2.0
"""Run KUnit and the selftests, each in a guest of its own."""

import shutil
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, replace
from pathlib import Path

from skiffrun.guest import Outcome, is_emulator_crash
from skiffrun.util import CANCELLED, CHECKOUT, Command, Failure, output, say

from . import guest, kernel, ktap, root, slots, tree, unprivileged
from .ktap import Tally
from .machine import Machine
from .util import CACHE, lock, read_list

SELFTESTS = "tools/testing/selftests/skiff"
EXIT_SKIP = 4
# The latest release, with which release.sh exchanges traffic.
RELEASE = "7dbbc63"
# The kinds of machine that the selftests' list may ask for.
MACHINES = {
    "single": Machine(cpus=2),
    "wired": Machine(cpus=2, nic="virtio"),
    "noipv6": Machine(cpus=2, append="ipv6.disable=1"),
    "systemd": Machine(cpus=2, nic="virtio", append="RIG_INIT=systemd"),
    "pair": Machine(pair=True),
    "e1000e": Machine(pair=True, nic="e1000e"),
}


@dataclass(frozen=True)
class Test:
    name: str
    machine: Machine
    command: list[str]
    # Fills the shared directory before the guest boots, and returns whether it could.
    stage: Callable[[kernel.Kernel, Path], bool] | None = None
    on_host: bool = False  # It boots its own guests, with a kernel of its own.


def _install_kselftest(linux: kernel.Kernel, shared: Path) -> bool:
    command: Command = ["scripts/guest/install-kselftest", linux.release,
                        root.inside(shared / "kselftest"), *tree.make(linux)]
    with tree.copy("kselftest") as copy:
        return not subprocess.run(root.chroot(command, copy), stdin=subprocess.DEVNULL,
                                  stdout=sys.stderr, check=False).returncode


def _build_release(linux: kernel.Kernel, shared: Path) -> bool:
    """Without the history, as in a shallow clone, there is no module and the test skips."""
    git: Command = ["git", "-c", f"safe.directory={CHECKOUT}", "-C", CHECKOUT]
    if subprocess.run([*git, "cat-file", "-e", RELEASE], capture_output=True,
                      check=False).returncode:
        return True
    copy = CACHE / "trees" / f"{RELEASE}-{linux.directory.name}"
    with lock(copy.name):
        copy.mkdir(parents=True, exist_ok=True)
        output([*git, "archive", "-o", copy / "source.tar", RELEASE])
        output(["tar", "-C", copy, "-xf", copy / "source.tar"])
        command: Command = [*tree.make(linux), "CONFIG_RDMA_SKIFF_KUNIT_TEST=", "modules"]
        if subprocess.run(root.chroot(command, copy), stdin=subprocess.DEVNULL,
                          stdout=sys.stderr, check=False).returncode:
            return False
        shutil.copy(next(copy.rglob("rdma_skiff.ko")), shared / "released.ko")
    return True


def _listed() -> list[Test]:
    tests = [Test("kunit", Machine(), ["scripts/guest/kunit"]),
             Test("kselftest", Machine(cpus=2), ["scripts/guest/kselftest"], _install_kselftest),
             Test("WHEN=7.3 skiff-run", Machine(), ["tools/testing/skiff-run/main.py"],
                  on_host=True),
             Test("WHEN=6.12 action", Machine(cpus=2), ["scripts/guest/action"])]
    for line in read_list(CHECKOUT / SELFTESTS / "tests"):
        kind, *words = line.split()
        if kind not in MACHINES:
            raise Failure(f"{SELFTESTS}/tests: no machine of the kind {kind!r}")
        script = " ".join(words)
        tests.append(Test(f"{kind} {script}", MACHINES[kind], [f"{SELFTESTS}/run.sh", script],
                          _build_release if "release.sh" in words else None))
    return tests


def is_due(test: Test, kernel_name: str, env: Sequence[str]) -> bool:
    """WHEN=soak in the list keeps a test for a soak, and WHEN=KERNEL for that kernel too."""
    marks = {word.removeprefix("WHEN=") for word in test.name.split() if word.startswith("WHEN=")}
    if not marks <= {"soak", *kernel.SUPPORTED}:
        raise Failure(f"{test.name}: WHEN must be soak, {' or '.join(kernel.SUPPORTED)}")
    if "SOAK=1" in env:
        return " ONLY" not in test.name and not test.on_host
    return not marks or kernel_name in marks


def choose(tests: Sequence[Test], kernels: Sequence[str], only: Sequence[str],
           env: Sequence[str]) -> list[tuple[Test, str]]:
    """Pair tests with kernels. A word that names nothing that is due overrides WHEN."""
    runs = [(test, name) for test in tests for name in kernels]
    chosen = []
    for word in only or [""]:
        if not (named := [(test, name) for test, name in runs if word in test.name]):
            raise Failure(f"no test has {word!r} in its name")
        chosen += [(test, name) for test, name in named if is_due(test, name, env)] or named
    return [pair for pair in runs if pair in chosen]


def judge(lines: list[str], outcome: Outcome, pair: bool) -> Tally:
    if pair:  # Both ends report each case: it passes once, and fails if either says so.
        a, b = (ktap.count(line[3:] for line in lines if line.startswith(f"{role}: "))
                for role in guest.ADDRESSES)
        tally = a + Tally(failed=[name for name in b.failed if name not in a.failed])
    else:
        tally = ktap.count(lines)
    all_skipped = outcome.status == EXIT_SKIP and tally.skipped and not tally.passed
    if outcome.fault:
        tally.failed.append(outcome.fault)
    elif outcome.status and not all_skipped and not tally.failed:
        tally.failed.append(f"exit status {outcome.status}")
    elif not tally:
        tally.failed.append("no results")
    return tally


def _report(title: str, lines: list[str], outcome: Outcome, pair: bool) -> tuple[Tally, str]:
    tally = judge(lines, outcome, pair).within(title)
    verdict = "FAILED" if tally.failed else "ok"
    return tally, "\n".join([f"{title}: {verdict} in {outcome.seconds:.0f} s", *lines])


def _run_one(test: Test, timeout: int, shared: Path | None) -> tuple[Tally, str]:
    lines: list[str] = []
    if test.on_host:
        outcome = unprivileged.run(test.command, timeout, lines.append)
        return _report(test.name.split()[-1], lines, outcome, pair=False)

    title = f"Linux {test.machine.kernel}, {test.name}"
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        shared = shared or Path(scratch)
        shared.mkdir(exist_ok=True)
        if test.stage and not test.stage(kernel.prepare(test.machine.kernel), shared):
            return Tally(failed=["its build failed"]).within(title), f"{title}: FAILED to build"
        outcome = guest.run(test.machine, test.command, timeout, lines.append, shared)
        # Only systemd loads our module before the command begins.
        if is_emulator_crash(lines) or (outcome.failed_to_boot and "systemd" not in test.name):
            lines = [f"# second boot, as the emulator crashed the first: {outcome.fault}"]
            outcome = guest.run(test.machine, test.command, timeout, lines.append, shared)
    return _report(title, lines, outcome, test.machine.pair)


def run_own_tests() -> Tally:
    """Test the rig itself, on whose verdicts everything else rests."""
    tests = unittest.defaultTestLoader.discover(str(CHECKOUT / "scripts/tests"))
    result = unittest.TextTestRunner(sys.stdout).run(tests)
    failed = [test.id() for test, _ in result.failures + result.errors]
    return Tally(max(0, result.testsRun - len(failed)), failed)


def run(kernels: Sequence[str], only: Sequence[str], env: Sequence[str], timeout: int,
        adapt: Callable[[Test], Test] = lambda test: test, keep: Path | None = None) -> Tally:
    """Each test's shared directory is kept in "keep", if that is given."""
    tests = [
        replace(test, machine=replace(test.machine, kernel=name),
                command=["env", f"TEST_TIMEOUT={timeout}", *env, *test.command])
        for test, name in choose(_listed(), kernels, only, env)
    ]
    # A pair waits for the machine to empty, so it wastes least at the end.
    tests.sort(key=lambda test: test.machine.pair)
    if any("WHEN=soak" in test.name for test in tests):
        root.prepare("packages-soak")
    for name in kernels:
        say(f"building for Linux {name}")
        tree.build(kernel.prepare(name))

    say(f"running {len(tests)} tests, {slots.SLOTS} guests at a time")
    start = time.monotonic()
    total = Tally()
    pool = ThreadPoolExecutor(slots.SLOTS)
    try:
        futures = [pool.submit(_run_one, adapt(test), timeout + 120, keep and keep / str(number))
                   for number, test in enumerate(tests)]
        for number, future in enumerate(as_completed(futures), 1):
            tally, report = future.result()
            total += tally
            print(f"\n== [{number}/{len(tests)}] {report}", flush=True)
    except BaseException:
        CANCELLED.set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"\nThe guests took {time.monotonic() - start:.0f} s.")
    return total
