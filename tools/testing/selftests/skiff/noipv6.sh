#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A machine booted with ipv6.disable=1.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

! have_ipv6 || skip "needs a machine booted with ipv6.disable=1"

# GID index 0 is still there, and is an IPv6 address that leads nowhere.
default_gid()
{
	spawn b "$HERE/programs/transfer" -d "${DEV[b]}" -g 0
	refused 'RC to RTR' on a "$HERE/programs/transfer" -d "${DEV[a]}" -g 0 -c "${IP4[b]}"
}

two_hosts
check "IPv4 between two hosts" talk a b
check "IPv4 loopback" talk a a
check "the IPv6 default GID is refused" default_gid
