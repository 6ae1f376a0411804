#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Taking an InfiniBand link, or either module, from beneath connected-mode IPoIB.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

! module_loaded rdma_skiff || skip "rdma_skiff is in use, and this test unloads it"
! module_loaded ib_ipoib || skip "ib_ipoib is in use, and this test unloads it"

# The subnet manager is on b.
connected_mode()
{
	two_ports
	connect_pair
	start_sm b --Pconfig "$TMP/absent"
	wait_state ACTIVE a b
	add_ipoib a 1
	add_ipoib b 2
	set_ipoib_mode connected 65520 a b
	wait_for answers a 198.19.0.2 -M "do" -s 30000
}

# moves HOST COUNTER: by some messages of the flood.
moves()
{
	wait_for counter_reaches "$1" "$2" $(($(counter "$1" "$2") + 300000))
}

flood()
{
	daemon a ping -qnf -l 8 -s 30000 198.19.0.2
	moves b tx_bytes
}

# cleanly COMMAND...: IPoIB does not have to give up on any completion.
cleanly()
{
	timed "$@"
	kernel_is_quiet || fail "$(show_kernel_log)"
	not grep 'timing out' "$KERNEL_LOG"
}

under_load()
{
	connected_mode
	flood
	daemon b ping -qnf -l 8 -s 30000 198.19.0.1
	moves a rx_bytes
	cleanly "$@"
}

# Host a has sends that will never be acknowledged.
after_peer_vanished()
{
	connected_mode
	flood
	disturb b loss 100%
	wait_for counter_reaches a probes $(($(counter a probes) + 1))
	cleanly "$@"
}

delete_a()
{
	delete_link a "${DEV[a]}"
}

# The core would send each request to leave a group 44 times, and wait for an answer each time.
without_sm()
{
	local before

	connected_mode
	stop_sm b
	before=$(counter b rx_packets)
	cleanly delete_a
	(($(counter b rx_packets) - before < 20)) || fail "the port kept asking for the SA"
}

load_module ib_umad
check "the module is unloaded under load" under_load rmmod rdma_skiff
load_driver skiff_ib
check "a link is deleted after its peer has vanished" after_peer_vanished delete_a
check "ib_ipoib is unloaded after a peer has vanished" after_peer_vanished rmmod ib_ipoib
check "a link is deleted whose subnet manager has gone" without_sm
! soaking || check "a link is deleted under load" under_load delete_a
