#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The wire, as scapy sees it at a switch between two hosts, and loss recovery
# against a scripted peer there. The cases are in wire/; ONLY_SUBTESTS selects
# among them. With DRIVER=skiff_tcp, the peer speaks that link's stream instead.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# Namespace, NIC, switch port, MAC, device, then each address with its GID index.
describe()
{
	local address

	echo "${NS[$1]} ${NIC[$1]} ${TAG}s$1"
	on "$1" cat "/sys/class/net/${NIC[$1]}/address"
	echo "${DEV[$1]}"
	for address in "${IP4[$1]}" ${IP6[$1]:-}; do
		echo "$address"
		gid_index "$1" "$address"
	done
}

# The switch has every address of this network, for the scripted peers.
add_peer_network()
{
	local gateway=${IP4[a]%.*}.254

	export PEER_NETWORK=198.19.0.0/16
	ip_on s address add "$gateway/24" dev switch
	ip_on s route add local "$PEER_NETWORK" dev lo
	ip_on a route add "$PEER_NETWORK" via "$gateway"
}

# The counters are only in the initial namespace's sysfs.
wire()
{
	HOST_a=$(describe a)
	HOST_b=$(describe b)
	export HOST_a HOST_b DEADLINE DRIVER PYTHONPATH=$HERE/lib
	DEADLINE=$((10 * DEADLINE)) subtests in_network s python3 -B "$HERE/wire/main.py"
}

need_python scapy pyverbs
need nft
load_module 8021q
two_switched_hosts 4200
add_peer_network
NIC[s]=${TAG}sa
keep_flows_in_order s
if [[ $DRIVER == skiff_tcp ]]; then
	check "the stream is as documented, and nothing in it does harm" wire
else
	check "the wire is exact RoCEv2" wire
fi
