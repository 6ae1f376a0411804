#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# skiff beside rxe: talking to it, and loading and unloading both in any order.
#
# Before it learnt about namespaces, rxe worked only in the initial one and
# bound UDP port 4791 there as it loaded. So host r is the initial namespace.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

need_skiff
! module_loaded rdma_rxe || skip "rdma_rxe is in use, and this test unloads it"
! module_loaded rdma_skiff || skip "rdma_skiff is in use, and this test unloads it"
modinfo -n rdma_rxe &>/dev/null || skip "this kernel has no rxe"
load_module rdma_ucm

cable()
{
	NS[r]=
	add_host a
	add_cable r a "${1:-1500}"
	add_addresses r 1
	add_addresses a 2
}

# both TYPE: the two drivers' links, of which this one comes first.
both()
{
	[[ $1 == rxe ]] || add_link a skiff
	add_link r rxe
	[[ $1 == skiff ]] || add_link a skiff
	defer delete_link a "${DEV[a]}" # which would keep rxe loaded
	wait_ready r a
}

interoperate()
{
	cable "$2"
	both rxe
	[[ $1 == 4 ]] || over_ipv6 r a
	talk a r
	cm_ping r a
	expect_eq "$(counter a rx_bad_icrc)" 0 "packets with a wrong ICRC"
}

with_loss()
{
	cable
	both skiff
	disturb a loss 5%
	disturb r loss 5%
	rises a retransmits 1 transfer a r -o send,write,read,atomic -s 1,3000,60000,9,70001 -n 2
}

unload_skiff_first()
{
	cable
	both "$1"
	transfer a r -s 5000
	rmmod rdma_skiff
	transfer r r -s 5000
}

# rxe would remove every device that has its driver ID, and that includes ours.
rxe_is_pinned()
{
	cable
	both "$1"
	transfer a r -s 5000
	on r rdma link delete "${DEV[r]}"
	refused 'in use' rmmod rdma_rxe
	transfer a a -s 5000

	# Any link holds it, and a link that was refused does not.
	on a rdma link add "${TAG}x" type skiff_ib netdev "${NIC[a]}"
	defer delete_link a "${TAG}x"
	refused 'File exists' on a rdma link add "${TAG}y" type skiff netdev "${NIC[a]}"
	delete_link a "${DEV[a]}"
	refused 'in use' rmmod rdma_rxe
	delete_link a "${TAG}x"
	rmmod rdma_rxe

	add_link a skiff
	add_link r skiff
	wait_ready a r
	transfer a r -s 5000
}

# Whichever driver comes second to a namespace is refused, and the first works on.
port_has_one_owner()
{
	local second=${TAG}x

	cable
	add_link r "$1"
	wait_ready r
	defer unload_module "rdma_$2"
	defer delete_link r "${DEV[r]}"
	defer delete_link r "$second"
	ip link add "$second" type veth peer "${TAG}y"
	defer delete_nic r "$second"
	refused . on r rdma link add "$second" type "$2" netdev "$second"
	refused . on r rdma link add "$second" type "$2" netdev "${NIC[r]}"
	transfer r r -s 5000
}

# rxe hears of every NIC's events, and must not take our device for its own.
nic_events()
{
	cable
	both skiff
	ip_on a link set "${NIC[a]}" down
	ip_on a link set "${NIC[a]}" mtu 1400 up
	unset 'IP6[a]'
	wait_ready a r
	transfer a r -s 5000
	ip_on a link delete "${NIC[a]}"
	wait_for not device_exists "${DEV[a]}"
	wait_for not device_exists "${DEV[r]}"
}

check "talks to rxe over IPv4, MTU 1500" interoperate 4 1500
check "talks to rxe over IPv4, MTU 4200" interoperate 4 4200
check "talks to rxe over IPv6" interoperate 6 1500
check "talks to rxe through loss" with_loss
for first in skiff rxe; do
	check "$first loads first, skiff unloads first" unload_skiff_first "$first"
	check "$first loads first, and rxe cannot unload until our links have gone" \
		rxe_is_pinned "$first"
done
check "skiff is refused where rxe holds the UDP port" port_has_one_owner rxe skiff
check "rxe is refused where skiff holds the UDP port" port_has_one_owner skiff rxe
check "NIC events with both drivers loaded" nic_events
