#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# NFS over RDMA on IPoIB addresses.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"

writes_and_reads()
{
	head -c 2100001 /dev/urandom >"$TMP/file"
	mount_nfs 4.2 rdma
	cp "$TMP/file" "$MOUNT"
	unmount_nfs
	cmp "$TMP/file" "$EXPORT/file"
	mount_nfs 4.2 rdma
	rises a rx_bytes 2100001 cmp "$TMP/file" "$MOUNT/file"
}

need_nfs
load_fabric_modules
NS[b]=
add_host a
add_cable a b
add_addresses a 1
add_addresses b 2
add_link a skiff_ib
add_link b skiff_ib
connect_pair
start_sm a
wait_state ACTIVE a b
add_ipoib a 1
add_ipoib b 2 "${TAG}ib"

IP4=([a]=198.19.0.1 [b]=198.19.0.2)
wait_for answers a "${IP4[b]}"
start_nfs_server
check "a file is written and read back" writes_and_reads
