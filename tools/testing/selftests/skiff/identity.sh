#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a device tells monitoring and discovery tools about itself.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

readonly CLASS=/sys/class/infiniband

# same_count HOST FILE COUNTER [DIVISOR]: and it is not zero.
same_count()
{
	local count

	count=$(port_attribute "$1" "counters/$2")
	expect_ge "$count" 1 "$2"
	expect_eq "$count" $(($(counter "$1" "$3") / ${4:-1})) "$2"
}

port_counters()
{
	local file

	two_hosts
	for file in "$CLASS/${DEV[a]}"/ports/1/counters/*; do
		expect_eq "$(<"$file")" 0 "${file##*/} at first"
	done

	"$HERE/verbs/verbs-test" -a "$(end_of a)" -b "$(end_of b)" multicast.reaches_every_member_once
	same_count a multicast_xmit_packets tx_multicast
	same_count b multicast_rcv_packets rx_multicast
	transfer a b -s 5000
	same_count a port_xmit_packets tx_packets
	same_count a port_xmit_data tx_bytes 4
	same_count b port_rcv_packets rx_packets
	same_count b port_rcv_data rx_bytes 4
	expect_eq "$(port_attribute a counters/unicast_xmit_packets)" \
		$(($(counter a tx_packets) - $(counter a tx_multicast))) "unicast packets sent"
	expect_eq "$(port_attribute b counters/unicast_rcv_packets)" \
		$(($(counter b rx_packets) - $(counter b rx_multicast))) "unicast packets received"

	ip_on a link set "${NIC[a]}" down
	wait_for port_is a DOWN
	expect_eq "$(port_attribute a counters/link_downed)" 1 link_downed
}

# describes_itself TYPE
describes_itself()
{
	two_nics
	add_link a "$1"
	expect_eq "$(<"$CLASS/${DEV[a]}/hca_type")" "$1" hca_type
	expect_eq "$(<"$CLASS/${DEV[a]}/board_id")" skiff board_id
	expect_eq "$(<"$CLASS/${DEV[a]}/fw_ver")" 0.0.0 fw_ver
	says 'fw_ver:\s+0\.0\.0\s.*vendor_id:\s+0x2736b\s.*board_id:\s+skiff\s' \
		ibv_devinfo -d "${DEV[a]}"
}

# on_real_nic TYPE: host a is the machine, with its first NIC that has a device.
on_real_nic()
{
	local -a devices

	mapfile -t devices < <(compgen -G '/sys/class/net/*/device')
	((${#devices[@]})) || skip "no NIC has a device"
	NS[a]=
	NIC[a]=$(basename "${devices[0]%/device}")
	add_link a "$1"
}

# leads_to_nic TYPE
leads_to_nic()
{
	local device parent

	on_real_nic "$1"
	device=$(realpath "/sys/class/net/${NIC[a]}/device")
	expect_eq "$(realpath "$CLASS/${DEV[a]}/device")" "$device" "the device"

	parent=$(realpath "$CLASS/${DEV[a]}/../..")
	if [[ $1 == skiff_ib ]]; then
		expect_eq "$parent" /sys/devices/skiff "the parent"
	elif [[ $device == /sys/devices/pci* ]]; then
		expect_eq "$(realpath "$parent/subsystem")" /sys/bus/pci "the parent's bus"
		[[ $device == "$parent"* ]] || fail "$parent is not above $device"
	fi
}

has_no_device()
{
	two_nics
	add_link a
	not test -L "$CLASS/${DEV[a]}/device"
}

# smc_sees TYPE: the IDs of a PCI parent, or zeros, but no other memory.
smc_sees()
{
	local parent ids="0x0000 0x0000"

	need python3
	load_module smc
	on_real_nic "$1"
	parent=$(realpath "$CLASS/${DEV[a]}/../..")
	[[ ! -e $parent/vendor ]] || ids="$(<"$parent/vendor") $(<"$parent/device")"
	expect_eq "$(python3 -I "$HERE/lib/smc_ids.py" "${DEV[a]}")" "$ids" "vendor and device"
}

nic_without_speed()
{
	load_module dummy numdummies=0
	add_host a
	NIC[a]=speedless
	ip_on a link add speedless up type dummy
	add_link a
	says '^2.5 Gb/sec' port_attribute a rate
	on a ibv_devinfo -d "${DEV[a]}"
	kernel_is_quiet
	not grep speedless.*speed "$KERNEL_LOG"
}

nic_with_speed()
{
	two_nics
	add_link a
	says '^10 Gb/sec' port_attribute a rate
}

need_skiff
need ibv_devinfo
load_driver
check "a RoCE port has InfiniBand's counters" port_counters
for type in skiff skiff_ib; do
	check "$type: type, board, firmware and vendor" describes_itself "$type"
	check "$type: device leads to the NIC's" leads_to_nic "$type"
	check "$type: SMC reads only PCI IDs from the parent" smc_sees "$type"
done
check "a virtual NIC has no device to lead to" has_no_device
check "a NIC without a speed is queried silently" nic_without_speed
check "the port reports its NIC's speed" nic_with_speed
