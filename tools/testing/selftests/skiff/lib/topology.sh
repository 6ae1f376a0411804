# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# The usual networks of hosts a and b.

# join_hosts [MTU]: give hosts a and b a cable, and addresses on it.
# shellcheck disable=SC2120
join_hosts()
{
	add_cable a b "${1:-1500}"
	add_addresses a 1
	add_addresses b 2
}

# two_nics [MTU]: new hosts a and b, joined.
# shellcheck disable=SC2120
two_nics()
{
	add_host a
	add_host b
	join_hosts "${1:-1500}"
}

# two_hosts [MTU]: the same, each with its link.
# shellcheck disable=SC2120
two_hosts()
{
	two_nics "${1:-1500}"
	link_hosts a b
}

# two_routed_hosts [MTU [MTU]]: the same as a - r - b, where r only forwards.
# shellcheck disable=SC2120
two_routed_hosts()
{
	local host subnet=0 mtus=("${1:-1500}" "${2:-1500}")

	add_host r
	on r sysctl -qw net.ipv4.ip_forward=1
	! have_ipv6 || on r sysctl -qw net.ipv6.conf.all.forwarding=1
	for host in a b; do
		add_host "$host"
		add_cable "$host" r "${mtus[subnet]}"
		add_addresses "$host" 1 "$subnet"
		add_addresses r 254 "$subnet"
		ip_on "$host" route add default via "${IP4[r]}"
		! have_ipv6 || ip_on "$host" route add default via "${IP6[r]}"
		subnet=$((subnet + 1))
	done
	link_hosts a b
}

# add_switch HOST HOST [MTU]: cable both to host s, a bridge that sends every
# packet alone and with finished checksums, as a real wire carries it.
add_switch()
{
	local host

	need ethtool
	load_module bridge
	add_host s
	ip_on s link add switch up type bridge mcast_snooping 0
	for host in "$1" "$2"; do
		add_cable "$host" s "${3:-1500}"
		ip_on s link set "${NIC[s]}" master switch
		on s ethtool -K "${NIC[s]}" tx off tso off tx-udp-segmentation off >/dev/null
	done
}

# two_switched_hosts [MTU]: two_hosts, with that switch between them.
# shellcheck disable=SC2120
two_switched_hosts()
{
	add_host a
	add_host b
	add_switch a b "${1:-1500}"
	add_addresses a 1
	add_addresses b 2
	link_hosts a b
}
