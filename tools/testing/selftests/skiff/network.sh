#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Traffic over each kind of address and topology.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

link_local()
{
	ip_on "$1" -o -6 address show dev "${NIC[$1]}" scope link |
		awk '{ sub("/.*", "", $4); print $4 }'
}

ipv4()
{
	two_hosts "$1"
	talk a b
}

ipv6()
{
	two_hosts "$1"
	over_ipv6 a b
	talk a b
}

# The default GID comes from the MAC address, as the link-local address does.
ipv6_link_local()
{
	local host

	need_ipv6
	two_hosts
	for host in a b; do
		VIA[$host]=$(link_local "$host")
		expect_eq "$(gid_in_use "$host")" 0 "index of the link-local GID"
	done
	transfer a b
	cm_ping a b "${VIA[b]}%${NIC[b]}" "${VIA[b]}%${NIC[a]}"
}

routed()
{
	two_routed_hosts
	[[ $1 == 4 ]] || over_ipv6 a b
	talk a b
}

# The RDMA device stays on the parent NIC, and gains the VLAN's GIDs.
move_to_vlan()
{
	ip_on "$1" link add vlan7 link "${NIC[$1]}" up type vlan id 7
	NIC[$1]=vlan7
	add_addresses "$1" "$2" 7
}

frames_received()
{
	on "$1" cat "/sys/class/net/${NIC[$1]}/statistics/rx_bytes"
}

vlan()
{
	load_module 8021q
	two_hosts
	move_to_vlan a 1
	move_to_vlan b 2
	wait_ready a b
	[[ $1 == 4 ]] || over_ipv6 a b
	talk a b
	expect_ge "$(frames_received b)" 600000 "bytes that came in with the tag"
}

# An SL on a VLAN puts a netfilter hook on the NIC, which must not go with it.
nic_leaves_with_priority()
{
	local nic

	load_module 8021q
	two_hosts
	nic=${NIC[a]}
	move_to_vlan a 1
	move_to_vlan b 2
	wait_ready a b
	perftest ib_write_bw -S 3 -s 1000 -n 20
	ip_on a link set "$nic" netns "${NS[b]}"
	wait_for not device_exists "${DEV[a]}"
}

loopback()
{
	two_hosts
	[[ $1 == 4 ]] || over_ipv6 a
	talk a a
}

# Two NICs of one host, cabled to each other. As with hardware, the host must
# accept its own addresses from outside.
two_devices()
{
	add_host a
	NS[b]=${NS[a]}
	on a sysctl -qw net.ipv4.conf.{all,default}.{accept_local=1,rp_filter=0}
	join_hosts
	link_hosts a b
	if [[ $1 == 6 ]]; then
		need_ipv6
		VIA=([a]=$(link_local a) [b]=$(link_local b))
	fi
	rises b rx_bytes 400000 transfer a b
}

initial_namespace()
{
	NS[a]=
	add_host b
	join_hosts
	link_hosts a b
	talk a b
	talk b a
}

# Two pairs with the same addresses: a packet must stay in its own namespace.
twin_namespaces()
{
	need_skiff
	two_hosts
	add_host c
	add_host d
	add_cable c d
	add_addresses c 1
	add_addresses d 2
	link_hosts c d
	transfer a b
	expect_eq "$(counter d rx_packets)" 0 "packets that reached the twin"
	transfer c d
}

unequal_mtus()
{
	two_hosts 9000
	ip_on b link set "${NIC[b]}" mtu 1500
	transfer a b
}

# Multicast comes to one socket on whichever CPU, as unicast does beyond 64 CPUs. veth
# keeps each sender's packets on its CPU.
shared_socket()
{
	local program=$HERE/programs/datagrams group=239.1.2.3 cpu gid

	(($(nproc) > 1)) || skip "this machine has one CPU"
	two_hosts
	gid=$(gid_index a)
	serve b "$program" -d "${DEV[b]}" -a "$group" -n 30000 >"$TMP/qpn"
	wait_for test -s "$TMP/qpn"
	for cpu in 0 1; do
		spawn a taskset -c "$cpu" "$program" -d "${DEV[a]}" -g "$gid" -a "$group" -n 1000000000
	done
	server_succeeds
}

readonly GROUP=239.1.2.4

# has_joined HOST INTERFACE [GROUP]
has_joined()
{
	[[ $(ip_on "$1" -4 maddress show dev "$2")$'\n' == *" ${3:-$GROUP}"$'\n'* ]]
}

# attach HOST: its program ends when it has had three datagrams, in order.
attach()
{
	: >"$TMP/qpn"
	serve "$1" "$HERE/programs/datagrams" -d "${DEV[$1]}" -a "$GROUP" -n 3 >"$TMP/qpn"
	wait_for test -s "$TMP/qpn"
}

group_is_heard()
{
	with_device on a "$HERE/programs/datagrams" -g -a "$GROUP" -n 3
	server_succeeds
}

multicast_on_vlan()
{
	local nic

	need_skiff
	load_module 8021q
	two_hosts
	keep_flows_in_order b
	nic=${NIC[b]}
	attach b
	move_to_vlan a 1
	move_to_vlan b 2
	wait_ready a b
	group_is_heard
	not has_joined b vlan7
	not has_joined b "$nic"

	attach b
	ip_on b link set vlan7 netns "${NS[a]}" name away
	not has_joined a away
	ip_on a link set away netns "${NS[b]}" name vlan7 up
	add_addresses b 2 7
	wait_ready b
	group_is_heard
}

# The macvlan gets a copy of each datagram, which the QP must not see.
multicast_on_bridge()
{
	local nic

	need_skiff
	load_module bridge
	load_module macvlan
	two_hosts
	keep_flows_in_order b
	nic=${NIC[b]}
	ip_on b address flush dev "$nic"
	ip_on b link add br0 up type bridge mcast_snooping 0
	ip_on b link set "$nic" master br0
	ip_on b link add copy link br0 up type macvlan
	NIC[b]=br0
	add_addresses b 2
	wait_ready b
	attach b
	not has_joined b copy
	group_is_heard

	attach b
	ip_on b link set "$nic" nomaster
	not has_joined b br0
	has_joined b "$nic"
}

# 256 groups on each of 64 VLANs reach the limit.
joins_are_limited()
{
	need_skiff
	load_module 8021q
	two_hosts
	seq -f "link add link ${NIC[b]} type vlan id %g" 64 | ip_on b -batch -
	spawn b "$HERE/programs/datagrams" -d "${DEV[b]}" -a "$GROUP" -s -n 257 >"$TMP/ready"
	wait_for test -s "$TMP/ready"
	has_joined b vlan63 239.1.3.3
	not has_joined b vlan63 239.1.3.4
	has_joined b "${NIC[b]}" 239.1.3.4

	ip_on b link add late link "${NIC[b]}" type vlan id 65
	not has_joined b late
	ip_on b link delete vlan0
	has_joined b late
}

load_driver
check "IPv4, MTU 1500" ipv4 1500
check "IPv4, MTU 9000" ipv4 9000
check "IPv6, MTU 1500" ipv6 1500
check "IPv6, MTU 4200" ipv6 4200
check "IPv6 link-local, at GID index 0" ipv6_link_local
for version in 4 6; do
	check "IPv$version through a router" routed "$version"
	check "IPv$version on a VLAN" vlan "$version"
	check "IPv$version loopback on one device" loopback "$version"
	check "IPv$version between two devices of one host" two_devices "$version"
done
check "a NIC leaves after an SL was used on its VLAN" nic_leaves_with_priority
check "multicast on a VLAN that comes, goes and returns" multicast_on_vlan
check "multicast on a bridge above the NIC" multicast_on_bridge
check "groups times VLANs have a limit" joins_are_limited
check "between the initial namespace and another" initial_namespace
check "namespaces with the same addresses stay apart" twin_namespaces
check "ends with different MTUs" unequal_mtus
check "two CPUs that share a socket keep each flow in order" shared_socket
