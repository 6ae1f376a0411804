#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# rdma-core's own test suite, from the distribution's package, without the
# files for particular vendors' hardware. ONLY_SUBTESTS selects among its cases.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

readonly SUITE=/usr/share/doc/rdma-core/tests
readonly HUGE_PAGES=/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages

set_huge_pages()
{
	echo "$1" >"$HUGE_PAGES"
}

suite()
{
	local file

	defer set_huge_pages "$(<"$HUGE_PAGES")"
	set_huge_pages $(($(<"$HUGE_PAGES") + 8))
	cp -r "$SUITE" "$TMP/tests"
	# Despite its name, this one's case for wall-clock timestamps needs no particular adapter.
	for file in "$TMP"/tests/test_mlx5_timestamp.py*; do
		[[ ${PROVIDER:-} != skiff ]] || mv "$file" "${file/test_mlx5_/test_}"
	done
	rm -f "$TMP"/tests/test_{mlx5,efa,cuda}*
	find "$TMP/tests" -name '*.gz' -exec gunzip {} +
	export DRIVER PYTHONPATH=$HERE/lib NODE_a="${NS[a]} ${DEV[a]}"
	DEADLINE=$((10 * DEADLINE)) subtests on a "$HERE/lib/node" a \
		python3 -B "$HERE/pyverbs/main.py" "$TMP" --dev "${DEV[a]}" --gid "$(gid_index a)"
}

need_python pyverbs
[[ -d $SUITE ]] || skip "rdma-core's tests are not in $SUITE"
two_hosts
check "rdma-core's test suite" suite
