# SPDX-License-Identifier: GPL-2.0
"""Run unittest cases, and report them as KTAP."""

import gc
import os
import re
import sys
import time
import unittest
from collections.abc import Iterator

EXIT_STATUS = {"pass": 0, "fail": 1, "skip": 4}
OUTCOME = {status: outcome for outcome, status in EXIT_STATUS.items()}


def cases_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    """The cases of a nested suite that the ONLY_SUBTESTS variable selects."""
    for test in suite:
        if isinstance(test, unittest.TestSuite):
            yield from cases_in(test)
        elif re.search(os.environ.get("ONLY_SUBTESTS", ""), test.id()):
            yield test


def run_case(number: int, name: str, case: unittest.TestCase) -> str:
    """Print the result, unless it is a failure."""
    result = unittest.TestResult()
    case.run(result)
    for _, trace in result.errors + result.failures:
        print(re.sub(r"(?m)^", "# ", trace.rstrip()))
    if not result.wasSuccessful():
        return "fail"
    if result.skipped:
        print(f"ok {number} {name} # SKIP", *result.skipped[0][1].split())
        return "skip"
    print(f"ok {number} {name}")
    return "pass"


def run(cases: list[unittest.TestCase]) -> dict[str, str]:
    """Print each result, and return the outcomes by case name.

    Each case has a process of its own, whose exit releases its verbs objects.
    pyverbs can crash when the garbage collector does that, in the wrong order.
    """
    if not cases:
        sys.exit("no case matches ONLY_SUBTESTS")
    outcomes = {}
    print(f"KTAP version 1\n1..{len(cases)}", flush=True)
    gc.freeze()
    for number, case in enumerate(cases, 1):
        name = case.id().removeprefix("tests.")
        start = time.monotonic()
        if os.fork() == 0:
            gc.disable()
            outcome = run_case(number, name, case)
            sys.stdout.flush()
            os._exit(EXIT_STATUS[outcome])
        status = os.waitstatus_to_exitcode(os.wait()[1])
        outcomes[name] = OUTCOME.get(status, "fail")
        if os.environ.get("TIMES") == "1":
            print(f"# {time.monotonic() - start:.1f} s", flush=True)
        if outcomes[name] == "fail":
            print(f"# exit status {status}\nnot ok {number} {name}", flush=True)
    return outcomes
