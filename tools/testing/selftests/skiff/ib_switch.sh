#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Sixteen hosts on skiff-switch, and what they do when it or OpenSM goes away.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

hosts=({a..p})

# plug ADDRESS HOST...: they outlast any restart in this test, however slow.
plug()
{
	local host

	for host in "${@:2}"; do
		skiffctl connect "${DEV[$host]}" "$1" --timeout 600
	done
}

switch_lid()
{
	diag a smpquery -D portinfo 0,1 0 | field Lid
}

refuses_bad_options()
{
	refused "Usage" skiff-switch
	refused "not an IPv4 or IPv6 address" skiff-switch --listen nowhere
	refused "not an IPv4 or IPv6 address" skiff-switch --listen 0
	refused "from 1 to 128" skiff-switch --listen 0.0.0.0 --ports 129
	refused "cannot listen on 198.18.9.9" on hub skiff-switch --listen 198.18.9.9
	refused "already in use" on hub skiff-switch --listen "${IP4[hub]}"
}

diagnostics_see_it()
{
	local lid port

	lid=$(switch_lid)
	port=$(shown p switch_port)
	says 'ports 64 .*"skiff-switch"' diag b ibnetdiscover -S
	expect_eq "$(diag b ibnetdiscover -H | wc -l)" 16 "hosts"
	expect_eq "$(diag b iblinkinfo --switches-only | grep -c Active)" 16 "active links"
	expect_eq "$(diag p saquery NR | grep -c 'NodeRecord dump')" 17 "node records"
	says "17 valid lids" diag b ibroute "$lid"
	says "0xc000" diag b ibroute -M "$lid"
	says "skiff-switch" diag b ibtracert "$(lid_of b)" "$(lid_of p)"
	expect_eq "$(diag b smpquery -c nodeinfo "$lid" "0,$port" | field Guid)" "$(guid_of p)" \
		"GUID, by LID and then by route"
	expect_ge "$(diag b perfquery "$lid" "$port" | field PortXmitPkts)" 1 "packets relayed"
}

all_reach_each_other()
{
	local host

	for host in "${hosts[@]}"; do
		wait_for shows "$host" members 16
	done
	for host in {2..16}; do
		wait_for answers a "198.19.0.$host" -s 2000
	done
	wait_for answers p 198.19.0.2 -s 2000
}

# Finding a neighbour again takes a broadcast.
data_flows()
{
	ip_on b neighbour flush dev ib0
	wait_for answers b 198.19.0.16 -s 2000
	perftest_by_lid p b ib_write_bw -s 20000 -n 20
}

links_downed()
{
	local host

	for host in "${hosts[@]}"; do
		port_attribute "$host" counters/link_downed
	done
}

is_routed_again()
{
	[[ $(diag b ibroute "$(switch_lid)" 2>&1) == *"17 valid lids"* ]]
}

rides_out_restart()
{
	local host

	for host in "${hosts[@]}"; do
		wait_for grep -q "${IP4[$host]} is back" "$TMP/switch"
	done
	wait_for is_routed_again
	data_flows
	expect_eq "$(links_downed)" "$downed" "links that went down"
}

forgets_a_host()
{
	local port

	port=$(shown o switch_port)
	skiffctl disconnect "${DEV[o]}"
	wait_for shows b members 15
	plug "${IP4[hub]}" o
	wait_state ACTIVE o
	shows o switch_port "$port"
	wait_for answers b 198.19.0.15
}

notices_silence()
{
	need tc
	skiffctl connect "${DEV[n]}" "${IP4[hub]}" --timeout 3
	wait_for switch_knows n
	on n tc qdisc add dev "${NIC[n]}" root pfifo limit 0
	wait_state DOWN n
	wait_for grep -q "${IP4[n]} fell silent" "$TMP/switch"
	wait_for shows b members 15
	plug "${IP4[hub]}" n
	on n tc qdisc delete dev "${NIC[n]}" root
	wait_state ACTIVE n
}

# A management packet has made the round trip, behind the host's latest hello.
switch_knows()
{
	smpquery -C "${DEV[$1]}" -D nodeinfo 0,1
}

was_downed()
{
	(($(port_attribute "$1" counters/link_downed) > $2))
}

manages_ports()
{
	local port before

	port=$(shown m switch_port)
	diag a ibportstate -D 0,1 "$port" disable
	wait_for shows m reason "the neighbour's port is disabled"
	diag a ibportstate -D 0,1 "$port" enable
	wait_state ACTIVE m

	before=$(port_attribute m counters/link_downed)
	diag a ibportstate -D 0,1 "$port" down
	wait_for was_downed m "$before"
	wait_state ACTIVE m
}

# The switch runs beside a port, on the same address.
shares_a_host()
{
	local address=${IP6[a]:-${IP4[a]}} any=0.0.0.0

	! have_ipv6 || any=::
	start_switch a "$any" --ports 2
	plug "$address" a b
	wait_for shows a cable switch
	wait_for shows b cable switch
	plug "$address" c
	wait_for shows c reason "the switch has no free port"
	start_sm b
	wait_state ACTIVE a b
	wait_for answers a 198.19.0.2 -s 2000
}

bridge_hosts "${hosts[@]}"
start_switch hub "${IP4[hub]}"
plug "${IP4[hub]}" "${hosts[@]}"
check "bad options are refused" refuses_bad_options
wait_state INIT "${hosts[@]}"
start_sm a --sweep 10
wait_state ACTIVE "${hosts[@]}"
for i in "${!hosts[@]}"; do
	add_ipoib "${hosts[i]}" $((i + 1))
done
check "sixteen hosts reach each other" all_reach_each_other
check "the diagnostics see a switch" diagnostics_see_it

downed=$(links_downed)
stop "$SWITCH" KILL
check "data flows without the switch" data_flows
start_switch hub "${IP4[hub]}"
check "no link notices the switch's restart" rides_out_restart
stop_sm a
check "data flows without the subnet manager" data_flows
start_sm a --sweep 10
check "data flows under a new subnet manager" data_flows

check "a host leaves, and returns to its port" forgets_a_host
check "a silent host is dropped" notices_silence
check "management disables and resets the switch's ports" manages_ports
stop_sm a

# Or removing each port would wait for the lost SA to let it leave its groups.
for host in "${hosts[@]}"; do
	skiffctl disconnect "${DEV[$host]}"
done
check "a small switch shares a host with a port" shares_a_host
