# SPDX-License-Identifier: GPL-2.0
"""Run every test at length on a kernel with checkers, look for leaks, and measure coverage."""

import json
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from skiffrun.util import CHECKOUT, output

from . import kernel, root, suite, tree
from .ktap import Tally
from .util import CACHE

# Only the first looks for leaks and counts lines.
KERNELS = ("debug", "kcsan")
DRIVER = "drivers/infiniband/sw/skiff"
TIMEOUT = 6 * 3600
# In MiB. The checkers take a good part of it, and more makes a scan for leaks longer.
MEMORY = 2560
MEMORY_AT_SCALE = 6144
# kmemleak doubles a test's time. These reach the driver's allocations; LEAKS=all adds the rest.
WATCHED_FOR_LEAKS = {
    "consumer.sh", "debugging.sh", "faults.sh", "fuzz.sh", "ib_faults.sh", "ib_sa.sh",
    "ib_wire.sh", "loopback.sh", "no_memory.sh", "provider.sh", "removal.sh", "tcp.sh", "tls.sh",
    "verbs.sh",
}
LEAST_COVERAGE = 85
REPORT = CHECKOUT / "soak-coverage.txt"

# For each source file, whether each of its lines ran.
Coverage = dict[str, dict[int, bool]]


def _under_watch(test: suite.Test) -> suite.Test:
    memory = MEMORY_AT_SCALE if "scale.sh" in test.name else MEMORY
    machine = replace(test.machine, memory=memory)
    return replace(test, machine=machine, command=["scripts/guest/soak", *test.command])


def _with_kmemleak(test: suite.Test) -> suite.Test:
    watched = test.name.split()[-1] in WATCHED_FOR_LEAKS and "PROVIDER=" not in test.name
    if watched or "LEAKS=all" in test.command:
        test = replace(test, machine=replace(test.machine,
                                             append=f"{test.machine.append} kmemleak=on"))
    return _under_watch(test)


def _add_run(coverage: Coverage, archive: Path, built: Path) -> None:
    """Add one guest's counts. gcov wants the compiler's notes beside them."""
    run = archive.with_suffix("")
    run.mkdir()
    output(["tar", "-C", run, "-xf", archive])
    counts = sorted((run / "skiff" / DRIVER).rglob("*.gcda"))
    notes = [path.with_suffix(".gcno").relative_to(run / "skiff") for path in counts]
    # A guest that has run the released module has counts for other files than ours.
    if not notes or not all((built / path).exists() for path in notes):
        return
    for path in notes:
        shutil.copy(built / path, run / "skiff" / path)
    reports = output(root.chroot(["gcov", "--json-format", "--stdout", *map(root.inside, counts)]))
    ours = {name.removeprefix(f"{DRIVER}/") for name in tree.sources() if name.startswith(DRIVER)}
    for report in reports.splitlines():
        for file in json.loads(report)["files"]:
            name = file["file"].rpartition(f"{DRIVER}/")[2].removeprefix("./")
            if name.startswith("tests/") or name not in ours:
                continue
            for line in file["lines"]:
                number = line["line_number"]
                coverage[name][number] = coverage[name].get(number, False) or line["count"] > 0


def _report(coverage: Coverage) -> float:
    """Write out the lines that never ran, and return the percentage that did."""
    with REPORT.open("w") as report:
        for name, lines in sorted(coverage.items()):
            missed = [str(number) for number, ran in sorted(lines.items()) if not ran]
            print(f"{name}: {len(lines) - len(missed)} of {len(lines)}", *missed, file=report)
    ran = [ran for lines in coverage.values() for ran in lines.values()]
    percent = 100 * sum(ran) / max(len(ran), 1)
    print(f"{sum(ran)} of the driver's {len(ran)} lines ran ({percent:.1f}%).",
          f"{REPORT.name} lists the others.")
    return percent


def run(name: str, only: Sequence[str], env: Sequence[str]) -> Tally:
    env = ["SOAK=1", "DEADLINE=600", *env]
    if name != KERNELS[0]:
        return suite.run([name], only, env, TIMEOUT, _under_watch)

    debug = kernel.prepare(name)
    coverage: Coverage = defaultdict(dict)
    with tempfile.TemporaryDirectory(dir=CACHE) as shared:
        tally = suite.run([name], only, env, TIMEOUT, _with_kmemleak, Path(shared))
        with tree.copy(debug.directory.name) as built:
            for archive in Path(shared).glob("*/coverage.*.tar"):
                _add_run(coverage, archive, built)
    if _report(coverage) < LEAST_COVERAGE and not only:
        tally.failed.append(f"line coverage is under {LEAST_COVERAGE}%")
    return tally
