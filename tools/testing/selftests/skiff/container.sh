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

# gids_on NIC: the addresses that h's link has of the interfaces with this name.
gids_on()
{
	local port=/sys/class/infiniband/${DEV[h]}/ports/1 file name gid

	for file in "$port"/gid_attrs/ndevs/*; do
		{ read -r name <"$file" && [[ $name == "$1" ]] &&
			read -r gid <"$port/gids/${file##*/}" && echo "$gid"; } 2>/dev/null || true
	done
}

# is_gid_on NIC ADDRESS
is_gid_on()
{
	[[ $(gids_on "$1") == *"$(gid_of "$2")"* ]]
}

# The core offers addresses in order, so all earlier ones have had their turn after this.
settle()
{
	settled=$((${settled:-0} + 1))
	ip_on h address add "198.19.9.$settled/32" dev "${NIC[h]}"
	wait_for is_gid_on "${NIC[h]}" "198.19.9.$settled"
}

# add_many HOST NIC SUBNET COUNT
add_many()
{
	seq -f "address add 198.19.$3.%g/32 dev $2" "$4" | ip_on "$1" -batch -
}

gets_freed_place()
{
	host_with_container
	add_many a box0 1 32
	settle
	expect_eq "$(gids_on box0 | wc -l)" 32 "GIDs of the container"
	not is_gid_on box0 198.19.1.32
	seq -f "address delete 198.19.1.%g/32 dev box0" 8 | ip_on a -batch -
	wait_for is_gid_on box0 198.19.1.32
}

# A sender that is stopped keeps its address handle, and with that the GID's index.
held_gids_count()
{
	local gid

	host_with_container
	gid=$(gid_index a)
	ip netns exec "${NS[a]}" "$HERE/programs/datagrams" -d "${DEV[h]}" -g "$gid" \
		-a "${IP4[b]}" -q 99 -n 1000000000 &
	defer stop $! KILL
	wait_for counter_reaches h tx_packets 1
	kill -STOP $!
	ip_on a address delete "${IP4[a]}/24" dev box0
	add_many a box0 1 32
	settle
	expect_eq "$(gids_on box0 | wc -l)" 31 "GIDs beside the one that is held"
}

# The user namespace of inner is within that of outer.
children_share_quota()
{
	local outer inner

	host_with_container
	unshare --user --map-root-user true || skip "this kernel has no user namespaces"
	unshare --user --map-root-user --net sleep infinity &
	outer=$!
	defer stop $outer
	wait_for grep -qx sleep "/proc/$outer/comm"
	nsenter -t $outer --user unshare --user --map-root-user --net sleep infinity &
	inner=$!
	defer stop $inner
	wait_for grep -qx sleep "/proc/$inner/comm"

	NS+=([outer]=$TAG-outer [inner]=$TAG-inner)
	ip netns attach "${NS[outer]}" $outer
	defer ip netns delete "${NS[outer]}"
	ip netns attach "${NS[inner]}" $inner
	defer ip netns delete "${NS[inner]}"
	ip_on h link add box1 link "${NIC[h]}" netns $outer type macvlan
	ip_on outer link add box2 link box1 netns $inner type macvlan
	add_many outer box1 1 20
	add_many inner box2 2 20
	settle
	expect_eq "$(gids_on box1 | wc -l) $(gids_on box2 | wc -l)" "20 12" "GIDs of each"
}

address_has_one_namespace()
{
	local address=198.19.1.1

	host_with_container
	add_container c 4
	ip_on c link add box1 link box0 type macvlan
	ip_on a address add $address/32 dev box0
	ip_on c address add $address/32 dev box1
	settle
	is_gid_on box0 $address
	not is_gid_on box1 $address
	ip_on a address delete $address/32 dev box0
	wait_for is_gid_on box1 $address

	ip_on c address add 198.19.1.2/32 dev box1
	ip_on h address add $address/32 dev "${NIC[h]}"
	wait_for not is_gid_on box1 $address
	wait_for is_gid_on box1 198.19.1.2
	is_gid_on "${NIC[h]}" $address

	load_module 8021q
	ip_on a link add vlan7 link box0 type vlan id 7
	ip_on a address add $address/32 dev vlan7
	wait_for is_gid_on vlan7 $address
}

bond_has_no_gids()
{
	load_module bonding max_bonds=0
	host_with_container
	ip_on a link add box1 link box0 type macvlan
	ip_on a link add bond7 type bond
	ip_on a link set box1 master bond7
	ip_on a address add 198.19.1.1/32 dev bond7
	settle
	expect_eq "$(gids_on bond7)" "" "GIDs of the bond"
}

holds_port()
{
	[[ $(on "$1" ss -Hlun 'sport = :4791') ]]
}

port_follows_gids()
{
	local flapping='198.19.1.1/32 dev box0'

	host_with_container
	! have_ipv6 || on a sysctl -qw net.ipv6.conf.box0.disable_ipv6=1
	ip_on a address flush dev box0
	wait_for not holds_port a

	printf 'address add %s\naddress delete %s\n' "$flapping"{,}{,}{,}{,}{,}{,}{,} |
		ip_on a -batch -
	add_many a box0 1 1
	settle
	holds_port a
	delete_link h "${DEV[h]}"
	not holds_port a
}

# clog OPTION...: a sends into a qdisc that lets nothing out, until its datagrams are dropped.
clog()
{
	need tc
	load_module sch_tbf
	ip_on a neighbour replace "${IP4[b]}" dev box0 \
		lladdr "$(on b cat "/sys/class/net/${NIC[b]}/address")"
	on a tc qdisc add dev box0 root tbf rate 8bit burst 2000 limit 100000000
	defer on a tc qdisc delete dev box0 root
	with_device on a "$HERE/programs/datagrams" -g -q 99 "$@"
	counter_reaches h tx_dropped 1
}

many_destinations_stall_nobody()
{
	host_with_container
	ip_on a route add 198.19.0.0/16 via "${IP4[b]}"
	clog -a 198.19.0.1 -s -n 4300
	cm_ping h b
}

slow_container_stalls_nobody()
{
	local sent

	need rping
	host_with_container
	clog -a "${IP4[b]}" -n 200
	sent=$(counter h tx_packets)
	spawn a rping -c -a "${IP4[b]}" -C 1
	wait_for counter_reaches h tx_packets $((sent + 1))
	cm_ping h b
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
check "an address that found no room gets a place that is freed" gets_freed_place
check "a deleted GID counts for as long as it is held" held_gids_count
check "the namespaces that a container makes share its GIDs' limit" children_share_quota
check "an address on a VLAN is one namespace's, and the host's first" address_has_one_namespace
check "a container's bond gets no GIDs" bond_has_no_gids
check "a container's UDP port is freed with its GIDs, or the link" port_follows_gids
check "QP 1 does not wait for a container's qdisc" slow_container_stalls_nobody
check "a container cannot take the host's transmit queues" many_destinations_stall_nobody
check "the host's link does not keep a container's namespace" goes_away
check "the host's link yields to the container's own" yields_to_own_link
