/* SPDX-License-Identifier: GPL-2.0 */
/* What the cases of on-demand paging share. */
#ifndef ODP_H
#define ODP_H

#include <sys/mman.h>

#include "harness/harness.h"

#define RW	(PROT_READ | PROT_WRITE)
#define LEN	(16 * PAGE)

enum kind { EXPLICIT, IMPLICIT };

extern const enum kind kinds[2];

void register_on_demand(struct buf *buf, struct end *end, enum kind kind);
struct buf *odp_buf(struct end *end, enum kind kind);
size_t resident_pages(void *mem, size_t len);
void replace(void *mem, size_t len, int prot);

#endif
