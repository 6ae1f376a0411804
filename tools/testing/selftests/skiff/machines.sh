#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Two machines, and the NIC between them.

# shellcheck source=tools/testing/selftests/skiff/lib.sh
source "$(dirname "$0")/lib.sh"

two_machines
check "every operation, in both directions" transfer a b -s 0,1,1024,4099,65536,1000003
check "rdma_cm" cm_ping a b
for tool in ib_send_bw ib_write_bw ib_read_bw; do
	check "$tool" rises a tx_packets 50 perftest "$tool" -n 50
done
