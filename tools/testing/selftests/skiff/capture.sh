#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Capturing as Documentation/capturing.rst says, and our dissectors in tshark.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

readonly DISSECTORS=$HERE/../../../wireshark/skiff.lua
readonly FIELDS=(_ws.malformed _ws.lua.error skiff_ib.type skiff_tcp.type skiff_tcp.length
	infiniband.bth.opcode infiniband.reth.dmalen)

has_marker()
{
	[[ $(tcpdump -r "$TMP/capture" -n 'icmp[icmptype] == icmp-echoreply' 2>/dev/null) ]]
}

# capture COMMAND...: leave a line of FIELDS for each frame in $TMP/frames.
capture()
{
	local pid

	offloads a off
	offloads b off
	spawn a tcpdump -i "${NIC[a]}" -U -Z root -B 16384 -w "$TMP/capture" 2>"$TMP/tcpdump"
	pid=$!
	wait_for grep -q listening "$TMP/tcpdump"
	"$@"
	on a ping -c 1 "${IP4[b]}"
	wait_for has_marker
	stop "$pid"
	# For root it loads no scripts.
	HOME=/nonexistent on a setpriv --reuid 65534 --regid 65534 --clear-groups \
		tshark -n -X "lua_script:$DISSECTORS" -r - -T fields "${FIELDS[@]/#/-e}" \
		<"$TMP/capture" >"$TMP/frames"
	expect_eq "$(values _ws.malformed)$(values _ws.lua.error)" "" "complaints of tshark"
}

# values FIELD: one a line.
values()
{
	local column=0

	until [[ ${FIELDS[column++]} == "$1" ]]; do :; done
	cut -f "$column" "$TMP/frames" | tr , '\n' | sed '/^$/d'
}

# found FIELD VALUE COUNT: at least so often.
found()
{
	expect_ge "$(values "$1" | grep -cx "$2")" "$3" "how often $1 is $2"
}

roce()
{
	DRIVER=skiff two_hosts
	capture perftest ib_write_bw -s 5000 -n 5
	found infiniband.reth.dmalen 5000 5
	found infiniband.bth.opcode 7 15
	found infiniband.bth.opcode 17 1
}

tcp()
{
	DRIVER=skiff_tcp two_hosts
	capture perftest ib_write_bw -s 70001 -n 5
	found skiff_tcp.type 1 1
	found skiff_tcp.type 3 2
	found infiniband.reth.dmalen 70001 5
	found infiniband.bth.opcode 17 1
	expect_ge "$(values skiff_tcp.length | awk '{ sum += $1 } END { print sum }')" 350005 payload
}

subnet_and_writes()
{
	connect_pair
	start_sm a
	wait_state ACTIVE a b
	perftest_by_lid b a ib_write_bw -s 10000 -n 5 -m 4096
}

infiniband()
{
	two_ports
	capture subnet_and_writes
	found skiff_ib.type 3 2
	found skiff_ib.type 2 30
	found infiniband.bth.opcode 100 2
	found infiniband.reth.dmalen 10000 5
	found infiniband.bth.opcode 8 5
}

need_skiff
need tcpdump tshark ethtool setpriv
[[ -e $DISSECTORS ]] || skip "the dissectors are not here"
check "without offloads, a RoCE capture has single packets" roce
check "records of skiff_tcp" tcp
check "packets, cells and hellos of skiff_ib" infiniband
