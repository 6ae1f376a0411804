# SPDX-License-Identifier: GPL-2.0
"""Check that the driver's includes point one way."""

import posixpath
import re
from collections.abc import Iterator

DRIVER = "drivers/infiniband/sw/skiff/"
FOUNDATION = ("base/", "wire/")
# What each directory may include, besides its own headers and those at the driver's top.
BELOW = {
    "verbs": ("transport/", "mem/", "obj/", "link/link.h", *FOUNDATION),
    "transport": ("mem/", "obj/", "link/link.h", *FOUNDATION),
    "mem": ("obj/", *FOUNDATION),
    "obj": ("link/link.h", *FOUNDATION),
    "link": ("sa/", *FOUNDATION),
    "sa": ("base/",),
    "wire": ("base/",),
    "base": (),
}
INCLUDE = re.compile(r'\s*#\s*include\s*"([^"]+)"')


def violations(name: str, text: str) -> Iterator[str]:
    """Yield a complaint for each include of a source file that points upwards."""
    layer, nested, _ = name.removeprefix(DRIVER).partition("/")
    if not name.startswith(DRIVER) or not nested or layer == "tests":
        return
    if layer not in BELOW:
        yield f"{name}: {layer}/ has no place among the layers"
        return
    for number, line in enumerate(text.splitlines(), 1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1]
        if header.startswith("."):
            header = posixpath.normpath(f"{posixpath.dirname(name)}/{header}").removeprefix(DRIVER)
        target = header.partition("/")[0]
        if target in BELOW and target != layer and not header.startswith(BELOW[layer]):
            yield f"{name}:{number}: {layer}/ must not include {header}"
