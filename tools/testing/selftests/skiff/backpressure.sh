#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The sender's own NIC is slow, or holds packets: nothing is lost, no connection
# breaks, and no buffer is given back while a packet still points into it.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

# root_qdisc KIND PARAMETER...: on a's NIC, for this case.
root_qdisc()
{
	on a tc qdisc add dev "${NIC[a]}" root handle 1: "$@"
	defer on a tc qdisc delete dev "${NIC[a]}" root
}

qdisc_statistics()
{
	on a tc -s qdisc show dev "${NIC[a]}" "$@"
}

# slowly RATE QDISC CASE...: the qdisc, behind a shaper, must drop nothing.
slowly()
{
	root_qdisc tbf rate "$1" burst 8k latency 1s
	# shellcheck disable=SC2086
	on a tc qdisc add dev "${NIC[a]}" parent 1:1 $2
	stress "${@:3}"
	says 'dropped 0, overlimits [1-9]' qdisc_statistics root
}

act_stop_nic()
{
	root_qdisc plug limit 10000000
}

act_delay()
{
	on a tc qdisc change dev "${NIC[a]}" parent 1:2 netem limit 1000 delay "$1ms"
}

act_bypass()
{
	on a tc filter delete dev "${NIC[a]}" parent 1:
}

act_discard_held()
{
	on a tc qdisc replace dev "${NIC[a]}" parent 1:2 handle 7: pfifo
}

# A delay in front orphans the packets. Else they would fill the txq, and no probe could follow.
act_plug()
{
	on a tc -batch - <<-END
	qdisc replace dev ${NIC[a]} parent 1:2 handle 7: netem delay 1us
	qdisc add dev ${NIC[a]} parent 7:1 handle 8: plug limit 10000000
	END
}

nic_drops()
{
	ip_on a -stats link show "${NIC[a]}" | awk '$1 == "TX:" { getline; print $4 }'
}

# drained DROPS
drained()
{
	[[ $(qdisc_statistics parent 1:2) == *'backlog 0b'* ]] && (($(nic_drops) == $1))
}

# act_unplug DROPS: how many packets must be dropped on their way out.
act_unplug()
{
	local before

	before=$(nic_drops)
	on a tc qdisc change dev "${NIC[a]}" parent 7:1 handle 8: plug release_indefinite
	wait_for drained $((before + $1))
}

act_expect_held()
{
	says 'backlog [1-9]' qdisc_statistics parent 1:2
}

act_expect_sent()
{
	says 'Sent [1-9]' qdisc_statistics parent 1:2
}

act_delete_link()
{
	delete_link a "${DEV[a]}"
}

held()
{
	disturb a delay 0
	stress "zerocopy.$1"
}

end_by_lid()
{
	echo "${DEV[$1]},netns=${NS[$1]}"
}

# With an MTU of 4096 on a NIC with 1500, the trains are cut into cells.
over_infiniband()
{
	two_ports
	keep_flows_in_order a b
	connect_pair
	start_sm a
	wait_state ACTIVE a b
	slowly 20mbit "bfifo limit 256k" -a "$(end_by_lid a)" -b "$(end_by_lid b)" \
		backpressure.uc backpressure.readers
}

readonly SHORT_FIFO="bfifo limit 256k"

need tc
need_skiff
check "an InfiniBand link loses nothing" over_infiniband

two_hosts 4200
know_neighbour a b
know_neighbour b a
keep_flows_in_order a b
check "UC loses nothing in fq_codel" slowly 20mbit "fq_codel interval 500ms" backpressure.uc
check "UD loses nothing in a FIFO" slowly 10mbit "pfifo limit 200" backpressure.ud
check "32 QPs take turns" slowly 20mbit "$SHORT_FIFO" backpressure.writers
check "256 QPs take turns" slowly 30mbit "$SHORT_FIFO" backpressure.many_writers
check "READ responses take turns" slowly 20mbit "$SHORT_FIFO" backpressure.readers
check "requests and responses of one QP" slowly 10mbit "$SHORT_FIFO" backpressure.both_ways
check "a QP is destroyed as it waits" slowly 20mbit "$SHORT_FIFO" backpressure.destroyed_in_line
check "a NIC that has stopped ends in RETRY_EXC_ERR" stress backpressure.stopped_rc
check "a NIC that has stopped drops datagrams, and counts them" stress backpressure.stopped_ud

check "success waits until the stack lets go of the pages" held success_waits
check "pages are not attached behind a packet that is stuck" held stuck_queue_gets_copies
check "a flush waits for the pages" held flush_waits
check "deregistration waits for the pages" held deregistration_waits
check "destroying the QP waits for the pages" held destruction_waits
check "none of those waits for ever" held waits_are_bounded
check "a packet that outlasts a flush is dropped" held stale_after_flush
check "a packet that outlasts its region is dropped" held stale_after_deregistration
check "a packet that outlasts its QP is dropped" held stale_after_destruction
check "a packet that is only late is sent" held late_but_wanted
check "removing the link does not wait for ever" held removal
