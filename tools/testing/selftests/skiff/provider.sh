#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What only our own provider offers, and how it lives beside librxe. Arguments go
# to verbs-test. PROVIDER=skiff runs any other selftest with this provider.

OWN_MOUNTS=1
# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly SOURCE=$HERE/../../../provider
readonly EXAMPLE=$SOURCE/shared-region
chosen=("$@")

cases()
{
	subtests "$HERE/verbs/verbs-test" -k provider -a "${DEV[a]},gid=${IP4[a]},netns=${NS[a]}" \
		-b "${DEV[b]},gid=${IP4[b]},netns=${NS[b]}" "$@" "${chosen[@]}"
}

xrc_through_loss()
{
	disturb a loss 5%
	disturb b loss 5%
	chosen=()
	rises a retransmits 1 cases xrc.stream
}

# provider_of DEVICE: only with ours has a device a clock.
provider_of()
{
	local report

	report=$(ibv_devinfo -v -d "$1" 2>"$TMP/errors")
	if [[ $report =~ hca_core_clock:[[:space:]]+1000000kHZ && $report == *XRC* ]]; then
		echo skiff
	elif [[ $report == *"core clock not supported"* && $report != *$'\t'XRC* ]]; then
		echo rxe
	fi
}

# make_provider TARGET
make_provider()
{
	make -s -C "$SOURCE" "$1"
}

# On a machine of the case's own, whose libibverbs has only librxe.
installation()
{
	local library=("$SOURCE"/libskiff-rdmav*.so) file=/etc/libibverbs.d/rxe.driver
	local directory place

	need make cc
	[[ -e ${library[0]} ]] || skip "the provider has not been built in this tree"
	unset RDMAV_DRIVERS
	directory=$(dirname "$(realpath "$(cc -print-file-name=libibverbs.so)")")/libibverbs
	cp -L "$directory"/librxe-* "$TMP"
	for place in "$directory" "${file%/*}"; do
		mount -t tmpfs empty "$place"
		defer umount "$place"
	done
	cp "$TMP"/librxe-* "$directory"
	printf 'driver rxe' >$file
	expect_eq "$(provider_of "${DEV[a]}")" rxe "at first"

	make_provider install
	make_provider install
	expect_eq "$(<$file)" $'driver rxe\ndriver skiff' "the configuration"
	expect_eq "$(provider_of "${DEV[a]}")" skiff "once installed"
	expect_eq "$(RDMAV_DRIVERS=rxe provider_of "${DEV[a]}")" rxe "with RDMAV_DRIVERS"

	make_provider uninstall
	expect_eq "$(provider_of "${DEV[a]}")" rxe "once removed"
	expect_eq "$(<"$TMP/errors")" "" "warnings"
	expect_eq "$(<$file)" "driver rxe" "the configuration"
	expect_eq "$(ls "$directory")" "$(basename "$TMP"/librxe-*)" "the providers"

	echo "# driver skiff" >>$file
	make_provider install
	expect_eq "$(provider_of "${DEV[a]}")" rxe "with its line commented out"
}

# The same libibverbs, under the name of another version.
other_rdma_core()
{
	local library

	library=$(ldd "$(command -v ibv_devinfo)" | awk '/libibverbs/ { print $3 }')
	cp "$library" "$TMP/libibverbs.so.1.14.1.0"
	ln -s libibverbs.so.1.14.1.0 "$TMP/libibverbs.so.1"
	export LD_LIBRARY_PATH=$TMP
	expect_eq "$(provider_of "${DEV[a]}")" rxe "the provider"
	expect_eq "$(grep -c 'libskiff: built for rdma-core .*, not 1.0' "$TMP/errors")" 1 "warnings"
	transfer a b -s 5000
}

# mixed CLIENT SERVER: the server has librxe.
mixed()
{
	RDMAV_DRIVERS=rxe with_device serve "$2" "$HERE/programs/transfer" -g
	with_device on "$1" "$HERE/programs/transfer" -g -c "${IP4[$2]}"
	server_succeeds
}

# Before it learnt about namespaces, rxe worked only in the initial one.
beside_rxe()
{
	NS[r]=
	add_host c
	add_cable r c
	add_addresses r 1 1
	add_addresses c 2 1
	add_link r rxe
	defer delete_link a "${DEV[a]}"
	defer delete_link b "${DEV[b]}"
	add_link c
	wait_ready r c
	expect_eq "$(provider_of "${DEV[r]}")" rxe "rxe's provider"
	expect_eq "$(provider_of "${DEV[c]}")" skiff "skiff's provider"
	transfer c r -s 5000
}

example()
{
	local text="from a process that has gone"

	serve a "$EXAMPLE" give "$TMP/socket" "${DEV[a]}" "$text"
	wait_for unix_listening a "$TMP/socket"
	expect_eq "$(on a "$EXAMPLE" take "$TMP/socket" "$(gid_index a)")" "$text" "the text"
	server_succeeds
}

xsrq_pingpong()
{
	need ibv_xsrq_pingpong
	[[ -e /tmp/xrc_domain ]] || defer rm -f /tmp/xrc_domain
	with_device serve b ibv_xsrq_pingpong -g -n 20
	wait_for listening b 18515
	with_device on a ibv_xsrq_pingpong -g -n 20 "${IP4[b]}" | grep -x success
	server_succeeds
}

need_skiff
use_provider skiff
two_hosts
check "the verbs that librxe lacks" cases
check "XRC through loss" xrc_through_loss
check "ibv_xsrq_pingpong" xsrq_pingpong
for tool in ib_send_bw ib_write_lat ib_read_bw ib_atomic_bw; do
	check "$tool XRC" perftest "$tool" -c XRC -n 20
done
check "unrelated processes share a region" example
check "installing turns it on, and removing turns it off" installation
check "it leaves another rdma-core to librxe" other_rdma_core
check "it talks to librxe on another device" mixed a b
check "it talks to librxe on the same device" mixed a a
# It deletes the other cases' links, which would keep rxe loaded. So it comes last.
check "rxe's devices keep librxe" beside_rxe
