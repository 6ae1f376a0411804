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
RESERVED_SYNDROMES = 0x40, 0x64, 0x7F, 0x80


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
        self.requests(-1 - psn)
        time.sleep(ROUND_TRIP)
        self.peer.send(p.ack(-1))
        self.expect_completions(1)
        self.requests()

    def requests(self, paced=0):
        """All that the QP sends for what it has been given so far.

        The first @paced packets are waited for. Then the ACK of a request of our own marks
        the end. It takes two, as a QP may send its responses before its requests.
        """
        packets = [self.peer.next() for _ in range(paced)]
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
        self.assertEqual(self.requests(packets), sent)
        return sent

    def sends(self, count, first=0, credits=None):
        self.post(self.qp.wr_send, length=64, count=count)
        memory = self.end.memory()
        sent = [p.Packet(t.SEND_ONLY, first + i, memory[64 * i :][:64]) for i in range(count)]
        self.assertEqual(self.requests(credits or count), sent[:credits])
        return sent

    def read(self, packets, psn=0):
        """Returns the data that the peer has for it."""
        self.post(self.qp.wr_rdma_read, KEY, ADDRESS, length=packets * MTU)
        self.assertEqual(self.requests(1), [p.read_request(psn, ADDRESS, KEY, packets * MTU)])
        return generator.randbytes(packets * MTU)

    def answer(self, *responses, resent=(), completed=0):
        """An answer that came much sooner than a round trip would be taken for a late one."""
        time.sleep(ROUND_TRIP * 0.6)
        self.peer.send(*responses)
        self.expect_resent(self.requests(len(resent)), resent)
        self.expect_completions(completed)

    def expect_resent(self, packets, expected):
        self.assertEqual(packets, list(expected))
        if packets and packets[-1].opcode != t.READ_REQUEST:
            self.assertTrue(packets[-1].ack_request, "a retransmission asks for no ACK")

    def expect_after_timer(self, *packets):
        self.expect_resent(self.requests(len(packets)), packets)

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
        sent = self.write(0, 12)
        self.answer(p.ack(4))
        self.expect_after_timer(sent[5], sent[11])
        self.answer(p.ack(5), p.sequence_nak(6), resent=sent[6:])
        self.answer(p.ack(11), completed=1)
        self.expect_counts(probes=1, retransmits=8, rx_sequence_naks=1)

    @p.repeated_if("probes", exceeds=1)
    def test_lost_ack_costs_one_probe(self):
        self.connect()
        sent = self.write(0, 8)
        self.expect_after_timer(sent[0], sent[7])
        self.answer(p.ack(7), completed=1)
        self.expect_counts(probes=1, retransmits=2)

    @p.repeated_if("probes", exceeds=1)
    def test_late_acks_after_a_probe_resend_nothing(self):
        self.connect()
        sent = self.sends(8)
        self.expect_after_timer(sent[0], sent[7])
        self.answer(p.ack(0), completed=1)
        self.answer(*map(p.ack, range(1, 8)), completed=7)
        self.expect_counts(probes=1, retransmits=2)

    @p.repeated_if("probes")
    def test_a_burst_of_losses_takes_three_round_trips(self):
        self.connect()
        sent = self.write(0, 20)
        self.answer(p.sequence_nak(2), resent=sent[2:3])
        self.answer(p.sequence_nak(3), resent=sent[3:7])
        self.answer(p.sequence_nak(7), resent=sent[7:])
        self.answer(p.ack(19), completed=1)
        self.expect_counts(rx_sequence_naks=3, retransmits=18)

    @p.repeated_if("probes")
    def test_a_repeated_nak_resends_again(self):
        self.connect()
        sent = self.write(0, 8)
        for _ in range(2):
            self.answer(p.sequence_nak(3), resent=[sent[3]])
        self.answer(p.ack(7), completed=1)
        self.expect_counts(rx_sequence_naks=2, retransmits=2)

    @p.repeated_if("probes", exceeds=1)
    def test_a_peer_that_ignores_a_partial_read_gets_whole_ones(self):
        self.connect()
        for psn in (0, 4):
            data = self.read(4, psn)
            first, _, *rest = p.read_response(psn, data)
            whole = p.read_request(psn + 1, ADDRESS + MTU, KEY, 3 * MTU)
            if psn:
                self.answer(first, *rest, resent=[whole])
            else:
                self.answer(first, *rest, resent=[p.read_request(1, ADDRESS + MTU, KEY, MTU)])
                self.expect_after_timer(whole)
            self.answer(*p.read_response(psn + 1, data[MTU:]), completed=1)
            self.assertEqual(self.end.memory()[: len(data)], data)
        self.expect_counts(probes=1, retransmits=3, rx_stale_response=4)

    @p.repeated_if("probes")
    def test_a_later_read_returns_no_older_data(self):
        self.connect()
        self.post(self.qp.wr_rdma_read, KEY, ADDRESS, length=MTU, count=2)
        reads = [p.read_request(psn, ADDRESS, KEY, MTU) for psn in range(2)]
        self.assertEqual(self.requests(2), reads)
        old, new = generator.randbytes(MTU), generator.randbytes(MTU)
        self.answer(*p.read_response(1, old), resent=reads)
        self.answer(*p.read_response(0, new), *p.read_response(1, new), completed=2)
        self.assertEqual(self.end.memory()[: 2 * MTU], new + new)
        self.expect_counts(retransmits=2)

    @p.repeated_if("probes", exceeds=1)
    def test_a_later_read_returns_no_older_data_after_a_probe(self):
        self.connect()
        self.post(self.qp.wr_rdma_read, KEY, ADDRESS, length=2 * MTU, count=2)
        reads = [p.read_request(psn, ADDRESS, KEY, 2 * MTU) for psn in (0, 2)]
        self.assertEqual(self.requests(2), reads)
        self.expect_after_timer(reads[0])
        old, new = generator.randbytes(2 * MTU), generator.randbytes(2 * MTU)
        late = p.read_response(0, old)[0], *p.read_response(2, old)
        self.answer(*late, *p.read_response(0, new), resent=reads[1:], completed=1)
        self.answer(*p.read_response(2, new), completed=1)
        self.assertEqual(self.end.memory()[MTU : 4 * MTU], new[MTU:] + new)

    def test_held_responses_do_not_outlast_a_silent_peer(self):
        self.peer = p.Peer(self, BASE, timeout=0)
        self.end, self.qp = self.peer.end, self.peer.end.qp
        dropped = A.counter("rx_out_of_sequence")
        self.post(self.qp.wr_rdma_read, KEY, ADDRESS, length=4 * MTU)
        self.peer.next()
        self.peer.send(*p.read_response(0, bytes(4 * MTU))[1:])
        p.wait_for(lambda: A.counter("rx_out_of_sequence") == dropped + 3, "them to be dropped")

    @p.repeated_if("probes")
    def test_reserved_syndromes_are_ignored(self):
        self.connect()
        self.sends(2)
        before = A.counter("rx_bad_response")
        self.answer(*(p.Packet(t.ACK, 1, syndrome=code) for code in RESERVED_SYNDROMES))
        self.assertEqual(A.counter("rx_bad_response") - before, len(RESERVED_SYNDROMES))
        self.answer(p.ack(1), completed=2)
        self.expect_counts()

    @p.repeated_if("probes")
    def test_credits_limit_sends_but_not_writes(self):
        self.connect()
        self.sends(1)
        self.answer(p.ack_with_credits(0, 2), completed=1)
        sent = self.sends(6, first=1, credits=2)
        # With none, one message at a time finds out whether there are more.
        self.answer(p.ack_with_credits(2, 0), resent=sent[2:3], completed=2)
        self.answer(p.ack_with_credits(2, 4), resent=sent[3:])
        self.answer(p.ack_with_credits(6, 0), completed=4)
        self.write(7, 2)
        self.write(9, 2)
        self.answer(p.ack(10), completed=2)
        self.expect_counts(rx_stale_response=1)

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
        self.answer(*[p.sequence_nak(2)] * 2, resent=[sent[2]], completed=1)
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

    def test_small_requests_share_a_gso_skb_and_an_ack(self):
        """A QP that has measured no long round trip does not pace."""
        A.set_offloads(True)
        self.peer = p.Peer(self, BASE)
        self.end, self.qp = self.peer.end, self.peer.end.qp
        self.post(self.qp.wr_send, length=64, count=16)
        sent = [self.peer.next() for _ in range(16)]
        self.assertEqual([packet.psn for packet in sent], list(range(16)))
        self.assertEqual({packet.skb for packet in sent}, {sent[0].skb})
        self.assertEqual([packet.psn for packet in sent if packet.ack_request], [15])
        self.peer.send(p.ack(15))
        self.expect_completions(16)
