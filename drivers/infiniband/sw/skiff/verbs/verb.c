// SPDX-License-Identifier: GPL-2.0
/* What every verb that can fail begins and ends with: an injected fault, and a report. */
#include "verbs/verbs.h"

/* The limit that a verb has met if it fails with -EDQUOT, and has not said more. */
static const u8 verb_limits[SKIFF_VERB_COUNT] = {
	[SKIFF_VERB_ALLOC_PD] = SKIFF_LIMIT_PD,
	[SKIFF_VERB_OPEN_XRCD] = SKIFF_LIMIT_PD,
	[SKIFF_VERB_REG_MR] = SKIFF_LIMIT_MR,
	[SKIFF_VERB_ALLOC_MR] = SKIFF_LIMIT_MR,
	[SKIFF_VERB_ALLOC_MW] = SKIFF_LIMIT_MW,
	[SKIFF_VERB_CREATE_CQ] = SKIFF_LIMIT_CQ,
	[SKIFF_VERB_CREATE_SRQ] = SKIFF_LIMIT_SRQ,
	[SKIFF_VERB_CREATE_AH] = SKIFF_LIMIT_AH,
	[SKIFF_VERB_CREATE_QP] = SKIFF_LIMIT_QP,
	[SKIFF_VERB_MODIFY_QP] = SKIFF_LIMIT_RES_RD_ATOM,
};

static void verb_creator(const struct skiff_verb *verb, struct skiff_creator *creator)
{
	if (verb->qp)
		*creator = verb->qp->creator;
	else if (verb->user)
		skiff_creator_current(creator);
	else
		skiff_creator_kernel(creator, NULL);
}

/**
 * skiff_verb_begin() - see whether a verb is to fail before it has done anything
 * @verb: from SKIFF_VERB() or SKIFF_QP_VERB()
 *
 * Context: any for a kernel ULP, and else process.
 * Return: 0, or a negative errno for skiff_verb_end().
 */
int skiff_verb_begin(struct skiff_verb *verb)
{
	struct skiff_rules *rules = &verb->dev->port.rules;
	const struct skiff_qp *qp = verb->qp;
	struct skiff_creator creator;
	struct skiff_verdict verdict;
	struct skiff_occasion occasion = {
		.actions = SKIFF_ACTS(VERB),
		.creator = &creator,
		.qpn = qp ? qp->qpn : SKIFF_NO_QPN,
		.verb = verb->id,
	};
	/* ULPs take these steps as they clean up, and the core's own QPs must go on. */
	bool spared = (qp && qp->qpn <= 1) ||
		      (verb->id == SKIFF_VERB_MODIFY_QP &&
		       (verb->state == IB_QPS_RESET || verb->state == IB_QPS_ERR));

	if (READ_ONCE(verb->dev->failed) && !spared)
		return skiff_refuse(&verb->why, -EIO, DEVICE_FAILED);
	if (!skiff_rules_have(rules, SKIFF_ACTS(VERB)) || spared)
		return 0;

	verb_creator(verb, &creator);
	verdict = skiff_rules_decide(rules, &occasion);
	if (!verdict.rule)
		return 0;
	return skiff_refuse(&verb->why, -verdict.argument, INJECTED, verdict.rule);
}

/**
 * skiff_verb_end() - report a verb if it has failed
 * @verb: with the reason, unless @err says all
 * @err: 0, or a negative errno. -EDQUOT stands for too many objects.
 *
 * Context: any for a kernel ULP, and else process.
 * Return: what the verb is to return.
 */
int skiff_verb_end(struct skiff_verb *verb, int err)
{
	enum skiff_limit limit = verb_limits[verb->id];
	struct skiff_report report;

	if (likely(!err))
		return 0;

	if (!verb->why.reason && err == -EDQUOT)
		err = skiff_refuse(&verb->why, -ENOMEM, TOO_MANY, limit,
				   skiff_limit(verb->dev, limit));
	else if (!verb->why.reason)
		verb->why = err == -ENOMEM ? SKIFF_CAUSE(NO_MEMORY) : SKIFF_CAUSE(FAILED, -err);

	report = (struct skiff_report) {
		.cause = verb->why,
		.qpn = verb->qp ? verb->qp->qpn : SKIFF_NO_QPN,
		.event = SKIFF_EVENT_VERB,
		.operation = verb->id,
		.state = verb->state,
	};
	verb_creator(verb, &report.creator);
	skiff_why_add(&verb->dev->port.why, &verb->dev->port.ibdev, &report);
	return err;
}

/**
 * skiff_verb_check_size() - refuse a size that is past a limit
 * @verb: gets the reason
 * @limit: which
 * @size: what is asked for
 *
 * Context: any.
 * Return: 0 or -EINVAL.
 */
int skiff_verb_check_size(struct skiff_verb *verb, enum skiff_limit limit, u64 size)
{
	u64 most = skiff_limit(verb->dev, limit);

	return size > most ? skiff_refuse(&verb->why, -EINVAL, TOO_LARGE, size, limit, most) : 0;
}
