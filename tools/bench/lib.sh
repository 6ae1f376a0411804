# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What every section of the benchmark sources. A section is a program in
# sections/, written like a selftest, that prints figures for report.py. Its
# comment "# machine: KIND" tells the rig what to boot: icount, single or pair.
#
# Environment:
#	DRIVERS		what to compare (default "skiff provider skiff_tcp rxe tcp").
#			"provider" is skiff with its own, in the sections that set
#			WITH_PROVIDER first; "skiff_tcp" is for those that set WITH_TCP_LINK.
#	ROWS		measures only the rows that match this regular expression
#	ROUNDS		how often a wall-clock figure is taken (default 5)
#	PROFILE		1 shows, for each cost, which functions it is spent in

: "${DRIVERS:=skiff provider skiff_tcp rxe tcp}" "${ROWS:=}" "${ROUNDS:=5}" "${PROFILE:=0}"
: "${DEADLINE:=600}"
[[ ${WITH_TCP_LINK:-} ]] || DRIVERS=${DRIVERS/skiff_tcp/}
[[ ${WITH_PROVIDER:-} ]] || DRIVERS=${DRIVERS/provider/}

BENCH=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$BENCH/../testing/selftests/skiff/lib.sh"

# table lower|higher TITLE: what follows belongs to this table, where that is better.
table()
{
	note "table|$1|$2"
}

# result ROW VALUE [COLUMN]: one measurement, by default of DRIVER.
result()
{
	[[ $2 =~ ^[0-9]+(\.[0-9]+)?$ ]] || fail "$1: '$2' is no figure"
	note "result|$1|${3:-$DRIVER}|$2"
}

wanted()
{
	[[ $1 =~ $ROWS ]]
}

# each_driver FUNCTION [ARGUMENT...]: a case for each of DRIVERS, with DRIVER set.
each_driver()
{
	for DRIVER in $DRIVERS; do
		check "$DRIVER: $*" "$@"
	done
}

# alternate FUNCTION [ARGUMENT...]: the same ROUNDS times, so that all meet the same noise.
alternate()
{
	local round

	for ((round = 0; round < ROUNDS; round++)); do
		each_driver "$@"
	done
}

# bench_hosts MTU: hosts a and b, with links unless DRIVER is tcp. LINK overrides their type.
bench_hosts()
{
	if [[ $DRIVER == tcp ]]; then
		two_nics "$1"
	elif [[ $DRIVER == provider ]]; then
		use_provider skiff
		DRIVER=${LINK:-skiff} two_hosts "$1"
	else
		DRIVER=${LINK:-$DRIVER} two_hosts "$1"
	fi
}

# add_second_address: SECOND_ADDRESS on host b, for a second server on the same port.
add_second_address()
{
	SECOND_ADDRESS=198.18.0.3
	ip_on b address add "$SECOND_ADDRESS/24" dev "${NIC[b]}"
	[[ $DRIVER == tcp ]] || wait_for has_gid b "$SECOND_ADDRESS"
}

# size_name BYTES
size_name()
{
	if (($1 % 1048576 == 0)); then
		echo "$(($1 >> 20)) MiB"
	elif (($1 % 1024 == 0)); then
		echo "$(($1 >> 10)) KiB"
	else
		echo "$1 B"
	fi
}

# Put this before a command to sample the whole machine while it runs.
SAMPLER=(perf record -q -a -B -N -k monotonic -e cpu-clock -c 49999 -o "$TMP/perf.data"
	--no-bpf-event --synth=no --)

# print_profile ROW COST [OPTION...]: share a cost out among the functions that were sampled.
print_profile()
{
	local row=$1 cost=$2 line

	perf report -i "$TMP/perf.data" --stdio -q "${@:3}" --sort sym,dso -t '|' \
		--percent-limit 0.4 2>/dev/null |
		awk -F '|' -v cost="$cost" 'NF == 3 {
			sub(/^\[.\] /, "", $2); sub(/ +$/, "", $2); sub(/ +$/, "", $3)
			printf "%5.1f%% %7.0f  %s %s\n", $1, $1 * cost / 100, $2, $3
		}' >"$TMP/profile"
	note "profile of $DRIVER, $row: $cost"
	while IFS= read -r line; do
		note "$line"
	done <"$TMP/profile"
}

# profile ROW COST ARGUMENT...: the same for a run of the cost program.
profile()
{
	local window

	on a "${SAMPLER[@]}" "$BENCH/cost" "${@:3}" >"$TMP/cost"
	read -r _ window <"$TMP/cost"
	print_profile "$1" "$2" --time "$window"
}

# An emulated CPU needs a longer period for each sample by the clock than in instructions.
start_sampler()
{
	"${SAMPLER[@]/49999/499999}" sleep "$DEADLINE" >/dev/null 2>&1 &
	sampler=$!
	wait_for test -s "$TMP/perf.data"
}

# stop_sampler DRIVER ROW: only the first machine knows whose turn it is.
stop_sampler()
{
	kill -INT "$sampler"
	wait "$sampler" || true
	DRIVER=$1 print_profile "$2, in thousandths" 1000
	rm "$TMP/perf.data"
}

# timed ROW COMMAND...: the figure that a command prints, and on request each machine's profile.
timed()
{
	local host
	local -a sampled=()

	[[ $PROFILE != 1 ]] || sampled=(a ${RIG_PEER:+b})
	for host in "${sampled[@]}"; do
		at "$host" start_sampler
	done
	result "$1" "$("${@:2}")"
	for host in "${sampled[@]}"; do
		at "$host" stop_sampler "$DRIVER" "$1, on $host"
	done
}

# cost ROW OPERATION SIZE DEPTH COUNT [QPS BURST]: from host a to host b.
cost()
{
	local row=$1 operation=${2,,} cost
	local -a arguments

	[[ $DRIVER != tcp ]] || operation=${SOCKETS:-tcp}
	arguments=("$operation" "/run/netns/${NS[b]}" "${IP4[b]}" "${@:3}")
	cost=$(on a "$BENCH/cost" "${arguments[@]}")
	cost=${cost%% *}
	result "$row" "$cost"
	if [[ $PROFILE == 1 ]]; then
		arguments[5]=$((200000000 / cost + $4))
		profile "$row" "$cost" "${arguments[@]}"
	fi
}

# set_wire MTU on|off|tso: the MTU and the offloads of both hosts' NICs.
set_wire()
{
	local host

	[[ ${wire:-} != "$*" ]] || return 0
	wire=$*
	for host in a b; do
		ip_on "$host" link set "${NIC[$host]}" mtu "$1"
		offloads "$host" "$2"
	done
}
