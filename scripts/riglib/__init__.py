# SPDX-License-Identifier: GPL-2.0
"""The test rig. It boots its guests with skiff-run's code."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools/skiff-run"))
