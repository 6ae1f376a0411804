#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# SCSI over iSER, looped back on one machine or between two.
# The target is the kernel's, or with TARGET=tgt the one in userspace.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# shellcheck source=tools/testing/selftests/skiff/lib/disk.sh
source "$HERE/lib/disk.sh"

readonly IQN=iqn.2014-08.org.example:skiff-selftest
: "${TARGET:=lio}"

start_lio()
{
	local iscsi=$CONFIG/target/iscsi group

	load_module target_core_file
	load_module ib_isert
	need_configfs
	group=$iscsi/$IQN/tpgt_1
	[[ -d $iscsi ]] || configure "$iscsi"
	configure "$iscsi/$IQN"
	configure "$group" attrib/{authentication=0,generate_node_acls=1,demo_mode_write_protect=0}
	export_image "$group"
	configure "$group/np/${IP4[b]}:3260" iser=1
	set_attribute "$group/enable" 1
	defer set_attribute "$group/enable" 0
}

tgt_admin()
{
	on b tgtadm --control-port 4791 --lld iser "$@"
}

# tgtd keeps LUN 0 for itself, and for iSER wants both kinds of ACL. It can crash when tgtadm
# shuts it down, so it is left to the SIGKILL that follows the SIGTERM which it ignores.
start_tgt()
{
	need tgtd tgtadm
	make_image
	export TGT_IPC_SOCKET=$TMP/tgtd
	daemon b tgtd --foreground --control-port 4791 --iscsi portal=127.0.0.1:18605 \
		--iser pool_sz_mb=128
	wait_for unix_listening b "$TGT_IPC_SOCKET"
	tgt_admin --mode target --op new --tid 1 --targetname "$IQN"
	tgt_admin --mode logicalunit --op new --tid 1 --lun 1 --backing-store "$IMAGE"
	tgt_admin --mode target --op bind --tid 1 --initiator-address ALL
	tgt_admin --mode target --op bind --tid 1 --initiator-name "$IQN.initiator"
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
	wait_for find_disk "$(dirname "$(session)")/device/target*/*/block/*"

	# Linux warns if a logout meets the target's runtime power management at work.
	for control in "$(dirname "$(session)")"/device/target*/power/control; do
		[[ ! -e $control ]] || echo on >"$control"
	done
}

need iscsid iscsiadm
not grep -qF @ISCSIADM /proc/net/unix || skip "this machine runs iscsid already"
load_module sd_mod
load_module ib_iser
server_and_client
client_in_initial_namespace
at b "start_$TARGET"
start_initiator
check_scsi_sessions
