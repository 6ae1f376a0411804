#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The wire, as scapy sees it at a switch between two hosts. The cases are in
# wire/; ONLY_SUBTESTS selects among them.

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

# The counters are only in the initial namespace's sysfs.
wire()
{
	HOST_a=$(describe a)
	HOST_b=$(describe b)
	export HOST_a HOST_b DEADLINE DRIVER PYTHONPATH=$HERE/lib
	DEADLINE=$((10 * DEADLINE)) subtests in_network s python3 -B "$HERE/wire/main.py"
}

need_python scapy pyverbs
two_switched_hosts
check "the wire is exact RoCEv2" wire
