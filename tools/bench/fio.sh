# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# NFS and NVMe-oF throughput from host a to storage in the memory of host b, by fio.

DISK_MIB=32
# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nvme.sh
source "$HERE/lib/nvme.sh"

need_storage()
{
	need fio
	need_nfs
	need_nvme rdma
	need_nvme tcp
}

# rate FILE MODE SIZE DEPTH: in MB/s. Fields 7 and 48 are the KiB/s read and written.
rate()
{
	on a fio --name=bench --filename="$1" --size="${DISK_MIB}M" --direct=1 --ioengine=libaio \
		--rw="$2" --bs="$3" --iodepth="$4" --time_based --runtime="$RUNTIME" --minimal |
		awk -F ';' '{ printf "%.1f", ($7 + $48) * 1024 / 1e6 }'
}

# throughput NAME FILE
throughput()
{
	local shape mode size depth row

	dd if=/dev/zero of="$2" bs=1M count="$DISK_MIB" oflag=direct
	for shape in "write 1048576 4" "read 1048576 4" "randwrite 4096 16" "randread 4096 16"; do
		read -r mode size depth <<<"$shape"
		row="$1 ${mode#rand} $(size_name "$size") x $depth"
		! wanted "$row" || timed "$row" rate "$2" "$mode" "$size" "$depth"
	done
}

transport()
{
	[[ $DRIVER == tcp ]] && echo tcp || echo rdma
}

nfs_throughput()
{
	at b start_nfs_server
	mount_nfs 4.2 "$(transport)"
	throughput NFS "$MOUNT/file"
}

nvme_throughput()
{
	at b start_nvme_target "$(transport)"
	connect_nvme "$(transport)"
	throughput NVMe-oF "$DISK"
}
