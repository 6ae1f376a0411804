/* SPDX-License-Identifier: GPL-2.0 */
/* A device's rules for injecting faults: which occasions they hit. */
#ifndef SKIFF_DIAG_RULES_H
#define SKIFF_DIAG_RULES_H

#include <linux/rculist.h>

#include "diag/why.h"

#define SKIFF_MAX_RULES		64

#define SKIFF_ACTS(action)	BIT(SKIFF_ACTION_##action)
#define SKIFF_PACKET_ACTIONS	(SKIFF_ACTS(DROP) | SKIFF_ACTS(DUPLICATE) | SKIFF_ACTS(CORRUPT) | \
				 SKIFF_ACTS(DELAY))
#define SKIFF_QP_ACTIONS	(SKIFF_ACTS(QP_ERROR) | SKIFF_ACTS(CQ_ERROR) | \
				 SKIFF_ACTS(SRQ_ERROR))
#define SKIFF_DEVICE_ACTIONS	(SKIFF_ACTS(DEVICE_ERROR) | SKIFF_ACTS(PORT_DOWN))

/* What only the peer, or its silence, can make of a send request; and what anything can. */
#define SKIFF_REMOTE_STATUSES	(BIT(IB_WC_BAD_RESP_ERR) | BIT(IB_WC_REM_INV_REQ_ERR) | \
				 BIT(IB_WC_REM_ACCESS_ERR) | BIT(IB_WC_REM_OP_ERR) | \
				 BIT(IB_WC_RETRY_EXC_ERR) | BIT(IB_WC_RNR_RETRY_EXC_ERR))
#define SKIFF_INJECTED_STATUSES	(SKIFF_REMOTE_STATUSES | BIT(IB_WC_LOC_LEN_ERR) | \
				 BIT(IB_WC_LOC_QP_OP_ERR) | BIT(IB_WC_LOC_PROT_ERR) | \
				 BIT(IB_WC_MW_BIND_ERR) | BIT(IB_WC_GENERAL_ERR))

/**
 * struct skiff_rule - one fault, and when to inject it
 * @given: a bit for each SKIFF_A_RULE_* attribute that it has. What is not given matches all.
 * @id: set by skiff_rules_add(); rises for as long as the device lasts
 * @action: an enum skiff_diag_action
 * @class: of the operation, as enum skiff_diag_class
 * @verb: an enum skiff_verb_id
 * @lid: the peer's
 * @argument: of the action: milliseconds, a kind of NAK, a status or an errno
 * @qpn: the QP's number
 * @pid: of its creator, in the initial namespace
 * @process: its creator's name
 * @peer: the peer's address
 * @ppm: the share of occasions to hit
 * @seed: chooses them
 * @after: how many to let pass first
 * @count: how many to hit at most
 * @occasions: how many have matched
 * @hits: how many were hit
 * @node: in the device's list
 * @rcu: for freeing it
 *
 * Only the two counts change once it is in the list.
 */
struct skiff_rule {
	u32 given;
	u32 id;
	u8 action;
	u8 class;
	u8 verb;
	u16 lid;
	u32 argument;
	u32 qpn;
	pid_t pid;
	char process[TASK_COMM_LEN];
	struct in6_addr peer;
	u32 ppm;
	u32 seed;
	u64 after;
	u64 count;
	atomic64_t occasions;
	atomic64_t hits;
	struct list_head node;
	struct rcu_head rcu;
};

#define skiff_rule_has(rule, attribute)	((rule)->given & BIT(SKIFF_A_RULE_##attribute))

/* An error that is not tied to occasions acts once, on what there is when its rule is added. */
static inline bool skiff_rule_acts_at_once(const struct skiff_rule *rule)
{
	return BIT(rule->action) & (SKIFF_QP_ACTIONS | SKIFF_DEVICE_ACTIONS) &&
	       !skiff_rule_has(rule, PPM) && !skiff_rule_has(rule, AFTER) &&
	       !skiff_rule_has(rule, COUNT) && !skiff_rule_has(rule, CLASS);
}

/**
 * struct skiff_occasion - something that a rule might hit
 * @actions: a bit for each that could apply to it
 * @statuses: for SKIFF_ACTION_COMPLETE, a bit for each that it could have
 * @creator: of the object
 * @peer: or NULL
 * @qpn: or SKIFF_NO_QPN
 * @lid: the peer's; or 0
 * @class: an enum skiff_diag_class
 * @verb: for SKIFF_ACTION_VERB
 */
struct skiff_occasion {
	u32 actions;
	u32 statuses;
	const struct skiff_creator *creator;
	const struct in6_addr *peer;
	u32 qpn;
	u16 lid;
	u8 class;
	u8 verb;
};

/* What a rule says, which outlasts it. A @rule of 0 stands for no fault. */
struct skiff_verdict {
	u32 rule;
	u32 argument;
	u8 action;
};

/* Whoever changes it keeps others from doing so. */
struct skiff_rules {
	struct list_head list;	/* oldest first; read under RCU */

	/* private: */
	u32 actions;		/* a bit for each that a rule has */
	u32 last_id;
};

static inline void skiff_rules_init(struct skiff_rules *rules)
{
	INIT_LIST_HEAD(&rules->list);
}

/*
 * Is there a rule with any of these actions? This is no static key, as under QEMU's TCG a CPU
 * that runs text while it is being patched can crash.
 */
static __always_inline bool skiff_rules_have(const struct skiff_rules *rules, u32 actions)
{
	return unlikely(READ_ONCE(rules->actions) & actions);
}

static inline u32 skiff_rules_last_id(const struct skiff_rules *rules)
{
	return READ_ONCE(rules->last_id);
}

int skiff_rules_add(struct skiff_rules *rules, struct skiff_rule *rule);
void skiff_rules_clear(struct skiff_rules *rules);
struct skiff_verdict skiff_rules_decide(struct skiff_rules *rules,
					const struct skiff_occasion *occasion);
struct skiff_verdict skiff_rules_catch_up(struct skiff_rules *rules,
					  const struct skiff_occasion *occasion, u32 *seen);

#endif /* SKIFF_DIAG_RULES_H */
