# SPDX-License-Identifier: GPL-2.0
"""Check that the driver's includes point one way."""

import posixpath
import re
from collections.abc import Iterator

DRIVER = "drivers/infiniband/sw/skiff/"
FOUNDATION = ("base/", "wire/", "diag/")
LINK = ("link/link.h", "link/peer.h", "link/whole.h", "link/packet/builder.h",
        "link/packet/verifier.h", "link/tcp/record.h")
# What each directory may include, besides its own headers and those at the driver's top.
# A QP embeds the transport's parts, and they are given the QP, so those two see each other.
BELOW = {
    "verbs": ("qp/", "queue/", "mem/", "link/packet/skb.h", *FOUNDATION),
    "qp": ("transport/", "queue/", "mem/", *LINK, *FOUNDATION),
    "transport": ("qp/qp.h", "queue/", "mem/", *LINK, *FOUNDATION),
    "queue": ("mem/", *FOUNDATION),
    "mem": FOUNDATION,
    "link": FOUNDATION,
    "diag": ("qp/timer.h", "transport/recovery.h", "base/"),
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
