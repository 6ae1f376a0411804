#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The connections of a skiff_tcp link: they open by themselves, and survive what befalls them.

DRIVER=${DRIVER:-skiff_tcp}
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

readonly OURS='( sport = :4791 or dport = :4791 )'

# connections HOST [OPTION...]
connections()
{
	on "$1" ss -Htn "${@:2}" state established "$OURS"
}

act_reset()
{
	connections "$1" --kill >/dev/null
}

no_connection()
{
	[[ -z $(connections a; connections b) ]]
}

act_wait_for_no_connection()
{
	wait_for no_connection
}

need_resets()
{
	talk a b
	[[ $(connections a --kill) ]] || skip "this kernel has no CONFIG_INET_DIAG_DESTROY"
}

resets()
{
	need_resets
	rises a tcp_resets 1 stress "reconnect.$1"
}

on_first_use()
{
	no_connection || fail "connections before any traffic: $(connections a)"
	talk a b
	expect_ge "$(counter b tcp_connections)" 1 "connections"
	expect_eq "$(counter a probes) $(counter a retransmits)" "0 0" "probes and retransmissions"
	says 'type: +skiff_tcp' skiffctl show "${DEV[a]}"
	says 'ok +firewall +.*answers over TCP' on a skiffctl doctor --timeout 60 "${IP4[b]}"
}

losses()
{
	local before

	talk a b
	before=$(counter a tcp_resets)
	defer act_mend
	stress reconnect.not_for_losses
	expect_eq "$(counter a tcp_resets)" "$before" "resets"
}

# b forgets its connections without a word, as in a crash.
peer_restarts()
{
	talk a b
	act_cut
	delete_link b "${DEV[b]}"
	on b rdma link add "${DEV[b]}" type "$DRIVER" netdev "${NIC[b]}"
	wait_ready b
	act_mend
	transfer a b -o send,write,read,atomic
	cm_ping b a
}

slowly()
{
	on a tc qdisc add dev "${NIC[a]}" root tbf rate 20mbit burst 8k latency 50ms
	defer on a tc qdisc delete dev "${NIC[a]}" root
	stress "$@"
}

attaches_pages()
{
	rises a tx_attached_bytes 16384 transfer a b -o write -s 262147
}

shares_no_nic_with_roce()
{
	refused 'File exists' on a rdma link add "${TAG}x" type skiff netdev "${NIC[a]}"
}

port_is_taken()
{
	need_python socket
	two_nics
	daemon a python3 -c 'import socket, time; s = socket.create_server(("", 4791)); time.sleep(1e6)'
	wait_for listening a 4791
	add_link a
	not has_gid a
	says "TCP port 4791 of ::ffff:${IP4[a]} is held by a program" dmesg
}

in_a_vrf()
{
	# It cannot be unloaded.
	modprobe -q vrf || skip "this kernel has no vrf module"
	two_hosts
	talk a b
	ip_on a link add red up type vrf table 7
	ip_on a link set "${NIC[a]}" master red
	wait_for has_gid a
	says "${IP4[a]}%red:4791" on a ss -Hltn
	# Only the RDMA traffic is in the VRF, and not the two programs' own talk.
	know_neighbour a b
	stress faults.atomics
}

act_delete_link()
{
	delete_link b "${DEV[b]}"
}

peer_stays_away()
{
	two_hosts
	stress reconnect.peer_stays_away
}

listener_is_aborted()
{
	need_resets
	on b ss -Hltn --kill 'sport = :4791'
	act_reset b
	transfer a b -o write
}

no_link_there()
{
	two_nics
	link_hosts a
	refused 'problem +peer +.*refuses TCP port 4791' on a skiffctl doctor "${IP4[b]}"
}

from_the_file()
{
	two_nics
	load_driver
	DEV[a]=${TAG}a
	echo "link ${DEV[a]} type skiff_tcp netdev ${NIC[a]} loopback wire" >"$TMP/skiff.conf"
	defer delete_link a "${DEV[a]}"
	on a skiff-links apply "$TMP/skiff.conf"
	says 'loopback: +wire.*tls: +off' skiffctl set "${DEV[a]}"
}

need ss skiffctl skiff-links
check "a program has the port" port_is_taken
check "an interface joins a VRF" in_a_vrf
check "doctor names a peer without a link" no_link_there
check "a busy QP gives up on a peer that has gone" peer_stays_away
check "skiff.conf makes a link" from_the_file

bridged_hosts
check "connections open on first use" on_first_use
check "a NIC has RoCE or TCP" shares_no_nic_with_roce
check "large WRITEs attach their pages" attaches_pages
check "resets under load lose and repeat nothing" resets under_load
check "a request that a reset took is sent again" resets lost_request
check "both ends call at once" resets from_both_ends
check "a listener that was aborted comes back" listener_is_aborted
check "TCP repairs losses" losses
check "QPs that wait block no other" stress reconnect.waiting_qps_block_no_other
check "UD loses nothing on a slow path" slowly backpressure.ud
# From here on, a connection may be dead without its end knowing, and lose datagrams.
check "the peer restarts" peer_restarts
check "an outage that is too long ends in RETRY_EXC_ERR" stress faults.long_outage
check "bulk does not starve small messages" slowly reconnect.small_messages_pass
check "everything at once" stress mix.against_the_model
