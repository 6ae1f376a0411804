# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Kernels that are built here, from Debian's linux-source package.

# configure SOURCE OBJECTS FRAGMENT...: set these options, and no others.
configure()
{
	local source=$1 objects=$2

	shift 2
	mkdir -p "$objects"
	cat "$@" >"$objects/wanted.config"
	make -s -C "$source" O="$objects" KCONFIG_ALLCONFIG=wanted.config allnoconfig
	# Kconfig silently drops an option whose dependencies are not met.
	if grep ^CONFIG_ "$objects/wanted.config" | grep -vxFf "$objects/.config" >&2; then
		echo "this kernel cannot have the options above" >&2
		return 1
	fi
}

# lay_out OBJECTS DIR: keep what the rig needs of a built kernel.
lay_out()
{
	local objects=$1 out=$2

	cp "$objects/arch/x86/boot/bzImage" "$out/vmlinux"
	make -s -C "$objects" INSTALL_MOD_PATH="$out" modules_install
	rm "$out"/lib/modules/*/build
	# shellcheck disable=SC2016 # make expands it
	make -s -C "$objects" run-command \
		KBUILD_RUN_COMMAND='$(srctree)/scripts/package/install-extmod-build '"$out/build"
	# Count the lines that run in our modules, and in none of the kernel's.
	echo "export GCOV_PROFILE := y" >>"$out/build/Makefile"
}

# source_kernel VERSION DIR FRAGMENT [MAKE-VARIABLE...]: small.config, and FRAGMENT too.
# The objects are kept, so that a change of options compiles only what it affects.
source_kernel()
{
	local version=$1 out=$2 fragment=$3 work=${2%-*}.work
	local archive=/usr/src/linux-source-$version.tar.xz

	shift 3
	rm -rf "$out/build"
	if ! sha256sum --status -c "$work/unpacked" 2>/dev/null; then
		echo "compiling Linux $version: about 20 minutes on two cores, once"
		rm -rf "$work"
		mkdir -p "$work/source"
		tar -C "$work/source" --strip-components=1 -xf "$archive"
		sha256sum "$archive" >"$work/unpacked"
	fi
	configure "$work/source" "$work/objects" scripts/kernels/small.config "$fragment"
	CCACHE_DISABLE=1 make -s -j"$(nproc)" -C "$work/objects" "$@" bzImage modules
	lay_out "$work/objects" "$out"
}
