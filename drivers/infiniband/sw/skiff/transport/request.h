/* SPDX-License-Identifier: GPL-2.0 */
/* A request packet is a function of its work request and its PSN. */
#ifndef SKIFF_TRANSPORT_REQUEST_H
#define SKIFF_TRANSPORT_REQUEST_H

#include "transport/run.h"

u32 skiff_request_emit(struct skiff_run *run, u32 index, u32 psn, u32 count, bool ack_request);

#endif /* SKIFF_TRANSPORT_REQUEST_H */
