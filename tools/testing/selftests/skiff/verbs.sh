#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The verbs, as a user program sees them: the cases of verbs/, over each kind
# of path. Arguments go to verbs-test, so "ONLY=IPv4 verbs.sh rc.megabytes"
# runs one case over one path. "verbs.sh --slow" runs those that take minutes.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

chosen=("$@")

# run_cases HOST ADDRESS HOST ADDRESS [OPTION...]: the report nests in ours as it comes.
run_cases()
{
	local a=${DEV[$1]},gid=$2,netns=${NS[$1]} b=${DEV[$3]},gid=$4,netns=${NS[$3]}
	local status=0

	keep_flows_in_order "$1" "$3"
	shift 4
	[[ $DRIVER != rxe ]] || set -- "$@" -k basic
	! soaking || set -- -r "$LENGTH" "$@"
	set -- "$@" "${chosen[@]}"
	"$HERE/verbs/verbs-test" -a "$a" -b "$b" "$@" 2>&1 | sed -u 's/^/  /' >&"$ktap" || status=$?
	((status != EXIT_SKIP)) || skip "none of the chosen cases runs over this path"
	return "$status"
}

# The cases that want huge pages or swap skip where there are none.
reserve_huge_pages()
{
	local pool=/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages before

	[[ -e $pool ]] || return 0
	before=$(<"$pool")
	echo $((before + 4)) >"$pool"
	defer write_to "$pool" "$before"
}

add_swap()
{
	local id

	modinfo -n zram &>/dev/null || return 0
	load_module zram num_devices=0
	id=$(</sys/class/zram-control/hot_add)
	defer wait_for write_to /sys/class/zram-control/hot_remove "$id"
	echo 64M >"/sys/block/zram$id/disksize"
	mkswap -q "/dev/zram$id"
	swapon "/dev/zram$id"
	defer swapoff "/dev/zram$id"
}

over_ipv4()
{
	reserve_huge_pages
	two_hosts 4200
	run_cases a "${IP4[a]}" b "${IP4[b]}"
}

# Small packets, each of which crosses the wire alone.
over_ipv6()
{
	need_ipv6
	two_hosts 1500
	offloads a off
	offloads b off
	run_cases a "${IP6[a]}" b "${IP6[b]}" -K local -K large
}

in_loopback()
{
	two_hosts 1500
	run_cases a "${IP4[a]}" a "${IP4[a]}" -K local -K large
}

in_loopback_on_the_wire()
{
	LOOPBACK=wire two_hosts 1500
	run_cases a "${IP4[a]}" a "${IP4[a]}" -k basic -K local
}

while_reconfigured()
{
	two_hosts 1500
	run_cases a "${IP4[a]}" b "${IP4[b]}" -k disruptive
}

at_length()
{
	soaking || skip "they take minutes: set SOAK=1"
	chosen=("${chosen[@]:1}")
	reserve_huge_pages
	two_hosts 4200
	run_cases a "${IP4[a]}" b "${IP4[b]}" -k slow -r 1 -t 3600
}

# with_rxe TYPE TYPE
with_rxe()
{
	[[ $DRIVER == skiff ]] || skip "$DRIVER is not skiff's RoCE"
	# An rxe that binds its port when it is loaded serves no other namespace.
	load_driver rxe
	[[ -z $(ss -Hlun 'sport = :4791') ]] || skip "this kernel's rxe has no network namespaces"

	two_nics 1500
	add_link a "$1"
	add_link b "$2"
	wait_ready a b
	run_cases a "${IP4[a]}" b "${IP4[b]}" -k basic -K local
}

if [[ ${1:-} == --slow ]]; then
	check "the slow cases" at_length
	exit
fi
add_swap
check "IPv4, MTU 4200" over_ipv4
check "IPv6, MTU 1500, no offloads" over_ipv6
check "loopback" in_loopback
check "loopback on the wire" in_loopback_on_the_wire
check "a NIC that changes" while_reconfigured
check "to rxe" with_rxe "$DRIVER" rxe
check "from rxe" with_rxe rxe "$DRIVER"
