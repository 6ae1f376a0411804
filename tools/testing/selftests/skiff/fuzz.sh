#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Seeded fuzzing of the packet parsers, and of the rings that processes share.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

# However bad the input, the kernel's log stays short.
quietly()
{
	local lines

	"$@"
	kernel_is_quiet || fail "$(<"$KERNEL_LOG")"
	lines=$(grep -c '^[0-9]' "$KERNEL_LOG") || true
	((lines < 20)) || fail "$lines lines in the kernel's log: $(head "$KERNEL_LOG")"
}

with_provider()
{
	use_provider skiff
	quietly stress -k provider "$@"
}

need_skiff
two_hosts
# So that what a sends can be overheard packet by packet.
offloads a off

check "packets from a stranger are dropped" stress packets.from_a_stranger
check "packets from a stranger are dropped, over IPv6" over_ipv6 stress packets.from_a_stranger
for transport in rc uc ud; do
	check "${transport^^} packets" quietly stress "packets.$transport"
done
check "RC packets, over IPv6" quietly over_ipv6 stress packets.rc
check "XRC packets" with_provider packets.xrc_target packets.xrc_initiator

offloads a on
for transport in rc uc ud; do
	check "rings of ${transport^^} QPs" quietly stress "rings.$transport"
done
check "rings of XRC QPs" with_provider rings.xrc
