# SPDX-License-Identifier: GPL-2.0
"""A scripted responder loses, refuses and repeats: exactly what does the requester resend?"""

import struct
import time

import peer as p
import pyverbs.enums as e
import tap as t
from ends import MTU, A, generator

ADDRESS, KEY = 0x7000_0000_1000, 0xABCD01  # the peer's memory
BASE = 0x345678
SHORTEST_RNR_TIMER = 1

ROUND_TRIP = 0.2
WARM_UP_PSNS = 16


class Requester(p.Scripted):
    COUNTERS = (
        "probes",
        "qp_errors",
        "retransmits",
        "rx_rnr_naks",
        "rx_sequence_naks",
        "rx_stale_response",
        "timeouts",
    )

    def connect(self, base=BASE, **attributes):
        self.peer = p.Peer(self, base, sq_psn=(base - WARM_UP_PSNS) % p.PSNS, **attributes)
        self.end = self.peer.end
        self.qp = self.end.qp
        self.peer_psn = 0
        self.warm_up()
        self.start_counting()

    def warm_up(self):
        """Answer slowly until the driver expects that, so that its probes leave us time."""
        for psn in range(-WARM_UP_PSNS, -1):
            self.post_write(psn, 1)
            time.sleep(ROUND_TRIP)
            self.peer.send(p.ack(psn))
            self.expect_completions(1)
            if len(self.requests()) == 1:
                break
        self.post_write(psn + 1, -1 - psn)
        self.requests()
        self.peer.send(p.ack(-1))
        self.expect_completions(1)
        self.requests()

    def requests(self):
        """All that the QP sends for what it has been given so far.

        The ACK of a request of our own marks the end. It takes two, as a QP may
        send its responses before its requests.
        """
        packets = []
        for _ in range(2):
            self.peer.send(p.empty_write(self.peer_psn))
            packets += iter(self.peer.next, p.ack(self.peer_psn))
            self.peer_psn += 1
        return packets

    def post(self, operation, *arguments, length, count=1):
        """@count work requests behind one doorbell, for consecutive parts of the buffer."""
        self.qp.wr_start()
        for i in range(count):
            self.qp.wr_flags = e.IBV_SEND_SIGNALED
            operation(*arguments)
            self.qp.wr_set_sge(self.end.sge(i * length, length))
        self.qp.wr_complete()

    def post_write(self, psn, packets):
        self.post(self.qp.wr_rdma_write, KEY, ADDRESS, length=packets * MTU)
        return p.write_request(psn, ADDRESS, KEY, self.end.memory()[: packets * MTU])

    def write(self, psn, packets):
        sent = self.post_write(psn, packets)
        self.assertEqual(self.requests(), sent)
        return sent

    def sends(self, count):
        self.post(self.qp.wr_send, length=64, count=count)
        memory = self.end.memory()
        sent = [p.Packet(t.SEND_ONLY, i, memory[64 * i :][:64]) for i in range(count)]
        self.assertEqual(self.requests(), sent)
        return sent

    def read(self, packets):
        """Returns the data that the peer has for it."""
        self.post(self.qp.wr_rdma_read, KEY, ADDRESS, length=packets * MTU)
        self.assertEqual(self.requests(), [p.read_request(0, ADDRESS, KEY, packets * MTU)])
        return generator.randbytes(packets * MTU)

    def answer(self, *responses, resent=(), completed=0):
        self.peer.send(*responses)
        self.expect_resent(self.requests(), resent)
        self.expect_completions(completed)

    def expect_resent(self, packets, expected):
        self.assertEqual(packets, list(expected))
        if packets and packets[-1].opcode != t.READ_REQUEST:
            self.assertTrue(packets[-1].ack_request, "a retransmission asks for no ACK")

    def expect_after_timer(self, packet):
        self.expect_resent([self.peer.next(), *self.requests()], [packet])

    def expect_completions(self, count):
        for _ in range(count):
            self.assertEqual(self.peer.completion().status, e.IBV_WC_SUCCESS)
        self.assertEqual(self.end.cq.poll(1)[0], 0, "a completion too many")

    @p.repeated_if("probes")
    def test_one_loss_resends_one_packet(self, base=BASE):
        self.connect(base)
        sent = self.write(0, 8)
        self.answer(p.sequence_nak(3), resent=[sent[3]])
        self.answer(p.ack(7), completed=1)

        sent = self.write(8, 8)
        self.answer(p.sequence_nak(9), resent=[sent[1]])
        self.answer(p.sequence_nak(13), resent=[sent[5]])
        self.answer(p.ack(15), completed=1)
        self.expect_counts(rx_sequence_naks=3, retransmits=3)

    @p.repeated_if("probes")
    def test_go_back_n_peer_is_recognised_and_remembered(self, base=BASE):
        self.connect(base)
        sent = self.write(0, 8)
        self.answer(p.sequence_nak(3), resent=[sent[3]])
        self.answer(p.ack(3), resent=sent[4:])
        self.answer(p.ack(7), completed=1)

        sent = self.write(8, 8)
        self.answer(p.sequence_nak(10), resent=sent[2:])
        self.answer(p.ack(15), completed=1)
        self.expect_counts(rx_sequence_naks=2, retransmits=11)

    @p.repeated_if("probes")
    def test_one_lost_read_response_is_requested_alone(self, base=BASE):
        self.connect(base)
        data = self.read(4)
        first, _, *rest = p.read_response(0, data)
        self.answer(first, *rest, resent=[p.read_request(1, ADDRESS + MTU, KEY, MTU)])
        self.answer(*p.read_response(1, data[MTU : 2 * MTU]), completed=1)
        self.assertEqual(self.end.memory()[: len(data)], data)
        self.expect_counts(retransmits=1)

    @p.repeated_if("probes", exceeds=1)
    def test_lost_tail_is_probed_for_without_a_retry(self):
        self.connect(retry_cnt=0)
        sent = self.write(0, 8)
        self.peer.send(p.ack(4))
        self.expect_after_timer(sent[5])
        self.answer(p.ack(5), resent=sent[6:])
        self.answer(p.ack(7), completed=1)
        self.expect_counts(probes=1, retransmits=3)

    @p.repeated_if("probes", exceeds=1)
    def test_lost_ack_costs_one_probe(self):
        self.connect()
        sent = self.write(0, 8)
        self.expect_after_timer(sent[0])
        self.answer(p.ack(7), completed=1)
        self.expect_counts(probes=1, retransmits=1)

    @p.repeated_if("probes")
    def test_rnr_nak_resends_one_packet_and_then_the_rest(self):
        self.connect(rnr_retry=7)
        sent = self.sends(4)
        # More often than 7, which stands for no limit.
        for _ in range(8):
            self.peer.send(p.rnr_nak(1, SHORTEST_RNR_TIMER))
            self.expect_after_timer(sent[1])
        self.expect_completions(1)
        self.answer(p.ack(1), resent=sent[2:], completed=1)
        self.answer(p.ack(3), completed=2)
        self.expect_counts(rx_rnr_naks=8, retransmits=10)

    @p.repeated_if("probes")
    def test_rnr_retries_run_out(self):
        self.connect(rnr_retry=2)
        sent = self.sends(2)
        for _ in range(2):
            self.peer.send(p.rnr_nak(0, SHORTEST_RNR_TIMER))
            self.expect_after_timer(sent[0])
        self.peer.send(p.rnr_nak(0, SHORTEST_RNR_TIMER))
        statuses = [self.peer.completion().status for _ in sent]
        self.assertEqual(statuses, [e.IBV_WC_RNR_RETRY_EXC_ERR, e.IBV_WC_WR_FLUSH_ERR])
        self.expect_counts(rx_rnr_naks=3, retransmits=2, qp_errors=1)

    @p.repeated_if("probes")
    def test_duplicate_acks_and_naks_resend_nothing(self):
        self.connect()
        sent = self.sends(6)
        self.answer(p.ack(0), completed=1)
        self.answer(*[p.ack(0)] * 4)
        self.answer(p.sequence_nak(2), resent=[sent[2]], completed=1)
        self.answer(p.sequence_nak(2))
        self.answer(p.ack(4), completed=3)
        self.answer(p.sequence_nak(2), p.rnr_nak(2, SHORTEST_RNR_TIMER))
        self.answer(p.ack(5), completed=1)
        self.expect_counts(rx_stale_response=6, rx_sequence_naks=2, retransmits=1)

    @p.repeated_if("probes")
    def test_duplicate_responses_are_not_placed(self):
        self.connect()
        data = self.read(3)
        responses, duplicates = p.read_response(0, data), p.read_response(0, bytes(len(data)))
        self.answer(*responses[:2], *duplicates[:2])
        self.answer(responses[2], duplicates[2], completed=1)
        self.assertEqual(self.end.memory()[: len(data)], data)

        self.post(self.qp.wr_atomic_fetch_add, KEY, ADDRESS, 1, length=8)
        self.assertEqual(self.requests(), [p.fetch_add(3, ADDRESS, KEY, 1)])
        self.answer(p.atomic_ack(3, 41), p.atomic_ack(3, 42), completed=1)
        self.assertEqual(self.end.memory()[:8], struct.pack("=Q", 41))
        self.expect_counts(rx_stale_response=4)

    def test_psn_wraps_at_a_loss(self):
        self.test_one_loss_resends_one_packet(-3)

    def test_psn_wraps_while_going_back(self):
        self.test_go_back_n_peer_is_recognised_and_remembered(-6)

    def test_psn_wraps_in_a_read(self):
        self.test_one_lost_read_response_is_requested_alone(-2)

    @p.repeated_if("probes")
    def test_small_requests_share_a_gso_skb_and_an_ack(self):
        A.set_offloads(True)
        self.connect()
        self.post(self.qp.wr_send, length=64, count=16)
        sent = self.requests()
        self.assertEqual([packet.psn for packet in sent], list(range(16)))
        self.assertEqual({packet.skb for packet in sent}, {sent[0].skb})
        self.assertEqual([packet.psn for packet in sent if packet.ack_request], [15])
        self.answer(p.ack(15), completed=16)
        self.expect_counts()
