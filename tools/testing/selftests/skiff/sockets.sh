#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Socket interfaces on top of RDMA: rdma-core's rsockets, and the kernel's RDS.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly PORT=18603

# stream PROGRAM [OPTION...]: "-T v" compares the data.
stream()
{
	local options=(-p "$PORT" -S 100001 -C 5 -I 2 -T v "${@:2}")

	need "$1"
	serve b "$1" -b "${IP4[b]}" "${options[@]}"
	wait_for cm_listening b $PORT
	rises a tx_bytes 1000000 on a "$1" -s "${IP4[b]}" "${options[@]}"
	server_succeeds
}

copy_file()
{
	need rcopy
	head -c 1000003 /dev/urandom >"$TMP/original"
	serve b rcopy -p $PORT
	wait_for cm_listening b $PORT
	rises a tx_bytes 1000003 on a rcopy "$TMP/original" "${IP4[b]}:$TMP/copy" -p $PORT
	cmp "$TMP/original" "$TMP/copy"
}

rds_is_disconnected()
{
	[[ $(rdma resource show qp link "${DEV[r]}/1") != *"type RC"* &&
		$(rdma resource show cm_id) != *"${DEV[r]}/1"* ]]
}

# RDS keeps its connections for ever, and corrupts a list if rds_rdma is unloaded while one
# is open: rds_ib_exit() does not wait for them to close. So break them for good first.
disconnect_rds()
{
	ip address flush dev "${NIC[r]}"
	skiffctl inject "${DEV[r]}" qp-error >/dev/null
	wait_for rds_is_disconnected
}

# RDS over RDMA serves only the initial namespace, so both ends share a device there.
rds()
{
	local other=198.18.1.2

	need_skiff
	need python3 skiffctl
	NS[r]=
	add_host c
	add_cable r c
	add_addresses r 1 1
	ip address add $other/24 dev "${NIC[r]}"
	LOOPBACK=wire link_hosts r
	load_module rds_rdma
	defer disconnect_rds
	wait_for has_gid r $other
	rises r tx_bytes 800000 on r python3 "$HERE/lib/rds.py" "${IP4[r]}" $other
}

two_hosts
check "rsockets: rstream, blocking" stream rstream -T b
# With "-T a", rstream fails whenever the peer's hang-up arrives together with its last data.
check "rsockets: rstream, non-blocking" stream rstream -T n
check "rsockets: riostream" stream riostream -T b
check "rsockets: rcopy" copy_file
check "RDS" rds
