#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The InfiniBand link on a bad network, under bad requests, and taken away under traffic.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

# The ports address each other by LID.
end_of()
{
	echo "${DEV[$1]}"
}

# Packets of 4 KiB travel as cells, so that one lost frame can cost two of them.
under()
{
	local before

	before=$(counter a retransmits)
	qdisc "$1"
	defer act_mend
	stress "$2"
	expect_ge "$(counter a retransmits)" $((before + 1)) "retransmits"
}

mix()
{
	defer act_mend
	stress mix
}

netlink_noise()
{
	local rounds=300

	need python3
	! soaking || rounds=$((1000 * LENGTH))
	on b python3 -B "$HERE/stress/fuzz_netlink.py" "${DEV[b]}" "${IP4[a]}" "$SEED" "$rounds"
}

act_remove()
{
	on a rdma link delete "${DEV[a]}"
}

load_fabric_modules
bridged_nics
for host in a b; do
	add_link "$host" skiff_ib
done
skiffctl connect "${DEV[a]}" "${IP4[b]}" --timeout 3600
skiffctl connect "${DEV[b]}" "${IP4[a]}" --timeout 3600
start_sm b
wait_state ACTIVE a b
stop_sm b

check "2% loss" under "netem loss 2%" faults.mixed
check "corruption, duplicates and late frames" \
	under "netem corrupt 1% duplicate 2% delay 2ms reorder 98%" faults.mixed
check "a random mix of operations, faults and removals" mix
check "the link is deleted" stress removal.one_device
check "netlink requests that are nearly right" netlink_noise
