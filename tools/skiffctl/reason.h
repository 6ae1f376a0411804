/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_REASON_H
#define SKIFFCTL_REASON_H

#include <rdma/skiff_diag.h>

#include "util.h"

struct words reason_name(uint32_t reason);
struct words reason_text(uint32_t reason, const uint64_t *values);
void reason_print_values(uint32_t reason, const uint64_t *values);
void reasons_list(void);

extern const char *const verb_names[SKIFF_VERB_COUNT], *const limit_names[SKIFF_LIMIT_COUNT];
const char *state_name(uint64_t state);
const char *request_name(uint64_t opcode);
const char *packet_name(uint64_t opcode);

#endif
