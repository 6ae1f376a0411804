#!/usr/bin/env python3
# SPDX-License-Identifier: GPL-2.0
"""Use skiff-run as its users do. A boot takes a while, so a case checks several things."""

import os
import pty
import random
import re
import select
import signal
import subprocess
import sys
import tempfile
import termios
import unittest
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
sys.dont_write_bytecode = True
sys.path.append(str(CHECKOUT / "tools/testing/selftests/skiff/lib"))

import ktap  # noqa: E402

SKIFF_RUN = str(CHECKOUT / "tools/skiff-run/skiff-run")
CACHE = Path.home() / ".cache/skiff-run"
DEADLINE = 900
# Node 0 serves each of the others in turn, over rdma_cm, and checks the data.
RPING = """
if [ $SKIFF_NODE = 0 ]; then
    for n in $(seq $((SKIFF_NODES - 1))); do
        rping -s -a $SKIFF_ADDRESS -p $((7000 + n)) -C 20 -S 30000 -V &
        until rdma resource show cm_id | grep -q "LISTEN.*:$((7000 + n))"; do sleep 0.1; done
        touch serving$n
        wait $!
    done
else
    until [ -e serving$SKIFF_NODE ]; do sleep 0.2; done
    rping -c -a node0 -p $((7000 + SKIFF_NODE)) -C 20 -S 30000 -V -v |
        grep -c ^ping >pings$SKIFF_NODE
fi
"""


class Case(unittest.TestCase):
    def setUp(self):
        self.directory = Path(self.enterContext(
            tempfile.TemporaryDirectory(prefix="it's a, $(dir) ", dir=Path.home())))

    def skiff_run(self, *words, status=0, **options):
        options.setdefault("input", b"")
        done = subprocess.run([SKIFF_RUN, *words], cwd=self.directory, capture_output=True,
                              timeout=DEADLINE, check=False, **options)
        self.assertEqual(done.returncode, status, (done.stdout[-2000:], done.stderr[-4000:]))
        return done

    def script(self, options, text, **more):
        return self.skiff_run(*options.split(), "--", "sh", "-ec", text, **more)

    def text_of(self, name):
        return (self.directory / name).read_text().strip()

    def start(self, *words, **options):
        process = self.enterContext(subprocess.Popen([SKIFF_RUN, *words], cwd=self.directory,
                                                     **options))
        self.addCleanup(process.kill)
        return process

    def read_until(self, fd, pattern):
        seen = b""
        while not re.search(pattern, seen):
            self.assertTrue(select.select([fd], [], [], DEADLINE)[0], seen)
            data = os.read(fd, 4096)
            self.assertTrue(data, seen)
            seen += data
        return seen


class Command(Case):
    def test_words_streams_files_and_status(self):
        source = '#include <infiniband/verbs.h>\nint main() { return !*ibv_get_device_list(0); }'
        subprocess.run(["gcc", "-xc", "-", "-o", self.directory / "mine", "-libverbs"],
                       input=source.encode(), check=True)
        data = random.Random(1).randbytes(3 << 20)
        words = ["a b", "$(exit 1)", "it's", "", "*", "-n", "line\nbreak", "é"]
        outside = self.enterContext(tempfile.NamedTemporaryFile(dir="/tmp"))
        Path(outside.name).write_text("the host's")
        done = self.skiff_run("--cpus", "2", "bash", "-ec", """
            ./mine
            nproc >cpus
            printf '%s\\0' "$@" "$ODD" "$PWD" "$(<"$OUTSIDE")" >words
            echo changed >"$OUTSIDE"
            if touch ../escaped; then exit 1; fi 2>/dev/null
            modprobe rdma_skiff
            skiffctl set $SKIFF_DEVICE >settings
            sleep infinity &
            cat
            echo complaint >/dev/stderr
            exit 42""", "bash", *words, input=data, status=42,
            env={**os.environ, "ODD": "x'\n$y", "OUTSIDE": outside.name})
        self.assertTrue(done.stdout == data, "standard output differs from standard input")
        self.assertRegex(done.stderr, rb"\A(skiff-run: .*\n)*complaint\n\Z")
        self.assertEqual(self.text_of("words").split("\0"),
                         [*words, "x'\n$y", str(self.directory), "the host's", ""])
        self.assertEqual(Path(outside.name).read_text(), "the host's")
        self.assertFalse((self.directory.parent / "escaped").exists())
        self.assertRegex(self.text_of("settings"), r"strict: off")
        self.assertEqual(self.text_of("cpus"), "2")

    def test_output_comes_at_once_and_ctrl_c_ends_everything(self):
        process = self.start("sh", "-c", "echo ready; sleep infinity", stdin=subprocess.DEVNULL,
                             stdout=subprocess.PIPE)
        self.read_until(process.stdout.fileno(), b"ready")
        qemu, = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(DEADLINE), 130)
        self.assertFalse(Path(f"/proc/{qemu}").exists())
        self.assertEqual(list(CACHE.glob("job-*")), [])

    def test_the_time_limit(self):
        done = self.skiff_run("--timeout", "1", "sleep", "infinity", status=124)
        self.assertIn(b"timed out after 1 s", done.stderr)

    def test_a_kernel_warning_fails_the_run(self):
        done = self.script("", "echo '<4>WARNING: CPU: 0 at here.c:1' >/dev/kmsg", status=125)
        self.assertRegex(done.stderr, rb"the kernel reported: .*WARNING: CPU: 0 at here.c:1")

    def test_a_shell_on_a_terminal(self):
        ours, theirs = pty.openpty()
        before = termios.tcgetattr(theirs)
        process = self.start("--nodes", "2", stdin=theirs, stdout=theirs, stderr=theirs)
        self.read_until(ours, rb"node0:.*# ")
        os.write(ours, b"skiff-node 1 sh -c 'echo on $(hostname); exec sleep infinity'\r")
        self.read_until(ours, rb"on node1")
        os.write(ours, b"\x03")
        self.read_until(ours, rb"node0:.*# ")
        os.write(ours, b"exit 3\r")
        self.assertEqual(process.wait(DEADLINE), 3)
        self.assertEqual(termios.tcgetattr(theirs), before)


class Nodes(Case):
    def test_sixteen_and_the_first_failure_ends_them(self):
        image, = CACHE.glob("kernel/boot/vmlinuz-*")
        done = self.script(f"--nodes 16 --kernel {image}", """
            echo $SKIFF_NODES $SKIFF_DEVICE $SKIFF_ADDRESS $(ls /sys/class/infiniband) \
                $(cat /sys/class/infiniband/*/ports/1/state) $SKIFF_ADDRESSES >new$SKIFF_NODE
            mv new$SKIFF_NODE node$SKIFF_NODE
            [ $SKIFF_NODE = 9 ] || exec sleep infinity
            until [ $(ls node* | wc -l) = 16 ]; do sleep 0.2; done
            exit 7""", status=7)
        self.assertIn(b"node 9 exited with 7", done.stderr)
        addresses = [f"192.0.2.{n + 1}" for n in range(16)]
        for n, address in enumerate(addresses):
            self.assertEqual(self.text_of(f"node{n}").split(),
                             ["16", f"skiff{n}", address, f"skiff{n}", "4:", "ACTIVE", *addresses])

    def test_a_bad_network(self):
        self.script("--nodes 2 --delay 2ms --loss 2% --rate 50mbit", RPING + """
            skiff-node 0 tc -n switch qdisc show dev port$SKIFF_NODE >qdisc$SKIFF_NODE
            cat /sys/class/infiniband/*/ports/1/hw_counters/retransmits >again$SKIFF_NODE""")
        self.assertEqual(self.text_of("pings1"), "20")
        self.assertGreater(int(self.text_of("again0")) + int(self.text_of("again1")), 0)
        for n in range(2):
            self.assertRegex(self.text_of(f"qdisc{n}"), r"delay 2ms loss 2% rate 50Mbit")

    def test_skiff_tcp_in_strict_mode(self):
        self.script("--nodes 2 --link skiff_tcp --strict", RPING + """
            skiffctl set $SKIFF_DEVICE >settings$SKIFF_NODE
            ss -Htn state established >connections$SKIFF_NODE""")
        self.assertEqual(self.text_of("pings1"), "20")
        self.assertIn("192.0.2.2:", self.text_of("connections0"))
        for n in range(2):
            self.assertRegex(self.text_of(f"settings{n}"), r"strict: on")

    def test_infiniband(self):
        self.script("--nodes 3 --link skiff_ib", RPING + """
            cat /sys/class/infiniband/*/ports/1/link_layer >layer$SKIFF_NODE""")
        self.assertEqual([self.text_of(name) for name in ("pings1", "pings2", "layer2")],
                         ["20", "20", "InfiniBand"])


class Refusals(Case):
    def test_wrong_options_are_named(self):
        for words, message in (
            ("--nodes 17", "from 1 to 16"), ("--nodes 0", "from 1 to 16"),
            ("--link rxe", "invalid choice"), ("--node 2", "unrecognized"),
            ("--nodes 2 --delay 5", "such as 500us"), ("--nodes 2 --loss 101", "percentage"),
            ("--nodes 2 --rate 1;id", "such as 100mbit"), ("--loss 1", "--nodes 2 or more"),
            ("--kernel 0.1-none", "/boot/vmlinuz-0.1-none"),
        ):
            done = self.skiff_run(*words.split(), "true", status=125)
            self.assertIn(message, done.stderr.decode())

    def test_missing_packages_are_named(self):
        (self.directory / "python3").symlink_to(sys.executable)
        done = self.skiff_run("true", status=125, env={"PATH": str(self.directory)})
        self.assertRegex(done.stderr, rb"apt install qemu-system-x86 gcc make")


class Demo(Case):
    def test_one_command_installs_all_that_is_missing(self):
        (self.directory / "python3").symlink_to(sys.executable)
        done = subprocess.run([CHECKOUT / "scripts/demo"], env={"PATH": str(self.directory)},
                              capture_output=True, timeout=DEADLINE, check=False)
        self.assertRegex(done.stderr, rb"apt install qemu-system-x86 gcc make .*perftest\n")

    def test_it_fits_a_screen(self):
        lines = subprocess.run(["make", "-s", "demo"], cwd=CHECKOUT, stdin=subprocess.DEVNULL,
                               stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                               timeout=DEADLINE, check=False).stdout
        self.assertRegex(lines, r"rxe, one node\nib_send_bw( +[0-9.]+){3}\n"
                                r"ib_read_bw( +[0-9.]+){3}\n\Z")
        self.assertLessEqual(len(lines.splitlines()), 24)


if __name__ == "__main__":
    suite = unittest.defaultTestLoader.loadTestsFromModule(sys.modules[__name__])
    sys.exit("fail" in ktap.run(list(ktap.cases_in(suite))).values())
