#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Thousands of QPs and connections, long waits, and who pays for the memory.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

readonly TRACE=/sys/kernel/tracing/instances/$TAG
readonly CGROUP=/sys/fs/cgroup/$TAG

# For longer than any timer that traffic may have left armed, none of ours runs.
is_idle()
{
	echo >"$TRACE/trace"
	sleep 2
	grep -q 'function' "$TRACE/trace" && ! grep -q "$DRIVER" "$TRACE/trace"
}

act_expect_idle()
{
	mkdir "$TRACE"
	defer rmdir "$TRACE"
	echo timer_expire_entry hrtimer_expire_entry workqueue_execute_start >"$TRACE/set_event"
	wait_for is_idle
	echo >"$TRACE/set_event"
}

traced()
{
	[[ -d ${TRACE%/*} ]] || skip "tracefs is not mounted"
	module_loaded "rdma_$DRIVER" || skip "a trace does not name a driver that is built in"
	"$@"
}

in_cgroup()
{
	local home

	grep -qsw memory /sys/fs/cgroup/cgroup.controllers || skip "there is no memory controller"
	echo +memory >/sys/fs/cgroup/cgroup.subtree_control
	mkdir "$CGROUP"
	defer wait_for rmdir "$CGROUP"
	home=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
	move_to "$CGROUP"
	defer move_to "$home"
	STRESS_CGROUP=$CGROUP "$@"
}

move_to()
{
	echo "$BASHPID" >"$1/cgroup.procs"
}

long()
{
	soaking || skip "it takes minutes: set SOAK=1"
	"$@"
}

need_skiff
two_hosts 4200

check "1,000 QPs move data, and then cost no CPU" traced stress scale.thousand_qps
check "10,000 QPs move data, and then cost no CPU" long traced stress scale.ten_thousand_qps
check "100 connections come and go" stress connections.hundred
check "20,000 connections come and go" long stress connections.twenty_thousand
check "the PDs run out at the stated limit" long stress scale.every_pd
check "endless RNR keeps to the receiver's timer" stress scale.endless_rnr
check "a message of 1 GiB" long stress scale.gibibyte_message
check "rings are charged to the cgroup" in_cgroup stress charging.rings
check "regions are charged to the cgroup" in_cgroup stress charging.page_tables_of_regions
