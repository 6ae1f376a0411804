# SPDX-License-Identifier: GPL-2.0
"""Run rdma-core's test suite, and fail on any skip that "skips" does not list.

usage: main.py DIRECTORY --dev DEVICE ..., where DIRECTORY holds the package "tests".
"""

import fnmatch
import importlib
import os
import sys
import unittest
from pathlib import Path

import ktap

directory = Path(sys.argv.pop(1))
sys.path += [str(directory), str(directory / "tests")]
importlib.import_module("args_parser").parser.parse_args()
suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("tests"))
outcomes = ktap.run(list(ktap.cases_in(suite)))

lines = Path(__file__).with_name("skips").read_text().splitlines()
if os.environ.get("PROVIDER") != "skiff":
    lines += Path(__file__).with_name("skips-librxe").read_text().splitlines()
if os.environ["DRIVER"] in ("skiff_tcp", "skiff_tls"):
    lines += ["*mcast*", "*multicast*"]
allowed = [line for line in lines if line and not line.startswith("#")]
unexpected = [
    name
    for name, outcome in outcomes.items()
    if outcome == "skip" and not any(fnmatch.fnmatch(name, skip) for skip in allowed)
]
for name in unexpected:
    print(f"# {name} must not be skipped")
results = list(outcomes.values())
print("#", ", ".join(f"{kind}: {results.count(kind)}" for kind in ("pass", "skip", "fail")))
sys.exit(bool(unexpected) or "fail" in results or "pass" not in results)
