#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Trains, attached pages, and recovery from a network that misbehaves.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# Large enough for several trains, and one size that makes none.
readonly LARGE=65536,100,262147

# Sizes around each boundary of a packet, a page and a train.
boundaries()
{
	local size sizes=

	two_hosts "$1"
	offloads a "$2"
	offloads b "$2"
	for size in 256 1024 2048 4096 8192 32768 61440 63488 65536; do
		sizes+=,$((size - 1)),$size,$((size + 1))
	done
	transfer a b -s "2,3,5$sizes"
}

# veth copies the pages of the first train, and the QP copies for itself from then on.
attaches_pages()
{
	need_skiff
	two_hosts 4200
	rises a tx_attached_bytes 4096 transfer a b -o write -s "$LARGE"
}

# Memory that its owner may change while the packet is on its way is copied.
copies_responses()
{
	need_skiff
	two_hosts 4200
	transfer a b -o read,ud -s "$LARGE"
	expect_eq "$(counter a tx_attached_bytes)" 0 "bytes attached"
}

trains()
{
	need_skiff
	two_hosts
	rises a tx_trains 1 rises b rx_trains 1 transfer a b -o "$1" -s "$LARGE"
	expect_ge "$(counter a tx_packets)" $((3 * $(counter a tx_trains))) "packets sent"
	expect_ge "$(counter b rx_packets)" $((3 * $(counter b rx_trains))) "packets received"
}

# Packets that arrive alone are merged again, and lose their IPv4 IDs.
gro()
{
	need_skiff
	two_switched_hosts
	on b ethtool -K "${NIC[b]}" gro on
	on b tee "/sys/class/net/${NIC[b]}/gro_flush_timeout" <<<5000000
	[[ $1 == 4 ]] || over_ipv6 a b
	transfer a b -s "$LARGE"
	expect_ge "$(counter b rx_packets)" $(($(counter b rx_trains) + 1)) "packets received"
	expect_eq "$(counter b rx_bad_icrc)" 0 "packets with a wrong ICRC"
}

# With no GRO either, the driver merges them itself.
merged()
{
	need_skiff
	two_hosts
	offloads a off
	[[ $1 == 4 ]] || over_ipv6 a b
	transfer a b -s "$LARGE"
	expect_ge "$(counter b rx_packets)" $((2 * $(counter b rx_trains))) "packets received"
	expect_eq "$(counter b rx_bad_icrc)" 0 "packets with a wrong ICRC"
}

without_udp_checksum()
{
	local switch

	need_skiff
	two_hosts
	switch=/sys/class/infiniband/${DEV[a]}/udp_checksum
	expect_eq "$(<"$switch")" 1 "default"
	refused 'Invalid argument' tee "$switch" <<<maybe
	echo 0 >"$switch"
	talk a b
	over_ipv6 a b
	transfer a b
	expect_eq "$(counter a tx_trains)" "$(counter a tx_packets)" "trains sent"
	echo 1 >"$switch"
	transfer a b -o write
	expect_ge "$(counter a tx_packets)" $(($(counter a tx_trains) + 1)) "packets sent"
}

no_offloads_at_all()
{
	local host

	two_hosts 4200
	for host in a b; do
		on "$host" ethtool -K "${NIC[$host]}" tx off rx off sg off gso off highdma off
	done
	talk a b
}

reliable_traffic()
{
	local rounds=2

	! soaking || rounds=$((4 * LENGTH))
	transfer a b -o send,write,read,atomic -s 1,3000,60000,9,1024,70001 -n "$rounds"
}

# survives COUNTER FAULT...: single packets are hit, in both directions, and the same in each run.
survives()
{
	local name=$1 host

	shift
	need_skiff
	need skiffctl
	two_hosts
	for host in a b; do
		on "$host" skiffctl inject "${DEV[$host]}" "$@" --seed "${SEED:-1}"
	done
	# a sends the requests, and b sees what became of them.
	[[ $name == rx_* ]] && host=b || host=a
	rises "$host" "$name" 1 reliable_traffic
}

loses_bursts()
{
	local host

	two_switched_hosts
	for host in a b; do
		offloads "$host" off
		NIC[s]=${TAG}s$host
		disturb s loss gemodel 2% 50%
	done
	rises a retransmits 1 reliable_traffic
}

loses_trains()
{
	two_hosts
	disturb a loss 15%
	disturb b loss 15%
	rises a retransmits 1 reliable_traffic
}

outage()
{
	local pid

	need_skiff
	two_hosts
	disturb a loss 100%
	transfer a b -o write &
	pid=$!
	wait_for counter_reaches a retransmits 1
	on a tc qdisc change dev "${NIC[a]}" parent 1:2 netem loss 0%
	wait "$pid"
}

# A process that polls at a real-time priority keeps every worker off its CPU.
real_time()
{
	need_skiff
	two_hosts 4200
	chrt --fifo --pid 1 "$BASHPID" || skip "real-time scheduling is not allowed here"
	transfer a b -s "$LARGE,3000000" -n 2
}

need ethtool
load_driver
for mtu in 1500 4200; do
	check "sizes at each boundary, MTU $mtu" boundaries "$mtu" on
	check "sizes at each boundary, MTU $mtu, offloads off" boundaries "$mtu" off
done
check "a NIC without scatter/gather or checksums" no_offloads_at_all
check "large WRITEs attach their pages" attaches_pages
check "READ responses and datagrams do not" copies_responses
for operation in send write read; do
	check "a large $operation travels in trains" trains "$operation"
done
check "IPv4 packets that GRO has merged" gro 4
check "IPv6 packets that GRO has merged" gro 6
check "IPv4 packets that come alone are merged" merged 4
check "IPv6 packets that come alone are merged" merged 6
check "udp_checksum=0 sends every packet alone" without_udp_checksum
check "large messages of real-time processes" real_time
check "lost packets" survives retransmits drop --percent 3
check "bursts of lost packets" loses_bursts
check "lost trains" loses_trains
check "reordered packets" survives rx_kept_early delay --ms 2 --percent 10
check "duplicated packets" survives rx_duplicate duplicate --percent 10
check "corrupted packets" survives rx_bad_icrc corrupt --percent 3
check "an outage" outage
