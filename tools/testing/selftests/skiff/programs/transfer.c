// SPDX-License-Identifier: GPL-2.0
/*
 * Move data between two processes, which may be on different machines and
 * drivers, and compare every byte. Each end in turn posts one request of each
 * size, back to back and at odd offsets. Then the end whose memory was written
 * compares its whole buffer, gaps included, with what it should now hold.
 * Datagrams go one at a time, since a network may reorder them.
 */
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_SIZES	64
#define GRH_BYTES	40
#define GAP		(GRH_BYTES + 13)
#define QKEY		0x1234
#define FIRST_PSN	0xffffc0	/* wraps early */
#define REMOTE_ACCESS	(IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | \
			 IBV_ACCESS_REMOTE_ATOMIC)

struct operation {
	const char *name;
	enum ibv_wr_opcode opcode;
	bool datagram;
};

static const struct operation operations[] = {
	{ "send", IBV_WR_SEND, false },
	{ "write", IBV_WR_RDMA_WRITE, false },
	{ "read", IBV_WR_RDMA_READ, false },
	{ "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, false },
	{ "ud", IBV_WR_SEND, true },
	{}
};

/* What the ends tell each other, in the byte order that they share. */
struct address {
	union ibv_gid gid;
	uint64_t buffer;
	uint32_t rkey, rc_qpn, ud_qpn, mtu;
};

struct span {
	size_t offset, length;
};

static struct address self, peer;
static struct ibv_comp_channel *channel;
static struct ibv_cq *cq;
static struct ibv_qp *rc, *ud;
static struct ibv_ah *ah;
static struct ibv_mr *mr;
static uint8_t *buffer, *expected, *source;
static size_t sizes[MAX_SIZES], size_count, buffer_size;
static enum ibv_mtu mtu;
static int control;

static void *must(void *object, const char *what)
{
	if (!object)
		err(1, "%s", what);
	return object;
}

static void must_succeed(int error, const char *what)
{
	if (error)
		errx(1, "%s: %s", what, strerror(error > 0 ? error : errno));
}

/* Without a host, wait for the other end. Otherwise try until it is there. */
static void open_control(const char *host, const char *port)
{
	struct addrinfo *ai, hints = {
		.ai_flags = AI_PASSIVE | AI_NUMERICHOST,
		.ai_family = AF_INET,
		.ai_socktype = SOCK_STREAM,
	};
	int on = 1;

	if (getaddrinfo(host, port, &hints, &ai))
		errx(1, "bad IPv4 address or port");
	control = socket(AF_INET, SOCK_STREAM, 0);
	if (host) {
		while (connect(control, ai->ai_addr, ai->ai_addrlen)) {
			if (errno != ECONNREFUSED)
				err(1, "connect");
			usleep(50000);
		}
	} else {
		setsockopt(control, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		must_succeed(bind(control, ai->ai_addr, ai->ai_addrlen), "bind");
		must_succeed(listen(control, 1), "listen");
		control = accept(control, NULL, NULL);
	}
	setsockopt(control, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	freeaddrinfo(ai);
}

static void exchange(const void *out, void *in, ssize_t length)
{
	if (send(control, out, length, MSG_NOSIGNAL) != length ||
	    recv(control, in, length, MSG_WAITALL) != length)
		errx(1, "the other end has gone");
}

static void meet(void)
{
	char byte = 0;

	exchange(&byte, &byte, 1);
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, enum ibv_qp_type type)
{
	struct ibv_qp_init_attr init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { MAX_SIZES, MAX_SIZES, 1, 1, 0 },
		.qp_type = type,
		.sq_sig_all = 1,
	};
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT,
		.port_num = 1,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS,
	};
	struct ibv_qp *qp = must(ibv_create_qp(pd, &init), "create QP");
	int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;

	mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
	must_succeed(ibv_modify_qp(qp, &attr, mask), "QP to INIT");
	return qp;
}

static void open_device(const char *name, int gid_index)
{
	struct ibv_device **device = must(ibv_get_device_list(NULL), "list devices");
	struct ibv_context *context;
	struct ibv_port_attr port;
	struct ibv_pd *pd;

	while (*device && strcmp(ibv_get_device_name(*device), name))
		device++;
	if (!*device)
		errx(1, "no device %s", name);

	context = must(ibv_open_device(*device), "open device");
	must_succeed(ibv_query_port(context, 1, &port), "query port");
	must_succeed(ibv_query_gid(context, 1, gid_index, &self.gid), "query GID");
	pd = must(ibv_alloc_pd(context), "allocate PD");
	channel = must(ibv_create_comp_channel(context), "create channel");
	cq = must(ibv_create_cq(context, 2 * MAX_SIZES, NULL, channel, 0), "create CQ");
	mr = must(ibv_reg_mr(pd, buffer, buffer_size, IBV_ACCESS_LOCAL_WRITE | REMOTE_ACCESS),
		  "register memory");
	rc = create_qp(pd, IBV_QPT_RC);
	ud = create_qp(pd, IBV_QPT_UD);

	self.buffer = (uintptr_t)buffer;
	self.rkey = mr->rkey;
	self.rc_qpn = rc->qp_num;
	self.ud_qpn = ud->qp_num;
	self.mtu = port.active_mtu;
}

static void connect_qps(int gid_index)
{
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = mtu,
		.dest_qp_num = peer.rc_qpn,
		.rq_psn = FIRST_PSN,
		.sq_psn = FIRST_PSN,
		.max_rd_atomic = 8,
		.max_dest_rd_atomic = 8,
		.min_rnr_timer = 12,
		.timeout = 18,
		.retry_cnt = 7,
		.ah_attr = {
			.is_global = 1,
			.port_num = 1,
			.grh = { .dgid = peer.gid, .sgid_index = gid_index, .hop_limit = 64 },
		},
	};

	must_succeed(ibv_modify_qp(rc, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU |
				   IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MIN_RNR_TIMER |
				   IBV_QP_MAX_DEST_RD_ATOMIC), "RC to RTR");
	must_succeed(ibv_modify_qp(ud, &attr, IBV_QP_STATE), "UD to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must_succeed(ibv_modify_qp(rc, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT |
				   IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
		     "RC to RTS");
	must_succeed(ibv_modify_qp(ud, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN), "UD to RTS");
	ah = must(ibv_create_ah(rc->pd, &attr.ah_attr), "create AH");
}

/* The same seed gives the same bytes at both ends, and no two words are alike. */
static void fill(uint8_t *to, uint64_t seed)
{
	uint64_t *word = (uint64_t *)to;

	for (size_t i = 0; i < buffer_size / 8; i++)
		word[i] = ((seed << 32) + i + 1) * 0x9e3779b97f4a7c15;
}

static void lay_out(const struct operation *op, struct span *spans)
{
	size_t offset = 0, mtu_bytes = 128 << mtu;

	for (size_t i = 0; i < size_count; i++) {
		offset += GAP;
		spans[i] = (struct span){ offset, sizes[i] };
		if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
			spans[i] = (struct span){ offset & ~7UL, 8 };
		else if (op->datagram && sizes[i] > mtu_bytes)
			spans[i].length = mtu_bytes;
		offset += spans[i].length;
	}
}

static void post_request(const struct operation *op, const struct span *span, size_t id)
{
	struct ibv_sge sge = { self.buffer + span->offset, span->length, mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = id,
		.sg_list = &sge,
		.num_sge = span->length > 0,
		.opcode = op->opcode,
	};

	if (op->datagram) {
		wr.wr.ud.ah = ah;
		wr.wr.ud.remote_qpn = peer.ud_qpn;
		wr.wr.ud.remote_qkey = QKEY;
	} else if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
		wr.wr.atomic.remote_addr = peer.buffer + span->offset;
		wr.wr.atomic.rkey = peer.rkey;
		wr.wr.atomic.compare_add = 1;
	} else {
		wr.wr.rdma.remote_addr = peer.buffer + span->offset;
		wr.wr.rdma.rkey = peer.rkey;
	}
	must_succeed(ibv_post_send(op->datagram ? ud : rc, &wr, &bad), "post send");
}

static void post_receive(const struct operation *op, const struct span *span, size_t id)
{
	size_t grh = op->datagram ? GRH_BYTES : 0;
	struct ibv_sge sge = { self.buffer + span->offset - grh, span->length + grh, mr->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = id, .sg_list = &sge, .num_sge = sge.length > 0 };

	must_succeed(ibv_post_recv(op->datagram ? ud : rc, &wr, &bad), "post receive");
}

static void complete(const struct operation *op, const struct span *span, size_t id)
{
	size_t received = span->length + (op->datagram ? GRH_BYTES : 0);
	struct ibv_cq *event_cq;
	struct ibv_wc wc;
	void *context;
	int found;

	while (!(found = ibv_poll_cq(cq, 1, &wc))) {
		must_succeed(ibv_req_notify_cq(cq, 0), "arm CQ");
		found = ibv_poll_cq(cq, 1, &wc);
		if (found)
			break;
		must_succeed(ibv_get_cq_event(channel, &event_cq, &context), "wait for CQ");
		ibv_ack_cq_events(cq, 1);
	}
	if (found < 0)
		errx(1, "%s: cannot poll", op->name);
	if (wc.status)
		errx(1, "%s of %zu: %s", op->name, span->length, ibv_wc_status_str(wc.status));
	if (wc.wr_id != id)
		errx(1, "%s: request %zu completed, not %zu", op->name, (size_t)wc.wr_id, id);
	if (wc.opcode == IBV_WC_RECV && wc.byte_len != received)
		errx(1, "%s: received %u bytes, not %zu", op->name, wc.byte_len, received);
}

/* Do to "expected" what the request should have done to this end's buffer. */
static void predict(const struct operation *op, const struct span *span, bool requester)
{
	bool atomic = op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	bool fetches = atomic || op->opcode == IBV_WR_RDMA_READ;
	uint8_t *at = expected + span->offset;

	if (fetches == requester)
		memcpy(at, source + span->offset, span->length);
	else if (atomic)
		++*(uint64_t *)at;

	/* The network's headers differ from one topology to the next. */
	if (op->datagram && !requester)
		memcpy(at - GRH_BYTES, buffer + span->offset - GRH_BYTES, GRH_BYTES);
}

static void run_round(const struct operation *op, bool requester)
{
	bool receives = !requester && op->opcode == IBV_WR_SEND;
	struct span spans[MAX_SIZES];
	static uint64_t seed;
	size_t i, burst = op->datagram ? 1 : size_count;

	seed += 2;
	fill(buffer, seed + requester);
	fill(source, seed + !requester);
	memcpy(expected, buffer, buffer_size);
	lay_out(op, spans);

	for (i = 0; receives && i < size_count; i++)
		post_receive(op, &spans[i], i);
	meet();
	for (size_t first = 0; first < size_count; first += burst) {
		for (i = first; requester && i < first + burst; i++)
			post_request(op, &spans[i], i);
		for (i = first; (requester || receives) && i < first + burst; i++)
			complete(op, &spans[i], i);
		meet();
	}

	for (i = 0; i < size_count; i++)
		predict(op, &spans[i], requester);
	if (!memcmp(buffer, expected, buffer_size))
		return;
	for (i = 0; buffer[i] == expected[i];)
		i++;
	errx(1, "%s: the %s's byte %zu is %#x, not %#x", op->name,
	     requester ? "requester" : "responder", i, buffer[i], expected[i]);
}

static const struct operation *find_operation(const char *name)
{
	for (const struct operation *op = operations; op->name; op++)
		if (!strcmp(op->name, name))
			return op;
	errx(2, "no operation '%s'", name);
}

static void allocate_buffers(char *size_list)
{
	char *size;

	buffer_size = GAP;
	while ((size = strsep(&size_list, ","))) {
		if (size_count == MAX_SIZES)
			errx(2, "more than %d sizes", MAX_SIZES);
		sizes[size_count] = strtoul(size, NULL, 0);
		buffer_size += GAP + 8 + sizes[size_count++];
	}
	buffer_size = (buffer_size + 4095) & ~4095UL;
	buffer = must(aligned_alloc(4096, buffer_size), "allocate");
	expected = must(malloc(buffer_size), "allocate");
	source = must(malloc(buffer_size), "allocate");
}

static void bad_arguments(void)
{
	errx(2, "usage: -d DEVICE -g GID_INDEX [-c SERVER] [-p PORT] [-o %s] %s",
	     "send,write,read,atomic,ud", "[-s SIZE,...] [-n ROUNDS]");
}

int main(int argc, char **argv)
{
	char *size_list = strdup("0,1,63,1023,1024,1025,4096,4099,65536,150001");
	char *names = strdup("send,write,read,atomic,ud");
	char *device = NULL, *server = NULL, *port = "18600", *name;
	int option, gid_index = -1, rounds = 1;

	while ((option = getopt(argc, argv, "c:d:g:n:o:p:s:")) != -1) {
		switch (option) {
		case 'c':
			server = optarg;
			break;
		case 'd':
			device = optarg;
			break;
		case 'g':
			gid_index = atoi(optarg);
			break;
		case 'n':
			rounds = atoi(optarg);
			break;
		case 'o':
			names = optarg;
			break;
		case 'p':
			port = optarg;
			break;
		case 's':
			size_list = optarg;
			break;
		default:
			bad_arguments();
		}
	}
	if (!device || gid_index < 0 || rounds < 1 || optind != argc)
		bad_arguments();

	open_control(server, port);
	allocate_buffers(size_list);
	open_device(device, gid_index);
	exchange(&self, &peer, sizeof(self));
	mtu = self.mtu < peer.mtu ? self.mtu : peer.mtu;
	connect_qps(gid_index);

	while ((name = strsep(&names, ","))) {
		for (int i = 0; i < rounds; i++) {
			run_round(find_operation(name), server);
			run_round(find_operation(name), !server);
		}
	}
	meet();
	return 0;
}
