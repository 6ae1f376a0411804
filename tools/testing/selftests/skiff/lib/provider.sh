# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Which provider drives skiff for the programs that a test runs.

# use_provider skiff|rxe: for the rest of the case or test.
use_provider()
{
	local files=(/usr/lib{,64,/*}/libibverbs/"lib$1"-rdmav*.so) file

	for file in "${files[@]}"; do
		[[ -e $file ]] || continue
		export PROVIDER=$1 RDMAV_DRIVERS=$1
		return
	done
	skip "the provider lib$1 is not installed"
}
