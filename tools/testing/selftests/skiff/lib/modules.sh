# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Kernel modules, which stay loaded for as long as the case or test lasts.

module_loaded()
{
	[[ -e /sys/module/$1/initstate ]]
}

unload_module()
{
	! module_loaded "$1" || wait_for modprobe -qr "$1"
}

# load_module NAME [PARAMETER...]: unloaded afterwards, unless it was there before.
load_module()
{
	module_loaded "$1" && return
	modinfo -n "$1" &>/dev/null || skip "this kernel has no $1 module"
	modprobe "$@"
	defer unload_module "$1"
}

# load_driver [TYPE]: unlike other modules, the one under test must exist.
load_driver()
{
	local type=${1:-$DRIVER}

	if [[ $type == skiff* ]]; then
		module_loaded rdma_skiff || modinfo -n rdma_skiff >/dev/null
		load_module rdma_skiff
	else
		load_module "rdma_$type"
	fi
	load_module rdma_ucm
}

# Skip what only skiff can do, such as its counters, when trying another driver.
need_skiff()
{
	[[ $DRIVER == skiff* ]] || skip "$DRIVER is not skiff"
}
