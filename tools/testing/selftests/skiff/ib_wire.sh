#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A port and the switch, each against a second implementation of the
# encapsulation that also breaks its rules. SEED varies the random cases.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

play()
{
	in_network b python3 -B "$HERE/ib/wire.py" "$1" "${IP4[a]}" "${DEV[a]:-none}" \
		198.18.0.{2,3,4}
}

against_port()
{
	add_link a skiff_ib
	skiffctl connect "${DEV[a]}" "${IP4[b]}" --timeout 3600
	play "$1"
}

# against_switch CASE [DROPS]
against_switch()
{
	start_switch a "${IP4[a]}"
	play "$1"
	kill "$SWITCH"
	wait "$SWITCH"
	says "dropped: ${2:-}" cat "$TMP/switch"
}

need python3 skiffctl skiff-switch
need_skiff
two_nics
keep_flows_in_order a b
ip_on b address add 198.18.0.3/24 dev "${NIC[b]}"
ip_on b address add 198.18.0.4/24 dev "${NIC[b]}"

check "a port trusts only its fabric" against_port port_trusts_only_its_fabric
check "a port counts bad input" against_port port_counts_bad_input
check "a port sorts merged datagrams" against_port port_sorts_merged_datagrams
check "a lost cell costs only the packets in it" against_port port_joins_cells
check "cells of many trains may mingle" against_port port_joins_mingled_trains
check "a port survives noise" against_port port_survives_noise
check "the switch counts bad input" against_switch switch_counts_bad_input \
	"malformed 3 bad_version 1 bad_icrc 1 bad_mkey 0 bad_pkey 0 stranger 2 refused 1 no_route 2 "
check "the switch repairs what was lost" against_switch switch_repairs_what_was_lost
check "the switch survives noise" against_switch switch_survives_noise
