# SPDX-License-Identifier: GPL-2.0
"""rds.py ADDRESS ADDRESS: exchange messages between two RDS sockets, over RDMA alone."""

import os
import socket
import sys

SO_RDS_TRANSPORT = 8
RDS_TRANS_IB = 0
# On both sides of a fragment's size, which is a page.
SIZES = (1, 4095, 4096, 4097, 100_001)


def bound(address: str, port: int) -> socket.socket:
    end = socket.socket(socket.AF_RDS, socket.SOCK_SEQPACKET)
    end.setsockopt(socket.SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB)
    end.bind((address, port))
    return end


def main() -> None:
    ends = [bound(address, 18603) for address in sys.argv[1:3]]
    for sender, receiver in (ends, ends[::-1]):
        for size in SIZES * 4:
            message = os.urandom(size)
            sender.sendto(message, receiver.getsockname())
            if receiver.recvfrom(size + 1) != (message, sender.getsockname()):
                sys.exit(f"a message of {size} bytes is wrong")


main()
