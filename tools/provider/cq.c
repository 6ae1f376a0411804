// SPDX-License-Identifier: GPL-2.0
/* Completion queues, and both ways to poll them. */
#include "provider.h"

#define WC_FIELDS	((uint64_t)IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | \
			 IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK)

static_assert(sizeof(struct ibv_wc) == sizeof(struct ib_uverbs_wc), "entries are copied whole");

struct cq {
	struct verbs_cq verbs;
	pthread_spinlock_t lock;
	/* The thread that holds the lock from start_poll() to end_poll(), or 0. */
	pthread_t poller;
	struct ring ring;
	/* From start_poll() to end_poll(). Its times are there only if they were asked for. */
	struct skiff_timed_wc current;
};

static struct cq *to_cq(struct ibv_cq *cq)
{
	return container_of(cq, struct cq, verbs.cq);
}

static struct cq *ex_to_cq(struct ibv_cq_ex *cq)
{
	return container_of(cq, struct cq, verbs.cq_ex);
}

static int poll_cq(struct ibv_cq *ibv, int most, struct ibv_wc *wc)
{
	struct cq *cq = to_cq(ibv);
	int count, ready;

	pthread_spin_lock(&cq->lock);
	ready = ring_ready(&cq->ring);
	for (count = 0; count < most && count < ready; count++)
		memcpy(&wc[count], ring_slot(&cq->ring, cq->ring.next + count), sizeof(*wc));
	if (count)
		ring_consume(&cq->ring, count);
	pthread_spin_unlock(&cq->lock);
	return count;
}

/*
 * Drop a QP's completions. The others move up, within the slots that are ours to read.
 * A program may reset or destroy the QP while it handles a completion, before end_poll().
 */
void cq_forget_qp(struct ibv_cq *ibv, uint32_t qp_num)
{
	struct cq *cq = to_cq(ibv);
	struct ring *ring = &cq->ring;
	uint32_t from, to;
	bool polling;

	polling = pthread_equal(__atomic_load_n(&cq->poller, __ATOMIC_RELAXED), pthread_self());
	if (!polling)
		pthread_spin_lock(&cq->lock);
	to = ring->next + ring_ready(ring);
	for (from = to; from != ring->next; from--) {
		const struct skiff_timed_wc *entry = ring_slot(ring, from - 1);

		if (entry->wc.qp_num != qp_num)
			memmove(ring_slot(ring, --to), entry, sizeof(*entry));
	}
	ring_consume(ring, to - ring->next);
	if (!polling)
		pthread_spin_unlock(&cq->lock);
}

/* The entry is copied, so that its slot is free before the program posts again. */
static int next_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = ex_to_cq(ex);

	if (!ring_ready(&cq->ring))
		return ENOENT;

	/* A slot's size is a power of two, which makes it this large in any CQ. */
	memcpy(&cq->current, ring_slot(&cq->ring, cq->ring.next), sizeof(cq->current));
	ring_consume(&cq->ring, 1);
	ex->wr_id = cq->current.wc.wr_id;
	ex->status = cq->current.wc.status;
	return 0;
}

static void end_poll(struct ibv_cq_ex *ex)
{
	struct cq *cq = ex_to_cq(ex);

	__atomic_store_n(&cq->poller, 0, __ATOMIC_RELAXED);
	pthread_spin_unlock(&cq->lock);
}

static int start_poll(struct ibv_cq_ex *ex, struct ibv_poll_cq_attr *attr)
{
	struct cq *cq = ex_to_cq(ex);
	int err;

	if (attr && attr->comp_mask)
		return EINVAL;

	pthread_spin_lock(&cq->lock);
	err = next_poll(ex);
	if (err)
		pthread_spin_unlock(&cq->lock);
	else
		__atomic_store_n(&cq->poller, pthread_self(), __ATOMIC_RELAXED);
	return err;
}

#define DEFINE_READER(result_t, name, field)				\
static result_t read_##name(struct ibv_cq_ex *ex)			\
{									\
	return ex_to_cq(ex)->current.field;				\
}

DEFINE_READER(enum ibv_wc_opcode, opcode, wc.opcode)
DEFINE_READER(uint32_t, vendor_err, wc.vendor_err)
DEFINE_READER(uint32_t, byte_len, wc.byte_len)
DEFINE_READER(__be32, imm_data, wc.ex.imm_data)
DEFINE_READER(uint32_t, qp_num, wc.qp_num)
DEFINE_READER(uint32_t, src_qp, wc.src_qp)
DEFINE_READER(unsigned int, wc_flags, wc.wc_flags)
DEFINE_READER(uint32_t, slid, wc.slid)
DEFINE_READER(uint8_t, sl, wc.sl)
DEFINE_READER(uint8_t, dlid_path_bits, wc.dlid_path_bits)
DEFINE_READER(uint64_t, timestamp, timestamp)
DEFINE_READER(uint64_t, wallclock, wallclock)

static void install_readers(struct ibv_cq_ex *ex)
{
	ex->start_poll = start_poll;
	ex->next_poll = next_poll;
	ex->end_poll = end_poll;
	ex->read_opcode = read_opcode;
	ex->read_vendor_err = read_vendor_err;
	ex->read_byte_len = read_byte_len;
	ex->read_imm_data = read_imm_data;
	ex->read_qp_num = read_qp_num;
	ex->read_src_qp = read_src_qp;
	ex->read_wc_flags = read_wc_flags;
	ex->read_slid = read_slid;
	ex->read_sl = read_sl;
	ex->read_dlid_path_bits = read_dlid_path_bits;
	ex->read_completion_ts = read_timestamp;
	ex->read_completion_wallclock_ns = read_wallclock;
}

static bool is_supported(const struct ibv_cq_init_attr_ex *attr)
{
	if (!attr->comp_mask)
		return check_comp_mask(attr->wc_flags, WC_FIELDS);
	return check_comp_mask(attr->wc_flags, WC_FIELDS) &&
	       attr->comp_mask == IBV_CQ_INIT_ATTR_MASK_FLAGS &&
	       check_comp_mask(attr->flags, IBV_CREATE_CQ_ATTR_SINGLE_THREADED);
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	WITH_DRIVER_PART(ib_uverbs_ex_create_cq_resp, rxe_create_cq_resp) response = {};
	struct ibv_create_cq_ex command = {};
	struct cq *cq;
	int err;

	if (!is_supported(attr))
		return discard(NULL, EOPNOTSUPP);

	cq = calloc(1, sizeof(*cq));
	if (!cq)
		return NULL;

	err = ibv_cmd_create_cq_ex(context, attr, &cq->verbs, &command, sizeof(command),
				   &response.core, sizeof(response), 0);
	if (err)
		return discard(cq, err);

	err = ring_map(&cq->ring, context, &response.driver.mi);
	if (err) {
		ibv_cmd_destroy_cq(&cq->verbs.cq);
		return discard(cq, err);
	}

	pthread_spin_init(&cq->lock, PTHREAD_PROCESS_PRIVATE);
	install_readers(&cq->verbs.cq_ex);
	return &cq->verbs.cq_ex;
}

static struct ibv_cq *create_cq(struct ibv_context *context, int entries,
				struct ibv_comp_channel *channel, int vector)
{
	struct ibv_cq_init_attr_ex attr = {
		.cqe = entries,
		.channel = channel,
		.comp_vector = vector,
	};

	return ibv_cq_ex_to_cq(create_cq_ex(context, &attr));
}

/* The kernel moves what has not been polled to the start of the new ring. */
static int resize_cq(struct ibv_cq *ibv, int entries)
{
	WITH_DRIVER_PART(ib_uverbs_resize_cq_resp, rxe_resize_cq_resp) response = {};
	struct ibv_resize_cq command;
	struct cq *cq = to_cq(ibv);
	int err;

	pthread_spin_lock(&cq->lock);
	err = ibv_cmd_resize_cq(ibv, entries, &command, sizeof(command), &response.core,
				sizeof(response)) ?:
	      ring_map(&cq->ring, ibv->context, &response.driver.mi);
	pthread_spin_unlock(&cq->lock);
	return err;
}

static int destroy_cq(struct ibv_cq *ibv)
{
	int err = ibv_cmd_destroy_cq(ibv);
	struct cq *cq = to_cq(ibv);

	if (!err)
		ring_unmap(&cq->ring);
	return free_unless(err, cq);
}

const struct verbs_context_ops cq_verbs = {
	.create_cq = create_cq,
	.create_cq_ex = create_cq_ex,
	.destroy_cq = destroy_cq,
	.poll_cq = poll_cq,
	.req_notify_cq = ibv_cmd_req_notify_cq,
	.resize_cq = resize_cq,
};
