#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Which link has an address, and which way its packets may come and go.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

# twin HOST OTHER NIC: HOST names another interface in OTHER's namespace.
twin()
{
	NS[$1]=${NS[$2]}
	NIC[$1]=$3
}

# Connections in both directions, and trains.
works()
{
	transfer a b -o write,ud -s 1,20000
	cm_ping a b
	cm_ping b a
}

# knock CLIENT SERVER: keep asking for a connection, from the client's own address.
knock()
{
	need rping
	spawn "$1" rping -c -I "${IP4[$1]}" -a "${IP4[$2]}" -C 1
}

# Hosts a and b, where a's addresses are on a bridge, which is the NIC of "br".
bridged()
{
	load_module bridge
	add_host a
	add_host b
	add_cable a b
	twin br a br0
	ip_on a link add br0 up type bridge
	add_addresses br 1
	add_addresses b 2
	link_hosts b
	IP4[a]=${IP4[br]}
}

# second_is_refused FIRST SECOND
second_is_refused()
{
	bridged
	ip_on a link set "${NIC[a]}" master br0
	link_hosts "$1"
	defer delete_link a "${TAG}x"
	refused 'File exists' on a rdma link add "${TAG}x" type skiff netdev "${NIC[$2]}"
	kernel_is_quiet
	grep "link on ${NIC[$1]} already has the addresses of br0" "$KERNEL_LOG"
	cm_ping b "$1"
}

stacked_later()
{
	bridged
	add_link a
	add_link br
	wait_for has_gid br
	ip_on a link set "${NIC[a]}" master br0
	# This has the core delete the bridge's GIDs, and offer them to the older link first.
	ip_on a link set br0 address 02:00:00:12:34:56
	# The core offers addresses in order, so the bridge's come before this one.
	ip_on a address add 198.19.9.1/32 dev "${NIC[a]}"
	wait_for has_gid a 198.19.9.1
	not has_gid a
	transfer br b -o write -s 20000
	cm_ping b br

	delete_link br "${DEV[br]}"
	wait_for has_gid a
	cm_ping b a
}

# stack HOST NAME TYPE...: a new interface on top of the host's, which becomes its NIC.
stack()
{
	ip_on "$1" link add "$2" link "${NIC[$1]}" up type "${@:3}"
	NIC[$1]=$2
}

macvlan_on_vlan()
{
	local host number=1

	load_module 8021q
	load_module macvlan
	two_hosts
	for host in a b; do
		stack "$host" vlan7 vlan id 7
		stack "$host" top macvlan
		add_addresses "$host" $((number++)) 7
	done
	# One link is below the VLAN, and one above it.
	delete_link b "${DEV[b]}"
	add_link b
	wait_ready a b
	cm_ping b a
	# The device below a macvlan answers ARP for it too, and may be first.
	ip_on a neighbour replace "${IP4[b]}" dev top lladdr "$(on b cat /sys/class/net/vlan7/address)"
	cm_ping a b
}

# The bridge has its address before it has a VLAN below it.
bridge_on_vlan()
{
	load_module 8021q
	bridged
	link_hosts br
	stack a vlan7 vlan id 7
	ip_on a link set vlan7 master br0
	ip_on b address flush dev "${NIC[b]}" scope global
	stack b vlan7 vlan id 7
	add_addresses b 2
	wait_ready br b
	cm_ping b br
}

# The programs meet over a cable of their own, and name their RDMA address.
meet_elsewhere()
{
	local host number=1

	ip link add control netns "${NS[a]}" type veth peer control netns "${NS[b]}"
	for host in a b; do
		VIA[$host]=${VIA[$host]:-${IP4[$host]}}
		IP4[$host]=198.19.8.$((number++))
		ip_on "$host" address add "${IP4[$host]}/24" dev control
		ip_on "$host" link set control up
	done
	BIND_CLIENT=1
}

join_vrf()
{
	# Not load_module: this one cannot be unloaded.
	modprobe -q vrf || skip "this kernel has no VRFs"
	ip_on "$1" link add red up type vrf table 7
	! have_ipv6 || on "$1" sysctl -qw net.ipv6.conf.all.keep_addr_on_down=1
	ip_on "$1" link set "${NIC[$1]}" master red
}

# One link is added in its VRF, and the other's NIC joins one afterwards.
vrf()
{
	two_nics
	join_vrf a
	link_hosts a b
	join_vrf b
	wait_ready a b
	[[ $1 == 4 ]] || over_ipv6 a b
	meet_elsewhere
	works
	transfer a a -o write -s 20000

	ip_on b link set "${NIC[b]}" nomaster
	[[ $(on b ss -Hlun 'sport = :4791') != *%red* ]] || fail "sockets are left in the VRF"
	wait_for has_gid b "${VIA[b]}"
	[[ $1 == 4 ]] || wait_for can_solicit b
	cm_ping a b
}

# a's addresses move to a dummy, to which b has routes.
use_dummy()
{
	load_module dummy
	ip_on a link add host0 up type dummy
	ip_on a address add 198.19.1.1/32 dev host0
	ip_on b route add 198.19.1.1 via "${IP4[a]}"
	IP4[a]=198.19.1.1
	if have_ipv6; then
		ip_on a address add 2001:db8:d::1/128 dev host0
		ip_on b route add 2001:db8:d::1 via "${IP6[a]}"
		IP6[a]=2001:db8:d::1
	fi
	NIC[a]=host0
}

dummy()
{
	local subnet=198.18.0.0/24

	two_nics
	use_dummy
	link_hosts a b
	[[ $1 == 4 ]] || { over_ipv6 a b && subnet=2001:db8:1::/64; }
	BIND_CLIENT=1
	transfer a b -o write,ud -s 1,20000
	cm_ping a b
	# rdma_cm listens only to peers to which the address's interface has a route.
	ip_on a route add "$subnet" dev host0 metric 9999
	cm_ping b a
}

# stopped_by ARGUMENT...: of "ip route".
stopped_by()
{
	two_hosts
	ip_on a route "$@"
	not answers a "${IP4[b]}"
	knock a b
	wait_for counter_reaches a tx_no_route 1
	expect_eq "$(counter b rx_packets)" 0 "packets that reached the peer"
}

route_for_one_interface()
{
	two_hosts
	ip_on a route delete 198.18.0.0/24
	ip_on a route add 198.18.0.0/24 dev "${NIC[a]}" table 7
	ip_on a rule add oif "${NIC[a]}" lookup 7
	on a sysctl -qw "net.ipv4.conf."{all,"${NIC[a]}"}.rp_filter=0
	knock a b
	wait_for counter_reaches b rx_packets 1
}

# Host c is on another network of a's, and has routes to a's first one.
add_outsider()
{
	add_host c
	twin side a ""
	add_cable side c
	add_addresses side 1 5
	add_addresses c 3 5
	ip_on c route add default via "${IP4[side]}"
	! have_ipv6 || ip_on c route add default via "${IP6[side]}"
	wait_for answers c "${IP4[a]}"
}

unrelated_interface()
{
	two_hosts
	add_outsider
	link_hosts c
	if [[ $1 == 6 ]]; then
		need_ipv6
		IP4=([a]=${IP6[a]} [c]=${IP6[c]})
	fi
	knock c a
	wait_for counter_reaches a rx_wrong_interface 1
	expect_eq "$(counter a rx_packets)" 0 "packets that were let in"
}

# As ARP may have it, each link's packets come in through its host's other NIC.
one_subnet()
{
	local host

	add_host a
	add_host b
	twin a2 a ""
	twin b2 b ""
	add_cable a b2
	add_cable a2 b
	add_addresses a 1
	add_addresses b 2
	add_addresses a2 3
	add_addresses b2 4
	for host in a b a2 b2; do
		on "$host" sysctl -qw "net.ipv4.conf."{all,"${NIC[$host]}"}.rp_filter=0
	done
	link_hosts a b
	works
}

# ib_cable PREPARATION...: two skiff_ib ports find each other.
ib_cable()
{
	load_fabric_modules
	two_nics
	"${@:2}"
	add_link a skiff_ib
	add_link b skiff_ib
	if [[ $1 == 4 ]]; then
		connect_pair
	else
		need_ipv6
		connect_by "${IP6[a]}" "${IP6[b]}"
	fi
}

ib_unrelated_interface()
{
	two_ports
	add_outsider
	add_link c skiff_ib
	skiffctl connect "${DEV[c]}" "${IP4[a]}"
	wait_for counter_reaches a rx_wrong_interface 1
}

# A cgroup's BPF programs, such as those of IPAddressDeny=, filter its sockets.
sockets_in_root_cgroup()
{
	local cgroup=/sys/fs/cgroup/$TAG sockets

	[[ -e /sys/fs/cgroup/cgroup.controllers ]] || skip "cgroup2 is not mounted"
	two_nics
	mkdir "$cgroup"
	defer wait_for rmdir "$cgroup"
	defer delete_link a "${TAG}a"
	(
		write_to "$cgroup/cgroup.procs" "$BASHPID"
		on a rdma link add "${TAG}a" type skiff netdev "${NIC[a]}"
	)
	sockets=$(in_network a ss -Hlun --cgroup 'sport = :4791')
	[[ $sockets == *cgroup:* ]] || skip "this kernel's sockets have no cgroup"
	[[ $sockets != *"$TAG"* ]] || fail "$sockets"
}

guids_without_mac()
{
	local host

	load_module tun
	for host in a b; do
		add_host "$host"
		NIC[$host]=tun0
		ip_on "$host" tuntap add tun0 mode tun
		add_link "$host"
	done
	[[ $(guid_of a) != "$(guid_of b)" ]] || fail "both have the GUID $(guid_of a)"
}

need_skiff
load_driver
check "a bridge is refused a link while its NIC has one" second_is_refused a br
check "a NIC is refused a link while its bridge has one" second_is_refused br a
check "an address stays with its link as another's NIC joins the bridge" stacked_later
check "rdma_cm on a macvlan on a VLAN" macvlan_on_vlan
check "rdma_cm on a bridge on a VLAN" bridge_on_vlan
for version in 4 6; do
	check "IPv$version in a VRF" vrf "$version"
	check "IPv$version on a dummy" dummy "$version"
	check "IPv$version from an unrelated interface is refused" unrelated_interface "$version"
	check "skiff_ib over IPv$version on a dummy" ib_cable "$version" use_dummy
done
check "skiff_ib in a VRF" ib_cable 4 join_vrf a
check "skiff_ib refuses an unrelated interface" ib_unrelated_interface
check "two NICs in one subnet" one_subnet
check "a prohibit route stops packets" stopped_by add prohibit 198.18.0.2
check "a blackhole route stops packets" stopped_by add blackhole 198.18.0.2
check "a missing route stops packets" stopped_by delete 198.18.0.0/24
check "a route behind an oif rule is used" route_for_one_interface
check "the sockets are not in the cgroup that added the link" sockets_in_root_cgroup
check "links on NICs without a MAC address have distinct GUIDs" guids_without_mac
