/* SPDX-License-Identifier: GPL-2.0 */
/* What a case gets from the script that runs it, through lib/stress.sh. */
#ifndef STRESS_SCRIPT_H
#define STRESS_SCRIPT_H

#include "harness/harness.h"

/* The local ACK time-out that perftest sets. */
#define TIMEOUT_67MS	14
#define TIMEOUT_2S	19

/* Has the script run its function act_NAME with arguments, and waits for that. */
[[gnu::format(printf, 1, 2)]] void act(const char *fmt, ...);
/* The same in two steps, for a case that has work to do meanwhile. */
[[gnu::format(printf, 1, 2)]] void act_start(const char *fmt, ...);
bool act_is_done(void);

/* @brief, or with SOAK=1, @soak times LENGTH. */
unsigned long scaled(unsigned long brief, unsigned long soak);
bool soaking(void);

static inline bool one_in(unsigned int n)
{
	return !(rnd() % n);
}

#define pick(array) ((array)[rnd() % ARRAY_SIZE(array)])

#endif
