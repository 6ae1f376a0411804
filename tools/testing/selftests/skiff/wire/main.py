# SPDX-License-Identifier: GPL-2.0
"""Run the wire's cases in one process, since scapy is slow to load."""

import os
import sys
import unittest

import ktap

MODULES = ["test_received", "test_requester", "test_responder", "test_sent", "test_xrc"]
MODULES += ["test_adapters", "test_congestion", "test_priority"]
if os.environ["DRIVER"] == "skiff_tcp":
    MODULES = ["test_stream"]

suite = unittest.defaultTestLoader.loadTestsFromNames(MODULES)
sys.exit("fail" in ktap.run(list(ktap.cases_in(suite))).values())
