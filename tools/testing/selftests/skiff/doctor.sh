#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# skiffctl doctor: each cause is set up, and must be named. Where its fix is a
# command, that is run as printed, and must cure it.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

# How doctor is run on host a, and the option for a peer that will answer.
wrapper=()
readonly PATIENT=--timeout=60

# Leaves its words in $said. Its status must tell whether there was a problem.
consult()
{
	local status=0 problem=0

	said=$(on a "${wrapper[@]}" skiffctl doctor "$@") || status=$?
	echo "$said"
	[[ $'\n'$said != *$'\nproblem '* ]] || problem=1
	expect_eq "$status" "$problem" "exit status"
}

# finds STATUS CHECK PATTERN [ARGUMENT...]: leaves the fix in $fix.
finds()
{
	local line=$'[^\n]*' pattern

	pattern="$1 +$2 +$line$3$line("$'\n'" +fix: +($line))?"
	consult "${@:4}"
	[[ $said =~ $pattern ]] && fix=${BASH_REMATCH[-1]}
}

# cures STATUS CHECK PATTERN [ARGUMENT...]
cures()
{
	finds "$@"
	on a bash -c "$fix"
	wait_for finds ok "$2" '' "${@:4}"
}

module_missing()
{
	! module_loaded rdma_skiff || skip "rdma_skiff is in use"
	add_host a
	defer unload_module rdma_skiff
	cures problem module "not loaded"
	finds problem link "no NIC"
}

port_held_by_rxe()
{
	! module_loaded rdma_rxe || skip "rdma_rxe is in use, and this case unloads it"
	load_driver
	NS[a]=
	add_host b
	add_cable a b
	add_link a rxe
	refused "in use" rdma link add "${TAG}x" type skiff netdev "${NIC[a]}"
	cures problem udp-port "held by rxe"
	add_link a
}

# A link elsewhere keeps rxe loaded, so the fix must not be a modprobe that would fail.
port_held_by_pinned_rxe()
{
	! module_loaded rdma_rxe || skip "rdma_rxe is in use, and this case unloads it"
	load_module rdma_rxe
	NS[a]=
	add_host b
	add_cable a b
	add_link a rxe
	add_link b
	finds problem udp-port "held by rxe"
	on a bash -c "$fix"
	device_exists "${DEV[b]}"
	not device_exists "${DEV[a]}"
	# Where the module itself has the socket, there is a second step.
	finds ok udp-port "is free" && return
	finds problem udp-port "held by rxe"
	[[ $fix == "delete skiff's links, such as ${DEV[b]},"*"modprobe -r rdma_rxe" ]]
}

port_held_by_program()
{
	need python3
	load_driver
	add_host a
	hold_udp_port a 4791
	wait_for finds problem udp-port "held by python3, process"
}

all_is_well()
{
	local peer

	wrapper=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	for peer in "${IP4[b]}" ${IP6[b]:-}; do
		finds ok path-mtu "reach $peer" "$peer" "$PATIENT"
		[[ $said == *"$peer answers RoCE"* && $said != *$'\nproblem'* ]]
		[[ $said == *"$peer accepts packets with a UDP checksum"* ]]
	done
	need python3
	on a skiffctl doctor --json | python3 -Ic '
import json, sys
assert {"module", "provider", "carrier", "address", "offloads"} <= {
    finding["check"] for finding in json.load(sys.stdin) if finding["status"] == "ok"}'
}

sends_only_to_one_host()
{
	local before peer

	before=$(counter a tx_packets)
	consult
	for peer in 224.0.0.1 255.255.255.255 0.0.0.0 ff02::1 :: ::ffff:224.0.0.1; do
		refused "not the plain address of one host" on a skiffctl doctor "$peer"
	done
	refused "not an IPv4 or IPv6 address" on a skiffctl doctor peer.invalid
	refused "not an IPv4 or IPv6 address" on a skiffctl doctor 198.18.2
	refused "needs its NIC" on a skiffctl doctor fe80::1
	finds problem route "cannot send" 198.18.9.9
	expect_eq "$(counter a tx_packets)" "$before" "packets sent"
}

# hidden DIRECTORY CHECK PATTERN: "on" gives doctor mounts of its own.
hidden()
{
	# shellcheck disable=SC2016
	wrapper=(sh -c 'mount -t tmpfs empty "$0" && exec "$@"' "$1")
	finds problem "$2" "$3"
}

memlock()
{
	wrapper=(prlimit --memlock=65536:)
	finds warning memlock "only 64 KiB"
	wrapper=(prlimit --memlock=$((64 << 20)))
	finds ok memlock "64 MiB"
}

# inline_data PROVIDER: the verdict agrees with what becomes of a real message.
inline_data()
{
	local outcome

	use_provider "$1"
	if outcome=$(on a "$HERE/verbs/verbs-test" -k provider -a "${DEV[a]},gid=${IP4[a]}" \
		provider.inline_data_list); then
		finds ok inline-data "on ${DEV[a]}, "
		return
	fi
	echo "$outcome"
	[[ $1 == rxe && $outcome == *byte_len* ]]
	finds warning inline-data "on ${DEV[a]}, .* sends 0 bytes"
}

wrong_gid()
{
	local peer=("${IP4[b]}" "$PATIENT") right

	right=$(gid_index a)
	finds problem gid-index "is link-local, and ${IP4[b]} is IPv4" "${peer[@]}" --gid-index 0
	expect_eq "$fix" "use GID index $right" "fix"
	finds problem gid-index "no GID at index 99" "${peer[@]}" --gid-index 99
	finds ok gid-index "index $right" "${peer[@]}" --gid-index "$right"
}

# firewall HOST HOOK RULE: until the case ends.
firewall()
{
	need nft
	load_module nf_tables
	on "$1" nft "table inet doctor { chain one { type filter hook $2 priority 0; $3; }; }"
	defer on "$1" nft delete table inet doctor
}

# firewalled HOST HOOK PATTERN [VERDICT]
firewalled()
{
	firewall "$1" "$2" "udp dport 4791 ${4:-drop}"
	finds problem firewall "$3" "${IP4[b]}"
}

# As firewalld does. IPv4 reports it with the errno of a host that is down.
rejected()
{
	load_module nft_reject_inet
	firewalled b input "rejects UDP port 4791" "reject with icmpx admin-prohibited"
}

offloads_off()
{
	offloads a off
	cures warning offloads "has offloads off"
	echo 0 >"/sys/class/infiniband/${DEV[a]}/udp_checksum"
	cures warning offloads "udp_checksum is 0"
}

# refuses_checksums PEER: as an adapter might.
refuses_checksums()
{
	defer write_to "/sys/class/infiniband/${DEV[a]}/udp_checksum" 1
	firewall b input "udp dport 4791 udp checksum != 0 drop"
	wait_for finds problem udp-checksum "only packets without" "$1"
	on a bash -c "$fix"
	wait_for finds ok udp-checksum "keep udp_checksum at 0" "$1"
}

accepts_checksums()
{
	local peer

	defer write_to "/sys/class/infiniband/${DEV[a]}/udp_checksum" 1
	write_to "/sys/class/infiniband/${DEV[a]}/udp_checksum" 0
	wrapper=(setpriv --reuid 65534 --regid 65534 --clear-groups)
	for peer in "${IP4[b]}" ${IP6[b]:-}; do
		wait_for finds ok udp-checksum "$peer accepts" "$peer"
	done
}

# The peer's NIC drops long frames without a word.
black_hole()
{
	ip_on b link set "${NIC[b]}" mtu 1500
	defer ip_on b link set "${NIC[b]}" mtu 4200
	wait_for finds problem path-mtu "short packets reach" "${IP4[b]}"
}

no_link_there()
{
	delete_link b "${DEV[b]}"
	wait_for finds problem peer "refuses UDP port 4791" "${IP4[b]}"
}

# The NIC's name would do harm if a fix did not quote it.
bare_nic()
{
	local nic="\$(x);'"

	load_module bridge
	add_host a
	NIC[a]=$nic
	ip_on a link add "$nic" type bridge
	add_link a
	finds problem address "no address"
	finds problem carrier "is down"
	on a bash -c "$fix"
	add_host b
	ip_on a link add port up master "$nic" type veth peer other netns "${NS[b]}"
	wait_for finds problem carrier "has no carrier"
	on a ethtool -K "$nic" gro off
	cures warning offloads "has offloads off"
}

# a - r - b, where r's second cable is the narrow one.
narrow_route()
{
	two_routed_hosts 4200 1500
	finds problem path-mtu "takes 1500 bytes" "${IP4[b]}" "$PATIENT"
	on a bash -c "$fix"
	finds ok path-mtu "" "${IP4[b]}" "$PATIENT"
}

roce_engine()
{
	local module=$HERE/roce_nic/skiff_roce_nic.ko

	need devlink
	[[ -e $module ]] || skip "${module##*/} was not built: it needs a kernel with devlink"
	load_module bridge
	load_module dummy numdummies=0
	insmod "$module"
	defer rmmod skiff_roce_nic
	NS[a]=
	NIC[a]=roce0
	add_link a
	cures problem roce-engine "${DEV[a]} gets nothing through roce0"
	delete_link a "${DEV[a]}"

	devlink dev param set platform/skiff_roce_nic name enable_roce value true cmode driverinit
	NIC[a]=${TAG}upper
	ip link add "${NIC[a]}" type bridge
	defer delete_nic a "${NIC[a]}"
	add_link a
	finds ok roce-engine "${DEV[a]}"
	ip link set roce0 master "${NIC[a]}"
	finds problem roce-engine "${DEV[a]} gets nothing through roce0"
	delete_link a "${DEV[a]}"

	delete_nic a "${NIC[a]}"
	ip link add "${NIC[a]}" type dummy
	add_link a
	finds warning roce-engine "${DEV[a]} gets nothing through roce0"
}

# reaches SOURCE PEER [PING-OPTION...]: ping does, and doctor finds the same way sound.
reaches()
{
	wait_for on a ping -qc 1 -W 1 "${@:3}" "$2"
	finds ok gid-index "reaches $2 from GID index [0-9]+, $1" "$2" "$PATIENT"
	[[ $said == *"$2 answers RoCE"* && $said == *"bytes reach $2"* ]]
	[[ $said != *$'\nproblem'* ]]
}

# reaches_b [PING-OPTION...]
reaches_b()
{
	reaches "${IP4[a]}" "${IP4[b]}" "$@"
	! have_ipv6 || reaches "${IP6[a]}" "${IP6[b]}" "$@"
}

in_vrf()
{
	# It cannot be unloaded.
	modprobe -q vrf || skip "this kernel has no vrf module"
	add_host a
	add_host b
	add_cable a b
	ip_on a link add blue up type vrf table 10
	ip_on a link set "${NIC[a]}" master blue
	add_addresses a 1
	add_addresses b 2
	link_hosts a b
	reaches_b -I blue
	finds problem route "cannot send" 198.18.9.9
}

# No route names the dummy's address as its source, so ping takes the NIC's.
on_dummy()
{
	load_module dummy numdummies=0
	two_nics
	ip_on b route add default via "${IP4[a]}"
	! have_ipv6 || ip_on b route add default via "${IP6[a]}"
	NIC[a]=host0
	ip_on a link add host0 up type dummy
	add_addresses a 1 7
	link_hosts a b
	reaches_b
}

# The link is the host's, and doctor runs in the container.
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
	finds problem link "no NIC"
	NIC[a]=box0
	DEV[a]=${DEV[h]}
	ip_on h link add box0 link "${NIC[h]}" netns "${NS[a]}" type macvlan
	ip_on a link set box0 up
	add_addresses a 1
	wait_ready a
	reaches_b
	finds problem gid-index "no GID at index" "${IP4[b]}" "$PATIENT" --gid-index "$(gid_index h)"
}

# Ping leaves by the first NIC, and the link is on the second.
two_nics_in_one_subnet()
{
	add_host a
	add_host b
	add_switch a b
	add_addresses a 1
	add_addresses b 2
	NIC[a]=second
	ip_on a link add second up type veth peer third netns "${NS[s]}"
	ip_on s link set third up master switch
	add_addresses a 3
	link_hosts a b
	reaches_b
}

# What is lacking is a link on the NIC that reaches the peer.
link_on_another_nic()
{
	two_nics
	add_host c
	add_cable a c
	unset 'IP4[a]' 'IP6[a]'
	link_hosts a b
	wait_for on a ping -qc 1 -W 1 "${IP4[b]}"
	finds problem link "${TAG}ab has no RoCE link" "${IP4[b]}"
	[[ ! $said =~ (problem|warning)\ +(address|route) ]]
	add_addresses a 1 1
	wait_ready a
	finds problem link "${TAG}ab has no RoCE link" "${IP4[b]}"
}

link_local_only()
{
	need_ipv6
	add_host a
	add_host b
	add_cable a b
	ip_on b address add fe80::2/64 dev "${NIC[b]}" nodad
	link_hosts a b
	wait_for can_solicit a
	wait_for has_gid b fe80::2
	reaches fe80:: "fe80::2%${NIC[a]}"
}

no_subnet_manager()
{
	two_ports
	finds problem cable "${DEV[a]} is disconnected"
	skiffctl connect "${DEV[a]}" "${IP4[b]}"
	finds problem cable "${DEV[a]} is polling ${IP4[b]}: no answer yet"
	connect_pair
	finds problem subnet-manager "made ${DEV[a]} active"
	start_sm b
	wait_state ACTIVE a
	finds ok subnet-manager "gave ${DEV[a]} LID"
}

need_skiff
need skiffctl
check "the module is not loaded" module_missing
load_driver
check "rxe holds the UDP port" port_held_by_rxe
check "rxe holds the UDP port, and a skiff link holds rxe" port_held_by_pinned_rxe
check "a program holds the UDP port" port_held_by_program
check "no carrier, no address, and GRO off" bare_nic
check "a router's smaller MTU" narrow_route
check "a NIC's own RoCE engine" roce_engine
check "where ping gets through: in a VRF" in_vrf
check "where ping gets through: from a dummy" on_dummy
check "where ping gets through: from a container's macvlan" on_macvlan
check "where ping gets through: two NICs in one subnet" two_nics_in_one_subnet
check "where ping gets through: link-local addresses" link_local_only
check "where ping gets through: no link on that NIC" link_on_another_nic
check "no cable, and no subnet manager" no_subnet_manager

two_hosts 4200
check "sends nothing unless it is given one host" sends_only_to_one_host
check "finds no problem where there is none, without privilege" all_is_well
check "no provider" hidden /etc/libibverbs.d provider "no provider for ${DEV[a]}"
check "no device node" hidden /dev/infiniband device-node "No such file"
check "a low memlock limit" memlock
check "lists of inline data, with librxe" inline_data rxe
check "lists of inline data, with our provider" inline_data skiff
check "the wrong GID index" wrong_gid
check "offloads off" offloads_off
check "a firewall here, on the way out" firewalled a output "this host's firewall"
check "a firewall here, on the way in" firewalled a input "4791 is dropped"
check "a firewall at the peer" firewalled b input "4791 is dropped"
check "a firewall at the peer that rejects" rejected
check "a peer that accepts UDP checksums, while we send none" accepts_checksums
check "a peer that ignores packets with a UDP checksum" refuses_checksums "${IP4[b]}"
check "a smaller MTU at the peer" black_hole
check "no link at the peer" no_link_there
