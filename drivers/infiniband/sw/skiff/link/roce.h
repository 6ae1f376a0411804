/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINK_ROCE_H
#define SKIFF_LINK_ROCE_H

#include "link/link.h"

extern const struct skiff_link_ops skiff_roce_ops;

#endif /* SKIFF_LINK_ROCE_H */
