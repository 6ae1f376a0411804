// SPDX-License-Identifier: GPL-2.0
/*
 * Writes a greeting from one QP to another, a word at a time.
 *
 * This program has three bugs on purpose. Documentation/tutorial.rst finds them.
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>

#define WORDS		12
#define IN_FLIGHT	3
#define SIZE		16
#define PORT		1

static const char *const greeting[WORDS] = {
	"hello", "from", "one", "queue", "pair", "to", "another", "in", "twelve", "small", "RDMA",
	"writes",
};

static struct {
	char sent[WORDS][SIZE];
	char received[WORDS][SIZE];
} memory;

static void *must(void *object, const char *verb)
{
	if (!object)
		err(1, "%s", verb);
	return object;
}

static struct ibv_context *open_device(const char *name)
{
	for (struct ibv_device **device = ibv_get_device_list(NULL); device && *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			return must(ibv_open_device(*device), "ibv_open_device");
	errx(1, "there is no device %s", name);
}

/* The way from the device's first IPv4 address to itself. */
static struct ibv_ah_attr find_path(struct ibv_context *context)
{
	struct ibv_ah_attr path = { .is_global = 1, .port_num = PORT, .grh.hop_limit = 64 };

	for (int index = 0; !ibv_query_gid(context, PORT, index, &path.grh.dgid); index++) {
		path.grh.sgid_index = index;
		if (IN6_IS_ADDR_V4MAPPED((struct in6_addr *)path.grh.dgid.raw))
			return path;
	}
	errx(1, "the device has no IPv4 address");
}

static void move(struct ibv_qp *qp, struct ibv_qp_attr *attr, enum ibv_qp_state state, int mask)
{
	attr->qp_state = state;
	if (ibv_modify_qp(qp, attr, IBV_QP_STATE | mask))
		err(1, "ibv_modify_qp");
}

static void connect_qp(struct ibv_qp *qp, const struct ibv_qp *peer)
{
	struct ibv_qp_attr attr = {
		.port_num = PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.ah_attr = find_path(qp->context),
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = peer->qp_num,
		.min_rnr_timer = 12,
		.timeout = 14,
		.retry_cnt = 7,
	};

	move(qp, &attr, IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
	move(qp, &attr, IBV_QPS_RTR, IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				     IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC);
	move(qp, &attr, IBV_QPS_RTS, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				     IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC);
}

static void write_word(struct ibv_qp *qp, const struct ibv_mr *mr, int index)
{
	char *buffer = memory.sent[0];
	struct ibv_sge sge = { (uintptr_t)buffer, SIZE, mr->lkey };
	struct ibv_send_wr *bad, request = {
		.wr_id = index,
		.opcode = IBV_WR_RDMA_WRITE,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { (uintptr_t)memory.received[index], mr->rkey },
	};

	strcpy(buffer, greeting[index]);
	if (ibv_post_send(qp, &request, &bad))
		errx(1, "ibv_post_send has failed");
}

static void wait_for_word(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = 0;

	while (!count)
		count = ibv_poll_cq(cq, 1, &wc);
	if (count < 0)
		errx(1, "a WRITE has failed");
}

int main(int argc, char **argv)
{
	struct ibv_context *context = open_device(argc > 1 ? argv[1] : "skiff0");
	struct ibv_pd *pd = must(ibv_alloc_pd(context), "ibv_alloc_pd");
	struct ibv_cq *cq = must(ibv_create_cq(context, WORDS, NULL, NULL, 0), "ibv_create_cq");
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = WORDS, .max_send_sge = 1 },
		.sq_sig_all = 1,
	};
	struct ibv_qp *sender = must(ibv_create_qp(pd, &init), "ibv_create_qp");
	struct ibv_qp *receiver = must(ibv_create_qp(pd, &init), "ibv_create_qp");
	struct ibv_mr *mr = must(ibv_reg_mr(pd, &memory, sizeof(memory),
					    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
				 "ibv_reg_mr");

	connect_qp(sender, receiver);
	connect_qp(receiver, sender);
	for (int first = 0; first < WORDS; first += IN_FLIGHT) {
		for (int i = 0; i < IN_FLIGHT; i++)
			write_word(sender, mr, first + i);
		for (int i = 0; i < IN_FLIGHT; i++)
			wait_for_word(cq);
	}

	for (int i = 0; i < WORDS; i++)
		if (strcmp(memory.received[i], greeting[i]))
			errx(1, "every WRITE has completed, but the greeting is garbled");
	puts("the greeting has arrived");
	return 0;
}
