#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Every perftest tool on each transport that it supports, with and without
# rdma_cm (-R), events (-e) and an SRQ. Without SOAK, each tool and transport
# runs twice: with none of these, and with all that it allows.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

variants()
{
	local tool=$1 transport=$2 option
	local -a options=() variants=("")

	[[ $transport == UC ]] || options+=(" -R")
	[[ $tool == ib_write_* ]] || options+=(" -e")
	[[ $tool != ib_send_* ]] || options+=(" --use-srq")

	# With both -R and an SRQ, it posts a receive to the QP, which has no queue.
	if [[ "$tool $transport" == "ib_send_lat UD" ]]; then
		variants+=(" --use-srq" " -e --use-srq" " -R" " -e" " -R -e")
	elif soaking; then
		for option in "${options[@]}"; do
			variants+=("${variants[@]/%/$option}")
		done
	elif ((${#options[@]})); then
		variants+=("${options[*]# }")
	fi
	printf '%s\n' "${variants[@]# }"
}

run()
{
	rises a tx_packets 20 perftest "$@" -n 20
}

two_hosts
keep_flows_in_order a b
for tool in ib_{send,write,read,atomic}_{bw,lat}; do
	case $tool in
	ib_send_*) transports=(RC UC UD) ;;
	ib_write_*) transports=(RC UC) ;;
	*) transports=(RC) ;;
	esac
	for transport in "${transports[@]}"; do
		while read -ra options <&3; do
			check "$tool $transport${options[*]:+ ${options[*]}}" \
				run "$tool" -c "$transport" "${options[@]}"
		done 3< <(variants "$tool" "$transport")
	done
done
check "ib_send_bw, whose SRQ buffers overhang their region" run ib_send_bw --use-srq -s 1300
check "ib_write_bw, both ways on four QPs" run ib_write_bw -b -q 4
check "ib_atomic_bw, compare and swap" run ib_atomic_bw -A CMP_AND_SWAP
