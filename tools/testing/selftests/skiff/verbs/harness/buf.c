// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>
#include <sys/wait.h>

#include "harness.h"

#define GUARD 256

static struct buf *bufs;

struct buf *buf_wrap(void *mem, size_t len, size_t guard)
{
	struct buf *buf = must(calloc(1, sizeof(*buf)));
	uint8_t *model = must(malloc(len + 2 * guard));

	buf->mem = mem;
	buf->model = model + guard;
	buf->len = len;
	buf->guard = guard;
	rnd_fill(model, len + 2 * guard);
	memcpy(buf->mem - guard, model, len + 2 * guard);
	buf->next = bufs;
	bufs = buf;
	return buf;
}

struct buf *buf_alloc(size_t len, size_t offset)
{
	uint8_t *map = mmap(NULL, PAGE + offset + len + GUARD, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(map != MAP_FAILED);
	return buf_wrap(map + PAGE + offset, len, GUARD);
}

void buf_use_mr(struct buf *buf, struct ibv_mr *mr)
{
	buf->mr = mr;
	buf->iova = (uintptr_t)buf->mem;
	buf->lkey = mr->lkey;
	buf->rkey = mr->rkey;
}

void buf_register_iova(struct buf *buf, struct ibv_pd *pd, unsigned int access, uint64_t iova)
{
	buf_use_mr(buf, must(ibv_reg_mr_iova2(pd, buf->mem, buf->len, iova, access)));
	buf->iova = iova;
}

void buf_register(struct buf *buf, struct ibv_pd *pd, unsigned int access)
{
	buf_register_iova(buf, pd, access, (uintptr_t)buf->mem);
}

struct buf *buf_new_access(struct ibv_pd *pd, size_t len, unsigned int access)
{
	struct buf *buf = buf_alloc(len, 0);

	buf_register(buf, pd, access);
	return buf;
}

struct buf *buf_new(struct end *end, size_t len)
{
	return buf_new_access(end->pd, len, ACCESS_ALL);
}

void buf_deregister(struct buf *buf)
{
	check_ok(ibv_dereg_mr(buf->mr));
	buf->mr = NULL;
}

void buf_forget(struct buf *buf)
{
	struct buf **link = &bufs;

	while (*link != buf)
		link = &(*link)->next;
	*link = buf->next;
	free(buf->model - buf->guard);
	free(buf);
}

void buf_randomize(struct buf *buf, size_t off, size_t len)
{
	rnd_fill(buf->model + off, len);
	memcpy(buf->mem + off, buf->model + off, len);
}

void buf_store(struct buf *buf, size_t off, const void *data, size_t len)
{
	memcpy(buf->model + off, data, len);
	memcpy(buf->mem + off, data, len);
}

void buf_accept(struct buf *buf, size_t off, size_t len)
{
	memcpy(buf->model + off, buf->mem + off, len);
}

void buf_check(const struct buf *buf)
{
	ssize_t start = -buf->guard, end = buf->len + buf->guard;
	ssize_t first = 0, last = 0;
	size_t wrong = 0;

	if (!memcmp(buf->mem + start, buf->model + start, end - start))
		return;
	for (ssize_t i = start; i < end; i++) {
		if (buf->mem[i] == buf->model[i])
			continue;
		if (!wrong++)
			first = i;
		last = i;
	}
	fail("%zu wrong bytes from %zd to %zd in a buffer of %zu; the first is %#x, expected %#x",
	     wrong, first, last, buf->len, buf->mem[first], buf->model[first]);
}

void bufs_check(void)
{
	for (const struct buf *buf = bufs; buf; buf = buf->next)
		buf_check(buf);
}

struct buf_child buf_fork(const struct buf *buf)
{
	int gate[2];
	pid_t pid;
	char byte;

	check_ok(pipe(gate));
	pid = fork();
	check(pid >= 0);
	if (!pid) {
		close(gate[1]);
		check_eq(read(gate[0], &byte, 1), 0);
		buf_check(buf);
		_exit(0);
	}
	close(gate[0]);
	return (struct buf_child){ .pid = pid, .gate = gate[1] };
}

void buf_rejoin(struct buf_child child)
{
	int status;

	close(child.gate);
	check_eq(waitpid(child.pid, &status, 0), child.pid);
	check_eq(status, 0);
}
