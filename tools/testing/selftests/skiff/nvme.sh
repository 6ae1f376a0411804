#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# NVMe over Fabrics, looped back on one machine or between two.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# shellcheck source=tools/testing/selftests/skiff/lib/nvme.sh
source "$HERE/lib/nvme.sh"

repeats=3
! soaking || repeats=$((4 * LENGTH))

connected()
{
	connect_nvme rdma
	CONTROLLER=$(dirname "$(grep -lxF "$NQN" /sys/class/nvme/*/subsysnqn)")
	"$@"
}

reconnects()
{
	disk_holds_data
	while ((repeats--)); do
		disconnect_nvme
		connect_nvme rdma
		disk_still_holds_data
	done
}

controller_is_live()
{
	[[ $(<"$CONTROLLER/state") == live ]]
}

reset_controller()
{
	echo 1 >"$CONTROLLER/reset_controller"
}

io_done()
{
	awk '{ print $1 + $5 }' "$CONTROLLER"/nvme*n1/stat
}

io_exceeds()
{
	(($(io_done) > $1))
}

verify_until_told()
{
	until [[ -e $TMP/stop ]]; do
		SOAK=0 fio_verifies --loops=3
	done
}

# under_load COMMAND...: it breaks the connection, and fio must not notice.
under_load()
{
	local load

	need fio
	rm -f "$TMP/stop"
	verify_until_told &
	load=$!
	defer stop "$load"
	while ((repeats--)); do
		wait_for io_exceeds $(($(io_done) + 40))
		"$@"
		wait_for controller_is_live
	done
	touch "$TMP/stop"
	wait "$load"
}

# A failed CQ would hang the host's recovery, so the first rule must pass it over.
fail_qps()
{
	skiffctl inject "${DEV[a]}" cq-error
	skiffctl inject "${DEV[a]}" qp-error --process nvme_rdma
	says 'cq-error: hit 0 .*qp-error.*: hit [1-9]' skiffctl inject "${DEV[a]}" list
	skiffctl inject "${DEV[a]}" clear
}

injected_errors()
{
	need_skiff
	need skiffctl
	connected under_load fail_qps
}

need_nvme rdma
server_and_client
client_in_initial_namespace
at b start_nvme_target rdma
check "fio verifies what it wrote" connected fio_verifies
check "data outlasts repeated reconnects" connected reconnects
check "controller resets under load" connected under_load reset_controller
check "QPs fail under load" injected_errors
check "the target restarts under load" connected under_load at b restart_nvme_port
