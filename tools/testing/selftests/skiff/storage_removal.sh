#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A device is removed from beneath mounted NFS and connected NVMe, under load.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nvme.sh
source "$HERE/lib/nvme.sh"

is_busy()
{
	wait_for counter_reaches "$1" rx_packets $(($(counter "$1" rx_packets) + 500))
}

replace_link()
{
	timed delete_link "$1" "${DEV[$1]}"
	on "$1" rdma link add "${DEV[$1]}" type "$DRIVER" netdev "${NIC[$1]}"
	wait_ready "$1"
}

# Fails if a request does, and ends the case if the data is wrong.
copy_there_and_back()
{
	head -c 500001 /dev/urandom >"$TMP/file"
	dd if="$TMP/file" of="$MOUNT/file" bs=100000 oflag=direct conv=notrunc || return
	dd if="$MOUNT/file" of="$TMP/copy" bs=100000 iflag=direct || return
	cmp "$TMP/file" "$TMP/copy" || fail "NFS gave back other data"
}

# copy_until_told HOST: that host will lose its link. The client reconnects at once, and
# if its own device goes meanwhile, may fail requests with EINVAL or EIO.
copy_until_told()
{
	local known="^dd: .*$MOUNT/file.*: (Invalid argument|Input/output error)$" error

	until [[ -e $TMP/stop ]]; do
		copy_there_and_back 2>"$TMP/errors" && continue
		error=$(grep '^dd: ' "$TMP/errors")
		[[ $1 == a && $error =~ $known ]] || fail "$error"
		xfail "the NFS client failed a request as its device went: ${error##*: }"
	done
}

# A hard mount waits for the new link.
beneath_nfs()
{
	local load

	mount_nfs 4.2 rdma
	rm -f "$TMP/stop"
	copy_until_told "$1" &
	load=$!
	defer stop "$load"
	is_busy "$1"
	replace_link "$1"
	is_busy "$1"
	touch "$TMP/stop"
	wait "$load"
	copy_there_and_back
}

read_until_it_fails()
{
	while dd if="$DISK" of=/dev/null bs=256k iflag=direct 2>/dev/null; do
		:
	done
}

has_ended()
{
	! kill -0 "$1" 2>/dev/null
}

# The controller goes with the device: its user gets an error, and connects again.
beneath_nvme()
{
	local load

	need_nvme rdma
	client_in_initial_namespace
	start_nvme_target rdma
	connect_nvme rdma
	disk_holds_data
	read_until_it_fails &
	load=$!
	defer stop "$load"
	is_busy b
	replace_link b
	wait_for has_ended "$load"
	# The target does not listen on the new device by itself.
	restart_nvme_port
	connect_nvme rdma
	disk_still_holds_data
}

need_skiff
need_nfs
server_and_client
check "beneath connected NVMe" beneath_nvme
start_nfs_server
check "beneath an NFS client" beneath_nfs a
check "beneath an NFS server" beneath_nfs b
