#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The cache of the subnet administrator's ClassPortInfo, against OpenSM.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/fabric.sh
source "$HERE/lib/fabric.sh"

cache()
{
	port_attribute b "sa_class_port_info/$1"
}

valid()
{
	[[ $(cache valid) == 1 ]]
}

sent_reaches()
{
	(($(cache queries) >= $1))
}

# It logs each MAD, and does not sweep, which would undo what the cases do to b.
start_logging_sm()
{
	start_sm "$1" -D 0x23 --sweep 0 "${@:2}"
}

# seen HOST: the numbers of the cache's queries that this OpenSM has received.
# They are in the transaction IDs, where the core's own queries have a random number.
seen()
{
	awk '/SA MAD dump/ { get = 0 }
	     /method\.\.*0x1 / { get = 1 }
	     /trans_id/ { tid = $NF }
	     get && /attr_id.*ClassPortInfo/ { print substr(tid, length(tid) - 7) }' \
		"$TMP/sm-$1/log" | while read -r number; do
		((0x$number >= 0x1000)) || echo $((0x$number))
	done
}

# has_seen HOST NUMBER
has_seen()
{
	[[ $'\n'$(seen "$1")$'\n' == *$'\n'$2$'\n'* ]]
}

# refilled_by HOST QUERIES_BEFORE: the latest query went to that OpenSM, which answered.
refilled_by()
{
	wait_for sent_reaches $(($2 + 1))
	wait_for valid
	wait_for has_seen "$1" "$(cache queries)"
}

set_port()
{
	diag b ibportstate -D 0 1 "$@" >/dev/null
}

# Two changes of SM, which end where they began.
cause_event()
{
	set_port smlid 999
	set_port smlid "$(lid_of a)"
}

# Not by SIGSTOP, since OpenSM takes SIGCONT for an order to sweep.
freeze_sm()
{
	local root=$TMP/cgroups

	mkdir -p "$root"
	mount -t cgroup2 none "$root" || skip "this kernel has no cgroup2"
	defer umount "$root"
	freezer=$root/$TAG
	mkdir "$freezer"
	defer rmdir "$freezer"
	write_to "$freezer/cgroup.procs" "${SM[a]}"
	defer write_to "$root/cgroup.procs" "${SM[a]}"
	write_to "$freezer/cgroup.freeze" 1
	wait_for grep -q "frozen 1" "$freezer/cgroup.events"
}

thaw_sm()
{
	write_to "$freezer/cgroup.freeze" 0
}

is_empty_without_sm()
{
	not valid
	shows b valid no
	refused "No data available" cat "/sys/class/infiniband/${DEV[b]}/ports/1/sa_class_port_info/cap_mask"
	expect_eq "$(cache send_only_full_member_joins)" 0 "send-only joins"
	expect_eq "$(cache queries)" 0 "queries"
}

matches_saquery()
{
	local answer key name

	refilled_by a 0
	answer=$(diag b saquery -c)
	for key in "base_version:Base version" "class_version:Class version" \
		"cap_mask:Capability mask" "cap_mask2:Capability mask 2" \
		"resp_time_value:Response time value"; do
		name=${key%%:*}
		expect_eq $(($(cache "$name"))) $(($(field "${key#*:}" <<<"$answer"))) "$name"
		expect_eq "$(shown b "$name")" "$(cache "$name")" "skiffctl's $name"
	done
	expect_eq "$(cache send_only_full_member_joins)" 1 "send-only joins"
	shows b send_only_full_member_joins yes
}

is_older_than()
{
	(($(cache age_ms) > $1))
}

readers_send_nothing()
{
	local before

	wait_for valid
	before=$(seen a)
	wait_for is_older_than $(($(cache age_ms) + 1500))
	skiffctl show "${DEV[b]}"
	expect_eq "$(seen a)" "$before" "queries at OpenSM"
	expect_eq "${before##*$'\n'}" "$(cache queries)" "the last query"
}

refills_after()
{
	local before

	wait_for valid
	before=$(cache queries)
	"$@"
	refilled_by a "$before"
}

replug()
{
	skiffctl disconnect "${DEV[b]}"
	wait_for not valid
	skiffctl connect "${DEV[b]}" "${IP4[a]}"
	wait_state INIT a b
	kill -HUP "${SM[a]}"
}

# Showing that no fifth query comes takes time: there is nothing to wait for.
gives_up_on_silence()
{
	local before

	wait_for valid
	freeze_sm
	before=$(cache queries)
	set_port lid 71
	wait_for sent_reaches $((before + 4))
	sleep 6
	expect_eq "$(cache queries)" $((before + 4)) "queries sent"

	thaw_sm
	wait_for has_seen a $((before + 4))
	expect_eq "$(seen a | sort -n | tail -n 4)" "$(seq $((before + 1)) $((before + 4)))" \
		"queries at OpenSM"
	not valid
	set_port lid 72
	refilled_by a $((before + 4))
}

# The queries after the event go to a LID that nobody has.
ignores_an_old_answer()
{
	local before

	wait_for valid
	freeze_sm
	before=$(cache queries)
	set_port lid 73
	wait_for sent_reaches $((before + 1))
	set_port smlid 999
	wait_for sent_reaches $((before + 2))

	thaw_sm
	wait_for has_seen a $((before + 1))
	wait_for sent_reaches $((before + 3))
	not valid
	set_port smlid "$(lid_of a)"
	refilled_by a $((before + 3))
}

is_standby()
{
	[[ $(diag a sminfo "$(lid_of b)" 2>&1) == *STANDBY* ]]
}

follows_a_handover()
{
	wait_for shows b sm_lid "$(lid_of b)"
	refilled_by b "$1"
}

is_removed_in_mid_query()
{
	local before

	before=$(cache queries)
	set_port smlid 999
	wait_for sent_reaches $((before + 1))
	delete_link b "${DEV[b]}"
	# The time-out and the retry would have come by then.
	sleep 4.5
	add_link b skiff_ib
	is_empty_without_sm
}

two_ports
connect_pair
check "the cache is empty without a subnet manager" is_empty_without_sm

start_logging_sm a --priority 1
wait_state ACTIVE a b
check "it holds what saquery gets" matches_saquery
check "readers send no query" readers_send_nothing
check "a change of SM refills it" refills_after cause_event
check "a change of LID refills it" refills_after set_port lid 70
check "a silent SA is asked four times" gives_up_on_silence
check "an answer from before an event does not fill it" ignores_an_old_answer
check "becoming active refills it" refills_after replug

sent=$(cache queries)
stop_sm a
start_logging_sm a --priority 1
check "a restarted SM refills it" refilled_by a "$sent"

printf '%s\n' "sminfo_polling_timeout 1000" "polling_retry_number 4" >"$TMP/standby.conf"
start_logging_sm b --config "$TMP/standby.conf"
wait_for is_standby
sent=$(cache queries)
stop_sm a
check "a standby that takes over refills it" follows_a_handover "$sent"
check "the port is removed in mid-query" is_removed_in_mid_query
