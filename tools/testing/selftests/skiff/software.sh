#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# QEMU's migration, MPICH and Gloo, between two hosts. Each compares its data, and the
# counters show that the data went through the device.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly NODE=$HERE/lib/node PORT=18604 RAM=$((8 << 20))

# start_qemu HOST OPTION...: a machine that has nothing but memory.
start_qemu()
{
	rm -f "$TMP/$1.in"
	mkfifo "$TMP/$1.in"
	: >"$TMP/$1.out"
	spawn "$1" qemu-system-x86_64 -machine none -m "${RAM}B" -nodefaults -display none \
		-monitor "pipe:$TMP/$1" "${@:2}"
	wait_for grep -q '(qemu)' "$TMP/$1.out"
}

# monitor HOST COMMAND...: opening for reading too never blocks, even if QEMU has died.
monitor()
{
	printf '%s\n' "${@:2}" 1<>"$TMP/$1.in"
}

has_migrated()
{
	! grep -iE 'status:\s+failed' "$TMP/$1.out" || fail "the migration failed on $1"
	grep -qiE 'status:\s+completed' "$TMP/$1.out" && return
	monitor "$1" 'info migrate'
	return 1
}

# migrate on|off: whether all memory is registered at the start, or each chunk as it is sent.
migrate()
{
	local uri=rdma:${IP4[b]}:$PORT destination

	need qemu-system-x86_64
	head -c $RAM /dev/urandom >"$TMP/sent"
	rm -f "$TMP/received"
	start_qemu b -incoming "$uri"
	destination=$!
	wait_for cm_listening b $PORT
	start_qemu a -device "loader,file=$TMP/sent,addr=0,force-raw=on"
	monitor a "migrate_set_capability rdma-pin-all $1" "migrate -d $uri"
	wait_for has_migrated a
	wait_for has_migrated b
	monitor b "pmemsave 0 $RAM \"$TMP/received\"" quit
	wait "$destination"
	cmp "$TMP/sent" "$TMP/received"
}

mpich()
{
	local output

	need mpiexec.mpich
	[[ -x $HERE/programs/mpich_job ]] || skip "mpich_job was not built: there was no mpicc.mpich"
	output=$(ONE_SIDED=1 on a "$NODE" a mpiexec.mpich -hosts a,b -n 2 -iface "${NIC[a]}" \
		-launcher rsh -launcher-exec "$NODE" "$HERE/programs/mpich_job")
	echo "$output"
	expect_eq "$(grep -c 'of 2 is right' <<<"$output")" 2 "ranks that finished"
}

gloo()
{
	local job=$HERE/programs/gloo_job

	[[ -x $job ]] || skip "gloo_job was not built: Gloo's headers were not installed"
	mkdir "$TMP/store"
	with_device serve b "$job" -g 1 "$TMP/store"
	with_device on a "$job" -g 0 "$TMP/store"
	server_succeeds
}

two_hosts
export NODE_a="${NS[a]} ${DEV[a]}" NODE_b="${NS[b]} ${DEV[b]}" TMPDIR=$TMP
check "QEMU migrates a machine's memory" rises a tx_bytes $RAM migrate off
check "QEMU migrates it with rdma-pin-all" rises a tx_bytes $RAM migrate on
check "MPICH over UCX" rises a tx_bytes 1000000 mpich
check "Gloo's collectives" rises a tx_bytes 2000000 gloo
