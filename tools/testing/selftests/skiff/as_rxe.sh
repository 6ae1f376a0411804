#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# skiff-as-rxe, and what scripts that were written for rxe expect of it.
#
# The other tests need the real rxe. So this one installs the module in a small module
# tree of its own, beside the real one, and points modprobe and the kernel at that.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly TOP=$HERE/../../../.. TREE=$TMP/tree PORT=4791
readonly AS_RXE=$TOP/drivers/infiniband/sw/skiff-as-rxe/rdma_rxe.ko

# in_tree TARGET: of the top Makefile.
in_tree()
{
	make -s -C "$TOP" DESTDIR="$TREE" "$1"
	depmod -b "$TREE"
}

tree_modprobe()
{
	modprobe -d "$TREE" "$@"
}

unload_both()
{
	! module_loaded rdma_rxe || rmmod rdma_rxe
	! module_loaded rdma_skiff || rmmod rdma_skiff
}

make_tree()
{
	local modules file

	modules=$TREE/lib/modules/$(uname -r)
	mkdir -p "$modules/kernel"
	touch "$modules"/modules.{order,builtin,builtin.modinfo}
	for file in $(modprobe -aD rdma_rxe rdma_skiff | awk '$1 == "insmod" { print $2 }'); do
		ln -sf "$file" "$modules/kernel"
	done
	in_tree install-as-rxe

	cat >"$TMP/modprobe" <<-END
	#!/bin/sh
	case \$3 in rdma-link-rxe | rdma_skiff) set -- -d $TREE "\$@" ;; esac
	exec $(</proc/sys/kernel/modprobe) "\$@"
	END
	chmod +x "$TMP/modprobe"
	defer write_to /proc/sys/kernel/modprobe "$(</proc/sys/kernel/modprobe)"
	write_to /proc/sys/kernel/modprobe "$TMP/modprobe"
}

# add HOST [TYPE]: unlike add_link, this leaves it to the kernel to load modules.
add()
{
	DEV[$1]=$TAG$1
	on "$1" rdma link add "${DEV[$1]}" type "${2:-rxe}" netdev "${NIC[$1]}"
	defer delete_link "$1" "${DEV[$1]}"
}

is_skiff()
{
	[[ -e /sys/class/infiniband/${DEV[$1]}/skiff_abi ]]
}

# holds_port HOST -4|-6
holds_port()
{
	[[ $(on "$1" ss -Huln "$2" "sport = :$PORT") == *:$PORT* ]]
}

# QEMU's migration helper loads nothing, finds the NIC in "rdma link", and only unloads.
link_loads_modules()
{
	unload_both
	two_nics
	add a
	add b
	is_skiff a
	wait_ready a b
	says "^link ${DEV[a]}/1 state ACTIVE .* netdev ${NIC[a]} *$" on a rdma link show "${DEV[a]}/1"
	talk a b
	tree_modprobe -r rdma_rxe
	not module_loaded rdma_rxe
	not device_exists "${DEV[a]}"
	not device_exists "${DEV[b]}"
	not holds_port a -4
}

# other_link_stays TYPE: which link comes first, and so whether the pin meets a loaded module.
other_link_stays()
{
	two_nics
	[[ $1 == rxe ]] || add b skiff
	tree_modprobe rdma_rxe
	add a
	[[ $1 == skiff ]] || add b skiff
	wait_ready a b
	transfer a b -s 5000
	expect_eq "$(</sys/module/rdma_rxe/refcnt)" 0 "references to rdma_rxe"
	refused 'in use' rmmod rdma_skiff

	tree_modprobe -r rdma_rxe
	not module_loaded rdma_rxe
	not device_exists "${DEV[a]}"
	add a skiff
	wait_ready a b
	transfer a b -s 5000
}

unloads_under_traffic()
{
	two_nics
	add a
	add b skiff
	wait_ready a b
	serve b rping -s -a "${IP4[b]}" -p 18601
	wait_for cm_listening b 18601
	spawn a rping -c -a "${IP4[b]}" -p 18601
	wait_for counter_reaches a rx_packets 100
	tree_modprobe -r rdma_rxe
	not device_exists "${DEV[a]}"
	port_is b ACTIVE
}

# blktests does this around each test. It names a link after its NIC, makes an SRP
# target's port from the first GID, and waits for a reference count of 0 to unload.
repeated_cycles()
{
	local round

	NS[a]=
	add_host b
	join_hosts
	DEV[a]=${NIC[a]}_rxe
	for round in 1 2; do
		tree_modprobe rdma_rxe
		rdma link add "${DEV[a]}" type rxe netdev "${NIC[a]}"
		refused 'File exists' rdma link add "${TAG}x" type rxe netdev "${NIC[a]}"
		says '^fe80:' port_attribute a gids/0
		expect_eq "$(port_attribute a link_layer)" Ethernet "link layer"
		wait_ready a
		cm_ping a a
		rdma link del "${DEV[a]}"
		expect_eq "$(</sys/module/rdma_rxe/refcnt)" 0 "references in round $round"
		tree_modprobe -r rdma_rxe
	done
}

# The kernel's selftests/rdma expect this and the next, each without waiting.
port_follows_links()
{
	local family families=(-4)

	! have_ipv6 || families+=(-6)
	two_nics
	add a
	ip_on a link add "${TAG}x" type veth peer "${TAG}y"
	on a rdma link add "${TAG}x" type rxe netdev "${TAG}x"
	on a rdma link del "${DEV[a]}"
	for family in "${families[@]}"; do
		holds_port a "$family"
	done
	on a rdma link del "${TAG}x"
	for family in "${families[@]}"; do
		not holds_port a "$family"
	done
}

link_goes_with_nic()
{
	two_nics
	add a
	ip_on a link delete "${NIC[a]}"
	refused . on a rdma link show "${DEV[a]}"
	not holds_port a -4
}

data_counters_agree()
{
	[[ $(port_attribute a counters/port_xmit_data) == \
	   "$(port_attribute a counters/port_rcv_data)" ]]
}

# rdma_cm on Linux 6.12 binds to a RoCE port only through an Ethernet interface.
link_on_tun()
{
	load_module tun
	add_host a
	NIC[a]=${TAG}t
	IP4[a]=198.18.0.1
	ip_on a tuntap add mode tun "${NIC[a]}"
	ip_on a address add "${IP4[a]}/24" dev "${NIC[a]}"
	ip_on a link set "${NIC[a]}" up
	add a
	wait_for has_gid a
	holds_port a -4
}

loopback_is_counted()
{
	two_nics
	add a
	wait_ready a
	cm_ping a a
	expect_ge "$(port_attribute a counters/port_xmit_data)" 7500 "words sent"
	wait_for data_counters_agree
}

doctor_does_not_blame_rxe()
{
	need skiffctl python3
	tree_modprobe rdma_rxe
	add_host a
	hold_udp_port a "$PORT"
	wait_for holds_port a -4
	refused "$PORT is held by the kernel or another user" \
		on a setpriv --reuid 65534 --regid 65534 --clear-groups skiffctl doctor
}

needs_skiff()
{
	unload_both
	write_to /proc/sys/kernel/modprobe /bin/false
	defer write_to /proc/sys/kernel/modprobe "$TMP/modprobe"
	refused . insmod "$AS_RXE"
	not module_loaded rdma_rxe
}

# The real rxe must be pinned again, although the last rdma_rxe was not.
removal_restores_rxe()
{
	two_nics
	add b skiff
	tree_modprobe rdma_rxe
	tree_modprobe -r rdma_rxe
	in_tree uninstall-as-rxe

	NS[r]=
	add_cable r a
	add r
	not is_skiff r
	delete_link r "${DEV[r]}"
	refused 'in use' rmmod rdma_rxe
}

need_skiff
need make depmod rping
[[ -e $AS_RXE ]] || skip 'the module was not built: run "make as-rxe" in a checkout'
modinfo -n rdma_rxe &>/dev/null || skip "this kernel has no rxe"
[[ $(modinfo -F description rdma_rxe) != *skiff* ]] || skip "skiff-as-rxe hides the real rxe"
! module_loaded rdma_rxe || skip "rdma_rxe is in use, and this test unloads it"
! module_loaded rdma_skiff || skip "rdma_skiff is in use, and this test unloads it"
load_module rdma_ucm
make_tree
defer unload_both

check "type rxe loads both modules, and modprobe -r removes its links" link_loads_modules
for first in skiff rxe; do
	check "a link of type $first comes first, and skiff's outlasts modprobe -r" \
		other_link_stays "$first"
done
check "it unloads under traffic" unloads_under_traffic
check "load, add, delete and unload, repeatedly" repeated_cycles
check "the UDP port is held from the first link to the last" port_follows_links
check "a link goes with its NIC" link_goes_with_nic
check "a TUN device can have a link" link_on_tun
check "a link counts as received what it sends to itself" loopback_is_counted
check "doctor does not blame it for another holder of the port" doctor_does_not_blame_rxe
check "it does not load without rdma_skiff" needs_skiff
check "uninstalling it restores rxe" removal_restores_rxe
