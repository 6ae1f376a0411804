// SPDX-License-Identifier: GPL-2.0
/* Sharing a context, and its PDs and regions. provider.sh does so between unrelated processes. */
#include <sys/wait.h>

#include "harness/harness.h"

#define NO_HANDLE	12345

static struct end *import_end(const struct end *end)
{
	struct end *copy = must(malloc(sizeof(*copy)));

	*copy = *end;
	end_enter(end);
	copy->ctx = must(ibv_import_device(dup(end->ctx->cmd_fd)));
	copy->pd = must(ibv_import_pd(copy->ctx, end->pd->handle));
	return copy;
}

static struct qp *connect_to_b(struct end *end)
{
	struct qp *qp = qp_new(end, NULL);

	qp_connect(qp, qp_new(end_b, NULL));
	return qp;
}

TEST_CASE(import, shared_keys_move_data, PROVIDER)
{
	struct buf *shared = buf_new(end_a, 9000), *other = buf_new(end_b, 9000);
	struct end *importer = import_end(end_a);
	struct ibv_mr *mr = must(ibv_import_mr(importer->pd, shared->mr->handle));
	struct qp *qp = connect_to_b(importer);

	check(!mr->addr);
	check_eq(mr->length, shared->len);
	check_eq(mr->lkey, shared->lkey);
	check_eq(mr->rkey, shared->rkey);

	/* Neither the first context's end nor an unimport touches the objects. */
	check_ok(ibv_close_device(end_a->ctx));
	ibv_unimport_mr(mr);
	ibv_unimport_pd(must(ibv_import_pd(importer->ctx, importer->pd->handle)));
	array_for_each(opcode, rc_opcodes) {
		struct op op = op_make(*opcode, shared, 0, other, 0, 9000);

		buf_randomize(shared, 0, shared->len);
		op_run(qp, &op);
		buf_randomize(other, 0, other->len);
		op = op_make(*opcode, other, 0, shared, 0, 9000);
		op_run(qp->peer, &op);
	}
}

TEST_CASE(import, wrong_handles, PROVIDER)
{
	struct end *importer = import_end(end_a);
	uint32_t mr = buf_new(end_a, 8)->mr->handle;

	check(!ibv_import_device(STDIN_FILENO));
	check(!ibv_import_pd(importer->ctx, NO_HANDLE));
	check(!ibv_import_pd(importer->ctx, mr));
	check(!ibv_import_mr(importer->pd, NO_HANDLE));
	check(!ibv_import_mr(importer->pd, end_a->pd->handle));
}

TEST_CASE(import, region_of_another_pd, PROVIDER)
{
	struct buf *foreign = buf_new_access(must(ibv_alloc_pd(end_a->ctx)), 100, ACCESS_ALL);
	struct end *importer = import_end(end_a);
	struct op op = op_make(IBV_WR_RDMA_WRITE, foreign, 0, buf_new(end_b, 100), 0, 100);
	struct ibv_mr *mr = must(ibv_import_mr(importer->pd, foreign->mr->handle));

	op.local.at[0].lkey = mr->lkey;
	op_run_failing(connect_to_b(importer), &op, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(import, any_sharer_may_destroy, PROVIDER)
{
	struct ibv_pd *pd = must(ibv_alloc_pd(end_a->ctx));
	struct buf *shared = buf_new(end_a, 100);
	struct op op = op_make(IBV_WR_RDMA_WRITE, shared, 0, buf_new(end_b, 100), 0, 100);
	struct end *importer = import_end(end_a);
	struct qp *qp = pair_open(NULL);

	check_ok(ibv_dereg_mr(must(ibv_import_mr(importer->pd, shared->mr->handle))));
	op_run_failing(qp, &op, IBV_WC_LOC_PROT_ERR);
	check(ibv_dereg_mr(shared->mr));
	ibv_unimport_mr(shared->mr);

	check_eq(ibv_dealloc_pd(importer->pd), EBUSY);
	check_ok(ibv_dealloc_pd(must(ibv_import_pd(importer->ctx, pd->handle))));
	check(!ibv_reg_mr(pd, shared->mem, 8, 0));
	check(ibv_dealloc_pd(pd));
}

/* The kernel refuses write() on a descriptor that another process opened. */
TEST_CASE(import, doorbell_of_an_heir, PROVIDER)
{
	pid_t child = fork();
	int status;

	if (!child) {
		qp_exercise(pair_open(NULL));
		_exit(EXIT_SUCCESS);
	}
	check_eq(waitpid(child, &status, 0), child);
	check_eq(status, 0);
}
