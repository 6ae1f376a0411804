# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Traffic between two hosts, in which every byte is compared.

# The address whose GID a host uses, where that is not its IP4.
declare -A VIA=()
# If set, an rdma_cm client binds to that address, and does not leave it to the route.
BIND_CLIENT=

gid_in_use()
{
	gid_index "$1" "${VIA[$1]:-${IP4[$1]}}"
}

# over_ipv6 HOST...
over_ipv6()
{
	local host

	need_ipv6
	for host; do
		VIA[$host]=${IP6[$host]}
	done
}

# serve HOST PROGRAM...: start the server for one client.
serve()
{
	spawn "$@"
	server_pid=$!
}

server_succeeds()
{
	wait "$server_pid"
}

server_stops()
{
	stop "$server_pid"
}

# with_device RUNNER HOST PROGRAM GID-OPTION ARGUMENT...: add the host's device and GID.
with_device()
{
	local gid

	gid=$(gid_in_use "$2")
	"$1" "$2" "$3" -d "${DEV[$2]}" "$4" "$gid" "${@:5}"
}

# transfer CLIENT SERVER [OPTION...]: each operation, in both directions.
transfer()
{
	at "$2" with_device serve "$2" "$HERE/programs/transfer" -g "${@:3}"
	with_device on "$1" "$HERE/programs/transfer" -g -c "${IP4[$2]}" "${@:3}"
	at "$2" server_succeeds
}

# cm_ping CLIENT SERVER [ADDRESS [ADDRESS AS THE CLIENT SPELLS IT]]: connect
# with rdma_cm. rping fails on a wrong byte, but not on every lost connection,
# so count the replies that it prints.
cm_ping()
{
	local address=${3:-${VIA[$2]:-${IP4[$2]}}} bind=() replies

	need rping
	[[ -z $BIND_CLIENT ]] || bind=(-I "${VIA[$1]:-${IP4[$1]}}")
	at "$2" serve "$2" rping -s -a "$address" -p 18601 -C 3 -S 5000 -V
	at "$2" wait_for cm_listening "$2" 18601
	replies=$(on "$1" rping -c "${bind[@]}" -a "${4:-$address}" -p 18601 -C 3 -S 5000 -V -v)
	at "$2" server_succeeds
	expect_eq "$(grep -c '^ping data' <<<"$replies")" 3 "replies to rping"
}

# client_came_early REPORT: with -R, perftest's server listens a second time only after it has
# told the client to connect. If the client is faster it is refused, and crashes as it tries again.
# "No listener" is IB_CM_REJ_INVALID_SERVICE_ID for RC, and IB_SIDR_UNSUPPORTED for UD.
client_came_early()
{
	[[ $1 == *'EVENT_REJECTED; error: 8.'* || $1 == *'EVENT_UNREACHABLE; error: 1.'* ]]
}

# perftest TOOL [OPTION...]: from a to b. It compares no data, but must report.
perftest()
{
	local listens=listening report tries

	need "$1"
	[[ " $* " != *" -R "* ]] || listens=cm_listening
	for tries in 2 1 0; do
		at b with_device serve b "$1" -x -F "${@:2}"
		at b wait_for "$listens" b 18515
		report=$(with_device on a "$1" -x -F "${@:2}" "${IP4[b]}" 2>&1) && break
		((tries)) || fail "$report"
		client_came_early "$report" || fail "$report"
		at b server_stops
	done
	at b server_succeeds
	grep -E '^ *[0-9]+ +[0-9]+ +[0-9.]+ ' <<<"$report"
}

# talk CLIENT SERVER: both of the above.
talk()
{
	transfer "$1" "$2"
	cm_ping "$1" "$2"
}

# rises HOST COUNTER AMOUNT COMMAND...: it adds at least that much to the counter.
rises()
{
	local host=$1 name=$2 amount=$3 before

	shift 3
	if [[ $DRIVER != skiff* ]]; then
		"$@"
		return
	fi
	before=$(counter "$host" "$name")
	"$@"
	expect_ge $(($(counter "$host" "$name") - before)) "$amount" "rise of $name on $host"
}
