#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A machine that can free memory only by sending it to another.

OWN_MOUNTS=1
DISK_MIB=256
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nvme.sh
source "$HERE/lib/nvme.sh"

readonly HUGE_PAGES=/proc/sys/vm/nr_hugepages
readonly SPARE_MIB=40 HOG_MIB=128

passes=$((1 + LENGTH))

# meminfo NAME: in KiB.
meminfo()
{
	awk -v name="$1:" '$1 == name { print $2 }' /proc/meminfo
}

# vmstat NAME
vmstat()
{
	awk -v name="$1" '$1 == name { print $2 }' /proc/vmstat
}

# take_huge_pages KIB: succeeds once there is none to take. Pages that the CPUs
# have cached count as available only after compaction has drained them.
take_huge_pages()
{
	local count

	echo 1 >/proc/sys/vm/compact_memory
	count=$((($(meminfo MemAvailable) - SPARE_MIB * 1024) / $1))
	((count > 0)) || return 0
	echo $(($(<$HUGE_PAGES) + count)) >$HUGE_PAGES
	return 1
}

# Huge pages take the rest of the memory out of use, far sooner than a hog could fill it.
squeeze()
{
	local before size

	[[ -e $HUGE_PAGES ]] || skip "this kernel has no huge pages"
	before=$(<$HUGE_PAGES)
	defer write_to $HUGE_PAGES "$before"
	size=$(meminfo Hugepagesize)
	echo 3 >/proc/sys/vm/drop_caches
	wait_for take_huge_pages "$size"
}

# hog [FILE]: it needs more than there is, and what does not fit goes out and comes back.
hog()
{
	local kills scans excess=$((32 << 20))

	squeeze
	note "$(($(meminfo MemAvailable) >> 10)) MiB available"
	kills=$(vmstat oom_kill)
	scans=$(vmstat pgscan_kswapd)
	DEADLINE=$((2 * passes * DEADLINE)) rises a tx_bytes $excess rises a rx_bytes $excess \
		on a "$HERE/programs/hog" $HOG_MIB $passes "$@"
	note "$(($(counter a tx_bytes) >> 20)) MiB sent so far, $(($(counter a rx_bytes) >> 20)) received"
	expect_ge "$(vmstat pgscan_kswapd)" $((scans + 1)) "pages that reclaim has scanned"
	expect_eq "$(vmstat oom_kill)" "$kills" "processes killed for memory"
	expect_eq "$(counter a tx_no_memory)" 0 "packets not sent for want of memory"
}

# The target posts each reply behind the READs of all the commands that it has by then.
# Reclaim submits the whole hog at once, which a slow guest cannot read within NVMe's
# time-out. So only 1 MiB is in flight, and the rest waits in the block layer.
swap_on_nvme()
{
	need mkswap swapon
	! grep -qa __asan_report "$(modinfo -n rdma_skiff)" ||
		skip "under KASAN, slabs grow into the memory reserves while pages are swapped out"
	connect_nvme rdma --queue-size 16 --nr-io-queues 1
	write_to "/sys/block/${DISK##*/}/queue/max_sectors_kb" 64
	mkswap -q "$DISK"
	swapon "$DISK"
	defer swapoff "$DISK"
	hog
	expect_eq "$(counter a qp_errors)" 0 "connections lost"
}

nfs_writeback()
{
	local errors

	mount_nfs 4.2 rdma
	errors=$(counter a qp_errors)
	hog "$MOUNT/file"
	expect_eq "$(counter a qp_errors)" "$errors" "connections lost"
}

need_skiff
need_nfs
need_nvme rdma
two_machines
at b start_nvme_target rdma
at b start_nfs_server
check "swap on NVMe-oF" swap_on_nvme
check "NFS writeback" nfs_writeback
