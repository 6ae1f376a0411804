#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# NFS over RDMA, on one machine or between two.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"

# Inline, just past the inline limits, in chunks, and more than one RPC.
readonly SIZES=(1 3 700 1021 4095 4097 8191 65537 1048579)

server_checksums()
{
	(cd "$EXPORT/$1" && md5sum -- *)
}

# same_everywhere DIRECTORY VERSION: on the server, and read through a new mount.
same_everywhere()
{
	unmount_nfs
	mount_nfs "$2" rdma
	diff -r "$TMP/$1" "$MOUNT/$1"
	expect_eq "$(at b server_checksums "$1")" "$(cd "$TMP/$1" && md5sum -- *)" "files"
}

odd_sizes()
{
	local size dir=odd$1

	mount_nfs "$1" rdma
	mkdir "$TMP/$dir"
	for size in "${SIZES[@]}"; do
		head -c "$size" /dev/urandom >"$TMP/$dir/$size"
	done
	rises a tx_bytes 1100000 cp -r "$TMP/$dir" "$MOUNT"
	rises a rx_bytes 1100000 same_everywhere "$dir" "$1"
}

# Odd blocks start anywhere in a page, in the file and in the server's memory.
direct()
{
	local block dir=direct$1

	mount_nfs "$1" rdma
	mkdir "$TMP/$dir" "$MOUNT/$dir"
	for block in 511 4096 12289 300001; do
		head -c $((5 * block + 7)) /dev/urandom >"$TMP/$dir/$block"
		dd if="$TMP/$dir/$block" of="$MOUNT/$dir/$block" bs="$block" oflag=direct
		dd if="$MOUNT/$dir/$block" bs="$block" iflag=direct | cmp - "$TMP/$dir/$block"
	done
	same_everywhere "$dir" "$1"
}

# Its reply does not fit inline.
long_directory()
{
	local dir names

	mount_nfs "$1" rdma
	dir=$MOUNT/long$1
	mkdir "$dir"
	names=$(printf '%0200d\n' {1..60})
	(cd "$dir" && xargs touch <<<"$names")
	unmount_nfs
	mount_nfs "$1" rdma
	expect_eq "$(ls "$dir")" "$names" "names"
}

# copy_until_told DIRECTORY: write and read back new data, and count the rounds.
copy_until_told()
{
	until [[ -e $TMP/stop ]]; do
		head -c 1500001 /dev/urandom >"$TMP/$1/file"
		dd if="$TMP/$1/file" of="$MOUNT/$1/file" bs=200000 oflag=direct conv=notrunc
		dd if="$MOUNT/$1/file" bs=200000 iflag=direct | cmp - "$TMP/$1/file"
		echo >>"$TMP/rounds"
	done
}

rounds_exceed()
{
	(($(wc -l <"$TMP/rounds") > $1))
}

# svcrdma neither answers nor frees a connection request that comes after its threads have
# ended and before its listener is closed. So the client is held back for that moment.
restart_nfsd()
{
	on a tc qdisc add dev "${NIC[a]}" root plug limit 10000000
	at b stop_nfsd
	on a tc qdisc delete dev "${NIC[a]}" root
	at b start_nfsd
}

server_restart()
{
	local dir=restart$1 restarts=1 load

	need tc
	! soaking || restarts=$((2 * LENGTH))
	mount_nfs "$1" rdma
	mkdir "$TMP/$dir" "$MOUNT/$dir"
	rm -f "$TMP/stop"
	: >"$TMP/rounds"
	copy_until_told "$dir" &
	load=$!
	defer stop "$load"

	wait_for rounds_exceed 0
	while ((restarts--)); do
		restart_nfsd
		wait_for rounds_exceed $(($(wc -l <"$TMP/rounds") + 1))
	done
	touch "$TMP/stop"
	wait "$load"
	same_everywhere "$dir" "$1"
}

need_nfs
server_and_client
at b start_nfs_server
for version in 3 4.2; do
	check "v$version: odd sizes, and a remount" odd_sizes "$version"
	check "v$version: O_DIRECT" direct "$version"
	check "v$version: a long directory" long_directory "$version"
	check "v$version: the server restarts under load" server_restart "$version"
done
