# SPDX-License-Identifier: GPL-2.0
"""The rig's command line."""

import argparse
import math
import signal
import subprocess
import sys
from pathlib import Path

from skiffrun.util import CHECKOUT, Failure, say

from . import bench, guest, host, install, kernel, lint, ports, root, soak, suite, tree
from .ktap import Tally
from .machine import NICS, Machine


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def add_machine_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--kernel", default=Machine.kernel, help="a name in scripts/kernels (%(default)s)")
    add("--cpus", type=positive, default=Machine.cpus, metavar="N")
    add("--memory", type=positive, default=Machine.memory, metavar="MIB")
    add("--icount", action="store_true", help="one CPU, whose nanoseconds count instructions")
    add("--nic", choices=NICS, help="the pair's NIC; a lone guest gets two, cabled together")
    add("--append", default="", metavar="ARGS", help="more for the kernel's command line")


def machine_of(args: argparse.Namespace) -> Machine:
    if args.icount and (args.cpus > 1 or args.pair):
        raise Failure("--icount counts the instructions of one guest with one CPU")
    return Machine(args.kernel, args.cpus, args.memory, args.icount, args.nic, args.pair,
                   args.append)


def _run(args: argparse.Namespace) -> int:
    outcome = guest.run(machine_of(args), args.command, args.timeout,
                        lambda line: print(line, flush=True), args.shared)
    if outcome.fault:
        say(outcome.fault)
    return outcome.status


def _build(args: argparse.Namespace) -> int:
    for name in args.kernel or kernel.SUPPORTED:
        tree.build(kernel.prepare(name))
    return 0


def _lint(args: argparse.Namespace) -> int:
    others = () if args.file else kernel.COMPILED_ONLY
    tally = lint.run(args.kernel or kernel.SUPPORTED + others, args.file)
    print(tally)
    return tally.status


def _test(args: argparse.Namespace) -> int:
    kernels = args.kernel or kernel.SUPPORTED
    compiled = args.kernel or kernel.SUPPORTED + kernel.COMPILED_ONLY
    tally = lint.run(compiled, []) if args.lint else Tally()
    if not args.only:
        tally += suite.run_own_tests()
    tally += suite.run(kernels, args.only, args.env, args.timeout)
    print(tally)
    return tally.status


def _soak(args: argparse.Namespace) -> int:
    tally = soak.run(args.kernel, args.only, args.env)
    print(tally)
    return tally.status


def _install(args: argparse.Namespace) -> int:
    tally = install.run(args.build_only)
    print(tally)
    return tally.status


def _ports(args: argparse.Namespace) -> int:
    tally = ports.run(args.step, args.env)
    print(tally)
    return tally.status


def _bench(args: argparse.Namespace) -> int:
    return bench.run(args.kernel, args.section, [
        f"DRIVERS={args.drivers.replace(',', ' ')}", f"ROWS={args.rows}", f"ROUNDS={args.rounds}",
        f"PROFILE={args.profile:d}"])


def _chroot(args: argparse.Namespace) -> int:
    return subprocess.run(root.chroot(args.command, CHECKOUT), check=False).returncode


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="Build this checkout and run it in QEMU guests.")
    commands = parser.add_subparsers(required=True)

    run = commands.add_parser("run", help="run a command in a guest")
    add_machine_options(run)
    run.add_argument("--pair", action="store_true", help="two guests, joined by their NICs")
    run.add_argument("--timeout", type=positive, default=300, metavar="S")
    run.add_argument("--shared", type=Path, metavar="DIR", help="use and keep DIR as RIG_SHARED")
    run.add_argument("command", nargs="+")
    run.set_defaults(action=_run)

    shell = commands.add_parser("shell", help="a prompt in a guest")
    add_machine_options(shell)
    shell.add_argument("--shared", type=Path, metavar="DIR", help="use and keep DIR as RIG_SHARED")
    shell.set_defaults(action=_run, command=[], pair=False, timeout=math.inf)

    kernels = argparse.ArgumentParser(add_help=False)
    kernels.add_argument("--kernel", action="append",
                         help=f"may be repeated ({' and '.join(kernel.SUPPORTED)})")

    build = commands.add_parser("build", parents=[kernels], help="only build")
    build.set_defaults(action=_build)

    check = commands.add_parser("lint", parents=[kernels], help="run the linters")
    check.add_argument("file", nargs="*", type=Path, help="files or directories (all)")
    check.set_defaults(action=_lint)

    test = commands.add_parser("test", parents=[kernels], help="run KUnit and the selftests")
    test.add_argument("--lint", action="store_true", help="run the linters first")
    test.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    test.add_argument("--timeout", type=positive, default=1200, metavar="S", help="for each test")
    test.add_argument("only", nargs="*", help="only the tests whose name contains one of these")
    test.set_defaults(action=_test)

    long = commands.add_parser("soak", help="run the tests at length on the debug kernel")
    long.add_argument("--kernel", choices=soak.KERNELS, default=soak.KERNELS[0])
    long.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    long.add_argument("only", nargs="*", help="only the tests whose name contains one of these")
    long.set_defaults(action=_soak)

    clean = commands.add_parser("install", help="install on a clean machine, and boot it")
    clean.add_argument("--build-only", action="store_true", help="stop after lintian")
    clean.set_defaults(action=_install)

    cross = commands.add_parser("ports", help="build in kernel trees, for other machines")
    cross.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    cross.add_argument("step", nargs="*", help=f"of {', '.join(ports.STEPS)} (all)")
    cross.set_defaults(action=_ports)

    measure = commands.add_parser("bench", help="compare skiff, rxe and TCP")
    add = measure.add_argument
    add("--kernel", default=Machine.kernel, help="rxe's veth figures need 7.3 (%(default)s)")
    add("--drivers", default="skiff,provider,skiff_tcp,rxe,tcp", metavar="LIST",
        help="(%(default)s)")
    add("--rows", default="", metavar="REGEX", help="only these rows")
    add("--rounds", type=positive, default=5, metavar="N", help="of wall-clock runs (%(default)s)")
    add("--profile", action="store_true", help="share each cost out among functions")
    add("section", nargs="*", help=f"names in {bench.SECTIONS} (all)")
    measure.set_defaults(action=_bench)

    chroot = commands.add_parser("chroot", help="run the guest's programs here, without booting")
    chroot.add_argument("command", nargs="+")
    chroot.set_defaults(action=_chroot)
    return parser


def main() -> int:
    args = _parser().parse_args()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        host.become_root()
        host.prepare()
        root.prepare()
        return int(args.action(args))
    except Failure as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
