#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Run selftests one after another, and nest their KTAP in one report.

set -u -o pipefail
cd "$(dirname "$0")" || exit

usage()
{
	cat <<-END
	usage: run.sh                    the tests that need one ordinary machine
	       run.sh --machine KIND     those that the file "tests" lists for KIND
	       run.sh --machines         print the kinds
	       run.sh TEST...            these tests
	TEST_TIMEOUT bounds each test, in seconds. lib.sh lists the other variables.
	END
}

# Indent by line, so that progress shows as it happens.
run_test()
{
	local -a command

	read -ra command <<<"$1"
	PATH=$PWD:$PATH timeout -k 60 "$TEST_TIMEOUT" env "${command[@]}" </dev/null 2>&1 |
		sed -u 's/^/  /'
}

if [[ ${SOAK:-0} == 1 ]]; then
	: "${TEST_TIMEOUT:=14400}"
else
	: "${TEST_TIMEOUT:=1800}"
fi

case ${1:---machine} in
--machines)
	awk '/^[a-z]/ && !seen[$1]++ { print $1 }' tests
	exit
	;;
--machine)
	mapfile -t tests < <(KIND=${2:-single} awk \
		'$1 == ENVIRON["KIND"] { $1 = ""; print substr($0, 2) }' tests)
	;;
-h | --help)
	usage
	exit
	;;
-*)
	usage >&2
	exit 2
	;;
*)
	tests=("$@")
	;;
esac

if ((${#tests[@]} == 0)); then
	echo "run.sh: no test is listed for '${2:-single}'" >&2
	exit 2
fi

echo "KTAP version 1"
echo "1..${#tests[@]}"
failed=0
for i in "${!tests[@]}"; do
	start=$SECONDS
	run_test "${tests[i]}"
	status=$?
	echo "# ${tests[i]}: $((SECONDS - start)) s"
	case $status in
	0) echo "ok $((i + 1)) ${tests[i]}" ;;
	4) echo "ok $((i + 1)) ${tests[i]} # SKIP" ;;
	124) echo "not ok $((i + 1)) ${tests[i]} # TIMEOUT $TEST_TIMEOUT s" ;;
	*) echo "not ok $((i + 1)) ${tests[i]}" ;;
	esac
	((status == 0 || status == 4)) || failed=1
done
exit "$failed"
