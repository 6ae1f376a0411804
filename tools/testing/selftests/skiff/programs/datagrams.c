// SPDX-License-Identifier: GPL-2.0
/*
 * Send numbered datagrams to a QP or a multicast group, or receive them and check
 * that each sender's come in order. Losses are allowed. A receiver prints its QP
 * number once it is ready, and ends when it has had its count.
 */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define DEPTH		1024
#define MAX_SENDERS	8
#define MULTICAST_QPN	0xffffff
#define PAYLOAD		1024	/* so large that it waits in the socket, to be merged */
#define QKEY		0x1234

static struct slot {
	struct ibv_grh grh;
	uint64_t number;
	char padding[PAYLOAD - sizeof(uint64_t)];
} slots[DEPTH];

static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *qp;
static struct ibv_mr *mr;
static bool spread;	/* each datagram goes to the next address; or join that many groups */

static void *must(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void open_qp(const char *name)
{
	struct ibv_device **device = must(ibv_get_device_list(NULL), "list devices");
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ibv_qp_init_attr init = {
		.cap = { 1, DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_UD,
		.sq_sig_all = 1,
	};
	struct ibv_context *context;
	struct ibv_pd *pd;
	int error;

	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device)
		errx(1, "no device %s", name);
	context = must(ibv_open_device(*device), name);
	pd = must(ibv_alloc_pd(context), "PD");
	mr = must(ibv_reg_mr(pd, slots, sizeof(slots), IBV_ACCESS_LOCAL_WRITE), "region");
	channel = must(ibv_create_comp_channel(context), "channel");
	cq = must(ibv_create_cq(context, DEPTH, NULL, channel, 0), "CQ");
	init.send_cq = cq;
	init.recv_cq = cq;
	qp = must(ibv_create_qp(pd, &init), "QP");

	error = ibv_modify_qp(qp, &attr,
			      IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY);
	attr.qp_state = IBV_QPS_RTR;
	error = error ?: ibv_modify_qp(qp, &attr, IBV_QP_STATE);
	attr.qp_state = IBV_QPS_RTS;
	error = error ?: ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN);
	if (error)
		errx(1, "modify QP: %s", strerror(error));
}

static struct ibv_wc next_completion(void)
{
	bool armed = false;
	struct ibv_wc wc;
	void *context;

	while (ibv_poll_cq(cq, 1, &wc) != 1) {
		if (armed ? ibv_get_cq_event(channel, &cq, &context) : ibv_req_notify_cq(cq, 0))
			errx(1, "cannot wait for a completion");
		armed = !armed;
	}
	if (wc.status)
		errx(1, "%s", ibv_wc_status_str(wc.status));
	return wc;
}

static void next_address(union ibv_gid *address)
{
	if (!++address->raw[15])
		address->raw[14]++;
}

static void send_all(union ibv_gid *dest, int gid_index, uint32_t qpn, uint64_t count)
{
	struct ibv_sge sge = { (uintptr_t)&slots->number, PAYLOAD, mr->lkey };
	struct ibv_send_wr *bad, wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND };
	struct ibv_ah_attr attr = {
		.grh = { .dgid = *dest, .sgid_index = gid_index, .hop_limit = 1 },
		.is_global = 1,
		.port_num = 1,
	};

	wr.wr.ud.ah = must(ibv_create_ah(qp->pd, &attr), "address handle");
	wr.wr.ud.remote_qpn = qpn;
	wr.wr.ud.remote_qkey = QKEY;
	for (slots->number = 1; slots->number <= count; slots->number++) {
		if (ibv_post_send(qp, &wr, &bad))
			errx(1, "cannot post a send");
		next_completion();
		if (!spread)
			continue;
		next_address(&attr.grh.dgid);
		ibv_destroy_ah(wr.wr.ud.ah);
		wr.wr.ud.ah = must(ibv_create_ah(qp->pd, &attr), "address handle");
	}
}

static void post_receive(uint64_t slot)
{
	struct ibv_sge sge = { (uintptr_t)&slots[slot], sizeof(*slots), mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = slot, .sg_list = &sge, .num_sge = 1 };

	if (ibv_post_recv(qp, &wr, &bad))
		errx(1, "cannot post a receive");
}

static void receive_all(uint64_t count)
{
	uint32_t senders[MAX_SENDERS] = {};
	uint64_t latest[MAX_SENDERS] = {};

	for (int slot = 0; slot < DEPTH; slot++)
		post_receive(slot);
	printf("%u\n", qp->qp_num);
	fflush(stdout);

	while (count--) {
		struct ibv_wc wc = next_completion();
		unsigned long long number = slots[wc.wr_id].number;
		int i = 0;

		while (senders[i] && senders[i] != wc.src_qp)
			if (++i == MAX_SENDERS)
				errx(1, "too many senders");
		if (number <= latest[i])
			errx(1, "datagram %llu of QP %u came after %llu", number, wc.src_qp,
			     (unsigned long long)latest[i]);
		senders[i] = wc.src_qp;
		latest[i] = number;
		post_receive(wc.wr_id);
	}
}

static void attach_groups(union ibv_gid group, uint64_t count)
{
	for (unsigned long long number = 1; number <= count; number++) {
		int error = ibv_attach_mcast(qp, &group, 0);

		if (error)
			errx(1, "cannot join group %llu: %s", number, strerror(error));
		next_address(&group);
	}
}

static void bad_arguments(void)
{
	errx(2, "usage: -d DEVICE -n COUNT, then [-a GROUP [-s]] to receive\n"
		"or -g GID-INDEX -a IPV4-ADDRESS [-q QPN] [-s] to send");
}

int main(int argc, char **argv)
{
	union ibv_gid address = { .raw = { [10] = 0xff, [11] = 0xff } };
	uint32_t qpn = MULTICAST_QPN;
	int option, gid_index = -1;
	bool has_address = false;
	char *device = NULL;
	uint64_t count = 0;

	while ((option = getopt(argc, argv, "a:d:g:n:q:s")) != -1) {
		if (option == 'a' && inet_pton(AF_INET, optarg, address.raw + 12) == 1)
			has_address = true;
		else if (option == 'd')
			device = optarg;
		else if (option == 'g')
			gid_index = atoi(optarg);
		else if (option == 'n')
			count = strtoull(optarg, NULL, 0);
		else if (option == 'q')
			qpn = strtoul(optarg, NULL, 0);
		else if (option == 's')
			spread = true;
		else
			bad_arguments();
	}
	if (!device || !count || optind != argc || (gid_index >= 0 && !has_address))
		bad_arguments();

	open_qp(device);
	if (gid_index >= 0) {
		send_all(&address, gid_index, qpn, count);
		return 0;
	}
	if (has_address)
		attach_groups(address, spread ? count : 1);
	receive_all(count);
	return 0;
}
