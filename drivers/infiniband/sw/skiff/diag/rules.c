// SPDX-License-Identifier: GPL-2.0
/*
 * A device's rules for injecting faults: which occasions they hit.
 *
 * Each rule numbers the occasions that match it, and whether it hits one is a function of that
 * number and its seed. The oldest rule that hits decides, and later ones do not see the occasion.
 */
#include <linux/jhash.h>
#include <net/ipv6.h>

#include "base/compat.h"
#include "diag/rules.h"

/**
 * skiff_rules_add() - put a rule into force
 * @rules: the device's
 * @rule: from kmalloc(). It is theirs unless this fails.
 *
 * Return: 0 or -ENOSPC.
 */
int skiff_rules_add(struct skiff_rules *rules, struct skiff_rule *rule)
{
	if (list_count_nodes(&rules->list) == SKIFF_MAX_RULES)
		return -ENOSPC;

	rule->id = rules->last_id + 1;
	list_add_tail_rcu(&rule->node, &rules->list);
	WRITE_ONCE(rules->last_id, rule->id);
	WRITE_ONCE(rules->actions, rules->actions | BIT(rule->action));
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rules_add);

/**
 * skiff_rules_clear() - remove every rule
 * @rules: the device's. They may still hit until a grace period has passed.
 */
void skiff_rules_clear(struct skiff_rules *rules)
{
	struct skiff_rule *rule, *next;

	WRITE_ONCE(rules->actions, 0);
	list_for_each_entry_safe(rule, next, &rules->list, node) {
		list_del_rcu(&rule->node);
		kfree_rcu(rule, rcu);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rules_clear);

static bool rule_matches(const struct skiff_rule *rule, const struct skiff_occasion *occasion)
{
	if (!(occasion->actions & BIT(rule->action)) ||
	    (rule->action == SKIFF_ACTION_VERB && rule->verb != occasion->verb) ||
	    (rule->action == SKIFF_ACTION_COMPLETE && !(occasion->statuses & BIT(rule->argument))))
		return false;

	return (!skiff_rule_has(rule, QPN) || rule->qpn == occasion->qpn) &&
	       (!skiff_rule_has(rule, PID) || rule->pid == occasion->creator->pid) &&
	       (!skiff_rule_has(rule, PROCESS) ||
		!strcmp(rule->process, occasion->creator->name)) &&
	       (!skiff_rule_has(rule, PEER) ||
		(occasion->peer && ipv6_addr_equal(&rule->peer, occasion->peer))) &&
	       (!skiff_rule_has(rule, LID) || rule->lid == occasion->lid) &&
	       (!skiff_rule_has(rule, CLASS) || rule->class == occasion->class);
}

/* Count an occasion that matches. */
static bool rule_hits(struct skiff_rule *rule)
{
	u64 number = atomic64_inc_return(&rule->occasions);
	u32 chance = jhash_2words(lower_32_bits(number), upper_32_bits(number), rule->seed);

	chance = reciprocal_scale(chance, SKIFF_DIAG_EVERY_OCCASION);
	if (number <= rule->after || (skiff_rule_has(rule, PPM) && chance >= rule->ppm))
		return false;
	return atomic64_add_unless(&rule->hits, 1, skiff_rule_has(rule, COUNT) ? rule->count : -1);
}

static struct skiff_verdict rule_verdict(const struct skiff_rule *rule)
{
	return (struct skiff_verdict) { rule->id, rule->argument, rule->action };
}

/**
 * skiff_rules_decide() - count an occasion, and see whether a rule hits it
 * @rules: the device's
 * @occasion: which must not be offered twice
 *
 * Context: any.
 * Return: the verdict.
 */
struct skiff_verdict skiff_rules_decide(struct skiff_rules *rules,
					const struct skiff_occasion *occasion)
{
	struct skiff_rule *rule;

	guard(rcu)();
	list_for_each_entry_rcu(rule, &rules->list, node)
		if (!skiff_rule_acts_at_once(rule) && rule_matches(rule, occasion) &&
		    rule_hits(rule))
			return rule_verdict(rule);
	return (struct skiff_verdict) {};
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rules_decide);

/**
 * skiff_rules_catch_up() - find the next rule that acts at once on a QP
 * @rules: the device's
 * @occasion: describes the QP
 * @seen: the ID of the latest rule that the QP has seen; moved on
 *
 * Context: any.
 * Return: the verdict, which is for no fault once the QP has seen all rules.
 */
struct skiff_verdict skiff_rules_catch_up(struct skiff_rules *rules,
					  const struct skiff_occasion *occasion, u32 *seen)
{
	struct skiff_rule *rule;

	guard(rcu)();
	list_for_each_entry_rcu(rule, &rules->list, node) {
		if (rule->id <= *seen)
			continue;
		*seen = rule->id;
		if (skiff_rule_acts_at_once(rule) && rule_matches(rule, occasion) &&
		    rule_hits(rule))
			return rule_verdict(rule);
	}
	return (struct skiff_verdict) {};
}
