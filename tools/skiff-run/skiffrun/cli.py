# SPDX-License-Identifier: GPL-2.0
"""skiff-run's command line and exit status."""

import argparse
import math
import os
import re
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from . import build, host, job, kernel
from .util import Failure, say

MAX_NODES = 16
DEFAULT_TIMEOUT = 3600
# The same as timeout(1).
EXIT_TIMED_OUT, EXIT_FAILED = 124, 125


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Failure(f"{message}: see --help")


def _whole(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text) or not least <= int(text) <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not a number from {least} to {most}")
        return int(text)

    return parse


def _quantity(units: dict[str, float], least: float, most: float,
              hint: str) -> Callable[[str], float]:
    def parse(text: str) -> float:
        found = re.fullmatch(r"([0-9]*\.?[0-9]+) ?(.*)", text.lower())
        value = float(found[1]) * units[found[2]] if found and found[2] in units else -1
        if not least <= value <= most:
            raise argparse.ArgumentTypeError(f"{text!r} is not {hint}")
        return value

    return parse


def _parser() -> Parser:
    parser = Parser(usage="%(prog)s [OPTION...] [--] [COMMAND [ARGUMENT...]]", allow_abbrev=False,
                    description="Run COMMAND on each RDMA node of a QEMU guest, or give a shell. "
                                "It sees this machine's files, and can write to the current "
                                "directory.",
                    epilog="COMMAND has SKIFF_NODE, SKIFF_NODES, SKIFF_ADDRESS, SKIFF_ADDRESSES, "
                           "SKIFF_DEVICE and SKIFF_GID_INDEX in its environment.")
    add = parser.add_argument
    add("--nodes", type=_whole(1, MAX_NODES), default=1, metavar="N",
        help=f"from 1 to {MAX_NODES} (%(default)s)")
    add("--link", choices=("skiff", "skiff_tcp", "skiff_ib"), default="skiff",
        help="the type of each node's device (%(default)s)")
    add("--strict", action="store_true", help="be as unforgiving as an adapter")
    add("--delay", type=_quantity({"us": 1, "ms": 1e3, "s": 1e6}, 0, 10e6,
                                  "a time such as 500us or 5ms, up to 10s"),
        metavar="TIME", help="between nodes, each way, such as 5ms")
    add("--loss", type=_quantity({"": 1, "%": 1}, 0, 100, "a percentage such as 0.5%"),
        metavar="PERCENT", help="of the packets between nodes")
    add("--rate", type=_quantity({"kbit": 1e3, "mbit": 1e6, "gbit": 1e9}, 1e3, 1e12,
                                 "a rate such as 100mbit, from 1kbit to 1000gbit"),
        metavar="RATE", help="into each node, such as 100mbit")
    add("--timeout", type=_whole(0, 10**8), metavar="SECONDS",
        help=f"0 is no limit ({DEFAULT_TIMEOUT}, and none for a shell)")
    add("--kernel", metavar="RELEASE", help="an installed kernel, or PREFIX/boot/vmlinuz-RELEASE")
    add("--cpus", type=_whole(1, 255), default=min(len(os.sched_getaffinity(0)), 8), metavar="N",
        help="for all nodes together (%(default)s)")
    add("--memory", type=_whole(256, 1 << 20), default=2048, metavar="MIB",
        help="for all nodes together (%(default)s)")
    add("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _job_of(args: argparse.Namespace) -> job.Job:
    command = args.command[1:] if args.command[:1] == ["--"] else args.command
    netem = [*(["delay", f"{args.delay:.0f}us"] if args.delay else []),
             *(["loss", f"{args.loss:f}%"] if args.loss else []),
             *(["rate", f"{args.rate:.0f}bit"] if args.rate else [])]
    if netem and args.nodes == 1:
        raise Failure("--delay, --loss and --rate act between nodes: give --nodes 2 or more")
    timeout = DEFAULT_TIMEOUT if command and args.timeout is None else args.timeout
    return job.Job(command, args.nodes, args.link, args.strict, netem, args.cpus, args.memory,
                   timeout or math.inf)


def _run(words: list[str] | None, needs: dict[str, str]) -> int:
    args = _parser().parse_args(words)
    wanted = _job_of(args)
    os.environ["PATH"] = f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin"
    host.check(wanted.link, needs)
    cache = host.cache()
    linux = kernel.installed(args.kernel) if args.kernel else kernel.fetched(cache)
    built = build.prepare(linux, cache)
    if Path.cwd() == Path("/"):
        say("the current directory is /, which stays read-only")
    outcome = job.run(wanted, linux, built, cache)
    if not outcome.fault:
        return outcome.status
    say(outcome.fault)
    return EXIT_TIMED_OUT if outcome.timed_out else EXIT_FAILED


def main(words: list[str] | None = None, needs: dict[str, str] | None = None) -> int:
    """The command's own needs are as in host.NEEDS, and are named together with those."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    # In the background, reading the terminal then fails, and does not stop us.
    signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    try:
        return _run(words, needs or {})
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Failure, OSError) as error:
        say(str(error))
        return EXIT_FAILED
