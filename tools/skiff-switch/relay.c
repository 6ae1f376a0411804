// SPDX-License-Identifier: GPL-2.0
/*
 * Moves management packets: along directed routes, by LID, and to and from the
 * switch's own agents. No other packet ever comes here.
 */
#include "agents.h"
#include "relay.h"

#define PACKET_WORDS	((MAD_PACKET_LEN - sizeof(struct skiff_ib_header)) / 4)
#define TRAP_REPEAT_MS	1000

static __le32 icrc(const struct mad_packet *packet)
{
	struct mad_packet masked = *packet;
	const uint8_t *byte = (uint8_t *)&masked + offsetof(struct mad_packet, link.lrh);
	uint32_t crc = ~0U;

	masked.link.lrh.vl_version |= SKIFF_IB_LRH_VL;
	masked.dest_qp |= htobe32(~QPN_MASK);
	for (; byte < (uint8_t *)&masked.icrc; byte++) {
		crc ^= *byte;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return htole32(~crc);
}

/* Returns false if there is no such port, or nothing on it. */
static bool transmit(struct ib_switch *sw, unsigned int number, struct mad_packet *packet)
{
	struct port *out;

	if (!number || number > sw->port_count || sw->ports[number].state == PORT_DOWN)
		return false;
	out = &sw->ports[number];
	packet->icrc = icrc(packet);
	out->counters[COUNT_XMIT_PACKETS]++;
	out->counters[COUNT_XMIT_WORDS] += PACKET_WORDS;
	switch_send(sw, &out->route, packet, MAD_PACKET_LEN);
	return true;
}

static bool transmit_by_lid(struct ib_switch *sw, struct mad_packet *packet)
{
	unsigned int lid = be16toh(packet->link.lrh.dlid);

	if (!lid || lid >= LID_MULTICAST)
		return false;
	if (lid <= be16toh(sw->info.linear_top) && sw->linear[lid] != NO_PORT)
		return transmit(sw, sw->linear[lid], packet);

	/* After a restart the table is empty, and our trap must find the manager. */
	for (unsigned int i = 1; i <= sw->port_count; i++) {
		const struct skiff_ib_endport *host = &sw->ports[i].host;

		if (sw->ports[i].state == PORT_ACTIVE &&
		    !((be16toh(host->lid) ^ lid) >> host->lmc))
			return transmit(sw, i, packet);
	}
	return false;
}

static bool transmit_directed(struct ib_switch *sw, unsigned int number, struct mad_packet *packet)
{
	packet->link.lrh.dlid = htobe16(LID_PERMISSIVE);
	packet->link.lrh.slid = htobe16(LID_PERMISSIVE);
	return transmit(sw, number, packet);
}

/* One step back along the return path, or on by LID from where that path began. */
static bool relay_returning(struct ib_switch *sw, struct mad_packet *packet)
{
	struct umad_smp *smp = &packet->mad.smp;

	if (--smp->hop_ptr)
		return transmit_directed(sw, smp->return_path[smp->hop_ptr], packet);
	packet->link.lrh.dlid = smp->dr_slid;
	packet->link.lrh.slid = switch_lid(sw);
	return transmit_by_lid(sw, packet);
}

static bool relay_directed(struct ib_switch *sw, struct port *in, struct mad_packet *packet)
{
	struct umad_smp *smp = &packet->mad.smp;

	if (smp->hop_cnt >= UMAD_SMP_MAX_HOPS || smp->hop_ptr > smp->hop_cnt)
		return false;
	if (be16toh(smp->status) & UMAD_SMP_DIRECTION)
		return smp->hop_ptr && relay_returning(sw, packet);

	if (smp->hop_ptr)
		smp->return_path[smp->hop_ptr] = in->number;
	if (++smp->hop_ptr <= smp->hop_cnt)
		return transmit_directed(sw, smp->initial_path[smp->hop_ptr], packet);
	if (be16toh(smp->dr_dlid) != LID_PERMISSIVE)
		return false;
	if (!sma_process(sw, in, smp))
		return true;
	smp->status |= htobe16(UMAD_SMP_DIRECTION);
	return relay_returning(sw, packet);
}

static bool answer(struct ib_switch *sw, struct port *in, struct mad_packet *packet)
{
	struct skiff_ib_lrh *lrh = &packet->link.lrh;
	__be32 our_qp = packet->dest_qp;
	__be16 our_lid = lrh->dlid;

	lrh->dlid = lrh->slid;
	lrh->slid = our_lid;
	packet->dest_qp = packet->src_qp;
	packet->src_qp = our_qp;
	packet->pkey = htobe16(PKEY_DEFAULT);
	return transmit(sw, in->number, packet);
}

/* Returns false if the packet had nowhere to go. */
static bool relay(struct ib_switch *sw, struct port *in, struct mad_packet *packet)
{
	unsigned int qp = be32toh(packet->dest_qp) & QPN_MASK;
	__be16 dlid = packet->link.lrh.dlid;
	struct umad_smp *smp = &packet->mad.smp;

	if (be16toh(dlid) != LID_PERMISSIVE && (!dlid || dlid != switch_lid(sw)))
		return qp == 0 && transmit_by_lid(sw, packet);

	if (qp == 0 && smp->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
		return relay_directed(sw, in, packet);
	if (qp == 0 && smp->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED)
		return !sma_process(sw, in, smp) || answer(sw, in, packet);
	if (qp != 1 || be32toh(packet->qkey) != UMAD_QKEY)
		return false;
	if ((be16toh(packet->pkey) | PKEY_FULL_MEMBER) != PKEY_DEFAULT) {
		sw->drops[DROP_BAD_PKEY]++;
		return true;
	}
	return !pma_process(sw, &packet->mad.pm) || answer(sw, in, packet);
}

static bool is_mad(const struct mad_packet *packet, size_t len)
{
	const struct skiff_ib_lrh *lrh = &packet->link.lrh;

	return len == MAD_PACKET_LEN && be16toh(lrh->words) == PACKET_WORDS &&
	       (lrh->sl_lnh & SKIFF_IB_LRH_LNH) == SKIFF_IB_LNH_BTH &&
	       packet->opcode == OPCODE_UD_SEND &&
	       packet->mad.hdr.base_version == UMAD_BASE_VERSION;
}

void relay_packet(struct ib_switch *sw, struct port *in, struct mad_packet *packet, size_t len)
{
	bool formed = is_mad(packet, len);

	if (!formed || packet->icrc != icrc(packet)) {
		sw->drops[formed ? DROP_BAD_ICRC : DROP_MALFORMED]++;
		in->counters[COUNT_RCV_ERRORS]++;
		return;
	}
	in->counters[COUNT_RCV_PACKETS]++;
	in->counters[COUNT_RCV_WORDS] += PACKET_WORDS;
	if (!relay(sw, in, packet)) {
		sw->drops[DROP_NO_ROUTE]++;
		in->counters[COUNT_RELAY_ERRORS]++;
	}
}

/* Tells the subnet manager that a link has changed, until it represses the trap. */
void relay_trap(struct ib_switch *sw)
{
	struct mad_packet packet = {
		.link = {
			.header = { .version = SKIFF_IB_VERSION, .type = SKIFF_IB_PACKET },
			.lrh = {
				.vl_version = SKIFF_IB_LRH_VL,
				.sl_lnh = SKIFF_IB_LNH_BTH,
				.dlid = sw->ports[0].info.sm_lid,
				.words = htobe16(PACKET_WORDS),
				.slid = switch_lid(sw),
			},
		},
		.opcode = OPCODE_UD_SEND,
		.pkey = htobe16(PKEY_DEFAULT),
	};

	if (!sw->trap_pending || sw->now < sw->trap_due || !switch_lid(sw))
		return;
	sma_make_trap(sw, &packet.mad.smp);
	if (transmit_by_lid(sw, &packet))
		sw->trap_due = sw->now + TRAP_REPEAT_MS;
}
