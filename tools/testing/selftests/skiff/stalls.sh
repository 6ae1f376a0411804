#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A task that does not get on holds up nobody else: one that is preempted in a verb,
# and a page fault that cannot end.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

act_thaw()
{
	fsfreeze --unfreeze "$TMP/mount" 2>/dev/null || true
}

act_freeze()
{
	fsfreeze --freeze "$TMP/mount"
	defer act_thaw
}

fault_is_stuck()
{
	grep -qs ext4_page_mkwrite /proc/[0-9]*/stack
}

# A removal that waited could not be killed, so it runs beside us.
act_remove_and_thaw()
{
	wait_for fault_is_stuck
	ip_on b link delete "${NIC[b]}" &
	wait_for not device_exists "${DEV[b]}"
	wait $!
	on a unshare --net true
	refused 'in use' rmmod rdma_skiff
	fault_is_stuck
	act_thaw
}

frozen()
{
	need mkfs.ext4 fsfreeze
	load_module loop
	load_module ext4
	truncate -s 8M "$TMP/image"
	mkfs.ext4 -qF "$TMP/image"
	mkdir -p "$TMP/mount"
	mount -o loop "$TMP/image" "$TMP/mount"
	defer wait_for umount "$TMP/mount"
	two_hosts
	FROZEN_FILE=$TMP/mount/file stress "frozen.$1"
}

# librxe has no ibv_advise_mr().
frozen_prefetch()
{
	[[ ${PROVIDER:-} ]] || use_provider skiff
	frozen prefetch
}

need_skiff
load_driver
check "a link is removed under a fault on a frozen file" frozen fault
check "a link is removed under a prefetch of a frozen file" frozen_prefetch
check "one user's stuck faults do not hold up another's" frozen other_user
check "a QP that falls behind sends a CNP" frozen backlog

two_hosts
check "a preempted query does not hold up its QP" stress preempt.query
check "a preempted change does not hold up its QP" stress preempt.modify
