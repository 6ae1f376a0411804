# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# An NFS server on host b, and its client on host a. Needs OWN_MOUNTS.

readonly NFS_RDMA_PORT=20049
NFSD_OPTIONS=(--rdma="$NFS_RDMA_PORT")

need_nfs()
{
	need rpcbind rpc.mountd rpc.nfsd exportfs mount.nfs
	! pgrep -x 'nfsd|rpcbind' >/dev/null || skip "this machine runs NFS or rpcbind already"
	load_module nfsd
	load_module nfsv3
	load_module nfsv4
	load_module rpcrdma
	# Keep the daemons' state off the machine.
	mount -t tmpfs state /var/lib/nfs
	mount -t tmpfs state /run
	touch /var/lib/nfs/{etab,rmtab}
}

start_nfsd()
{
	in_network b rpc.nfsd "${NFSD_OPTIONS[@]}" --grace-time 10 --lease-time 10 4
}

stop_nfsd()
{
	in_network b rpc.nfsd 0
}

mountd_is_registered()
{
	[[ $(on b rpcinfo -p 127.0.0.1) == *mountd* ]]
}

# start_nfs_server [DIRECTORY]: export it as EXPORT, or else a new one as the root of NFSv4.
# shellcheck disable=SC2120
start_nfs_server()
{
	EXPORT=${1:-$TMP/export}
	mkdir -p "$EXPORT"
	mount -t tmpfs export "$EXPORT"
	defer wait_for umount "$EXPORT"
	in_network b mount -t nfsd nfsd /proc/fs/nfsd
	defer umount /proc/fs/nfsd

	daemon b rpcbind -f
	wait_for listening b 111
	in_network b exportfs -i -o rw,insecure,no_root_squash,no_subtree_check,"fsid=$(($# > 0))" \
		"${IP4[a]}:$EXPORT"
	defer in_network b exportfs -f
	daemon b rpc.mountd --foreground
	wait_for mountd_is_registered
	start_nfsd
	defer stop_nfsd
	# No client has anything to reclaim yet.
	echo Y 2>/dev/null >/proc/fs/nfsd/v4_end_grace || true
}

export_path()
{
	echo "$EXPORT"
}

unmount_nfs()
{
	! mountpoint -q "$MOUNT" || in_network a umount "$MOUNT"
}

# mount_nfs VERSION rdma|tcp: at MOUNT.
mount_nfs()
{
	local path=/ options=vers=$1,proto=$2

	MOUNT=$TMP/mount
	mkdir -p "$MOUNT"
	[[ $2 == tcp ]] || options+=,port=$NFS_RDMA_PORT
	if [[ $1 == 3 ]]; then
		path=$(at b export_path)
		options+=,nolock,mountproto=tcp
	fi
	in_network a mount -t nfs -o "$options" "${IP4[b]}:$path" "$MOUNT"
	defer unmount_nfs
	grep " $MOUNT .*proto=$2," /proc/mounts
}
