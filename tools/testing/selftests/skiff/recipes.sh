#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The commands of the manual's recipes, as they are written there. They
# change their machines for good, so this is only for the rig's guests.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nfs.sh
source "$HERE/lib/nfs.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/nvme.sh
source "$HERE/lib/nvme.sh"

readonly PAGES=("$HERE"/../../../../Documentation/{recipes,storage,infiniband}.rst)
declare -rA HOSTS=([server]=b [client]=a [both]="b a")

# commands TITLE: the lines of that section that have a prompt.
commands()
{
	TITLE=$1 awk '/^=+$/ { inside = previous == ENVIRON["TITLE"] }
		inside && /^    [a-z]+# / { print substr($0, 5) }
		{ previous = $0 }' "${PAGES[@]}"
}

# server_listens HOST COMMAND: look in the namespace that the command enters, if any.
server_listens()
{
	local -A NS=([$1]="")

	[[ ! $2 =~ ^ip\ netns\ exec\ ([a-z]+) ]] || NS[$1]=${BASH_REMATCH[1]}
	cm_listening "$1" 18515
}

restart_server()
{
	stop "$server"
	type_in b "$server_command"
}

# run_perftest HOST COMMAND
run_perftest()
{
	local report tries

	for tries in 2 1 0; do
		report=$(at "$1" try_in "$1" "$2")
		[[ $report == *FAILED ]] || break
		((tries)) || fail "$report"
		client_came_early "$report" || fail "$report"
		at b restart_server
	done
	echo "$report"
}

try_in()
{
	on "$1" bash -c "$2" 2>&1 || echo FAILED
}

# type_in HOST COMMAND: a user would wait for a server to say that it listens.
type_in()
{
	if [[ $2 == cd\ * || $2 == export\ * ]]; then
		eval "$2"
	elif [[ $2 == *\& ]]; then
		daemon "$1" bash -c "exec ${2%&}"
		server=$! server_command=$2
		[[ $2 != *ib_write_bw* ]] || wait_for server_listens "$1" "$2"
	else
		on "$1" bash -c "$2"
	fi
}

follow()
{
	local -a lines
	local line host

	mapfile -t lines < <(commands "$1")
	expect_ge "${#lines[@]}" 1 "commands in the recipe"
	for line in "${lines[@]}"; do
		echo "$line"
		for host in ${HOSTS[${line%%#*}]}; do
			if [[ $line == *ib_write_bw*[^\&] ]]; then
				run_perftest "$host" "${line#*# }"
			else
				at "$host" type_in "$host" "${line#*# }"
			fi
		done
	done
}

both()
{
	at b "$@"
	"$@"
}

# moves BYTES TITLE: the client's device sends at least so many during the recipe.
moves()
{
	rises a tx_bytes "$1" follow "$2"
}

from_rxe()
{
	modinfo -n rdma_rxe &>/dev/null || skip "this kernel has no rxe"
	both modprobe rdma_ucm
	both rdma link add rxe0 type rxe netdev eth0
	defer modprobe -r rdma_rxe
	defer both rdma link delete rxe0
	follow "Moving from rxe"
	at b grep -x '[1-9][0-9]*' /sys/class/infiniband/rxe0/ports/1/hw_counters/rx_trains
}

ipoib()
{
	follow IPoIB
	expect_ge "$(counter a tx_packets)" 1 "packets"
	both skiffctl disconnect skiff0
	at b run_deferred
	both rdma link delete skiff0
}

export_over_tcp()
{
	need_nfs
	# shellcheck disable=SC2034
	NFSD_OPTIONS=()
	start_nfs_server /srv/nfs
}

nfs()
{
	need mount.nfs
	defer at b run_deferred
	at b export_over_tcp
	moves 1048576 NFS
}

nvme_over_fabrics()
{
	need nvme
	mkdir -p /etc/nvme
	[[ -s /etc/nvme/hostnqn ]] || nvme gen-hostnqn >/etc/nvme/hostnqn
	moves 1000 "NVMe over Fabrics"
	at b close_nvme_port ports/1/subsystems/disk
	at b cd /
}

serve_ssh()
{
	mkdir -p /run/sshd ~/.ssh
	echo "$1" >~/.ssh/authorized_keys
	daemon b /usr/sbin/sshd -De -o UsePAM=no
	wait_for listening b 22
}

mpi()
{
	need mpirun sshd
	[[ -x $HERE/programs/mpi_job ]] || skip "mpi_job was not built: there was no mpicc"
	mkdir -p ~/.ssh
	ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519
	echo 'StrictHostKeyChecking accept-new' >~/.ssh/config
	defer at b run_deferred
	at b serve_ssh "$(<~/.ssh/id_ed25519.pub)"
	both ln -s "$HERE/programs/mpi_job" /srv/program
	cd /srv
	moves 1000000 MPI
}

containers()
{
	modinfo -n macvlan &>/dev/null || skip "this kernel has no macvlan module"
	moves $((200 << 16)) Containers
}

need_skiff
[[ -e ${PAGES[0]} && ${RIG_NIC:-} == eth0 && ${RIG_ADDR:-} == 192.0.2.[12] ]] ||
	skip "needs the manual, and its two machines"
pair_up
DEV[a]=skiff0

check "moving from rxe" from_rxe
check "IPoIB" ipoib
check "another project's CI" follow "Another project's CI"
follow "A link" >"$TMP/link.log" 2>&1 || fail "$(<"$TMP/link.log")"
check "a link" counter_reaches a tx_bytes $((100 << 16))
check "NFS" nfs
check "NVMe over Fabrics" nvme_over_fabrics
check "MPI" mpi
check "containers" containers
check "a routed host address" moves $((100 << 16)) "A routed host address"
check "hardware peers" moves $((100 << 16)) "Hardware peers"
