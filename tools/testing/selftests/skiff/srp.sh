#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# SCSI over SRP, connected with rdma_cm.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

# shellcheck source=tools/testing/selftests/skiff/lib/disk.sh
source "$HERE/lib/disk.sh"

readonly PORT=18602 GUID=0002c90300004791

# The target names a session after the address that it came in on.
start_target()
{
	local srpt=$CONFIG/target/srpt port group

	configure "$srpt" "discovery_auth/rdma_cm_port=$PORT"
	port=$(port_attribute b gids/0)
	port=${port:20} # the port GUID
	group=$srpt/$port/$port
	configure "$srpt/$port"
	configure "$group"
	export_image "$group"
	configure "$group/acls/${IP4[b]}"
	configure "$group/acls/${IP4[b]}/lun_0"
	attach "$group/lun/lun_0" "$group/acls/${IP4[b]}/lun_0/image"
	echo 1 >"$group/enable"
	defer set_attribute "$group/enable" 0
}

log_out()
{
	[[ -e $HOST ]] || return 0
	echo 1 >"/sys/class/srp_remote_ports/port-${HOST##*/host}:1/delete"
	wait_for test ! -e "$HOST"
}

# ib_srp refuses with EEXIST until it has forgotten the last login, which sysfs does not show.
add_target()
{
	local said

	said=$(in_network a tee "/sys/class/infiniband_srp/srp-${DEV[a]}-1/add_target" 2>&1 \
		<<<"id_ext=$GUID,ioc_guid=$GUID,dest=${IP4[b]}:$PORT") && return
	[[ $said == *"File exists"* ]] || fail "$said"
	return 1
}

log_in()
{
	wait_for add_target
	HOST=$(grep -lx "0x$GUID" /sys/class/scsi_host/*/ioc_guid)
	HOST=$(realpath "${HOST%/*}/device")
	defer log_out
	wait_for find_disk "$HOST/target*/*:0/block/*"
}

! module_loaded ib_srpt || skip "ib_srpt is in use"
load_module sd_mod
load_module target_core_file
load_module ib_srpt "srpt_service_guid=0x$GUID"
load_module ib_srp
need_configfs
server_and_client
at b start_target
check_scsi_sessions
