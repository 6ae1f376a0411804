// SPDX-License-Identifier: GPL-2.0
/*
 * An example of the import verbs: two unrelated processes share one registration.
 *
 *	shared-region give SOCKET DEVICE TEXT	registers TEXT, hands it on, and exits
 *	shared-region take SOCKET GID-INDEX	READs it with the shared key, and prints it
 */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#define must(call)	((call) ?: (err(1, "%s", #call), NULL))
#define must_ok(call)	((call) ? err(1, "%s", #call) : (void)0)

/* What goes with the device's descriptor. An imported region does not know its address. */
struct handles {
	uint32_t pd, mr;
	uint64_t address;
};

/* Send or receive @handles and the descriptor *@fd. */
static void pass(int peer, struct handles *handles, int *fd, int sending)
{
	long control[CMSG_SPACE(sizeof(*fd)) / sizeof(long)] = {};
	struct iovec iov = { handles, sizeof(*handles) };
	struct msghdr message = {
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = control, .msg_controllen = sizeof(control),
	};
	struct cmsghdr *rights = CMSG_FIRSTHDR(&message);

	rights->cmsg_len = CMSG_LEN(sizeof(*fd));
	rights->cmsg_level = SOL_SOCKET;
	rights->cmsg_type = SCM_RIGHTS;
	memcpy(CMSG_DATA(rights), fd, sizeof(*fd));
	must_ok((sending ? sendmsg(peer, &message, 0) : recvmsg(peer, &message, 0)) <= 0);
	memcpy(fd, CMSG_DATA(rights), sizeof(*fd));
}

static void give(int listener, const struct sockaddr_un *path, const char *name, char *text)
{
	struct ibv_device **device = must(ibv_get_device_list(NULL));
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;

	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device)
		errx(1, "no device '%s'", name);

	context = must(ibv_open_device(*device));
	pd = must(ibv_alloc_pd(context));
	mr = must(ibv_reg_mr(pd, text, strlen(text) + 1, IBV_ACCESS_REMOTE_READ));
	must_ok(bind(listener, (const struct sockaddr *)path, sizeof(*path)));
	must_ok(listen(listener, 1));
	/* The objects last until the last descriptor is closed. */
	pass(accept(listener, NULL, NULL),
	     &(struct handles){ pd->handle, mr->handle, (uintptr_t)text }, &context->cmd_fd, 1);
	unlink(path->sun_path);
}

/* A QP that is its own peer. */
static struct ibv_qp *loop_qp(struct ibv_pd *pd, int gid_index)
{
	struct ibv_cq *cq = must(ibv_create_cq(pd->context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1,
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};
	struct ibv_qp *qp = must(ibv_create_qp(pd, &init));
	struct ibv_qp_attr attr = {
		.port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_READ, .path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num, .max_rd_atomic = 1, .max_dest_rd_atomic = 1,
		.timeout = 18, .retry_cnt = 7,
		.ah_attr = { .port_num = 1, .is_global = 1, .grh.sgid_index = gid_index },
	};
	static const int masks[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
	};

	must_ok(ibv_query_gid(pd->context, 1, gid_index, &attr.ah_attr.grh.dgid));
	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		must_ok(ibv_modify_qp(qp, &attr, IBV_QP_STATE | masks[attr.qp_state]));
	return qp;
}

static void take(int peer, int gid_index)
{
	struct ibv_send_wr *bad_wr, wr = { .opcode = IBV_WR_RDMA_READ, .num_sge = 1 };
	struct ibv_mr *shared, *copy;
	struct handles handles;
	struct ibv_pd *pd;
	struct ibv_qp *qp;
	struct ibv_wc wc;
	int fd = -1;

	pass(peer, &handles, &fd, 0);
	/* Wait for the other process to exit, only to show that it may. */
	must_ok(read(peer, &wc, 1));

	pd = must(ibv_import_pd(must(ibv_import_device(fd)), handles.pd));
	shared = must(ibv_import_mr(pd, handles.mr));
	copy = must(ibv_reg_mr(pd, must(malloc(shared->length)), shared->length,
			       IBV_ACCESS_LOCAL_WRITE));
	qp = loop_qp(pd, gid_index);

	wr.sg_list = &(struct ibv_sge){ (uintptr_t)copy->addr, copy->length, copy->lkey };
	wr.wr.rdma.remote_addr = handles.address;
	wr.wr.rdma.rkey = shared->rkey;
	must_ok(ibv_post_send(qp, &wr, &bad_wr));
	while (!ibv_poll_cq(qp->send_cq, 1, &wc))
		;
	if (wc.status)
		errx(1, "the READ failed: %s", ibv_wc_status_str(wc.status));
	printf("%.*s\n", (int)copy->length, (char *)copy->addr);
	ibv_unimport_mr(shared);
}

int main(int argc, char **argv)
{
	struct sockaddr_un path = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET, 0);

	if (argc < 4 || strlen(argv[2]) >= sizeof(path.sun_path) ||
	    strcmp(argv[1], argc == 5 ? "give" : "take"))
		errx(2, "usage: give SOCKET DEVICE TEXT, or take SOCKET GID-INDEX");

	strcpy(path.sun_path, argv[2]);
	if (argc == 5) {
		give(fd, &path, argv[3], argv[4]);
	} else {
		must_ok(connect(fd, (struct sockaddr *)&path, sizeof(path)));
		take(fd, strtol(argv[3], NULL, 10));
	}
	return 0;
}
