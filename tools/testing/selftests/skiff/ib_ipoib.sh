#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The stock IPoIB driver, partitions, and what runs on IPoIB addresses.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

# carries ADDRESS_OF_B: a megabyte crosses by TCP, and arrives the same.
carries()
{
	local pid

	need busybox
	wait_for answers a "$1"
	spawn b busybox nc -l -p 5000 -e dd of="$TMP/received" bs=64k status=none
	pid=$!
	wait_for listening b 5000
	# shellcheck disable=SC2016
	on a bash -c 'cat "$1" >"/dev/tcp/$2/5000"' - "$TMP/sent" "$1"
	wait "$pid"
	cmp "$TMP/sent" "$TMP/received"
}

# works MODE MTU: the largest IP packet crosses whole.
works()
{
	set_ipoib_mode "$1" "$2" a b
	wait_for answers a 198.19.0.2 -M "do" -s $(($2 - 28))
	carries 198.19.0.2
	have_ipv6 || return 0
	wait_for answers b 2001:db8:1b::1 -M "do" -s $(($2 - 48))
	carries 2001:db8:1b::2
}

# snmp HOST COUNTER
snmp()
{
	on "$1" nstat -asz "$2" | awk 'NR == 2 { print $2 }'
}

# The stack at b checks each checksum that skiff made at a. A UDP datagram that passes
# is then counted for having no socket.
offloads_work()
{
	local sends datagrams before size name

	set_ipoib_mode datagram 2044 a b
	says "tcp-segmentation-offload: on" on a ethtool -k ib0
	sends=$(on a cat /sys/class/net/ib0/statistics/tx_packets)
	datagrams=$(counter a tx_packets)
	carries 198.19.0.2
	sends=$(($(on a cat /sys/class/net/ib0/statistics/tx_packets) - sends))
	expect_ge $(($(counter a tx_packets) - datagrams)) $((2 * sends)) "datagrams of $sends sends"

	before=$(snmp b UdpNoPorts)
	for size in 1 2 999 2016; do
		# shellcheck disable=SC2016
		on a bash -c 'head -c "$1" "$2" >/dev/udp/198.19.0.2/9' - "$size" "$TMP/sent"
	done
	wait_for has_datagrams b $((before + 4))
	for name in IpInHdrErrors TcpInCsumErrors UdpInCsumErrors; do
		expect_eq "$(snmp b "$name")" 0 "$name"
	done
}

has_datagrams()
{
	(($(snmp "$1" UdpNoPorts) >= $2))
}

works_frame_by_frame()
{
	offloads a off
	offloads b off
	defer offloads a on
	defer offloads b on
	works "$@"
}

connects()
{
	works_frame_by_frame connected 65520
	says "type RC" rdma resource show qp link "${DEV[a]}/1"
}

# Only b answers, and only while it is in the group.
multicast_works()
{
	set_ipoib_mode datagram 2044 a b
	on b sysctl -qw net.ipv4.icmp_echo_ignore_broadcasts=0
	not answers a 239.1.2.3 -L -I ib0
	ip_on b address add 239.1.2.3/32 dev ib0 autojoin
	wait_for answers a 239.1.2.3 -L -I ib0 -s 2000
	expect_ge "$(port_attribute b counters/multicast_rcv_packets)" 1 "multicast packets"
	have_ipv6 || return 0
	wait_for answers a ff02::1%ib0 -L
}

has_pkey()
{
	grep -qx "$2" "/sys/class/infiniband/${DEV[$1]}"/ports/1/pkeys/[0-9]
}

# add_child HOST PKEY ADDRESS
add_child()
{
	ip_on "$1" -batch - <<-END
		link add link ib0 name ib0.$2 type ipoib pkey 0x$2
		address add $3/24 dev ib0.$2
		link set ib0.$2 up
	END
	defer ip_on "$1" link delete "ib0.$2"
}

has_carrier()
{
	[[ $(ip_on "$1" link show "$2") == *LOWER_UP* ]]
}

child_works()
{
	has_pkey a 0x8001
	has_pkey b 0x0001
	add_child a 8001 198.19.1.1
	add_child b 8001 198.19.1.2
	carries 198.19.1.2
}

# Both join the partition's broadcast group, but neither may hear the other.
limited_members_stay_apart()
{
	local before

	before=$(counter b rx_bad_pkey)
	add_child a 8002 198.19.2.1
	add_child b 8002 198.19.2.2
	wait_for has_carrier a ib0.8002
	wait_for has_carrier b ib0.8002
	spawn a ping -qn 198.19.2.2
	wait_for counter_reaches b rx_bad_pkey $((before + 1))
	not answers a 198.19.2.2
	expect_ge "$(diag a smpquery portinfo "$(lid_of b)" | field PkeyViolations)" 1 "violations"
}

outsider_stays_out()
{
	not has_pkey b 0x8003
	add_child a 8003 198.19.3.1
	add_child b 8003 198.19.3.2
	wait_for has_carrier a ib0.8003
	not answers a 198.19.3.2
}

rdma_cm_works()
{
	wait_for answers a "$1"
	cm_ping a b "$1"
}

rdma_cm_works_on_ipv6()
{
	need_ipv6
	rdma_cm_works 2001:db8:1b::2
}

# With the partition's MTU at 4096, which a jumbo frame holds whole.
jumbo_frames_need_no_cells()
{
	local before

	ip_on a link set "${NIC[a]}" mtu 9000
	ip_on b link set "${NIC[b]}" mtu 9000
	add_child a 8004 198.19.4.1
	add_child b 8004 198.19.4.2
	wait_for answers a 198.19.4.2 -M "do" -s $((4092 - 28))
	before=$(counter b rx_cells)
	carries 198.19.4.2
	works datagram 2044
	works connected 65520
	expect_eq "$(counter b rx_cells)" "$before" "cells"
}

# Not in connected mode: ib_ipoib frees its CQs without waiting for the QPs that
# still have sends to a lost peer, and the core warns of that.
survives_removal_under_traffic()
{
	set_ipoib_mode datagram 2044 a b
	spawn a ping -qnf -s 8000 198.19.0.2
	wait_for counter_reaches b rx_packets $(($(counter b rx_packets) + 100))
	delete_link b "${DEV[b]}"
	wait_state DOWN a
	wait_for not has_carrier a ib0
}

two_ports
connect_pair
head -c 1M /dev/urandom >"$TMP/sent"

cat >"$TMP/partitions" <<END
Default=0x7fff,ipoib:ALL=full;
mixed=0x0001,ipoib:$(guid_of a)=full,$(guid_of b)=limited;
limited=0x0002,ipoib:ALL=limited;
private=0x0003,ipoib:$(guid_of a)=full;
jumbo=0x0004,ipoib,mtu=5:ALL=full;
END

start_sm a --Pconfig "$TMP/absent"
wait_state ACTIVE a b
add_ipoib a 1
add_ipoib b 2
check "datagram mode" works datagram 2044
check "datagram mode, frame by frame" works_frame_by_frame datagram 2044
check "checksum and large-send offload" offloads_work
check "connected mode" works connected 65520
check "connected mode, frame by frame" connects
check "multicast" multicast_works
check "rdma_cm on IPv4 addresses" rdma_cm_works 198.19.0.2
check "rdma_cm on IPv6 addresses" rdma_cm_works_on_ipv6

stop_sm a
start_sm a --Pconfig "$TMP/partitions"
wait_for has_pkey b 0x8004
check "a child interface joins a full and a limited member" child_works
check "limited members cannot reach each other" limited_members_stay_apart
check "a port outside a partition cannot be reached in it" outsider_stays_out
check "jumbo frames carry packets whole" jumbo_frames_need_no_cells
check "a link is removed under traffic" survives_removal_under_traffic
