#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Seeing what the driver does: rdma(8), the trace events, and skiffctl show and top.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly TOP=$HERE/../../../..
readonly TRACE=/sys/kernel/tracing/instances/$TAG

# holds EXPRESSION [ARGUMENT...]: of the JSON lines on standard input, which it
# knows as "lines", and the first as "it". The arguments are "args".
holds()
{
	python3 -Ic '
import json, sys
text = sys.stdin.buffer.read().decode()
lines = [json.loads(line) for line in text.splitlines()]
it, args = lines[0], sys.argv[2:]
if not eval(f"({sys.argv[1]})"):
    sys.exit(f"not so: {sys.argv[1]}\n{text}")
' "$@"
}

# The RC QP's line from rdma(8).
qp_of()
{
	rdma -dd resource show qp link "${DEV[$1]}/1" type RC | tr '\n' ' '
}

# qp_value HOST NAME
qp_value()
{
	[[ $(qp_of "$1") =~ \ (drv_)?$2\ ([0-9]+) ]] && echo "${BASH_REMATCH[2]}"
}

qp_reaches()
{
	(($(qp_value "$1" "$2" || echo 0) >= $3))
}

# stream [PROGRAM]: WRITEs from a to b until the case ends. $writer is the process.
stream()
{
	local options=(-F -s 16384 -t 2 -u 22 --run_infinitely)

	need ib_write_bw
	with_device daemon b ib_write_bw -x "${options[@]}"
	wait_for listening b 18515
	with_device daemon a "${1:-ib_write_bw}" -x "${options[@]}" "${IP4[b]}"
	wait_for qp_reaches a tx_packets 100
	writer=$(qp_value a pid)
}

# With one QP on a new device, all the counts are the same ones.
counts_agree()
{
	local unit sent

	for unit in packets bytes; do
		sent=$(qp_value a "tx_$unit")
		[[ $sent == "$(counter a "tx_$unit")" && $sent == "$(qp_value b "rx_$unit")" &&
		   $(qp_value a "rx_$unit") == "$(qp_value b "tx_$unit")" ]] || return 1
	done
}

psns_agree()
{
	local psn

	psn=$(qp_value a sq-psn)
	[[ $(qp_value a in_flight) == 0 && $(qp_value a unacked_psn) == "$psn" &&
	   $(qp_value b rq-psn) == "$psn" ]]
}

retransmits_agree()
{
	[[ $(qp_value a retransmits) == "$(counter a retransmits)" ]]
}

qp_attributes()
{
	stream
	wait_for qp_reaches a rtt_ns 1
	kill -STOP "$writer"
	defer kill -CONT "$writer"
	wait_for counts_agree
	wait_for psns_agree
	expect_ge "$(qp_value a window)" 4 "window"
	expect_eq "$(qp_value a gid_index)" "$(gid_index a)" "GID index"

	disturb a loss 20%
	kill -CONT "$writer"
	wait_for qp_reaches a retransmits $(($(qp_value a retransmits) + 3))
	kill -STOP "$writer"
	wait_for retransmits_agree
}

# Rates are the differences of the totals, whatever the machine's speed.
top_rates()
{
	local name=$'w\e[2J"\xff\xc3\xa9\xc2\x9b'

	need ib_write_bw
	ln -s "$(command -v ib_write_bw)" "$TMP/$name"
	stream "$TMP/$name"
	skiffctl top "${DEV[a]}" --count 2 --json >"$TMP/top"
	holds 'len(lines) == 2 and all(
		now[f"{key}_per_s"] == (now[key] - was[key]) * 1000 // lines[1][0]["interval_ms"]
		for was, now in (
			(it[0], lines[1][0]),
			[next(qp for qp in line[0]["qps"] if qp["type"] == "RC") for line in lines])
		for key in ("tx_bytes", "rx_bytes", "tx_packets", "rx_packets", "retransmits"))
		and [(qp["pid"], qp["owner"], qp["state"], qp["tx_bytes"] > 0)
		     for qp in it[0]["qps"] if qp["type"] == "RC"]
		== [(int(args[0]), "w\x1b[2J\"\ufffd\xe9\x9b", "RTS", True)]' "$writer" <"$TMP/top"
	skiffctl top --count 1 | tee "$TMP/top"
	grep -F $'w\\x1b[2J"\\xff\xc3\xa9\\xc2\\x9b/'"$writer" "$TMP/top" | grep -q ' RC  RTS '
	grep -qE "^ +all .* ${DEV[b]}$" "$TMP/top"
}

# An XRC target has no PD, no CQ and no queues of its own.
lists_xrc()
{
	local options=(-F -c XRC -t 2 -u 22 --run_infinitely)

	need ib_write_bw
	use_provider skiff
	[[ -e /tmp/xrc_domain ]] || defer rm -f /tmp/xrc_domain
	with_device daemon b ib_write_bw -x "${options[@]}"
	wait_for listening b 18515
	with_device daemon a ib_write_bw -x "${options[@]}" "${IP4[b]}"
	wait_for counter_reaches b rx_packets $(($(counter b rx_packets) + 100))
	rdma -dd resource show qp
	says ' XRC RTS ' skiffctl top --count 1
}

# The link goes once top has reported, and top goes on without it.
top_survives_removal()
{
	local gone=${TAG}gone

	on a rdma link add "$gone" type skiff_ib netdev "${NIC[a]}"
	defer delete_link a "$gone"
	spawn a skiffctl top >"$TMP/top"
	wait_for grep -q "$gone" "$TMP/top"
	delete_link a "$gone"
	wait_for has_reported $(($(grep -c TX_B "$TMP/top") + 2))
}

has_reported()
{
	(($(grep -c TX_B "$TMP/top") >= $1))
}

shows_both_types()
{
	local name="$TAG\$(x)\"\\"

	on a rdma link add "$name" type skiff_ib netdev "${NIC[a]}"
	defer delete_link a "$name"
	transfer a b -s 5000
	on b skiffctl show --json | holds '[
		(d["type"], d["nic"], d["state"], d.get("gids", {}).get(args[3]), d.get("cable"),
		 d["counters"]["tx_packets"] > 0) for d in it if d["device"] in args[:2]
	] == [("skiff", args[2], "Active", args[4], None, True),
	      ("skiff_ib", args[2], "Down", None, "disconnected", False)]' \
		"${DEV[a]}" "$name" "${NIC[a]}" "$(gid_index a)" "${IP4[a]}"
	says "type: skiff.*$(gid_index a): ${IP4[a]}.*rx_bytes: [1-9]" skiffctl show "${DEV[a]}"

	[[ -e $TOP/tools/skiffctl/skiffctl.bash ]] || return 0
	# shellcheck source=tools/skiffctl/skiffctl.bash
	source "$TOP/tools/skiffctl/skiffctl.bash"
	expect_eq "$(completions 'do')" doctor "completion of a command"
	expect_eq "$(completions top --i)" --interval "completion of an option"
	expect_eq "$(completions show "$TAG\\")" "$(printf %q "$name")" "completion of a device"
}

completions()
{
	COMP_WORDS=(skiffctl "$@")
	COMP_CWORD=$#
	_skiffctl skiffctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo "${COMPREPLY[*]}"
}

refuses_nonsense()
{
	refused "no such RDMA device" skiffctl top nonesuch
	refused 'x1b.2J: no such' skiffctl top $'\e[2J'
	refused "takes 1 to 3600 seconds" skiffctl top --interval 0
	refused "takes 1 to" skiffctl top --count ''
	refused Usage skiffctl show --count 1
	refused Usage skiffctl doctor --gid-index 1
	refused "cannot write" sh -c 'skiffctl top --count 1 >/dev/full'
}

# The names in the first column of the tables in one part of the page.
# shellcheck disable=SC2016
documented()
{
	sed -n "/^$1\$/,/^$2\$/p" "$TOP/Documentation/counters.rst" |
		sed -nE 's/^`{2}([a-z_]+)`{2}  .*/\1/p' | sort
}

counters_are_documented()
{
	[[ -e $TOP/Documentation/counters.rst ]] || skip "the manual is not here"
	diff <(documented 'A port' '.* port counters') <(on a rdma -j statistic show link "${DEV[a]}/1" |
		grep -oE '"[a-z_]+":[0-9]' | cut -d '"' -f 2 | grep -vxE 'port|ifindex' | sort)
}

# traced EVENT PATTERN
traced()
{
	grep -qE "skiff_$1: ${TAG}[ab] $2" "$TRACE/trace"
}

events_name_causes()
{
	[[ -d ${TRACE%/*} ]] || skip "tracefs is not mounted"
	mkdir "$TRACE"
	defer rmdir "$TRACE"
	echo 1 >"$TRACE/events/skiff/enable"

	on a bash -c "printf x >/dev/udp/${IP4[b]}/4791"
	wait_for traced drop 'rx_malformed packets=1'
	stream
	traced state "qpn=$(qp_value a lqpn) RTS"
	disturb a loss 20%
	wait_for traced nak 'qpn=[0-9]+ tx_sequence_naks psn='
	wait_for traced nak 'qpn=[0-9]+ rx_sequence_naks psn='
	wait_for traced retry 'qpn=[0-9]+ (nak|go-back) psn='
}

need_skiff
need skiffctl python3
two_hosts
check "rdma resource shows a QP's traffic, PSNs, window and retransmissions" qp_attributes
check "rdma statistic shows the counters that the manual lists" counters_are_documented
check "trace events name drops, NAKs, retries and states" events_name_causes
check "skiffctl show and its completion take both link types and any name" shows_both_types
check "skiffctl top gives rates by device and QP, and names stay text" top_rates
check "QPs can be listed while XRC is in use" lists_xrc
check "skiffctl top outlives a device" top_survives_removal
check "skiffctl refuses what makes no sense" refuses_nonsense
