# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Lay out an installed Debian kernel for the rig. Everything is unpacked here,
# because an emulated CPU is slow at that.

# unpack_image BZIMAGE: print the ELF file inside.
unpack_image()
{
	local start size

	# The boot protocol's setup_sects, payload_offset and payload_length.
	start=$((($(od -An -tu1 -j$((0x1f1)) -N1 "$1") + 1) * 512 +
		 $(od -An -tu4 -j$((0x248)) -N4 "$1")))
	size=$(($(od -An -tu4 -j$((0x24c)) -N4 "$1") - 4))
	dd if="$1" iflag=skip_bytes,count_bytes skip=$start count=$size bs=1M status=none | zstd -d
}

# unpack_modules RELEASE DIR: leave out the bulk that no guest has hardware for.
unpack_modules()
{
	mkdir -p "$2"
	tar -C /lib/modules -c --exclude={build,source,vmlinuz,sound} \
		--exclude=drivers/{gpu,media,iio,staging,comedi,net/wireless} "$1" | tar -C "$2" -x
	find "$2" -name '*.ko.xz' -print0 | xargs -0 -n 200 -P "$(nproc)" xz -d
}

# build_kunit KDIR DIR: build the copy of lib/kunit in DIR.
build_kunit()
{
	cp scripts/kernels/kunit.mk "$2/Kbuild"
	cp scripts/kernels/kunit-shim.h "$2"
	sed -i -E -e 's/\(current->kunit_test\b/((struct kunit *)current->kunit_test/' \
		-e 's/\bmod->(\w*kunit_\w*suites)\b/suites_of(mod)->\1/g' "$2/test.c"
	make -s -j"$(nproc)" -C "$1" M="$2" CONFIG_DEBUG_INFO_BTF_MODULES= modules
}

# debian_kernel VERSION DIR
debian_kernel()
{
	local version=$1 out=$2 release

	release=$(find /lib/modules/ -maxdepth 1 -name "$version.*" -printf '%f\n' |
		  sort -V | tail -n 1)
	if [[ -z $release ]]; then
		echo "Debian's mirror gave the guest no Linux $version" >&2
		return 1
	fi

	unpack_image "/boot/vmlinuz-$release" >"$out/vmlinux"
	unpack_modules "$release" "$out/lib/modules"
	ln -sfn "$(readlink -f "/lib/modules/$release/build")" "$out/build"

	mkdir -p "$out/source"
	tar -C "$out/source" --strip-components=1 -I 'xz -T0' -xf "/usr/src/linux-source-$version.tar.xz" \
		"linux-source-$version"/{lib/kunit,scripts/{checkpatch.pl,spelling.txt,const_structs.checkpatch}}
	build_kunit "$out/build" "$out/source/lib/kunit"
	cp "$out/source/lib/kunit/kunit.ko" "$out/lib/modules/$release/kernel/lib"
	cp "$out/source/lib/kunit/Module.symvers" "$out/extra.symvers"
	depmod -b "$out" "$release"
}
