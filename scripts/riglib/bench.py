# SPDX-License-Identifier: GPL-2.0
"""Run the benchmark's sections, each on the machine that it asks for."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import replace

from skiffrun.util import CHECKOUT, Failure, read, say

from . import guest, unprivileged
from .machine import Machine
from .suite import MACHINES, judge

SECTIONS = "tools/bench/sections"
RESULTS = CHECKOUT / "bench-results"
TIMEOUT = 3600
PROGRESS = re.compile(r"# result\|(.*)\|(.*)\|(.*)")
ROUTINE = re.compile(r"(\w: )?(KTAP version|ok \d|1\.\.\d|# table\|)")


def _machine(section: str, kernel: str) -> Machine | None:
    """None is this machine, for a section that boots its own guests."""
    # A neighbour would disturb the wall clock, but not a count of instructions.
    kinds = {name: replace(machine, alone=True) for name, machine in MACHINES.items()}
    kinds["icount"] = Machine(icount=True)
    asked = re.search(r"^# machine: (\w+)$", read(CHECKOUT / SECTIONS / section), re.MULTILINE)
    if asked and asked[1] == "host":
        return None
    if not asked or asked[1] not in kinds:
        raise Failure(f"{SECTIONS}/{section} must say '# machine: {'|'.join(kinds)}|host'")
    return replace(kinds[asked[1]], kernel=kernel)


def _run_section(section: str, kernel: str, env: Sequence[str], log: list[str]) -> list[str]:
    """Add a section's output to the log, and return its failures."""
    lines: list[str] = []

    def show(line: str) -> None:
        lines.append(line)
        if figure := PROGRESS.search(line):
            if figure[2] != "floor":
                print(f"  {figure[2]:5} {figure[1]}: {figure[3]}", flush=True)
        elif not ROUTINE.match(line):
            print(line, flush=True)

    say(f"benchmark: {section}")
    machine = _machine(section, kernel)
    command = ["env", *env, f"{SECTIONS}/{section}"]
    outcome = (guest.run(machine, command, TIMEOUT, show) if machine
               else unprivileged.run(command, TIMEOUT, show, alone=True))
    log += lines
    return judge(lines, outcome, bool(machine and machine.pair)).within(section).failed


def _report(log: list[str]) -> int:
    shutil.rmtree(RESULTS, ignore_errors=True)
    RESULTS.mkdir()
    text = "\n".join(log) + "\n"
    (RESULTS / "log").write_text(text)
    report = subprocess.run(
        [sys.executable, "-B", CHECKOUT / "tools/bench/report.py", "--charts", RESULTS],
        input=text, stdout=subprocess.PIPE, text=True, check=False)
    (RESULTS / "tables.rst").write_text(report.stdout)
    owner = CHECKOUT.stat()
    for path in (RESULTS, *RESULTS.iterdir()):
        os.chown(path, owner.st_uid, owner.st_gid)
    print(f"\n{report.stdout}The tables and charts are in {RESULTS}.")
    return report.returncode


def run(kernel: str, sections: Sequence[str], env: Sequence[str]) -> int:
    known = sorted(path.name for path in (CHECKOUT / SECTIONS).iterdir())
    if unknown := set(sections) - set(known):
        raise Failure(f"no section {min(unknown)!r}: there are {', '.join(known)}")
    log: list[str] = []
    failures = [failure for section in sections or known
                for failure in _run_section(section, kernel, env, log)]
    status = _report(log)
    for failure in failures:
        say(f"FAILED: {failure}")
    return 1 if failures else status
