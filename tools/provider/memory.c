// SPDX-License-Identifier: GPL-2.0
/* Protection domains, regions and windows. */
#include "provider.h"

static struct ibv_pd *alloc_pd(struct ibv_context *context)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ib_uverbs_alloc_pd_resp response;
	struct ibv_alloc_pd command;
	int err;

	if (!pd)
		return NULL;

	err = ibv_cmd_alloc_pd(context, pd, &command, sizeof(command), &response, sizeof(response));
	return err ? discard(pd, err) : pd;
}

static int dealloc_pd(struct ibv_pd *pd)
{
	return free_unless(ibv_cmd_dealloc_pd(pd), pd);
}

/* No verb queries a PD. Advice about no bytes does nothing but look the handle up. */
static struct ibv_pd *import_pd(struct ibv_context *context, uint32_t handle)
{
	struct ibv_pd *pd = calloc(1, sizeof(*pd));
	struct ibv_sge nothing = {};
	int err;

	if (!pd)
		return NULL;

	pd->context = context;
	pd->handle = handle;
	err = ibv_cmd_advise_mr(pd, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0, &nothing, 1);
	return err ? discard(pd, err) : pd;
}

static void unimport_pd(struct ibv_pd *pd)
{
	free(pd);
}

static struct ibv_mr *reg_mr(struct ibv_pd *pd, void *address, size_t length, uint64_t iova,
			     int access)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	struct ib_uverbs_reg_mr_resp response;
	struct ibv_reg_mr command;
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_reg_mr(pd, address, length, iova, access, mr, &command, sizeof(command),
			     &response, sizeof(response));
	return err ? discard(mr, err) : &mr->ibv_mr;
}

static int rereg_mr(struct verbs_mr *mr, int flags, struct ibv_pd *pd, void *address,
		    size_t length, int access)
{
	struct ib_uverbs_rereg_mr_resp response;
	struct ibv_rereg_mr command;
	int err;

	err = ibv_cmd_rereg_mr(mr, flags, address, length, (uintptr_t)address, access, pd, &command,
			       sizeof(command), &response, sizeof(response));
	if (!err && flags & IBV_REREG_MR_CHANGE_ACCESS)
		mr->access = access;
	return err;
}

static int dereg_mr(struct verbs_mr *mr)
{
	return free_unless(ibv_cmd_dereg_mr(mr), mr);
}

static struct ibv_mr *import_mr(struct ibv_pd *pd, uint32_t handle)
{
	struct verbs_mr *mr = calloc(1, sizeof(*mr));
	int err;

	if (!mr)
		return NULL;

	err = ibv_cmd_query_mr(pd, mr, handle);
	return err ? discard(mr, err) : &mr->ibv_mr;
}

static void unimport_mr(struct ibv_mr *mr)
{
	free(verbs_get_mr(mr));
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct ibv_mw *mw = calloc(1, sizeof(*mw));
	struct ib_uverbs_alloc_mw_resp response;
	struct ibv_alloc_mw command;
	int err;

	if (!mw)
		return NULL;

	err = ibv_cmd_alloc_mw(pd, type, mw, &command, sizeof(command), &response,
			       sizeof(response));
	return err ? discard(mw, err) : mw;
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return free_unless(ibv_cmd_dealloc_mw(mw), mw);
}

const struct verbs_context_ops memory_verbs = {
	.advise_mr = ibv_cmd_advise_mr,
	.alloc_mw = alloc_mw,
	.alloc_pd = alloc_pd,
	.dealloc_mw = dealloc_mw,
	.dealloc_pd = dealloc_pd,
	.dereg_mr = dereg_mr,
	.import_mr = import_mr,
	.import_pd = import_pd,
	.reg_mr = reg_mr,
	.rereg_mr = rereg_mr,
	.unimport_mr = unimport_mr,
	.unimport_pd = unimport_pd,
};
