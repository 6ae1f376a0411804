# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash

# debian_kernel VERSION DIR: lay out an installed Debian kernel for the rig.
# Everything is unpacked here, because an emulated CPU is slow at that.
debian_kernel()
{
	local version=$1 out=$2 release image payload size

	release=$(find /lib/modules -maxdepth 1 -name "$version.*" -printf '%f\n' |
		  sort -V | tail -n 1)
	if [[ -z $release ]]; then
		echo "Debian's mirror gave the guest no Linux $version" >&2
		return 1
	fi

	# The boot protocol's setup_sects, payload_offset and payload_length.
	image=/boot/vmlinuz-$release
	payload=$((($(od -An -tu1 -j$((0x1f1)) -N1 "$image") + 1) * 512 +
		   $(od -An -tu4 -j$((0x248)) -N4 "$image")))
	size=$(($(od -An -tu4 -j$((0x24c)) -N4 "$image") - 4))
	dd if="$image" iflag=skip_bytes,count_bytes skip=$payload count=$size bs=1M status=none |
		zstd -d >"$out/vmlinux"

	ln -sfn "$(readlink -f "/lib/modules/$release/build")" "$out/build"
	mkdir -p "$out/lib/modules"
	tar -C /lib/modules -c --exclude={build,source,vmlinuz,sound} \
		--exclude=drivers/{gpu,media,iio,staging,comedi,net/wireless} "$release" |
		tar -C "$out/lib/modules" -x
	find "$out/lib/modules" -name '*.ko.xz' -print0 | xargs -0 -n 200 -P "$(nproc)" xz -d
	depmod -b "$out" "$release"
}
