# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# An NVMe-oF target on host b, and its initiator on host a.

# shellcheck source=tools/testing/selftests/skiff/lib/disk.sh
source "$HERE/lib/disk.sh"

readonly NQN=nqn.2014-08.org.example:skiff-selftest
readonly NVME_PORT=$CONFIG/nvmet/ports/4791

# need_nvme rdma|tcp
need_nvme()
{
	need nvme
	load_module "nvmet_$1"
	load_module "nvme_$1"
	need_configfs
}

# start_nvme_target rdma|tcp
start_nvme_target()
{
	local subsystem=$CONFIG/nvmet/subsystems/$NQN

	make_image
	configure "$subsystem" attr_allow_any_host=1
	configure "$subsystem/namespaces/1" "device_path=$IMAGE" buffered_io=1 enable=1
	configure "$NVME_PORT" "addr_trtype=$1" addr_adrfam=ipv4 "addr_traddr=${IP4[b]}" \
		addr_trsvcid=4420
	attach "$subsystem" "$NVME_PORT/subsystems/$NQN"
}

disconnect_nvme()
{
	on a nvme disconnect --nqn "$NQN"
}

# find_nvme_disk SUBSYSTEM: without CONFIG_NVME_MULTIPATH, the disk is its controller's.
find_nvme_disk()
{
	find_disk "$1/nvme*n1" || find_disk "$1/nvme*/nvme*n1"
}

# connect_nvme rdma|tcp: set DISK.
connect_nvme()
{
	local id=5d0b6a40-4791-4791-8000-000000000001 subsystem

	on a nvme connect --transport "$1" --traddr "${IP4[b]}" --trsvcid 4420 --nqn "$NQN" \
		--hostnqn "nqn.2014-08.org.nvmexpress:uuid:$id" --hostid "$id" \
		--reconnect-delay 1 --keep-alive-tmo 60
	defer disconnect_nvme
	subsystem=$(dirname "$(grep -lxF "$NQN" /sys/class/nvme-subsystem/*/subsysnqn)")
	wait_for find_nvme_disk "$subsystem"
}
