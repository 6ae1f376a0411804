#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What Documentation/debugging.rst promises: reasons, strict mode, limits and injected faults.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

readonly NOBODY=(setpriv --reuid 65534) OTHER=(setpriv --reuid 65533)

roce()
{
	DRIVER=skiff two_hosts
	keep_flows_in_order a b
}

tcp()
{
	DRIVER=skiff_tcp two_hosts
}

one_device()
{
	DRIVER=skiff two_hosts
	NS[b]=${NS[a]} DEV[b]=${DEV[a]} IP4[b]=${IP4[a]}
}

infiniband()
{
	two_ports
	keep_flows_in_order a b
	connect_pair
	start_sm a
	wait_state ACTIVE a b
	# shellcheck disable=SC2317 # stress calls it
	end_of() { echo "${DEV[$1]}"; }
}

# on_link LINK ARGUMENT...: for stress.
on_link()
{
	"$1"
	stress -w 20 "${@:2}"
}

strictly()
{
	STRICT=on on_link "$@"
}

with_provider()
{
	use_provider skiff
	on_link "$1" -k provider "${@:2}"
}

act_pull_cable()
{
	ip_on b link set "${NIC[b]}" down
	wait_for port_is a DOWN
}

# act_look QP KEY
act_look()
{
	local shown

	shown=$(on a "${NOBODY[@]}" rdma -dd resource show qp link "${DEV[a]}/1" lqpn "$1")
	says "peer ${IP4[b]} .*path_mtu 1024 .*timeout [0-9]+ .*retry_cnt 7" echo "$shown"
	shown=$(on a "${NOBODY[@]}" rdma -dd resource show mr dev "${DEV[a]}")
	says 'mrlen 64 .*access remote_read( |$)' echo "$shown"
}

# mistake USER...: by a process that then ends.
mistake()
{
	not on a "$@" ibv_rc_pingpong -d "${DEV[a]}" -r 2000000 >/dev/null 2>&1
}

lines()
{
	"$@" skiffctl why "${DEV[a]}" | wc -l
}

whose_reports()
{
	roce
	chmod a+rw /dev/infiniband/uverbs*
	mistake "${NOBODY[@]}"
	stress why_script.mistakes
	expect_eq "$(lines "${OTHER[@]}")" 0 "lines for another user"
	says '^[0-9:]{8} ibv_rc_pingpong\[[0-9]+\]: create_qp refused: 2000000 is more than max_qp_wr \(1048575\)$' \
		"${NOBODY[@]}" skiffctl why "${DEV[a]}"
	expect_eq "$(skiffctl why "${DEV[a]}" | grep -c 'ibv_rc_pingpong\|stress-test')" 61 \
		"lines for root, whose own flood has filled a log"
	says "${DEV[a]} ibv_rc_pingpong" skiffctl why
	skiffctl why "${DEV[a]}" --json | python3 -c '
import json, sys
reports = json.load(sys.stdin)
assert reports == sorted(reports, key=lambda report: report["time_ns"])
ours, = (report for report in reports if report.get("uid") == 65534)
assert (ours["reason"], ours["vendor_err"], ours["count"]) == ("too_large", 4, 1), ours
assert ours["values"] == {"asked": 2000000, "limit": "max_qp_wr", "most": 1048575}, ours'
}

has_lines()
{
	[[ $(grep -c create_qp "$TMP/follow") == "$1" ]]
}

following()
{
	roce
	mistake
	spawn a skiffctl why "${DEV[a]}" --follow >"$TMP/follow"
	wait_for has_lines 1
	mistake
	wait_for has_lines 2
}

traced()
{
	local tracing=/sys/kernel/tracing

	[[ -e $tracing/trace ]] || mount -t tracefs none $tracing || skip "there is no tracefs"
	roce
	write_to $tracing/events/skiff/skiff_why/enable 1
	defer write_to $tracing/events/skiff/skiff_why/enable 0
	mistake
	says "${DEV[a]} qpn=-1 TOO_LARGE \{0x1e8480," cat $tracing/trace
}

manual_lists_the_reasons()
{
	local page=$HERE/../../../../Documentation/reasons.rst

	[[ -e $page ]] || skip "the manual is not here"
	diff <(sed -n 's/^    //p' "$page") <(skiffctl reasons)
}

manual_lists_the_files()
{
	local page=$HERE/../../../../Documentation/ABI/testing/sysfs-class-infiniband-skiff

	[[ -e $page ]] || skip "the manual is not here"
	roce
	# Those that are left out are the RDMA core's, and a TCP link's.
	diff <(sed -n 's,^What:.*/,,p' "$page" | grep -vx tls | sort) \
		<(find "/sys/class/infiniband/${DEV[a]}/" -maxdepth 1 -type f -printf '%f\n' |
		  grep -Evx 'fw_ver|node_(desc|guid|type)|sys_image_guid|uevent' | sort)
}

wrong_commands()
{
	local -a inject=(skiffctl inject)
	local i

	roce
	inject+=("${DEV[a]}")
	refused 'needs CAP_NET_ADMIN' "${NOBODY[@]}" "${inject[@]}" drop
	refused 'no such RDMA device' skiffctl inject absent drop
	refused 'is not list, clear, or one of: drop, ' "${inject[@]}" explode
	refused 'delay needs --ms' "${inject[@]}" delay
	refused '--ms is only for delay' "${inject[@]}" drop --ms 1
	refused '--percent takes' "${inject[@]}" drop --percent 101
	refused '--status takes one of' "${inject[@]}" complete --status success
	refused 'beside --nth' "${inject[@]}" drop --nth 2 --count 1
	refused 'no such process' "${inject[@]}" drop --pid 2147483647
	refused 'acts on the whole device' "${inject[@]}" port-down --qp 5
	expect_eq "$("${inject[@]}" list)" "" "the rules"

	"${inject[@]}" delay --ms 20 --opcode ACK --percent 0.5% --qp 0x10
	says '^rule 1: delay --ms 20 --qp 16 --opcode ack --percent 0.5: hit 0 of 0$' "${inject[@]}" list
	says '"fault":"delay","occasions":0,"hits":0,"options":\{"ms":"20"' "${inject[@]}" list --json
	for ((i = 1; i < 64; i++)); do
		"${inject[@]}" drop --qp 5
	done
	refused 'the limit is 64 rules' "${inject[@]}" drop
	expect_eq "$("${inject[@]}" list | wc -l)" 64 "rules"

	refused 'can only be lowered' skiffctl set "${DEV[a]}" max_sge 33
	refused 'can only be lowered' skiffctl set "${DEV[a]}" max_sge 0
	refused 'takes a number' skiffctl set "${DEV[a]}" max_sge lots
	says 'strict: +off.*max_qp_rd_atom: +128' skiffctl set "${DEV[a]}"
}

netlink_noise()
{
	local rounds=500

	! soaking || rounds=$((1000 * LENGTH))
	roce
	on a python3 -B "$HERE/stress/fuzz_rules.py" "${DEV[a]}" "$SEED" "$rounds"
}

need_skiff
need skiffctl setpriv ibv_rc_pingpong python3
load_driver
check "reasons on RoCE" on_link roce why
check "reasons within a device" on_link one_device why
check "reasons on TCP" on_link tcp why
check "a user sees their own reports, which outlast a flood" whose_reports
check "why --follow" following
check "reasons are traced" traced
check "the manual lists the reasons" manual_lists_the_reasons
check "the manual lists the files in sysfs" manual_lists_the_files
check "strict mode on RoCE" strictly roce strict strict_script
check "strict mode within a device" strictly one_device strict
check "strict mode on TCP" strictly tcp strict
check "strict mode on InfiniBand" strictly infiniband strict
check "lowered limits" on_link roce lowered
check "reregistering under a lowered limit" with_provider roce lowered_rereg
for link in roce one_device tcp infiniband; do
	check "injected faults: $link" on_link "$link" inject
done
check "wrong commands are refused" wrong_commands
check "malformed rules are refused" netlink_noise
