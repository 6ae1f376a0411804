# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Bandwidth and latency from host a to host b by the clock: perftest for RDMA,
# and qperf for TCP. The hosts may be two machines.

QPERF_PORT=19765

set_mtu()
{
	ip_on "$1" link set "${NIC[$1]}" mtu "$2"
}

stop_qperf()
{
	on a qperf "${IP4[b]}" quit >/dev/null
	at b server_succeeds
}

# tcp_figure TEST SIZE: in bytes a second, or nanoseconds.
tcp_figure()
{
	at b serve b qperf
	at b wait_for listening b "$QPERF_PORT"
	on a qperf "${IP4[b]}" --time 2 --msg_size "$2" --unify_units --precision 5 "$1" |
		awk '$2 == "=" { print $3 }'
	stop_qperf
}

# bandwidth OPERATION: MB/s in messages of 64 KiB.
bandwidth()
{
	if [[ $DRIVER == tcp ]]; then
		tcp_figure tcp_bw 65536 | awk '{ printf "%.1f\n", $1 / 1e6 }'
	else
		perftest "ib_${1,,}_bw" -s 65536 -t 16 -D 4 |
			tail -n 1 | awk '{ printf "%.1f\n", $5 * 65536 }'
	fi
}

# latency OPERATION: microseconds for 64 bytes, one way, but there and back for a READ.
latency()
{
	local ways=1

	if [[ $DRIVER == tcp ]]; then
		[[ $1 != READ ]] || ways=2
		tcp_figure tcp_lat 64 | awk -v ways=$ways '{ printf "%.1f\n", ways * $1 / 1e3 }'
	else
		perftest "ib_${1,,}_lat" -s 64 -n 1000 | tail -n 1 | awk '{ print $5 }'
	fi
}

# wall_clock WIRE: every figure once, for DRIVER.
wall_clock()
{
	local mtu operation row

	table higher "Bandwidth over $1, MB/s"
	for mtu in 4200 1500; do
		set_mtu a "$mtu"
		at b set_mtu b "$mtu"
		for operation in WRITE SEND READ; do
			row="$operation 64 KiB x 16, MTU $mtu"
			! wanted "$row" || timed "$row" bandwidth "$operation"
		done
	done
	table lower "Latency over $1, microseconds"
	for operation in WRITE SEND READ; do
		row="$operation 64 B"
		! wanted "$row" || timed "$row" latency "$operation"
	done
}
