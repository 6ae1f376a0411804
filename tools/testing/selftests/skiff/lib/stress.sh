# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For the tests that run stress/stress-test, and the bad network that they use.
#
# Environment:
#	SEED		of the random data, operations and packets (default 1)

: "${SEED:=1}"

# end_of HOST [ADDRESS]: how stress-test names it.
end_of()
{
	echo "${DEV[$1]},gid=${2:-${IP4[$1]}}${NS[$1]:+,netns=${NS[$1]}}"
}

# stress [OPTION...] CASE...: run it between hosts a and b. When the case calls
# act("NAME ARGUMENT..."), this shell runs its function act_NAME.
stress()
{
	local requests answers pid limit=600
	local -a request

	! soaking || limit=$((3600 * LENGTH))
	rm -f "$TMP/requests" "$TMP/answers"
	mkfifo "$TMP/requests" "$TMP/answers"
	exec {answers}<>"$TMP/answers"
	STRESS_REQUESTS=3 STRESS_ANSWERS=0 "$HERE/stress/stress-test" \
		-a "$(end_of a)" -b "$(end_of b)" -s "$SEED" -t "$limit" "$@" \
		3>"$TMP/requests" <&"$answers" >"$TMP/stress.log" 2>&1 &
	pid=$!
	defer stop "$pid"
	exec {requests}<"$TMP/requests"
	while read -r -u "$requests" -a request; do
		"act_${request[0]}" "${request[@]:1}"
		echo >&"$answers"
	done
	exec {requests}<&- {answers}<&-

	wait "$pid" || fail "$(<"$TMP/stress.log")"
	relay_stress_log
}

relay_stress_log()
{
	local line

	while read -r line; do
		case $line in
		*"# SKIP "*) skip "${line#*# SKIP }" ;;
		"# "*) note "${line#\# }" ;;
		esac
	done <"$TMP/stress.log"
}

# over_ipv6 COMMAND...: the command ends in a call of "stress".
over_ipv6()
{
	need_ipv6
	"$@" -a "$(end_of a "${IP6[a]}")" -b "$(end_of b "${IP6[b]}")"
}

# know_neighbour HOST HOST: without ARP, whose loss fails a connection before it starts.
know_neighbour()
{
	local mac

	read -r _ _ mac _ < <(ip_on "$2" -brief link show "${NIC[$2]}")
	ip_on "$1" neighbour replace "${IP4[$2]}" lladdr "$mac" dev "${NIC[$1]}"
	have_ipv6 || return 0
	ip_on "$1" neighbour replace "${IP6[$2]}" lladdr "$mac" dev "${NIC[$1]}"
}

# bridged_nics: hosts a and b, joined by a bridge in host w. Offloads are off,
# so that the bridge meets each packet alone. PORT names its port toward each.
declare -A PORT=()
bridged_nics()
{
	local host number=1

	add_host w
	ip_on w link add bridge up type bridge
	for host in a b; do
		add_host "$host"
		add_cable "$host" w
		PORT[$host]=${NIC[w]}
		ip_on w link set "${NIC[w]}" master bridge
		add_addresses "$host" $((number++))
		offloads "$host" off
	done
	know_neighbour a b
	know_neighbour b a
}

bridged_hosts()
{
	bridged_nics
	add_link a
	add_link b
	wait_ready a b
}

# qdisc KIND PARAMETER...: what the bridge does to packets, in both directions.
qdisc()
{
	tc -n "${NS[w]}" -batch - <<-END
	qdisc replace dev ${PORT[a]} root pfifo
	qdisc replace dev ${PORT[b]} root pfifo
	qdisc replace dev ${PORT[a]} root $*
	qdisc replace dev ${PORT[b]} root $*
	END
}

# bottleneck TBF-PARAMETER...: a switch's queue. An skb in the bridge still counts against
# its sender, who would wait for it as for its own NIC. A delay in front orphans it.
bottleneck()
{
	local port

	qdisc handle 1: netem limit 100000 delay 1us
	for port in "${PORT[@]}"; do
		on w tc qdisc add dev "$port" parent 1:1 tbf "$@"
	done
}

act_netem()
{
	qdisc netem "$@"
}

act_cut()
{
	qdisc netem loss 100%
}

act_mend()
{
	qdisc pfifo limit 10000
}

# filter: give the bridge a chain named "forward" in the table "faults", for this case.
filter()
{
	need nft
	on w nft 'add table bridge faults;
		  add chain bridge faults forward { type filter hook forward priority 0; }'
	defer on w nft delete table bridge faults
}
