# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
---
name: skiff-diag

protocol: genetlink-c
uapi-header: rdma/skiff_diag_netlink.h

doc: Says why things have failed on a skiff device, and makes them fail.

definitions:
  -
    name: event
    type: enum
    name-prefix: skiff-event-
    entries:
      -
        name: verb
        doc: A verb was refused. The operation is an enum skiff_verb_id.
      -
        name: request
        doc: A send request has failed. The operation is an enum ib_wr_opcode.
      -
        name: warning
        doc: A send request may go wrong on an adapter. The operation is as for a failure.
      -
        name: refused
        doc: A peer's request got a NAK. The operation is its BTH opcode.
      -
        name: dropped
        doc: A packet that has arrived was dropped. The operation is its BTH opcode.
      -
        name: unsent
        doc: A packet was dropped on its way out. The operation is its BTH opcode.
      -
        name: qp
        doc: A QP has failed for another cause.
  -
    name: action
    type: enum
    name-prefix: skiff-action-
    entries: [drop, duplicate, corrupt, delay, nak, complete, qp-error, cq-error, srq-error,
              device-error, port-down, verb]
  -
    name: nak
    type: enum
    name-prefix: skiff-inject-nak-
    entries: [rnr, sequence, invalid, access, operation]
  -
    name: class
    type: enum
    name-prefix: skiff-class-
    entries: [send, write, read, atomic, response, ack, other]
  -
    name: max-delay-ms
    type: const
    value: 60000
  -
    name: every-occasion
    type: const
    value: 1000000

attribute-sets:
  -
    name: report
    name-prefix: skiff-a-report-
    attributes:
      -
        name: device
        type: string
        doc: The RDMA device's name.
        checks:
          max-len: 63
      -
        name: serial
        type: uint
        doc: Rises with each report of the device, and with each repeat.
      -
        name: time-ns
        type: uint
        doc: Of the latest repeat, by CLOCK_REALTIME.
      -
        name: count
        type: uint
        doc: How often it has happened.
      -
        name: uid
        type: u32
        doc: Only if a process made the object.
      -
        name: pid
        type: u32
        doc: Only if the reader is in that process's PID namespace, or in the initial one.
      -
        name: process
        type: string
        doc: That process's name, or else a kernel ULP's.
      -
        name: qpn
        type: u32
      -
        name: event
        type: u32
        enum: event
      -
        name: operation
        type: u32
      -
        name: state
        type: u32
        doc: What modify_qp was asked for, as enum ib_qp_state.
      -
        name: wr-id
        type: uint
        doc: Of the send request, or of the receive that was taken. Never a kernel ULP's.
      -
        name: peer
        type: binary
        display-hint: ipv6
        doc: An IPv4 address is v4-mapped.
      -
        name: lid
        type: u32
        doc: The peer's, on InfiniBand.
      -
        name: reason
        type: u32
        doc: From SKIFF_REASONS in rdma/skiff_diag.h.
      -
        name: values
        type: binary
        sub-type: u64
        doc: For the reason's text.
  -
    name: rule
    name-prefix: skiff-a-rule-
    attributes:
      -
        name: device
        type: string
        checks:
          max-len: 63
      -
        name: id
        type: u32
      -
        name: action
        type: u32
        enum: action
      -
        name: delay-ms
        type: u32
        checks:
          max: max-delay-ms
      -
        name: nak
        type: u32
        enum: nak
      -
        name: status
        type: u32
        doc: An enum ib_wc_status.
      -
        name: verb
        type: u32
        doc: An enum skiff_verb_id.
      -
        name: errno
        type: u32
        checks:
          min: 1
          max: 133
      -
        name: qpn
        type: u32
        checks:
          max: 16777215
      -
        name: pid
        type: u32
        doc: As the sender knows it; in a dump, as the initial PID namespace does.
      -
        name: process
        type: string
        checks:
          max-len: 15
      -
        name: peer
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: lid
        type: u32
        checks:
          min: 1
          max: 65535
      -
        name: class
        type: u32
        enum: class
      -
        name: ppm
        type: u32
        doc: The share of occasions to hit, in millionths.
        checks:
          max: every-occasion
      -
        name: seed
        type: u32
      -
        name: after
        type: uint
        doc: How many occasions to let pass first.
      -
        name: count
        type: uint
        doc: How many to hit at most.
      -
        name: occasions
        type: uint
      -
        name: hits
        type: uint

operations:
  list:
    -
      name: report-get
      doc: A device's latest reports. Without CAP_NET_ADMIN, only the reader's own.
      attribute-set: report
      dump:
        request:
          attributes: [device]
        reply:
          attributes: [serial, time-ns, count, uid, pid, process, qpn, event, operation, state,
                       wr-id, peer, lid, reason, values]
    -
      name: rule-add
      doc: Add a rule for injecting faults.
      attribute-set: rule
      flags: [admin-perm]
      do:
        request:
          attributes: [device, action, delay-ms, nak, status, verb, errno, qpn, pid, process,
                       peer, lid, class, ppm, seed, after, count]
    -
      name: rule-get
      doc: List a device's rules.
      attribute-set: rule
      flags: [admin-perm]
      dump:
        request:
          attributes: [device]
        reply:
          attributes: [id, action, delay-ms, nak, status, verb, errno, qpn, pid, process, peer,
                       lid, class, ppm, seed, after, count, occasions, hits]
    -
      name: rule-clear
      doc: Remove them all, and bring the port and the device back.
      attribute-set: rule
      flags: [admin-perm]
      do:
        request:
          attributes: [device]
