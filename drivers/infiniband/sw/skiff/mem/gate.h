/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A reader-writer lock that is fair to writers. A plain rwlock_t lets readers
 * with bottom halves off pass a waiting writer, so CPUs that stream through one
 * region could keep its invalidation spinning for ever.
 */
#ifndef SKIFF_MEM_GATE_H
#define SKIFF_MEM_GATE_H

#include <linux/cleanup.h>
#include <linux/spinlock.h>

struct skiff_gate {
	rwlock_t lock;
	atomic_t writers;
};

/* A macro, so that each user has a lock class of its own. */
#define skiff_gate_init(gate)	rwlock_init(&(gate)->lock)

/* Context: bottom halves off. Readers of one gate do not nest. */
static inline void skiff_gate_enter(struct skiff_gate *gate)
	__acquires(&gate->lock)
{
	while (unlikely(atomic_read(&gate->writers)))
		cpu_relax();
	read_lock(&gate->lock);
}

static inline void skiff_gate_leave(struct skiff_gate *gate)
	__releases(&gate->lock)
{
	read_unlock(&gate->lock);
}

/* Context: any but a hard interrupt. */
static inline unsigned long skiff_gate_close(struct skiff_gate *gate)
	__acquires(&gate->lock)
{
	unsigned long flags;

	local_irq_save(flags);
	atomic_inc(&gate->writers);
	write_lock(&gate->lock);
	atomic_dec(&gate->writers);
	return flags;
}

static inline void skiff_gate_open(struct skiff_gate *gate, unsigned long flags)
	__releases(&gate->lock)
{
	write_unlock(&gate->lock);
	local_irq_restore(flags);
}

DEFINE_LOCK_GUARD_1(skiff_reader, struct skiff_gate, skiff_gate_enter(_T->lock),
		    skiff_gate_leave(_T->lock))
DEFINE_LOCK_GUARD_1(skiff_writer, struct skiff_gate, _T->flags = skiff_gate_close(_T->lock),
		    skiff_gate_open(_T->lock, _T->flags), unsigned long flags)

#endif /* SKIFF_MEM_GATE_H */
