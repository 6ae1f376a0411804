#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Adding and deleting links, unloading the module, and a port following its NIC.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

add()
{
	on "$1" rdma link add "$2" type "$DRIVER" netdev "$3"
}

port_is_bound()
{
	[[ $(on "$1" ss -Hlun 'sport = :4791') ]]
}

mtu_is()
{
	[[ $(on "$1" ibv_devinfo -d "${DEV[$1]}") =~ active_mtu:[[:space:]]*$2\  ]]
}

# Traffic that goes on until something stops it. $! is the client.
start_endless_traffic()
{
	local -a program=("$HERE/programs/transfer" -o write -n 1000000)

	need_skiff
	spawn b "${program[@]}" -d "${DEV[b]}" -g "$(gid_index b)"
	spawn a "${program[@]}" -d "${DEV[a]}" -g "$(gid_index a)" -c "${IP4[b]}"
	wait_for counter_reaches b rx_bytes 500000
}

add_and_delete()
{
	two_nics
	not port_is_bound a
	add_link a
	wait_ready a
	port_is_bound a
	[[ $(on a rdma link show "${DEV[a]}/1") == *"ACTIVE"*"LINK_UP netdev ${NIC[a]}"* ]]
	expect_eq "$(port_attribute a link_layer)" Ethernet "link layer"
	expect_eq "$(port_attribute a gid_attrs/types/0)" "RoCE v2" "GID type"
	on a ibv_devinfo -d "${DEV[a]}"

	on a rdma link delete "${DEV[a]}"
	not device_exists "${DEV[a]}"
	wait_for not port_is_bound a

	add_link a
	add_link b
	wait_ready a b
	transfer a b
}

bad_requests()
{
	local name=${TAG}x

	two_hosts
	defer delete_link a "$name"
	ip_on a link add spare type veth peer spare-peer
	refused 'File exists' add a "$name" "${NIC[a]}"
	refused 'File exists|Too many open files' add a "${DEV[b]}" spare
	refused 'No such device' add a "$name" missing
	refused 'No such device' add a "$name" "${NIC[b]}"
	refused 'not permitted' on a setpriv --reuid 65534 \
		rdma link add "$name" type "$DRIVER" netdev spare
	refused 'not permitted' on a setpriv --reuid 65534 rdma link delete "${DEV[a]}"
	refused . on a rdma link delete "$name"
	not device_exists "$name"
	transfer a b
}

port_taken()
{
	local holder

	need_skiff
	need python3
	two_nics
	spawn a python3 -Sc 'import signal, socket
s = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
s.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
s.bind(("", 4791))
signal.pause()'
	holder=$!
	wait_for port_is_bound a
	defer delete_link a "${TAG}a"
	refused 'Address already in use' add a "${TAG}a" "${NIC[a]}"
	kernel_is_quiet
	grep 4791 "$KERNEL_LOG"

	stop "$holder"
	wait_for not port_is_bound a
	add_link a
}

port_outlives_one_link()
{
	two_hosts
	NS[c]=${NS[a]}
	NIC[c]=spare
	ip_on c link add spare type veth peer spare-peer
	add_link c
	on c rdma link delete "${DEV[c]}"
	transfer a b
}

follows_carrier()
{
	two_hosts
	spawn a stdbuf -oL ibv_asyncwatch -d "${DEV[a]}" >"$TMP/events"
	wait_for grep -q 'async event FD' "$TMP/events"

	ip_on b link set "${NIC[b]}" down
	wait_for port_is a DOWN
	wait_for port_is b DOWN
	wait_for grep -q IBV_EVENT_PORT_ERR "$TMP/events"

	ip_on b link set "${NIC[b]}" up
	unset 'IP6[b]' # which went with the NIC
	wait_ready a b
	wait_for grep -q IBV_EVENT_PORT_ACTIVE "$TMP/events"
	talk a b
}

starts_down()
{
	two_nics
	ip_on a link set "${NIC[a]}" down
	add_link a
	add_link b
	port_is a DOWN
	ip_on a link set "${NIC[a]}" up
	unset 'IP6[a]'
	wait_ready a b
	talk a b
}

follows_mtu()
{
	local step host

	two_hosts
	for step in 9000:4096 4096:2048 1500:1024 1024:512 512:256; do
		for host in a b; do
			ip_on "$host" link set "${NIC[$host]}" mtu "${step%:*}"
			wait_for mtu_is "$host" "${step#*:}"
		done
		transfer a b -s 1,4096,20001
	done
}

follows_addresses()
{
	local old4 old6

	two_hosts
	old4=${IP4[a]}
	old6=${IP6[a]:-}
	ip_on a address flush dev "${NIC[a]}" scope global
	wait_for not has_gid a "$old4"
	[[ -z $old6 ]] || wait_for not has_gid a "$old6"
	add_addresses a 9
	wait_ready a
	talk a b
}

follows_mac()
{
	two_hosts
	ip_on a link set "${NIC[a]}" address 02:00:00:12:34:56
	wait_for has_gid a fe80::ff:fe12:3456
	ip_on b neighbour flush all
	talk a b
}

follows_name()
{
	two_hosts
	ip_on a link set "${NIC[a]}" name renamed
	[[ $(on a rdma link show "${DEV[a]}/1") == *"netdev renamed"* ]]
	transfer a b
}

# goes_with COMMAND...: under load, a's link goes and the port is free again.
goes_with()
{
	two_hosts
	start_endless_traffic
	"$@"
	wait_for not device_exists "${DEV[a]}"
	wait_for not port_is_bound a
}

deleting_link()
{
	on a rdma link delete "${DEV[a]}"
}

deleting_nic()
{
	ip_on a link delete "${NIC[a]}"
}

moving_nic()
{
	ip_on a link set "${NIC[a]}" netns "${NS[b]}"
}

goes_with_namespace()
{
	add_host b
	NS[a]=$TAG-a
	ip netns add "${NS[a]}"
	NIC[a]=inner
	ip_on b link add outer type veth peer inner netns "${NS[a]}"
	on a rdma link add "${TAG}a" type "$DRIVER" netdev inner
	ip netns delete "${NS[a]}"
	wait_for not device_exists "${TAG}a"
}

unloading()
{
	rmmod "rdma_$DRIVER"
}

unload_and_reload()
{
	! module_loaded "rdma_$DRIVER" || skip "rdma_$DRIVER was loaded before this test"
	goes_with unloading
	not device_exists "${DEV[b]}"

	# "rdma link add" loads the module by itself.
	add a "${DEV[a]}" "${NIC[a]}"
	add b "${DEV[b]}" "${NIC[b]}"
	wait_ready a b
	transfer a b -p 18602
}

need rdma ibv_devinfo ibv_asyncwatch
check "rmmod takes busy links away, and the module loads again" unload_and_reload
load_driver
check "a link is added, deleted and added again" add_and_delete
check "bad requests are refused, and harm no link" bad_requests
check "a UDP port that is taken is refused, and named" port_taken
check "the UDP port stays while any link needs it" port_outlives_one_link
check "the port follows the carrier, with events" follows_carrier
check "a link on a NIC that is down comes up with it" starts_down
check "the port follows the MTU" follows_mtu
check "the GIDs follow the addresses" follows_addresses
check "the default GID follows the MAC address" follows_mac
check "the link follows a renamed NIC" follows_name
check "a busy link is deleted" goes_with deleting_link
check "a busy link goes with its NIC" goes_with deleting_nic
check "a busy link goes when its NIC leaves the namespace" goes_with moving_nic
check "a link goes with its namespace" goes_with_namespace
