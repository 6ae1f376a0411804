#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Allocations fail, by the kernel's fault injection, and everything unwinds.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/stress.sh
source "$HERE/lib/stress.sh"

readonly INJECTORS=(/sys/kernel/debug/fail{slab,_page_alloc})

# inject SETTING VALUE
inject()
{
	local injector

	for injector in "${INJECTORS[@]}"; do
		echo "$2" >"$injector/$1"
	done
}

act_starve()
{
	inject probability "$1"
}

under_traffic()
{
	inject ignore-gfp-wait Y
	defer act_starve 0
	stress no_memory.under_traffic
}

[[ -d ${INJECTORS[0]} && -d ${INJECTORS[1]} ]] || skip "this kernel has no fault injection"
two_hosts

inject verbose 0
inject times -1
inject ignore-gfp-wait N
defer inject ignore-gfp-wait Y
echo 0 >"${INJECTORS[1]}/min-order"

for name in $("$HERE/stress/stress-test" -l no_memory -x no_memory.under_traffic); do
	check "${name#*.}" stress "$name"
done
check "under traffic" under_traffic
