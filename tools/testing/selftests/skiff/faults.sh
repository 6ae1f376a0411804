#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A bad network between two hosts: data stays exact, and connections stay up.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

# under QDISC CASE...
under()
{
	qdisc "$1"
	defer act_mend
	shift
	stress "$@"
}

# behind TBF-PARAMETERS CASE...
behind()
{
	# shellcheck disable=SC2086
	bottleneck $1
	defer act_mend
	shift
	stress "$@"
}

# The queue is the sender's own, and so can hold it back.
beside_tcp_on_one_nic()
{
	on a tc qdisc add dev "${NIC[a]}" root tbf rate 20mbit burst 3k limit 512k
	defer on a tc qdisc delete dev "${NIC[a]}" root
	stress sharing.with_tcp
}

# noticed HOST COUNTER COMMAND...: a fault that never happened would prove nothing.
noticed()
{
	local host=$1 name=$2 before

	shift 2
	need_skiff
	before=$(counter "$host" "$name")
	"$@"
	expect_ge "$(counter "$host" "$name")" $((before + 1)) "$name"
}

set_udp_checksum()
{
	echo "$2" >"/sys/class/infiniband/${DEV[$1]}/udp_checksum"
}

# With no UDP checksum, only the ICRC stands between a flipped bit and memory.
without_udp_checksum()
{
	local host

	for host in a b; do
		set_udp_checksum "$host" 0
		defer set_udp_checksum "$host" 1
	done
	"$@"
}

# act_lose_once HOST PSN: drop the next packet to that host with that PSN.
act_lose_once()
{
	on w nft "add rule bridge faults forward oifname ${PORT[$1]} udp dport 4791" \
		"@th,136,24 $2 numgen inc mod 1000000 0 counter drop"
}

act_expect_lost()
{
	expect_eq "$(on w nft list table bridge faults | grep -c 'counter packets 1 ')" "$1" \
		"packets lost"
}

lost_last_packet()
{
	filter
	stress faults.lost_last_packet
}

# A router marks one packet in 20, and drops none.
marked()
{
	filter
	on w nft "add rule bridge faults forward udp dport 4791 numgen inc mod 20 0 ip ecn set ce"
	noticed b rx_ce_marks noticed b tx_cnps noticed a rx_cnps stress faults.mixed
}

with_rxe()
{
	local release

	release=$(uname -r)
	[[ ${release%%.*} -ge 7 ]] || skip "this kernel's rxe does not work in namespaces"
	add_link b rxe
	defer delete_link a "${DEV[a]}" # which would keep rxe loaded
	wait_ready b
	under "netem loss 2% duplicate 2% delay 1ms reorder 95%" faults.foreign_peer
}

readonly BOTTLENECK="rate 10mbit burst 3k limit 24k"

bridged_hosts

check "1% loss" noticed a retransmits under "netem loss 1%" faults.mixed
check "5% loss" noticed a retransmits under "netem loss 5%" faults.mixed
check "5% loss, over IPv6" noticed a retransmits over_ipv6 under "netem loss 5%" faults.mixed
check "1% corruption" noticed a retransmits under "netem corrupt 1%" faults.mixed
check "1% corruption, without UDP checksums" \
	noticed b rx_bad_icrc without_udp_checksum under "netem corrupt 1%" faults.mixed
check "2% of packets 2 ms late" \
	noticed b rx_kept_early under "netem delay 2ms reorder 98%" faults.mixed
check "5% duplicates" noticed b rx_duplicate under "netem duplicate 5%" faults.mixed
check "a long path that reorders, duplicates and loses" \
	noticed a retransmits under "netem delay 5ms 1ms loss 0.5% duplicate 1%" faults.mixed
check "a 10 Mbit/s bottleneck with a short queue" noticed a retransmits behind "$BOTTLENECK" faults.mixed
check "atomics execute once" noticed a retransmits \
	under "netem loss 10% duplicate 10% delay 1ms reorder 80%" faults.atomics
check "a lost last packet needs no time-out" lost_last_packet
check "a short outage is survived" noticed a retransmits stress faults.short_outage
check "a long outage ends in RETRY_EXC_ERR" stress faults.long_outage
check "READ of memory that keeps changing" stress faults.read_of_changing_memory
check "READ of memory that keeps changing, with loss" \
	under "netem loss 2%" faults.read_of_changing_memory
check "congestion marks are answered with CNPs" marked
check "none of 16 flows starves" behind "$BOTTLENECK" sharing.many_writers sharing.many_readers
check "TCP keeps a share of the bottleneck" behind "$BOTTLENECK" sharing.with_tcp
check "TCP keeps a share of the sender's NIC" beside_tcp_on_one_nic
check "an incast breaks no connection" noticed a retransmits \
	behind "rate 10mbit burst 3k limit 64k" sharing.incast_of_writes sharing.incast_of_reads
check "a random mix of operations, faults and removals" under pfifo mix

delete_link b "${DEV[b]}"
check "rxe as the peer, on a bad network" with_rxe
