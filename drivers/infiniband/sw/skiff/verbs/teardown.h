/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_VERBS_TEARDOWN_H
#define SKIFF_VERBS_TEARDOWN_H

#include <rdma/ib_verbs.h>

extern const struct ib_device_ops skiff_teardown_verbs;

int skiff_teardown_init(void);
void skiff_teardown_exit(void);

#endif /* SKIFF_VERBS_TEARDOWN_H */
