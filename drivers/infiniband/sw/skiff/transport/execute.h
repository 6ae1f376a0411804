/* SPDX-License-Identifier: GPL-2.0 */
/* Doing what a request packet asks. */
#ifndef SKIFF_TRANSPORT_EXECUTE_H
#define SKIFF_TRANSPORT_EXECUTE_H

#include "transport/rx.h"

enum skiff_outcome {
	SKIFF_EXECUTED,
	SKIFF_PAGE_MISSING,
	SKIFF_NOT_READY,
	SKIFF_INVALID_REQUEST,
	SKIFF_INVALID_XRCETH,
	SKIFF_ACCESS_DENIED,
	SKIFF_IMMEDIATE_DENIED,
	SKIFF_RECEIVE_TOO_SHORT,
	SKIFF_RECEIVE_DENIED,
	SKIFF_RECEIVE_MALFORMED,
	SKIFF_INVALIDATE_DENIED,
};

enum skiff_outcome skiff_execute(struct skiff_run *run, const struct skiff_packet *packet);

#endif /* SKIFF_TRANSPORT_EXECUTE_H */
