# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What every selftest sources. A test builds its topology, names its cases
# with "check", and ends; the plan, the clean-up and the exit status follow:
#
#	source "$(dirname "$0")/lib.sh"
#	two_hosts
#	sends_nothing() { expect_eq "$(counter a tx_packets)" 0 "packets sent"; }
#	check "an idle link is silent" sends_nothing
#
# Any command that fails ends its case, or the test if it is outside a case.
# The exit status is 1 if a case failed, 4 if all were skipped, and otherwise 0.
#
# Environment:
#	DRIVER		link type under test: skiff (default), skiff_tcp, skiff_tls or rxe
#	LOOPBACK	wire keeps traffic within a device on its link
#	STRICT		on puts each link into strict mode
#	PROVIDER	skiff has programs use our own provider, and not librxe
#	SOAK		1 runs the exhaustive variants
#	LENGTH		makes their seeded and repeated parts this many times as long
#	ONLY		runs only the cases whose name matches this regular expression
#	VERBOSE		1 shows the output of cases that pass, too
#	TIMES		1 shows how long each case took
#	DEADLINE	seconds that a wait or a command may take (default 120)

set -Eeu -o pipefail
shopt -s inherit_errexit
export LC_ALL=C

: "${DRIVER:=skiff}" "${SOAK:=0}" "${LENGTH:=1}" "${ONLY:=}" "${VERBOSE:=0}" "${TIMES:=0}"
: "${DEADLINE:=120}"
export SOAK LENGTH

# A test that sets OWN_MOUNTS first may mount over the machine's directories.
if [[ ${OWN_MOUNTS:-} && ${OWN_MOUNTS_OF:-} != "$$" && $EUID == 0 ]]; then
	OWN_MOUNTS_OF=$$ exec unshare --mount "$0" "$@"
fi

HERE=$(realpath "$(dirname "${BASH_SOURCE[0]}")")

# shellcheck source=tools/testing/selftests/skiff/lib/cases.sh
source "$HERE/lib/cases.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/hosts.sh
source "$HERE/lib/hosts.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/links.sh
source "$HERE/lib/links.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/modules.sh
source "$HERE/lib/modules.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/pair.sh
source "$HERE/lib/pair.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/provider.sh
source "$HERE/lib/provider.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/topology.sh
source "$HERE/lib/topology.sh"
# shellcheck source=tools/testing/selftests/skiff/lib/traffic.sh
source "$HERE/lib/traffic.sh"

begin_test
# shellcheck source=tools/testing/selftests/skiff/lib/tls.sh
source "$HERE/lib/tls.sh"
need ip rdma
[[ -z ${PROVIDER:-} ]] || use_provider "$PROVIDER"
