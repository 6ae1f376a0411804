#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The module in consumer/, whose KUnit suites run as it loads.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly MODULE=$HERE/consumer/skiff_consumer.ko

# suites CLIENT SERVER
suites()
{
	local report

	# The first suite leaves the stack no memory for a neighbour entry.
	on "$1" ping -c 1 "${IP4[$2]}"
	insmod "$MODULE" "devices=${DEV[$1]},${DEV[$2]}" "gids=$(gid_index "$1"),$(gid_index "$2")"
	defer rmmod skiff_consumer
	kernel_is_quiet || fail "the kernel warned: $(show_kernel_log)"
	report=$(show_kernel_log | sed -n -e 's/^# kernel: //' -e 's/\\x0a/\n/g' \
		-e '/^ *\(KTAP\|1\.\.\|ok \|not ok \|#\)/p')
	subtests echo "$report"
	expect_eq "$(grep -c '^ok . skiff_consumer_[a-z_]*\( # SKIP.*\)\?$' <<<"$report")" 4 \
		"suites that passed"
	expect_eq "$(counter "$1" tx_no_memory)" 0 "packets not sent for want of memory"
}

need ping
load_module kunit enable=1
[[ -e $MODULE ]] || skip "${MODULE##*/} was not built"
two_hosts
check "between two devices" suites a b
check "on one device" suites a a
