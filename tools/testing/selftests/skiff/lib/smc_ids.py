# SPDX-License-Identifier: GPL-2.0
"""Print the PCI vendor and device IDs that SMC's netlink reports for an RDMA device."""

import socket
import struct
import sys

NETLINK_GENERIC, GENL_ID_CTRL, CTRL_CMD_GETFAMILY = 16, 16, 3
CTRL_ATTR_FAMILY_ID, CTRL_ATTR_FAMILY_NAME = 1, 2
NLM_F_REQUEST, NLM_F_DUMP, NLMSG_MIN_TYPE = 0x1, 0x300, 0x10
# From <linux/smc.h>.
SMC_NETLINK_GET_DEV_SMCR, SMC_GEN_DEV_SMCR = 6, 6
SMC_NLA_DEV_PCI_VENDOR, SMC_NLA_DEV_PCI_DEVICE, SMC_NLA_DEV_IB_NAME = 5, 6, 10


def attributes(data: bytes) -> dict[int, bytes]:
    found = {}
    while data:
        length, kind = struct.unpack_from("HH", data)
        found[kind & 0x3FFF] = data[4:length]
        data = data[(length + 3) & ~3:]
    return found


def ask(family: int, command: int, flags: int, body: bytes = b"") -> list[dict[int, bytes]]:
    """Return the attributes of each message in the first datagram of the answer."""
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC) as sock:
        sock.send(struct.pack("IHHIIBBH", 20 + len(body), family, NLM_F_REQUEST | flags, 0, 0,
                              command, 1, 0) + body)
        data = sock.recv(65536)
    messages = []
    while data:
        length, kind = struct.unpack_from("IH", data)
        if kind >= NLMSG_MIN_TYPE:
            messages.append(attributes(data[20:length]))
        data = data[(length + 3) & ~3:]
    return messages


def main() -> None:
    name = struct.pack("HH16s", 20, CTRL_ATTR_FAMILY_NAME, b"SMC_GEN_NETLINK")
    [family] = ask(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 0, name)
    [number] = struct.unpack("H", family[CTRL_ATTR_FAMILY_ID])
    for message in ask(number, SMC_NETLINK_GET_DEV_SMCR, NLM_F_DUMP):
        device = attributes(message[SMC_GEN_DEV_SMCR])
        if device[SMC_NLA_DEV_IB_NAME] == sys.argv[1].encode() + b"\0":
            print(*(f"{int.from_bytes(device.get(key, b''), sys.byteorder):#06x}"
                    for key in (SMC_NLA_DEV_PCI_VENDOR, SMC_NLA_DEV_PCI_DEVICE)))


if __name__ == "__main__":
    main()
