#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Machine b runs the latest release of the module, which the rig leaves in RIG_SHARED.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly RELEASED=${RIG_SHARED:-}/released.ko

# modprobe brings in the modules that it needs.
load_release()
{
	load_module rdma_skiff
	rmmod rdma_skiff
	insmod "$RELEASED"
}

netem()
{
	tc qdisc replace dev "$RIG_NIC" root netem "$@"
}

# reliably NETEM-OPTION...: in both directions, and both ends must have had to recover.
reliably()
{
	local host

	for host in a b; do
		at "$host" netem "$@"
		defer at "$host" netem delay 0
	done
	rises a retransmits 1 transfer a b -o write,send,read,atomic -n 3 -s 1,4099,300003
	expect_ge "$(at b counter b retransmits)" 1 "the release's retransmissions"
}

pair_up
[[ -e $RELEASED ]] || skip "the release is not in this checkout's history"
at b load_release
link_machines
check "every operation, in both directions" transfer a b -s 0,1,1024,4099,65536,300003
check "rdma_cm, to the release" cm_ping a b
check "loss" reliably loss 3%
check "a long path that reorders, duplicates and loses" reliably delay 5ms 1ms loss 1% duplicate 1%
