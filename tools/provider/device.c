// SPDX-License-Identifier: GPL-2.0
/* Which devices are ours, and contexts on them. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "provider.h"

/* We share the driver ID and the base of the ABI with rxe. */
#define RXE_ABI_VERSION	2

#define WANTED_FEATURES	(SKIFF_FEATURE_DOORBELL_THRESHOLD | SKIFF_FEATURE_TIMESTAMPS | \
			 SKIFF_FEATURE_XRC)
#define NS_PER_SECOND	1000000000

static int query(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
		 struct ibv_device_attr_ex *attr, struct skiff_query_device_resp *ours)
{
	WITH_DRIVER_PART(ib_uverbs_ex_query_device_resp, skiff_query_device_resp) response = {};
	size_t size = sizeof(response);
	int err;

	err = ibv_cmd_query_device_any(context, input, attr, sizeof(*attr), &response.core, &size);
	*ours = response.driver;
	return err;
}

/* Only the extended query says what this context may use, so it serves the old one too. */
static int query_device(struct ibv_context *context, const struct ibv_query_device_ex_input *input,
			struct ibv_device_attr_ex *attr, size_t attr_size)
{
	struct skiff_query_device_resp ours;
	struct ibv_device_attr_ex whole;
	int err;

	err = query(context, input, &whole, &ours);
	if (err)
		return err;

	/* There is no firmware. */
	strcpy(whole.orig_attr.fw_ver, "0.0.0");
	memset(attr, 0, attr_size);
	memcpy(attr, &whole, attr_size < sizeof(whole) ? attr_size : sizeof(whole));
	return 0;
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr)
{
	struct ibv_query_port command;

	return ibv_cmd_query_port(context, port, attr, &command, sizeof(command));
}

/* The kernel reads the clock: a time namespace would shift any that we could. */
static int query_rt_values(struct ibv_context *context, struct ibv_values_ex *values)
{
	struct skiff_query_device_resp ours;
	struct ibv_device_attr_ex attr;
	int err;

	if (!(to_context(context)->features & SKIFF_FEATURE_TIMESTAMPS))
		return EOPNOTSUPP;
	if (!check_comp_mask(values->comp_mask, IBV_VALUES_MASK_RAW_CLOCK))
		return EINVAL;

	err = query(context, NULL, &attr, &ours);
	if (err || !values->comp_mask)
		return err;

	/* Programs expect all the ticks in tv_nsec, where adapters put them. */
	values->raw_clock.tv_sec = ours.clock > LONG_MAX ? ours.clock / NS_PER_SECOND : 0;
	values->raw_clock.tv_nsec = ours.clock - (uint64_t)values->raw_clock.tv_sec * NS_PER_SECOND;
	return 0;
}

static void free_context(struct ibv_context *ibv)
{
	struct context *context = to_context(ibv);

	verbs_uninit_context(&context->verbs);
	free(context);
}

static const struct verbs_context_ops device_verbs = {
	.free_context = free_context,
	.query_device_ex = query_device,
	.query_port = query_port,
	.query_rt_values = query_rt_values,
};

static struct verbs_context *finish_context(struct context *context, int err)
{
	static const struct verbs_context_ops * const tables[] = {
		&device_verbs, &ah_verbs, &cq_verbs, &memory_verbs, &post_verbs, &qp_verbs,
		&srq_verbs, &xrcd_verbs, NULL,
	};

	if (err) {
		verbs_uninit_context(&context->verbs);
		return discard(context, err);
	}

	for (unsigned int i = 0; tables[i]; i++)
		verbs_set_ops(&context->verbs, tables[i]);
	return &context->verbs;
}

static struct verbs_context *alloc_context(struct ibv_device *device, int fd, void *private_data)
{
	WITH_DRIVER_PART(ibv_get_context, skiff_alloc_context_cmd) command = {
		.driver = { .magic = SKIFF_ABI_MAGIC, .features = WANTED_FEATURES },
	};
	WITH_DRIVER_PART(ib_uverbs_get_context_resp, skiff_alloc_context_resp) response = {};
	struct context *context;
	int err;

	context = verbs_init_and_alloc_context(device, fd, context, verbs, RDMA_DRIVER_RXE);
	if (!context)
		return NULL;

	err = ibv_cmd_get_context(&context->verbs, &command.core, sizeof(command), &response.core,
				  sizeof(response));
	context->features = response.driver.features;
	return finish_context(context, err);
}

/* The features are those that the context's first process agreed on: none, with librxe. */
static struct verbs_context *import_context(struct ibv_device *device, int fd)
{
	struct skiff_query_device_resp ours = {};
	struct ibv_device_attr_ex attr;
	struct context *context;
	int err;

	context = verbs_init_and_alloc_context(device, fd, context, verbs, RDMA_DRIVER_RXE);
	if (!context)
		return NULL;

	err = ibv_cmd_query_context(&context->verbs.context, NULL) ?:
	      query(&context->verbs.context, NULL, &attr, &ours);
	/* The descriptor is the caller's until we succeed. */
	if (err)
		context->verbs.context.cmd_fd = -1;
	context->features = ours.features;
	context->needs_ioctl = true;
	return finish_context(context, err);
}

static bool match_device(struct verbs_sysfs_dev *device)
{
	char text[16];

	return ibv_read_ibdev_sysfs_file(text, sizeof(text), device, SKIFF_ABI_FILE) > 0 &&
	       strtol(text, NULL, 10) == SKIFF_ABI_VERSION;
}

static struct verbs_device *alloc_device(struct verbs_sysfs_dev *device)
{
	return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device *device)
{
	free(device);
}

/* Providers with a device's driver ID are asked first, in the order that they were loaded. */
static const struct verbs_match_ent driver_ids[] = {
	VERBS_DRIVER_ID(RDMA_DRIVER_RXE),
	{},
};

static const struct verbs_device_ops device_ops = {
	.name = "skiff",
	.match_min_abi_version = RXE_ABI_VERSION,
	.match_max_abi_version = RXE_ABI_VERSION,
	.match_table = driver_ids,
	.match_device = match_device,
	.alloc_device = alloc_device,
	.uninit_device = free_device,
	.alloc_context = alloc_context,
	.import_context = import_context,
};

/* The library's file is named libibverbs.so.1.MINOR.VERSION. Returns NULL if it is not. */
static const char *running_version(char path[PATH_MAX])
{
	Dl_info library;
	int start = 0;

	if (!dladdr(verbs_set_ops, &library) || !realpath(library.dli_fname, path))
		return NULL;

	path = strrchr(path, '/');
	if (sscanf(path, "/libibverbs.so.1.%*u.%n", &start) == EOF || !start)
		return NULL;
	return path + start;
}

/*
 * rdma-core has changed the structures that it shares with providers without
 * changing the number of its private ABI. So only the very same version will do.
 */
static __attribute__((constructor)) void register_provider(void)
{
	char path[PATH_MAX];
	const char *version = running_version(path);

	if (version && !strcmp(version, PACKAGE_VERSION))
		verbs_register_driver(&device_ops);
	else
		fprintf(stderr, "libskiff: built for rdma-core %s, not %s: %s\n", PACKAGE_VERSION,
			version ?: "this one", "librxe drives skiff until libskiff is rebuilt");
}
