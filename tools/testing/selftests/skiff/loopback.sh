#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Traffic within one device, which makes no packets unless it is told to.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

readonly MEBIBYTE=1048576

# one_host TYPE: b is another name for a.
one_host()
{
	DRIVER=$1 two_hosts 4200
	NS[b]=${NS[a]} DEV[b]=${DEV[a]} IP4[b]=${IP4[a]}
}

looped_bytes()
{
	on a cat /sys/class/net/lo/statistics/tx_bytes
}

# Prints how many bytes the loopback interface carried for 2 MiB, and what the port counted.
measure()
{
	local before name
	local -A counted=()

	before=$(looped_bytes)
	for name in {tx,rx}_{bytes,packets}; do
		counted[$name]=$(counter a "$name")
	done
	transfer a b -o write -s "$MEBIBYTE"
	echo $(($(looped_bytes) - before))
	for name in {tx,rx}_{bytes,packets}; do
		echo $(($(counter a "$name") - counted[$name]))
	done
}

# setting TYPE
setting()
{
	local -a direct wire
	local least

	one_host "$1"
	says 'loopback: +direct' skiffctl set "${DEV[a]}"
	mapfile -t direct < <(measure)
	# 512 packets with a BTH and an ICRC, two RETHs, and ACKs of 20 bytes; and any probes.
	least=$((2 * MEBIBYTE + 512 * 16 + 32 + (direct[2] - 512) * 20))
	expect_ge "${direct[1]}" "$least" tx_bytes
	expect_ge $((least + 4200 * $(counter a retransmits))) "${direct[1]}" "room over tx_bytes"
	skiffctl set "${DEV[a]}" loopback wire
	says '"loopback": ?"wire"' skiffctl set "${DEV[a]}" --json
	mapfile -t wire < <(measure)

	expect_ge 65536 "${direct[0]}" "room for the test's own talk, over what was on the wire"
	expect_ge "${wire[0]}" $((2 * MEBIBYTE)) "bytes on the wire"
	expect_eq "${direct[*]:3}" "${direct[*]:1:2}" "what was received"
}

refusals()
{
	one_host skiff
	refused 'takes direct or wire' skiffctl set "${DEV[a]}" loopback on
	refused 'no setting "speed"' skiffctl set "${DEV[a]}" speed 1
	refused 'a skiff link has no setting tls' skiffctl set "${DEV[a]}" tls on
	refused 'no such RDMA device' skiffctl set absent loopback wire
	refused 'Permission denied' setpriv --reuid 65534 skiffctl set "${DEV[a]}" loopback wire
	refused 'Invalid argument' tee "/sys/class/infiniband/${DEV[a]}/loopback" <<<1
}

keep_switching()
{
	while true; do
		write_to "/sys/class/infiniband/${DEV[a]}/loopback" wire
		sleep 0.05
		write_to "/sys/class/infiniband/${DEV[a]}/loopback" direct
		sleep 0.05
	done
}

switched_under_load()
{
	keep_switching &
	defer stop $!
	stress faults.mixed
}

need_skiff
need skiffctl
check "RoCE makes packets only on the wire" setting skiff
check "skiff_tcp makes packets only on the wire" setting skiff_tcp
check "wrong settings are refused" refusals

one_host "$DRIVER"
check "a payload is copied once" stress local.one_copy
check "source and target may overlap" stress local.overlapping_ranges
check "copies in opposite directions do not deadlock" stress local.crossed_copies
check "the setting changes under load" switched_under_load
