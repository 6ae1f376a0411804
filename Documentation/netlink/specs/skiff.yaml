# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
---
name: skiff

protocol: genetlink-c
c-family-name: skiff-genl-name
c-version-name: skiff-genl-version
uapi-header: rdma/skiff_netlink.h

doc: Cables skiff_ib ports, and reports on them.

definitions:
  -
    name: cable-state
    type: enum
    name-prefix: skiff-cable-
    entries:
      -
        name: disconnected
        doc: The port has no neighbour's address.
      -
        name: polling
        doc: It has one, and the cable is down.
      -
        name: disabled
        doc: Subnet management keeps the cable down.
      -
        name: to-peer
        doc: The cable is up, and leads to another port.
      -
        name: to-switch
        doc: The cable is up, and leads to skiff-switch.
  -
    name: skiff-ib-min-timeout
    type: const
    header: uapi/rdma/skiff_ib.h
    value: 3
  -
    name: skiff-ib-max-timeout
    type: const
    header: uapi/rdma/skiff_ib.h
    value: 3600

attribute-sets:
  -
    name: port
    name-prefix: skiff-a-
    enum-name: skiff-attribute
    attributes:
      -
        name: device
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: address
        type: binary
        display-hint: ipv6
        doc: The neighbour's. An IPv4 address is v4-mapped.
        checks:
          exact-len: 16
      -
        name: timeout
        type: u32
        doc: Seconds of silence that take the cable down.
        checks:
          min: skiff-ib-min-timeout
          max: skiff-ib-max-timeout
      -
        name: cable
        type: u32
        enum: cable-state
      -
        name: reason
        type: u32
        doc: Why the cable is down, as enum skiff_ib_reason. Only while polling.
      -
        name: switch-port
        type: u32
        doc: Only while the cable leads to a switch.
      -
        name: members
        type: u32
        doc: How many other ports data can reach.
      -
        name: port-state
        type: u32
        doc: InfiniBand's PortState.
      -
        name: lid
        type: u32
      -
        name: sm-lid
        type: u32
      -
        name: sa
        type: nest
        nested-attributes: sa
        doc: The subnet administrator's ClassPortInfo. Only while the cache is valid.
  -
    name: sa
    enum-name: skiff-sa-attribute
    attributes:
      -
        name: age-ms
        type: uint
      -
        name: base-version
        type: u32
      -
        name: class-version
        type: u32
      -
        name: cap-mask
        type: u32
      -
        name: cap-mask2
        type: u32
      -
        name: resp-time-value
        type: u32
        doc: The time is 4.096 us, doubled this often.

operations:
  enum-name: skiff-command
  list:
    -
      name: get
      doc: Report on one port, or on all that the namespace can see.
      attribute-set: port
      do:
        pre: skiff-nl-pre-doit
        post: skiff-nl-post-doit
        request:
          attributes:
            - device
        reply: &port
          attributes:
            - device
            - address
            - timeout
            - cable
            - reason
            - switch-port
            - members
            - port-state
            - lid
            - sm-lid
            - sa
      dump:
        reply: *port
    -
      name: connect
      doc: Plug a port's cable in. The time-out is optional.
      attribute-set: port
      flags: [admin-perm]
      do:
        pre: skiff-nl-pre-doit
        post: skiff-nl-post-doit
        request:
          attributes:
            - device
            - address
            - timeout
    -
      name: disconnect
      doc: Unplug it.
      attribute-set: port
      flags: [admin-perm]
      do:
        pre: skiff-nl-pre-doit
        post: skiff-nl-post-doit
        request:
          attributes:
            - device
