#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Processes, links, NICs, namespaces and the module go away under traffic.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

# The command that act_remove runs.
removal=()

act_remove()
{
	local start=${EPOCHREALTIME/./}

	"${removal[@]}"
	note "the removal took $(((${EPOCHREALTIME/./} - start) / 1000)) ms"
}

# removing CASE COMMAND...
removing()
{
	removal=("${@:2}")
	stress "removal.$1"
}

is_gone()
{
	! device_exists "${DEV[$1]}"
}

works()
{
	wait_ready a b
	stress faults.atomics
}

nothing_is_left()
{
	[[ $(on a rdma resource show pd; on b rdma resource show pd) != *" pid "* ]]
}

killed_process()
{
	stress removal.killed_process
	wait_for nothing_is_left
}

deleted_link()
{
	removing one_device on a rdma link delete "${DEV[a]}"
	on a rdma link add "${DEV[a]}" type "$DRIVER" netdev "${NIC[a]}"
	works
}

nic_down()
{
	removing the_path ip_on a link set "${NIC[a]}" down
	ip_on a link set "${NIC[a]}" up
	unset "IP6[a]" # Taking the NIC down deleted it.
	know_neighbour a b
	works
}

deleted_address()
{
	removing the_path ip_on a address delete "${IP4[a]}/24" dev "${NIC[a]}"
	ip_on a address add "${IP4[a]}/24" dev "${NIC[a]}"
	know_neighbour a b
	works
}

silent_peer()
{
	removing the_path act_cut
	act_mend
	works
}

act_hold()
{
	qdisc plug limit 1000000
	defer act_mend
}

is_held()
{
	[[ $(tc -n "${NS[w]}" -s qdisc show dev "${PORT[b]}") =~ backlog\ [1-9] ]]
}

act_expect_held()
{
	wait_for is_held
}

act_release()
{
	tc -n "${NS[w]}" qdisc change dev "${PORT[a]}" root plug release_indefinite
	tc -n "${NS[w]}" qdisc change dev "${PORT[b]}" root plug release_indefinite
}

# The NIC's new namespace is one that the link knows nothing of.
moved_nic()
{
	add_host c
	removing one_device ip_on a link set "${NIC[a]}" netns "${NS[c]}"
	wait_for is_gone a
}

deleted_nic()
{
	removing one_device ip_on a link delete "${NIC[a]}"
	wait_for is_gone a
}

# Its name and its processes are all that keep a namespace; the link must not.
replace_namespace()
{
	[[ $DRIVER != skiff_tls ]] || stop_tlshd a
	ip netns delete "${NS[a]}"
	ip netns add "${NS[a]}"
	wait_for is_gone a
}

deleted_namespace()
{
	# A process that could enter the namespace would hold it.
	removal=(replace_namespace)
	stress removal.one_device -a "${DEV[a]},gid=${IP4[a]}"
}

unloaded_module()
{
	removing both_devices rmmod "rdma_${DRIVER%_*}"
	add_link a
	add_link b
	works
}

# The end that stays learns of it from its connection manager.
told_by_cm()
{
	local server client

	need rping
	spawn b rping -s -a "${IP4[b]}" -p 7000
	server=$!
	wait_for cm_listening b 7000
	spawn a rping -c -a "${IP4[b]}" -p 7000
	client=$!
	wait_for counter_reaches a tx_packets $(($(counter a tx_packets) + 100))
	stop "$client" TERM
	wait "$server" || [[ $? -ne 124 ]] || fail "the server was never told"
}

# For a case that leaves nothing to share with the next.
afresh()
{
	bridged_hosts
	"$@"
}

# link.sh has the short form of these.
at_length()
{
	soaking || return 0
	check "$@"
}

check "the module is unloaded" afresh unloaded_module
at_length "the NIC is deleted" afresh deleted_nic
at_length "the NIC moves to another namespace" afresh moved_nic
at_length "the namespace is deleted" afresh deleted_namespace

bridged_hosts
check "a process is killed" killed_process
check "the connection manager tells the survivor" told_by_cm
check "the link is deleted" deleted_link
check "the address is deleted" deleted_address
check "the peer falls silent" silent_peer
check "an old connection's packets miss the new one" stress removal.old_packets
check "the NIC goes down" nic_down
