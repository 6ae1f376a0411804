// SPDX-License-Identifier: GPL-2.0
#include <linux/array_size.h>
#include <linux/cache.h>
#include <linux/init.h>

#include "base/export.h"
#include "wire/opcode.h"

#define SENDS		(SKIFF_SEND | SKIFF_PAYLOAD)
#define WRITES		(SKIFF_WRITE | SKIFF_PAYLOAD)
#define RESPONSE	(SKIFF_READ_RESPONSE | SKIFF_PAYLOAD)
#define ACK		(SKIFF_ACKNOWLEDGE | SKIFF_ONLY | SKIFF_AETH)

/* RC has every operation. */
static const u32 operations[SKIFF_OPERATION_MASK + 1] __initconst = {
	[IB_OPCODE_SEND_FIRST]			= SENDS | SKIFF_FIRST,
	[IB_OPCODE_SEND_MIDDLE]			= SENDS,
	[IB_OPCODE_SEND_LAST]			= SENDS | SKIFF_LAST,
	[IB_OPCODE_SEND_LAST_WITH_IMMEDIATE]	= SENDS | SKIFF_LAST | SKIFF_IMMEDIATE,
	[IB_OPCODE_SEND_LAST_WITH_INVALIDATE]	= SENDS | SKIFF_LAST | SKIFF_IETH,
	[IB_OPCODE_SEND_ONLY]			= SENDS | SKIFF_ONLY,
	[IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE]	= SENDS | SKIFF_ONLY | SKIFF_IMMEDIATE,
	[IB_OPCODE_SEND_ONLY_WITH_INVALIDATE]	= SENDS | SKIFF_ONLY | SKIFF_IETH,
	[IB_OPCODE_RDMA_WRITE_FIRST]		= WRITES | SKIFF_FIRST | SKIFF_RETH,
	[IB_OPCODE_RDMA_WRITE_MIDDLE]		= WRITES,
	[IB_OPCODE_RDMA_WRITE_LAST]		= WRITES | SKIFF_LAST,
	[IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE] = WRITES | SKIFF_LAST | SKIFF_IMMEDIATE,
	[IB_OPCODE_RDMA_WRITE_ONLY]		= WRITES | SKIFF_ONLY | SKIFF_RETH,
	[IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = WRITES | SKIFF_ONLY | SKIFF_RETH |
						  SKIFF_IMMEDIATE,
	[IB_OPCODE_RDMA_READ_REQUEST]		= SKIFF_READ | SKIFF_ONLY | SKIFF_RETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_FIRST]	= RESPONSE | SKIFF_FIRST | SKIFF_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE]	= RESPONSE,
	[IB_OPCODE_RDMA_READ_RESPONSE_LAST]	= RESPONSE | SKIFF_LAST | SKIFF_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_ONLY]	= RESPONSE | SKIFF_ONLY | SKIFF_AETH,
	[IB_OPCODE_ACKNOWLEDGE]			= ACK,
	[IB_OPCODE_ATOMIC_ACKNOWLEDGE]		= ACK | SKIFF_ATOMIC_ACK_ETH,
	[IB_OPCODE_COMPARE_SWAP]		= SKIFF_ATOMIC | SKIFF_ONLY | SKIFF_ATOMIC_ETH,
	[IB_OPCODE_FETCH_ADD]			= SKIFF_ATOMIC | SKIFF_ONLY | SKIFF_ATOMIC_ETH,
	[IB_OPCODE_FLUSH]			= SKIFF_FLUSH | SKIFF_ONLY | SKIFF_FETH |
						  SKIFF_RETH,
	[IB_OPCODE_ATOMIC_WRITE]		= SKIFF_ATOMIC_WRITE | SKIFF_ONLY | SKIFF_RETH |
						  SKIFF_PAYLOAD,
};

struct header_len {
	u32 trait;
	u8 len;
};

static const struct header_len headers[] __initconst = {
	{ SKIFF_XRCETH, 4 },
	{ SKIFF_DETH, 8 },
	{ SKIFF_FETH, 4 },
	{ SKIFF_RETH, 16 },
	{ SKIFF_ATOMIC_ETH, 28 },
	{ SKIFF_AETH, 4 },
	{ SKIFF_ATOMIC_ACK_ETH, 8 },
	{ SKIFF_IMMEDIATE, 4 },
	{ SKIFF_IETH, 4 },
};

struct skiff_opcode skiff_opcodes[256] __ro_after_init;
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_opcodes);

static void __init define(u8 opcode, u32 traits)
{
	unsigned int i, len = SKIFF_BTH_LEN;

	for (i = 0; i < ARRAY_SIZE(headers); i++)
		if (traits & headers[i].trait)
			len += headers[i].len;
	skiff_opcodes[opcode] = (struct skiff_opcode) { .traits = traits, .header_len = len };
}

void __init skiff_opcodes_init(void)
{
	unsigned int op;

	for (op = 0; op < ARRAY_SIZE(operations); op++) {
		u32 traits = operations[op];

		define(IB_OPCODE_RC | op, traits);
		if (traits & SKIFF_RESPONSE)
			define(SKIFF_OPCODE_XRC | op, traits);
		else if (traits & (SKIFF_SEND | SKIFF_WRITE | SKIFF_READ | SKIFF_ATOMIC))
			define(SKIFF_OPCODE_XRC | op, traits | SKIFF_XRCETH);
		if (!(traits & (SKIFF_SEND | SKIFF_WRITE)) || traits & SKIFF_IETH)
			continue;
		define(IB_OPCODE_UC | op, traits);
		if (traits & SKIFF_SEND && (traits & SKIFF_ONLY) == SKIFF_ONLY)
			define(IB_OPCODE_UD | op, traits | SKIFF_DETH);
	}

	/* Its 16 reserved bytes count as payload. */
	define(SKIFF_OPCODE_CNP, SKIFF_CNP | SKIFF_PAYLOAD);
}
