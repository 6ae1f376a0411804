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

# add_container HOST NUMBER: on a macvlan of h's NIC, with h's device.
add_container()
{
	add_host "$1"
	NIC[$1]=box0
	DEV[$1]=${DEV[h]}
	ip_on h link add box0 link "${NIC[h]}" netns "${NS[$1]}" type macvlan mode bridge
	ip_on "$1" link set box0 up
	add_addresses "$1" "$2"
	wait_ready "$1"
}

# Host h, its container a, and their peer b.
host_with_container()
{
	load_module macvlan
	add_host h
	add_host b
	add_cable h b
	add_addresses h 3
	add_addresses b 2
	link_hosts h b
	add_container a 1
}

uses_hosts_link()
{
	host_with_container
	add_container c 4
	transfer a b -s 1,20000
	cm_ping a b
	cm_ping b a
	cm_ping c a
	over_ipv6 a b
	cm_ping b a
}

# drop_roce HOST input|output
drop_roce()
{
	need nft
	on "$1" nft -f - <<-END
	flush ruleset
	table inet test {
		chain $2 { type filter hook $2 priority 0; udp dport 4791 counter drop; }
	}
	END
}

has_dropped()
{
	[[ $(on "$1" nft list ruleset) =~ packets\ [1-9] ]]
}

has_own_firewall()
{
	need rping
	host_with_container
	drop_roce a output
	spawn a rping -c -a "${IP4[b]}" -C 1
	wait_for has_dropped a
	stop $!
	expect_eq "$(counter b rx_packets)" 0 "packets that reached the peer"

	drop_roce a input
	spawn b rping -c -a "${IP4[a]}" -C 1
	wait_for has_dropped a
	stop $!
	expect_eq "$(counter h rx_packets)" 0 "packets that reached the link"

	on a nft flush ruleset
	drop_roce h output
	cm_ping a b
}

# may_not_use HOST OWNER: a program of HOST's is refused OWNER's GID.
may_not_use()
{
	local program=("$HERE/programs/transfer" -o send -s 1) gid

	gid=$(gid_index "$2")
	with_device spawn b "${program[0]}" -g "${program[@]:1}"
	refused 'Cannot assign requested address' \
		on "$1" "${program[@]}" -d "${DEV[h]}" -g "$gid" -c "${IP4[b]}"
	stop $!
}

gids_are_private()
{
	host_with_container
	add_container c 4
	may_not_use h a
	may_not_use c a
	may_not_use a h
}

# b learns of a QP in the container, and is told the host's GID for it.
datagrams_are_private()
{
	host_with_container
	serve a "$HERE/programs/datagrams" -d "${DEV[h]}" -n 1 >"$TMP/qpn"
	wait_for test -s "$TMP/qpn"
	with_device on b "$HERE/programs/datagrams" -g -a "${IP4[h]}" -q "$(<"$TMP/qpn")" -n 1
	wait_for counter_reaches h rx_no_qp 1
	with_device on b "$HERE/programs/datagrams" -g -a "${IP4[a]}" -q "$(<"$TMP/qpn")" -n 1
	server_succeeds
}

# QP 1 has answered from the container's address, and must not keep its namespace.
goes_away()
{
	host_with_container
	cm_ping b a
	ip netns delete "${NS[a]}"
	wait_for not has_gid a
	ip netns add "${NS[a]}"
	cm_ping b h
}

yields_to_own_link()
{
	host_with_container
	add_link a
	not has_gid h "${IP4[a]}"
	wait_ready a
	runs_perftest
	cm_ping a b
	cm_ping b a

	delete_link a "${DEV[a]}"
	wait_for has_gid h "${IP4[a]}"
	cm_ping b a
}

gids_are_limited()
{
	local i

	host_with_container
	for ((i = 1; i <= 260; i++)); do
		echo "address add 198.19.$((i / 200)).$((i % 200))/32 dev box0"
	done | ip_on a -batch -
	add_addresses h 5
	wait_for grep -qrs "$(gid_of "${IP4[h]}")" "/sys/class/infiniband/${DEV[h]}/ports/1/gids"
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
check "a container on a macvlan uses the host's link" uses_hosts_link
check "there it has its own firewall" has_own_firewall
check "a container's GIDs serve only it, and it uses no others" gids_are_private
check "a container's UD QP hears only its own addresses" datagrams_are_private
check "a container cannot fill the host's GID table" gids_are_limited
check "the host's link does not keep a container's namespace" goes_away
check "the host's link yields to the container's own" yields_to_own_link
