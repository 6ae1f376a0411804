#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Two InfiniBand ports back to back: skiffctl, the port's states under OpenSM,
# the diagnostics, and perftest.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

names_the_cause()
{
	local address

	refused "nonesuch: no such RDMA device" skiffctl connect nonesuch "${IP4[b]}"
	refused "nonesuch: no such RDMA device" skiffctl show nonesuch
	refused "not an IPv4 or IPv6 address" skiffctl connect "${DEV[a]}" 198.18.0
	refused "3 to 3600 seconds" skiffctl connect "${DEV[a]}" "${IP4[b]}" --timeout 2
	for address in 0.0.0.0 224.0.0.1 255.255.255.255 127.0.0.1 :: ::1 ff02::1; do
		refused "not the unicast address" skiffctl connect "${DEV[a]}" "$address"
	done
	refused "CAP_NET_ADMIN" setpriv --bounding-set -net_admin \
		skiffctl connect "${DEV[a]}" "${IP4[b]}"
	refused "CAP_NET_ADMIN" setpriv --bounding-set -net_admin skiffctl disconnect "${DEV[a]}"
	says "cable: disconnected" setpriv --bounding-set -net_admin skiffctl show "${DEV[a]}"

	on a rdma link add "${TAG}roce" type skiff netdev "${NIC[a]}"
	defer delete_link a "${TAG}roce"
	refused "link type is not skiff_ib" skiffctl connect "${TAG}roce" "${IP4[b]}"
}

lists_any_name()
{
	local name=$TAG'"\%s'

	need python3
	rdma dev set "${DEV[a]}" name "$name"
	defer rdma dev set "$name" name "${DEV[a]}"
	skiffctl show --json | python3 -c '
import json, sys
assert set(sys.argv[1:]) <= {port["device"] for port in json.load(sys.stdin)}
' "$name" "${DEV[b]}"
}

needs_both_ends()
{
	expect_eq "$(port_attribute a link_layer)" InfiniBand "link layer"
	skiffctl connect "${DEV[a]}" "${IP4[b]}"
	wait_for counter_reaches b rx_stranger 1
	port_is a DOWN
	port_is b DOWN
	shows a cable polling

	skiffctl connect "${DEV[b]}" "${IP4[a]}"
	wait_state INIT a b
	shows a cable peer
	expect_eq "$(port_attribute a phys_state)" "5: LinkUp" "physical state"
}

steps_through_states()
{
	refused "" diag a ibportstate -D 0,1 1 active
	port_is b INIT
	diag a ibportstate -D 0,1 1 arm
	port_is b ARMED
	diag a ibportstate -D 0,1 1 active
	port_is b ACTIVE
	diag b ibportstate -D 0 1 down
	wait_state INIT a b
}

diagnostics_work()
{
	local lid guid

	lid=$(lid_of b)
	guid=$(guid_of b)
	says "State: Active.*Base lid: $lid.*SM lid: $(lid_of a)" ibstat "${DEV[b]}"
	says "caguid=0x${guid#0x0}|caguid=$guid" diag a ibnetdiscover
	says "Active/ *LinkUp" diag a iblinkinfo
	expect_eq "$(diag a smpquery nodeinfo "$lid" | field PortGuid)" "$guid" "GUID, by LID"
	expect_eq "$(diag a smpquery nodeinfo "$lid" | field VendorId)" 0x02736b "vendor"
	expect_eq "$(diag b smpquery -D portinfo 0,1 | field Lid)" "$(lid_of a)" "LID, by route"
	expect_eq "$(diag b saquery "$lid" | field port_guid)" "$guid" "GUID, from the SA"
	says "SMINFO_MASTER" diag b sminfo

	echo -n "host b" >"/sys/class/infiniband/${DEV[b]}/node_desc"
	says "host b" diag a smpquery nodedesc "$lid"
}

ibping_answered()
{
	[[ $(ibping -C "${DEV[a]}" -c 1 "$(lid_of b)") == *" 1 received"* ]]
}

ibping_works()
{
	spawn b ibping -C "${DEV[b]}" -S
	wait_for ibping_answered
}

perfquery_counts()
{
	local lid words

	lid=$(lid_of b)
	perftest_by_lid b a ib_write_bw -s 4096 -n 1000
	expect_ge "$(diag a perfquery "$lid" | field PortRcvData)" 1024000 "words received"
	expect_ge "$(diag b perfquery -x "$(lid_of a)" | field PortXmitPkts)" 1000 "packets sent"
	expect_ge "$(port_attribute b counters/port_rcv_packets)" 1000 "packets, in sysfs"

	diag a perfquery -R "$lid" 1
	words=$(diag a perfquery "$lid" | field PortRcvData)
	((words < 1024000)) || fail "$words words after a reset"
}

perftest_works()
{
	local program

	for program in ib_{send,write,read}_{bw,lat}; do
		perftest_by_lid b a "$program" -s 20000 -n 20
	done
	perftest_by_lid b a ib_atomic_bw -n 20
	perftest_by_lid b a ib_atomic_lat -n 20
	perftest_by_lid b a ib_send_lat -c UD -s 4096 -n 20
	perftest_by_lid b a ib_write_bw -c UC -s 20000 -n 20
}

# The bytes are checked here, as perftest does not.
verbs_work()
{
	local host=$1

	shift
	(($#)) || set -- -k basic -K local
	"$HERE/verbs/verbs-test" -a "${DEV[a]},netns=${NS[a]}" \
		-b "${DEV[$host]},netns=${NS[$host]}" "$@"
}

xrc_works()
{
	use_provider skiff
	verbs_work b -k provider xrc.every_operation xrc.stream
}

verbs_work_frame_by_frame()
{
	offloads a off
	offloads b off
	defer offloads a on
	defer offloads b on
	verbs_work b
	expect_ge "$(counter b rx_cells)" 1 "cells received"
}

# comes_back COMMAND...
comes_back()
{
	"$@"
	wait_state ACTIVE a b
	says "Node info" diag b smpquery nodeinfo "$(lid_of a)"
}

disconnects()
{
	skiffctl disconnect "${DEV[b]}"
	port_is b DOWN
	wait_state DOWN a
	shows a reason "the neighbour disconnected"
	expect_ge "$(port_attribute a counters/link_downed)" 1 "link_downed"
	comes_back skiffctl connect "${DEV[b]}" "${IP4[a]}"
}

is_disabled()
{
	diag b ibportstate -D 0 1 disable
	wait_state DOWN a b
	shows b cable disabled
	comes_back skiffctl connect "${DEV[b]}" "${IP4[a]}"
}

follows_carrier()
{
	ip_on b link set "${NIC[b]}" down
	wait_state DOWN a b
	shows a reason "the NIC is down"
	comes_back ip_on b link set "${NIC[b]}" up
}

# In one direction only, so that b still hears a.
notices_silence()
{
	need tc
	skiffctl connect "${DEV[a]}" "${IP4[b]}" --timeout 3
	# This round trip follows the hello that tells b of the time-out.
	wait_for smpquery -C "${DEV[a]}" -D nodeinfo 0,1
	on b tc qdisc add dev "${NIC[b]}" root pfifo limit 0
	wait_state DOWN a b
	shows a reason "the neighbour fell silent"
	skiffctl connect "${DEV[a]}" "${IP4[b]}"
	comes_back on b tc qdisc delete dev "${NIC[b]}" root
}

link_local()
{
	ip_on "$1" -o address show dev "${NIC[$1]}" scope link | sed 's,.*inet6 \([^/]*\).*,\1,'
}

# over ADDRESS_OF_A ADDRESS_OF_B
over()
{
	connect_by "$1" "$2"
	start_sm a
	wait_state ACTIVE a b
	shows a address "$2"
	perftest_by_lid b a ib_read_bw -s 20000 -n 20
}

over_global_ipv6()
{
	need_ipv6
	add_addresses a 1 1
	add_addresses b 2 1
	over "${IP6[a]}" "${IP6[b]}"
}

over_link_local()
{
	need_ipv6
	over "$(link_local a)" "$(link_local b)"
}

over_second_address()
{
	ip_on a address add 198.18.0.101/24 dev "${NIC[a]}"
	over 198.18.0.101 "${IP4[b]}"
}

has_many_lids()
{
	connect_pair
	start_sm a --lmc 2
	wait_state ACTIVE a b
	expect_eq "$(port_attribute b lid_mask_count)" 2 "LMC"
	says "PortRcvPkts" diag a perfquery $(($(lid_of b) + 3)) 1
}

checks_mkey()
{
	connect_pair
	diag a ibportstate -D 0,1 1 mkey 0x1234 mkeyprot 2 mkeylease 0
	refused "failed" smpquery -C "${DEV[a]}" -t 200 -D portinfo 0,1
	expect_ge "$(diag a smpquery -y 0x1234 -D portinfo 0,1 | field MkeyViolations)" 1 "violations"

	diag a ibportstate -y 0x1234 -D 0,1 1 mkeyprot 1
	expect_eq "$(diag a smpquery -K -D portinfo 0,1 | field Mkey)" 0x0000000000000000 "hidden key"

	diag a ibportstate -y 0x1234 -D 0,1 1 mkeyprot 2 mkeylease 1
	wait_for smpquery -C "${DEV[a]}" -t 200 -D portinfo 0,1
}

# unplugged COMMAND...
unplugged()
{
	skiffctl disconnect "${DEV[a]}"
	skiffctl disconnect "${DEV[b]}"
	"$@"
}

two_ports
keep_flows_in_order a b
check "skiffctl names the cause of a refusal" names_the_cause
check "skiffctl lists devices of any name" lists_any_name
check "a cable needs both of its ends" needs_both_ends
connect_pair
check "a port steps through its states in order" steps_through_states

start_sm a
wait_state ACTIVE a b
check "the diagnostics work" diagnostics_work
check "ibping works" ibping_works
check "perfquery counts real traffic" perfquery_counts
check "perftest runs by LID" perftest_works
check "verbs work by LID" verbs_work b
check "verbs work by LID, frame by frame" verbs_work_frame_by_frame
check "verbs work in loopback" verbs_work a
check "XRC works by LID" xrc_works
if soaking; then
	check "every case of the verbs, by LID" verbs_work b -r "$LENGTH"
fi
check "disconnect pulls the cable" disconnects
check "management disables a port" is_disabled
check "a port follows its NIC's carrier" follows_carrier
check "a silent neighbour takes the port down" notices_silence
stop_sm a

check "a cable runs over IPv6" unplugged over_global_ipv6
check "a cable runs over link-local IPv6" unplugged over_link_local
check "a cable runs to a host's second address" unplugged over_second_address
check "a port answers to all LIDs of its LMC" unplugged has_many_lids
check "the M_Key is checked" unplugged checks_mkey
