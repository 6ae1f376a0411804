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

open_nvme_port()
{
	ln -s "$CONFIG/nvmet/subsystems/$NQN" "$NVME_PORT/subsystems/$NQN"
}

# close_nvme_port [LINK]
# nvmet takes the handler_mutex of its listener within nvmet_config_sem here. It takes
# that semaphore within a connection's handler_mutex, if a command overtook the RTU.
# lockdep sees a cycle, and would turn itself off.
# shellcheck disable=SC2120
close_nvme_port()
{
	local proving=/proc/sys/kernel/prove_locking status=0 was

	if [[ -e $proving ]]; then
		was=$(<"$proving")
		echo 0 >"$proving"
	fi
	rm -f "${1:-$NVME_PORT/subsystems/$NQN}" || status=$?
	[[ ! -e $proving ]] || echo "$was" >"$proving"
	return "$status"
}

restart_nvme_port()
{
	close_nvme_port
	open_nvme_port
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
	open_nvme_port
	defer close_nvme_port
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

# connect_nvme rdma|tcp [OPTION...]: set DISK.
connect_nvme()
{
	local id=5d0b6a40-4791-4791-8000-000000000001 subsystem

	on a nvme connect --transport "$1" --traddr "${IP4[b]}" --trsvcid 4420 --nqn "$NQN" \
		--hostnqn "nqn.2014-08.org.nvmexpress:uuid:$id" --hostid "$id" \
		--reconnect-delay 1 --keep-alive-tmo 60 "${@:2}"
	defer disconnect_nvme
	subsystem=$(dirname "$(grep -lxF "$NQN" /sys/class/nvme-subsystem/*/subsysnqn)")
	wait_for find_nvme_disk "$subsystem"
}
