#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# SCSI over iSER, looped back on one machine or between two.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# shellcheck source=tools/testing/selftests/skiff/lib/disk.sh
source "$HERE/lib/disk.sh"

readonly IQN=iqn.2014-08.org.example:skiff-selftest

start_target()
{
	local iscsi=$CONFIG/target/iscsi group

	group=$iscsi/$IQN/tpgt_1
	[[ -d $iscsi ]] || configure "$iscsi"
	configure "$iscsi/$IQN"
	configure "$group" attrib/{authentication=0,generate_node_acls=1,demo_mode_write_protect=0}
	export_image "$group"
	configure "$group/np/${IP4[b]}:3260" iser=1
	set_attribute "$group/enable" 1
	defer set_attribute "$group/enable" 0
}

node()
{
	on a iscsiadm --mode node --targetname "$IQN" --portal "${IP4[b]}:3260" "$@"
}

# The initiator's records stay off the machine.
start_initiator()
{
	local directory

	for directory in /etc/iscsi /var/lib/iscsi /run/lock; do
		[[ ! -d $directory ]] || mount -t tmpfs state "$directory"
	done
	echo "InitiatorName=$IQN.initiator" >/etc/iscsi/initiatorname.iscsi
	printf 'node.conn[0].timeo.noop_out_%s = 0\n' interval timeout >/etc/iscsi/iscsid.conf
	daemon a iscsid --foreground --no-pid-file
	wait_for unix_listening a @ISCSIADM
	node --op new >/dev/null
	node --op update --name iface.transport_name --value iser
}

session()
{
	grep -slxF "$IQN" /sys/class/iscsi_session/*/targetname
}

log_out()
{
	! session || node --logout
}

log_in()
{
	local control

	node --login
	defer log_out
	wait_for find_disk "$(dirname "$(session)")/device/target*/*:0/block/*"

	# Linux warns if a logout meets the target's runtime power management at work.
	for control in "$(dirname "$(session)")"/device/target*/power/control; do
		[[ ! -e $control ]] || echo on >"$control"
	done
}

need iscsid iscsiadm
not iscsid_is_ready || skip "this machine runs iscsid already"
load_module sd_mod
load_module target_core_file
load_module ib_isert
load_module ib_iser
need_configfs
server_and_client
client_in_initial_namespace
at b start_target
start_initiator
check_scsi_sessions
