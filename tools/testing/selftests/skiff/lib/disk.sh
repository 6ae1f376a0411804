# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the block storage tests share: a file on host b that host a sees as DISK.

readonly CONFIG=/sys/kernel/config
: "${DISK_MIB:=4}"

need_configfs()
{
	mountpoint -q "$CONFIG" || skip "configfs is not mounted on $CONFIG"
}

# set_attribute FILE VALUE
set_attribute()
{
	echo -n "$2" >"$1"
}

# configure DIRECTORY [FILE=VALUE...]: a configfs object.
configure()
{
	local directory=$1 setting

	mkdir "$directory"
	defer rmdir "$directory"
	for setting in "${@:2}"; do
		set_attribute "$directory/${setting%%=*}" "${setting#*=}"
	done
}

# attach TARGET LINK: a configfs link.
attach()
{
	ln -s "$1" "$2"
	defer rm -f "$2"
}

make_image()
{
	IMAGE=$TMP/image
	truncate -s "${DISK_MIB}M" "$IMAGE"
}

image_checksum()
{
	md5sum <"$IMAGE"
}

# export_image PORTAL-GROUP: the image, as LUN 0 of a SCSI target.
export_image()
{
	local store=$CONFIG/target/core/fileio_4791

	make_image
	configure "$store"
	configure "$store/$TAG" "control=fd_dev_name=$IMAGE,fd_dev_size=$((DISK_MIB << 20))" \
		enable=1
	configure "$1/lun/lun_0"
	attach "$store/$TAG" "$1/lun/lun_0/image"
}

# find_disk PATTERN: set DISK to the block device whose sysfs directory matches.
find_disk()
{
	local path

	path=$(compgen -G "$1") || return
	DISK=/dev/${path##*/}
	[[ -b $DISK ]] && dd if="$DISK" of=/dev/null bs=4k count=1 iflag=direct 2>/dev/null
}

# What a writes is what b holds, and what a reads back.
disk_holds_data()
{
	head -c "${DISK_MIB}M" /dev/urandom >"$TMP/data"
	rises a tx_bytes $((DISK_MIB << 20)) dd if="$TMP/data" of="$DISK" bs=1M oflag=direct
	expect_eq "$(at b image_checksum)" "$(md5sum <"$TMP/data")" "the target's image"
	disk_still_holds_data
}

disk_still_holds_data()
{
	dd if="$DISK" bs=1M iflag=direct | cmp - "$TMP/data"
}

# fio_verifies [OPTION...]: mixed sizes, from buffers that are not page aligned.
# shellcheck disable=SC2120
fio_verifies()
{
	local loops=1

	need fio
	! soaking || loops=$LENGTH
	DEADLINE=$((loops * DEADLINE)) on a fio --name=verify --filename="$DISK" --direct=1 \
		--ioengine=libaio --iodepth=16 --rw=randwrite --bsrange=4k-128k \
		--iomem_align=512 --loops="$loops" --verify=crc32c --verify_fatal=1 \
		--verify_state_save=0 "$@"
}

session_verifies()
{
	log_in
	fio_verifies
}

logs_in_again()
{
	log_in
	disk_holds_data
	log_out
	log_in
	disk_still_holds_data
}

# The cases of a SCSI transport, whose script defines log_in and log_out.
check_scsi_sessions()
{
	check "fio verifies what it wrote" session_verifies
	check "data outlasts a new login" logs_in_again
}
