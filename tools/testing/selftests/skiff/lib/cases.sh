# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Cases, their KTAP results, assertions, waiting and clean-up.

readonly EXIT_SKIP=4
readonly KERNEL_TROUBLE='WARNING:|BUG:|Oops|Call Trace|UBSAN:|blocked for more than|waiting for .* to become free'

deferred=()
cases_run=0
cases_failed=0
cases_skipped=0

# defer COMMAND...: run it when the current case (or else the test) ends, last first.
defer()
{
	deferred+=("${*@Q}")
}

run_deferred()
{
	local i status=0

	for ((i = ${#deferred[@]} - 1; i >= 0; i--)); do
		eval "${deferred[i]}" && continue
		echo "clean-up failed: ${deferred[i]}"
		status=1
	done
	deferred=()
	return "$status"
}

fail()
{
	echo "$*" >&2
	exit 1
}

# skip REASON: skip the current case, or else the rest of the test.
skip()
{
	echo "$*" >"$TMP/skip"
	exit "$EXIT_SKIP"
}

# xfail REASON: the case has met a known fault of another program. It goes on, and unless
# it then fails, it is an expected failure and no pass. This works in a background job too.
xfail()
{
	echo "$*" >"$TMP/xfail"
}

# need PROGRAM...: skip unless all are installed.
need()
{
	local program

	for program; do
		command -v "$program" >/dev/null || skip "$program is not installed"
	done
}

# need_python PACKAGE...
need_python()
{
	local package

	need python3
	for package; do
		python3 -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))' \
			"$package" || skip "Python's $package is not installed"
	done
}

soaking()
{
	[[ $SOAK == 1 ]]
}

# expect_eq GOT WANTED WHAT
expect_eq()
{
	[[ $1 == "$2" ]] || fail "$3: got '$1', wanted '$2'"
}

# expect_ge GOT LEAST WHAT
expect_ge()
{
	[[ $1 -ge $2 ]] || fail "$3: got '$1', wanted at least $2"
}

# says PATTERN COMMAND...: the command succeeds, and its output matches.
says()
{
	local pattern=$1 output

	shift
	output=$("$@" 2>&1) || fail "$*: failed, saying '$output'"
	[[ $output =~ $pattern ]] || fail "$*: said '$output', wanted /$pattern/"
}

# refused PATTERN COMMAND...: the command fails, and its output matches.
refused()
{
	local pattern=$1 output

	shift
	if output=$("$@" 2>&1); then
		fail "should have been refused: $*"
	fi
	[[ $output =~ $pattern ]] || fail "$*: said '$output', wanted /$pattern/"
}

# not COMMAND...: unlike "!", this ends the case when the command succeeds.
not()
{
	! "$@"
}

# write_to FILE TEXT: for defer and wait_for, which cannot redirect.
write_to()
{
	echo "$2" >"$1"
}

# wait_for COMMAND...: repeat it until it succeeds.
wait_for()
{
	local end=$((SECONDS + DEADLINE))

	until "$@"; do
		((SECONDS < end)) || fail "still false after $DEADLINE s: $*"
		sleep 0.1
	done
}

# stop PID [SIGNAL]: end a background job of this shell, if it still runs.
stop()
{
	local job

	for job in $(jobs -pr); do
		[[ $job == "$1" ]] || continue
		kill -s "${2:-TERM}" "$1" 2>/dev/null || true
		wait "$1" 2>/dev/null || true
	done
}

# Print the kernel's messages since the last call. The read that follows an
# overrun fails with EPIPE, and the one that finds no more with EAGAIN.
new_kernel_messages()
{
	until dd iflag=nonblock bs=8k status=none <&"$kmsg" 2>"$TMP/kmsg.error"; do
		[[ $(<"$TMP/kmsg.error") == *"Broken pipe"* ]] || break
	done
}

# Fail if the kernel has warned since the last call. KERNEL_LOG keeps what it said.
kernel_is_quiet()
{
	new_kernel_messages >"$KERNEL_LOG"
	! grep -qE "$KERNEL_TROUBLE" "$KERNEL_LOG"
}

show_kernel_log()
{
	sed -n 's/^[0-9][^;]*;/# kernel: /p' "$KERNEL_LOG"
}

# report STATUS NAME
report()
{
	cases_run=$((cases_run + 1))
	case $1 in
	0)
		echo "ok $cases_run $2"
		;;
	skip)
		echo "ok $cases_run $2 # SKIP $(<"$TMP/skip")"
		rm "$TMP/skip"
		cases_skipped=$((cases_skipped + 1))
		;;
	xfail)
		echo "ok $cases_run $2 # XFAIL $(<"$TMP/xfail")"
		;;
	*)
		echo "not ok $cases_run $2"
		cases_failed=$((cases_failed + 1))
		;;
	esac
}

# A program may exit with EXIT_SKIP too: only "skip" leaves a reason.
was_skipped()
{
	[[ $1 == "$EXIT_SKIP" && -e $TMP/skip ]]
}

end_case()
{
	local status=$?

	run_deferred || status=1
	exit "$status"
}

# check NAME COMMAND...: one case. It runs in a subshell, so it keeps its
# variables and its clean-up to itself. Its output shows only if it fails,
# apart from what it passes to "note".
check()
{
	local name=$1 status start=$SECONDS

	shift
	[[ $name =~ $ONLY ]] || return 0

	set +e
	trap - ERR
	(
		set -e
		deferred=()
		trap end_case EXIT
		trap_errors
		"$@"
	) >"$TMP/case.log" 2>&1
	status=$?
	set -e
	trap_errors

	kernel_is_quiet || status=1
	if was_skipped "$status"; then
		status=skip
	elif [[ $status != 0 || $VERBOSE == 1 ]]; then
		sed 's/^/# /' "$TMP/case.log"
		show_kernel_log
	fi
	[[ $status != 0 || ! -e $TMP/xfail ]] || status=xfail
	[[ $TIMES != 1 ]] || note "$((SECONDS - start)) s"
	report "$status" "$name"
	[[ ! -e $TMP/xfail ]] || rm "$TMP/xfail"
}

# note TEXT: a diagnostic line that always shows.
note()
{
	echo "# $*" >&"$ktap"
}

# timed COMMAND...: note how long it takes.
timed()
{
	local start=${EPOCHREALTIME/./}

	"$@"
	note "$1 took $(((${EPOCHREALTIME/./} - start) / 1000)) ms"
}

# subtests COMMAND...: nest the KTAP that it prints under the current case.
subtests()
{
	"$@" 2>&1 | sed -u 's/^/  /' >&"$ktap"
}

trap_errors()
{
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR
}

end_test()
{
	local status=$?

	trap - ERR
	if was_skipped "$status"; then
		report skip "${0##*/}"
	elif ((status)); then
		report 1 "${0##*/} runs to its end"
	elif ((!cases_run)); then
		report 1 "${0##*/} has a case that matches ONLY=$ONLY"
	fi

	status=0
	run_deferred >"$TMP/case.log" 2>&1 || status=1
	kernel_is_quiet || status=1
	if ((status)); then
		sed 's/^/# /' "$TMP/case.log"
		show_kernel_log
		report 1 "clean-up"
	fi

	echo "1..$cases_run"
	rm -rf --one-file-system "$TMP"
	((cases_skipped < cases_run)) || exit "$EXIT_SKIP"
	exit $((cases_failed > 0))
}

begin_test()
{
	echo "KTAP version 1"
	if ((EUID)); then
		echo "1..0 # SKIP needs root"
		exit "$EXIT_SKIP"
	fi

	TMP=$(mktemp -d -t skiff.XXXXXX)
	KERNEL_LOG=$TMP/kernel.log
	exec {ktap}>&1 {kmsg}</dev/kmsg
	new_kernel_messages >/dev/null

	trap end_test EXIT
	trap 'exit 1' INT TERM
	trap_errors
}
