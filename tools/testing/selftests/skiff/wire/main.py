# SPDX-License-Identifier: GPL-2.0
"""Run the wire's cases in one process, since scapy is slow to load."""

import sys
import unittest

import ktap

suite = unittest.defaultTestLoader.loadTestsFromNames(["test_received", "test_sent", "test_xrc"])
sys.exit("fail" in ktap.run(list(ktap.cases_in(suite))).values())
