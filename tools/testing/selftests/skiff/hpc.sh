#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# libfabric, UCX and Open MPI, between two hosts that each see one device.
# Nothing is tuned, and the counters show that the data went through the device.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly NODE=$HERE/lib/node

# The program's client and server, which listens on a TCP port first.
# between PORT PROGRAM ARGUMENT...
between()
{
	need "$2"
	serve b "$NODE" b "${@:2}"
	wait_for listening b "$1"
	on a "$NODE" a "${@:2}" "${IP4[b]}"
	server_succeeds
}

# fi_pingpong -c compares the data.
libfabric()
{
	local program=fi_pingpong

	need "$program"
	[[ $1 != rdm ]] || program=$HERE/lib/pingpong
	export CRASH_MARK=$TMP/crash-$1-$2
	rises a tx_bytes $((10 * $2)) between 47592 "$program" -p verbs -e "$1" -S "$2" -I 10 -c
	[[ ! -e $CRASH_MARK ]] || xfail "fi_pingpong got SIGSEGV as it closed, after its results"
}

# UCX shares large messages out between the device and TCP, which are equally fast.
ucx()
{
	rises a "$2" 500000 between 13337 ucx_perftest -P 0 -t "$1" -s 200000 -n 10 -w 1
}

ucx_over_ud()
{
	UCX_TLS=ud ucx tag_bw tx_bytes
}

mpi()
{
	local output

	need mpirun
	[[ -x $HERE/programs/mpi_job ]] || skip "mpi_job was not built: there was no mpicc"
	output=$(on a "$NODE" a mpirun --allow-run-as-root --host a,b --bind-to none \
		--mca plm_ssh_agent "$NODE" --mca plm_ssh_no_tree_spawn 1 "$@" \
		"$HERE/programs/mpi_job")
	echo "$output"
	expect_eq "$(grep -c 'of 2 is right' <<<"$output")" 2 "ranks that finished"
}

two_hosts
export NODE_a="${NS[a]} ${DEV[a]}" NODE_b="${NS[b]} ${DEV[b]}" TMPDIR=$TMP
check "libfabric: connected endpoints" libfabric msg 100001
check "libfabric: reliable datagrams (RxM), eager" libfabric rdm 3001
check "libfabric: reliable datagrams (RxM), rendezvous" libfabric rdm 400001
check "libfabric: datagrams" libfabric dgram 901
check "UCX: tagged messages" ucx tag_bw tx_bytes
check "UCX: get" ucx ucp_get rx_bytes
check "UCX: UD alone" ucx_over_ud
# Debian's Open MPI leaves every RDMA transport out until it is named.
check "Open MPI over UCX" rises a tx_bytes 1000000 mpi --mca pml ucx --mca osc ucx \
	-x ONE_SIDED=1
check "Open MPI over libfabric" rises a tx_bytes 1000000 mpi --mca pml cm --mca mtl ofi
# Without Debian's file of settings, Open MPI finds the device by itself.
check "Open MPI with its own defaults" rises a tx_bytes 1000000 mpi \
	--mca mca_base_param_files /dev/null
