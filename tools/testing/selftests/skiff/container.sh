#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Containers: each has a network namespace, one device node and no privilege.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# boxed RUNNER HOST PROGRAM...
boxed()
{
	"$1" "$2" unshare --ipc --pid --kill-child --mount-proc "$HERE/lib/box" "${DEV[$2]}" "${@:3}"
}

# In exclusive mode the device shows only inside, so doctor finds the GID index.
# index_towards HOST HOST
index_towards()
{
	local said

	said=$(boxed on "$1" skiffctl doctor "${IP4[$2]}" --timeout 60) || fail "$said"
	[[ $said =~ from\ GID\ index\ ([0-9]+) ]]
	echo "${BASH_REMATCH[1]}"
}

is_active()
{
	[[ $(on "$1" rdma link show "${DEV[$1]}/1") == *"state ACTIVE"* ]]
}

runs_perftest()
{
	local options=(-F -s 20000 -n 20) gid

	need ib_write_bw skiffctl
	wait_for is_active a
	wait_for is_active b
	expect_eq "$(boxed on a ls /dev/infiniband | wc -l)" 1 "device nodes"
	gid=$(index_towards b a)
	boxed serve b ib_write_bw -d "${DEV[b]}" -x "$gid" "${options[@]}"
	wait_for listening b 18515
	gid=$(index_towards a b)
	boxed on a ib_write_bw -d "${DEV[a]}" -x "$gid" "${options[@]}" "${IP4[b]}"
	server_succeeds
	[[ $(boxed on b skiffctl show "${DEV[b]}") =~ rx_bytes:\ ([0-9]+) ]]
	expect_ge "${BASH_REMATCH[1]}" 400000 "bytes received"
}

shared_mode()
{
	two_hosts
	runs_perftest
}

# The core offers a NIC's device the addresses of all that is on top of the NIC.
on_macvlan()
{
	load_module macvlan
	add_host h
	add_host b
	add_cable h b
	add_addresses h 3
	add_addresses b 2
	link_hosts h b
	add_host a
	NIC[a]=box0
	ip_on h link add box0 link "${NIC[h]}" netns "${NS[a]}" type macvlan
	ip_on a link set box0 up
	add_link a
	add_addresses a 1
	wait_ready a
	runs_perftest
	cm_ping a b
	cm_ping b a
	not has_gid h "${IP4[a]}"
}

sees()
{
	on "$1" rdma dev show "${DEV[$2]}" &>/dev/null
}

# The mode changes only while there is one network namespace. Linux 6.12 makes
# every device in the initial one.
exclusive_mode()
{
	local host

	[[ $(lsns -nt net | wc -l) == 1 && -z $(ip netns list) ]] ||
		skip "this machine has other network namespaces"
	wait_for rdma system set netns exclusive
	defer wait_for rdma system set netns shared
	two_nics
	for host in a b; do
		add_link "$host"
		sees "$host" "$host" || rdma dev set "${DEV[$host]}" netns "${NS[$host]}"
	done
	not sees a b
	not device_exists "${DEV[a]}"
	runs_perftest
}

need_skiff
load_driver
[[ $(rdma system) == *"netns shared"* ]] || skip "this machine is not in shared mode"
check "exclusive mode" exclusive_mode
check "shared mode" shared_mode
check "on a macvlan of a NIC that has a link of its own" on_macvlan
