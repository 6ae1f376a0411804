// SPDX-License-Identifier: GPL-2.0
/* The agreement on features, spoken by hand, and processes that do not keep to it. */
#include <fcntl.h>
#include <limits.h>
#include <rdma/skiff_verbs.h>
#include <stdio.h>

#include "harness/harness.h"

#define ALL_FEATURES	(SKIFF_FEATURE_DOORBELL_THRESHOLD | SKIFF_FEATURE_TIMESTAMPS | \
			 SKIFF_FEATURE_XRC)
#define UNTOUCHED	0x5555

struct request {
	struct skiff_alloc_context_cmd known;
	uint64_t future;
};

static uint64_t granted;

/* Allocate a context with the first @len bytes of @request. Returns its descriptor, or -1. */
static int get_context(struct request request, size_t len, size_t response_len)
{
	struct {
		struct ib_uverbs_get_context_resp core;
		struct skiff_alloc_context_resp ours;
	} response = { .ours.features = UNTOUCHED };
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
		struct request ours;
	} command = {
		{ IB_USER_VERBS_CMD_GET_CONTEXT, (sizeof(command) - sizeof(request) + len) / 4,
		  (sizeof(response.core) + response_len) / 4 },
		(uintptr_t)&response, request,
	};
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s", end_a->device->dev_name);
	fd = open(path, O_RDWR);
	check(fd >= 0);
	if (write(fd, &command, 4 * command.header.in_words) < 0)
		return -1;
	granted = response.ours.features;
	return fd;
}

static struct request asking(uint64_t features)
{
	return (struct request){ { .magic = SKIFF_ABI_MAGIC, .features = features } };
}

TEST_CASE(abi, negotiation, PROVIDER)
{
	const size_t len = sizeof(struct skiff_alloc_context_cmd);
	const size_t room = sizeof(struct skiff_alloc_context_resp);
	struct request request = asking(UINT64_MAX);

	check(get_context(request, sizeof(request), room) >= 0);
	check_eq(granted & ALL_FEATURES, ALL_FEATURES);
	check_eq(granted >> 63, 0);
	check(get_context(asking(SKIFF_FEATURE_XRC), len, room) >= 0);
	check_eq(granted, SKIFF_FEATURE_XRC);

	check_refused(get_context(request, len - 4, room) >= 0, EINVAL);
	check_refused(get_context(request, len, room - 4) >= 0, EINVAL);
	request.future = 1;
	check_refused(get_context(request, sizeof(request), room) >= 0, EOPNOTSUPP);
	request.known.reserved = 1;
	check_refused(get_context(request, len, room) >= 0, EOPNOTSUPP);

	/* Some other provider's request is neither refused nor answered. */
	request.known.magic++;
	check(get_context(request, sizeof(request), room) >= 0);
	check_eq(granted, UNTOUCHED);
}

/* As librxe allocates it. */
TEST_CASE(abi, context_without_features, PROVIDER)
{
	struct ibv_cq_init_attr_ex timed = { 1, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP };
	struct ibv_xrcd_init_attr domain = {
		IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT,
	};
	struct ibv_qp_init_attr xrc = { .qp_type = IBV_QPT_XRC_SEND };
	struct ibv_values_ex values = { IBV_VALUES_MASK_RAW_CLOCK };

	end_enter(end_a);
	end_a->ctx = must(ibv_import_device(get_context(asking(0), 0, 0)));
	end_a->pd = must(ibv_alloc_pd(end_a->ctx));
	check_ok(ibv_query_device_ex(end_a->ctx, NULL, &end_a->dev));
	check_eq(end_a->dev.orig_attr.device_cap_flags & IBV_DEVICE_XRC, 0);
	check_eq(end_a->dev.hca_core_clock, 0);

	xrc.send_cq = cq_new(end_a, 1);
	check_refused(ibv_create_qp(end_a->pd, &xrc), EOPNOTSUPP);
	check_refused(ibv_open_xrcd(end_a->ctx, &domain), EOPNOTSUPP);
	check_refused(ibv_create_cq_ex(end_a->ctx, &timed), EOPNOTSUPP);
	check_eq(ibv_query_rt_values_ex(end_a->ctx, &values), EOPNOTSUPP);
	qp_exercise(pair_open(NULL));
}

/* The rings are all that the provider maps from a device. Only send rings have a threshold. */
static void scribble_on_thresholds(uint32_t value)
{
	FILE *maps = must(fopen("/proc/self/maps", "r"));
	char line[512];

	while (fgets(line, sizeof(line), maps)) {
		struct skiff_send_ring *ring = (void *)strtoul(line, NULL, 16);

		if (strstr(line, "/uverbs"))
			ring->doorbell_threshold = value;
	}
	fclose(maps);
}

/* A process that lies to itself delays only its own requests, and loses none. */
TEST_CASE(abi, forged_threshold, PROVIDER)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	scribble_on_thresholds(UINT32_MAX);
	op_post(qp, &op);
	linger();
	expect_no_wc(qp->ibv->send_cq);
	scribble_on_thresholds(0);
	op_post(qp, &op);
	op_finish(qp, &op);
	op_finish(qp, &op);
}
