#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The units, on a machine that systemd has booted with the files of boot/.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

cmp -s "$HERE/boot/skiff.conf" /etc/skiff.conf || skip "needs the rig's systemd machine"

readonly SWITCH=198.18.0.9

# has DEVICE ATTRIBUTE VALUE
has()
{
	[[ $(cat "/sys/class/infiniband/$1/$2" 2>/dev/null) == "$3" ]]
}

logged()
{
	[[ $(journalctl -q -o cat -t "$1") == *"$2"* ]]
}

cable_is()
{
	[[ $(skiffctl show fabric --json) =~ \"cable\":\ ?\"$1\" ]]
}

add_nic()
{
	ip link add "$@" type dummy
}

at_boot()
{
	wait_for has first udp_checksum 0
	expect_eq "$(<"/sys/class/net/$(</sys/class/infiniband/first/parent)/address")" \
		52:54:00:00:00:01 "the first NIC's address"
	wait_for has second parent wire2
	has second udp_checksum 1
	wait_for logged skiff-links '/etc/skiff.conf:3: "netdev" needs'
	not device_exists broken
}

late_address()
{
	wait_for logged skiff-links 'its NIC wire2 has no usable IPv4 address'
	wait_for logged skiff-switch "cannot listen on $SWITCH"
	ip link set wire2 up
	ip address add $SWITCH/24 dev wire2
	wait_for cable_is switch
	[[ $(skiffctl show fabric) == *"timeout_s: 600"* ]]
	not pgrep -u root -x skiff-switch
}

late_nic()
{
	not device_exists late
	add_nic late0
	wait_for has late parent late0
	ip link delete late0
	add_nic late0
	defer ip link delete late0
	wait_for has late parent late0
}

renamed_nic()
{
	add_nic early0
	udevadm wait /sys/class/net/early0
	ip link set early0 name late0
	wait_for has late parent late0
	ip link set late0 name later0
	defer ip link delete later0
	has late parent later0
}

# udev is going to call this NIC other0, and the service starts while it is still late0.
passing_name()
{
	udevadm control --stop-exec-queue
	defer udevadm control --start-exec-queue
	add_nic late0 address 02:00:00:00:00:07
	systemctl restart skiff-links
	not device_exists late
	udevadm control --start-exec-queue
	wait_for has plugged parent other0
	defer ip link delete other0
	not device_exists late
}

comes_back()
{
	echo 0 >/sys/class/infiniband/second/udp_checksum
	rdma link delete first
	wait_for has first udp_checksum 0
	has second udp_checksum 0
}

stopped()
{
	systemctl stop skiff-links
	device_exists first
	systemctl start skiff-links
	has second udp_checksum 1
}

# What rdma_rename did to a device on a PCI NIC before rdma-core 53.
old_udev_keeps_name()
{
	local program=/usr/lib/udev/rdma_rename

	cat >"$TMP/rdma_rename" <<-END
		#!/bin/sh
		rdma dev set "\$1" name "\${3:-rocep0s9}" && echo "\${3:-rocep0s9}" | tee -a $TMP/names
	END
	chmod +x "$TMP/rdma_rename"
	mount --bind "$TMP/rdma_rename" $program
	defer umount $program
	add_nic named0
	defer ip link delete named0
	rdma link add chosen type skiff netdev named0
	udevadm settle
	has chosen parent named0
	expect_eq "$(<"$TMP/names")" $'rocep0s9\nchosen' "its names"
}

check "links are there after the boot, despite a wrong line" at_boot
check "the switch and a port wait for their address" late_address
check "a NIC that comes late, goes and comes again" late_nic
check "a NIC that is renamed" renamed_nic
check "a name that udev is about to change does not count" passing_name
check "a link keeps its name through an old udev rule" old_udev_keeps_name
check "a deleted link comes back, and the others are left alone" comes_back
check "links outlast the service, which sets them again as it starts" stopped
