# SPDX-License-Identifier: GPL-2.0
"""Nothing that goes wrong in a guest may pass for success."""

import random
import tempfile
from pathlib import Path
from unittest import TestCase, mock

from riglib import boundaries, ktap, layers, suite
from riglib.suite import judge
from skiffrun.guest import Guest, Outcome, is_emulator_crash, watch
from skiffrun.util import Failure

REPORT = """\
KTAP version 1
1..3
  KTAP version 1
  ok 1 first
  # ok 7 is only a comment
  ok 2 second # SKIP no such thing
      KTAP version 1
      ok 1 a parameter
      ok 2 another
  ok 3 third
  1..3
ok 1 one.sh
  KTAP version 1
  1..0 # SKIP needs root
ok 2 two.sh # SKIP
ok 3 three.sh""".splitlines()
CLEAN = Outcome(0, None, 1)


class Counting(TestCase):
    def test_only_the_innermost_results_count(self):
        tally = ktap.count(REPORT)
        self.assertEqual(str(tally).splitlines()[-1], "4 passed, 0 failed, 2 skipped")
        self.assertEqual(tally.status, 0)

    def test_any_failure_shows_once(self):
        for i, line in enumerate(REPORT):
            if line.lstrip().startswith("ok"):
                broken = [*REPORT[:i], line.replace("ok", "not ok", 1), *REPORT[i + 1:]]
                self.assertEqual(len(ktap.count(broken).failed), 1, line)

    def test_a_report_cut_short_fails(self):
        for length in range(len(REPORT)):
            self.assertTrue(ktap.count(REPORT[:length]).failed, length)

    def test_a_lost_result_fails(self):
        self.assertEqual(ktap.count(line for line in REPORT if "first" not in line).failed,
                         ["2 results of 3"])

    def test_a_nested_empty_plan_is_no_pass(self):
        tally = ktap.count(["1..1", "  KTAP version 1", "  1..0", "ok 1 x.sh"])
        self.assertEqual(tally, ktap.Tally(failed=["no results"]))

    def test_an_expected_failure_is_no_pass(self):
        tally = ktap.count(["1..1", "ok 1 x # XFAIL it crashed"])
        self.assertEqual(tally, ktap.Tally(skipped=["x # XFAIL it crashed"]))

    def test_no_disorder_hides_a_failure(self):
        rng = random.Random(1)
        for _ in range(500):
            lines = rng.sample(REPORT, rng.randrange(len(REPORT)))
            lines.insert(rng.randint(0, len(lines)), " " * rng.randrange(8) + "not ok 9 needle")
            self.assertEqual(ktap.count(lines).status, 1, lines)


class Judging(TestCase):
    def test_a_good_report_does_not_outweigh_the_guest(self):
        self.assertFalse(judge(REPORT, CLEAN, pair=False).failed)
        for outcome in (Outcome(3, None, 1), Outcome(1, "the guest died", 1)):
            self.assertTrue(judge(REPORT, outcome, pair=False).failed)

    def test_status_4_is_a_skip_only_if_the_report_agrees(self):
        for result, failed in (("ok 1 x # SKIP why", []), ("ok 1 x", ["exit status 4"])):
            tally = judge(["1..1", result], Outcome(4, None, 1), pair=False)
            self.assertEqual(tally.failed, failed)

    def test_an_empty_plan_fails(self):
        self.assertEqual(judge(["1..0"], CLEAN, pair=False).failed, ["no results"])

    def test_both_ends_of_a_pair_must_pass(self):
        a = ["a: 1..1", "a: ok 1 x"]
        self.assertEqual(judge([*a, "b: 1..1", "b: ok 1 x"], CLEAN, pair=True), ktap.Tally(1))
        self.assertTrue(judge([*a, "b: 1..1", "b: not ok 1 x"], CLEAN, pair=True).failed)
        self.assertTrue(judge(a, CLEAN, pair=True).failed)

    def test_the_kernel_log_is_heard(self):
        for line, faulty in (
            ("infiniband skiff0: set active", False),
            ("WARNING: CPU: 0 PID: 1 at lib/refcount.c:28", True),
            ("BUG: KASAN: slab-use-after-free in f+0x1/0x2", True),
            ("INFO: task rmmod:1 blocked for more than 120 seconds.", True),
            ("rcu: INFO: rcu_preempt self-detected stall on CPU", True),
            ("unregister_netdevice: waiting for eth0 to become free.", True),
        ):
            with tempfile.TemporaryDirectory() as job:
                guest = Guest(Path(job), "", lambda line: None)
                guest.console.path.write_text(f"job: started\n{line}\njob: exit status 0\n")
                guest.relay()
                self.assertEqual((guest.status, bool(guest.fault)), (0, faulty), line)

    def test_only_a_fault_before_the_command_is_a_failed_boot(self):
        stall = "rcu: INFO: rcu_preempt detected stalls on CPUs/tasks:"
        for console, failed in ((f"{stall}\n", True), (f"{stall}\njob: started\n", True),
                                (f"job: started\n{stall}\n", False), ("booting\n", False)):
            with tempfile.TemporaryDirectory() as job:
                guest = Guest(Path(job), "", lambda line: None)
                guest.console.path.write_text(console)
                guest.relay()
                self.assertEqual(guest.failed_to_boot(), failed, console)

    def test_a_boot_that_hangs_fails_before_the_commands_time_is_up(self):
        for console, fault in (("booting\n", "did not boot"), ("job: started\n", "timed out")):
            with (tempfile.TemporaryDirectory() as job,
                  mock.patch.multiple("skiffrun.guest", START_SECONDS=0, GRACE_SECONDS=0)):
                guest = Guest(Path(job), "", lambda line: None)
                guest.process = mock.Mock(poll=lambda: None)
                guest.console.path.write_text(console)
                outcome = watch([guest], 1, dump_stacks=False)
                self.assertIn(fault, outcome.fault)
                self.assertEqual(outcome.failed_to_boot, fault == "did not boot")

    def test_only_a_stale_breakpoint_in_the_kernel_earns_a_second_boot(self):
        int3, elsewhere = "Oops: int3: 0000 [#1] SMP", "RIP: 0010:kmem_cache_alloc+0x5/0x90"
        for lines, excused in (
            ([int3, "CPU: 1", elsewhere], True),
            ([int3, "RIP: 0010:engine_run+0x5/0x90 [rdma_skiff]"], False),
            (["Oops: 0002 [#1] SMP", elsewhere], False),
            (["BUG: KASAN: use-after-free", int3, elsewhere], False),
            ([int3], False),
        ):
            self.assertEqual(is_emulator_crash(lines), excused, lines)


class Choosing(TestCase):
    def test_a_mark_narrows_a_test_but_not_in_a_soak(self):
        for mark, due in (("", ["6.12", "7.3"]), ("WHEN=7.3", ["7.3"]), ("WHEN=soak", [])):
            test = suite.Test(f"single {mark} x.sh", suite.MACHINES["single"], [])
            self.assertEqual([k for k in ("6.12", "7.3") if suite.is_due(test, k, [])], due)
            self.assertTrue(suite.is_due(test, "debug", ["SOAK=1"]))

    def test_a_soak_leaves_out_parts_of_tests(self):
        test = suite.Test("single ONLY=IPv4 x.sh", suite.MACHINES["single"], [])
        self.assertTrue(suite.is_due(test, "7.3", []))
        self.assertFalse(suite.is_due(test, "debug", ["SOAK=1"]))

    def test_naming_a_test_overrides_its_mark_if_nothing_else_would_run(self):
        x, long_x, y = (suite.Test(name, suite.MACHINES["single"], [])
                        for name in ("x.sh", "WHEN=soak x.sh", "WHEN=6.12 y.sh"))
        for only, wanted in (([], [x]), (["y.sh"], [y]), (["y.sh", "x.sh", "x."], [x, y])):
            chosen = suite.choose([x, long_x, y], ["7.3"], only, [])
            self.assertEqual([test for test, _ in chosen], wanted)
        self.assertRaises(Failure, suite.choose, [x], ["7.3"], ["x.sh", "z.sh"], [])

    def test_a_misspelt_mark_is_refused(self):
        test = suite.Test("single WHEN=7.33 x.sh", suite.MACHINES["single"], [])
        self.assertRaises(Failure, suite.is_due, test, "7.3", [])


class Boundaries(TestCase):
    HEADER = "struct a {\n\tint open;\n\t/* private: */\n\tint own;\n};\n" \
             "struct b {\n\t/* private: mem/ */\n\tint shared;\n};\n"

    def test_private_fields_stay_in_their_module(self):
        fields = [boundaries.Mention("mem/a.h", line, name, boundaries.MEMBER,
                                     boundaries.DEFINITION)
                  for line, name in ((2, "a.open"), (4, "a.own"), (8, "b.shared"))]
        for file, field, allowed in (
            ("qp/x.c", "a.open", True), ("mem/a.c", "a.own", True), ("tests/x.c", "a.own", True),
            ("mem/access.c", "a.own", False), ("mem/access.c", "b.shared", True),
            ("qp/x.c", "b.shared", False),
        ):
            use = boundaries.Mention(file, 1, field, boundaries.MEMBER, 4)
            found = list(boundaries.trespasses([*fields, use], lambda _: self.HEADER))
            self.assertEqual(not found, allowed, (file, field))

    def test_cycles_of_calls_are_found(self):
        def mentions(*calls):
            return [boundaries.Mention(f"{name}.c", 1, name, boundaries.FUNCTION,
                                       boundaries.DEFINITION) for name in "abc"] + [
                boundaries.Mention(f"{caller}.c", 2, callee, boundaries.FUNCTION, 16)
                for caller, callee in calls]

        self.assertFalse(list(boundaries.cycles(mentions("ab", "bc", "ac", "cc"))))
        self.assertTrue(list(boundaries.cycles(mentions("ab", "bc", "ca"))))


class Layers(TestCase):
    def test_includes_point_down(self):
        for source, header, allowed in (
            ("verbs/qp.c", "qp/engine.h", True),
            ("transport/input.c", "link/link.h", True),
            ("transport/input.c", "link/packet/icrc.h", False),
            ("mem/mr.c", "../qp/qp.h", False),
            ("base/pool.c", "qp/qp.h", False),
            ("main.c", "link/packet/udp.h", True),
        ):
            found = list(layers.violations(layers.DRIVER + source, f'#include "{header}"'))
            self.assertEqual(not found, allowed, (source, header))
