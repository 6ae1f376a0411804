# SPDX-License-Identifier: GPL-2.0
"""Sphinx's settings for "make docs". KERNEL_DOC names the kernel's kernel-doc program."""

import os
import subprocess
from pathlib import Path

from sphinx.application import Sphinx

DRIVER = Path(__file__).parent / "../drivers/infiniband/sw/skiff"

project = "skiff"
html_title = "The skiff manual"
html_show_copyright = False
highlight_language = "none"
c_id_attributes = ["__percpu"]


def append_kernel_doc(_app: Sphinx, page: str, text: list[str]) -> None:
    if page != "internals":
        return
    for path in sorted(DRIVER.rglob("*.[ch]")):
        if "/**\n" in path.read_text():
            title = str(path.relative_to(DRIVER))
            comments = subprocess.check_output(
                [os.environ["KERNEL_DOC"], "-rst", "-sphinx-version", "4", "-Werror", path],
                text=True)
            text[0] += f"\n{title}\n{'=' * len(title)}\n\n{comments}"


def setup(app: Sphinx) -> None:
    app.connect("source-read", append_kernel_doc)
