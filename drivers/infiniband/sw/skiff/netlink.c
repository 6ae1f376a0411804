// SPDX-License-Identifier: GPL-2.0
/* The commands of Documentation/netlink/specs/skiff-diag.yaml: reports, and rules for faults. */
#include <linux/pid_namespace.h>
#include <net/ipv6.h>

#include "diag/netlink-gen.h"
#include "inject.h"
#include "netlink.h"

/* Both sets of attributes begin with the device's name. */
#define A_DEVICE	SKIFF_A_RULE_DEVICE
static_assert((int)SKIFF_A_REPORT_DEVICE == (int)A_DEVICE);

#define RULE(attribute)	BIT(SKIFF_A_RULE_##attribute)
#define FILTERS		(RULE(QPN) | RULE(PID) | RULE(PROCESS) | RULE(PEER) | RULE(LID))
#define CHOICE		(RULE(PPM) | RULE(SEED) | RULE(AFTER) | RULE(COUNT))

/* The attribute that holds each action's argument. */
static const u8 nl_arguments[SKIFF_ACTION_VERB + 1] = {
	[SKIFF_ACTION_DELAY] = SKIFF_A_RULE_DELAY_MS,
	[SKIFF_ACTION_NAK] = SKIFF_A_RULE_NAK,
	[SKIFF_ACTION_COMPLETE] = SKIFF_A_RULE_STATUS,
	[SKIFF_ACTION_VERB] = SKIFF_A_RULE_ERRNO,
};

static void nl_put_device(struct skiff_device *dev)
{
	if (dev)
		ib_device_put(&dev->port.ibdev);
}

DEFINE_FREE(skiff_device, struct skiff_device *, nl_put_device(_T))

static struct skiff_device *nl_get_device(const struct genl_info *info)
{
	char name[IB_DEVICE_NAME_MAX];
	struct skiff_device *dev;

	if (GENL_REQ_ATTR_CHECK(info, A_DEVICE))
		return NULL;

	nla_strscpy(name, info->attrs[A_DEVICE], sizeof(name));
	dev = skiff_device_get(genl_info_net(info), name);
	if (!dev)
		NL_SET_ERR_MSG(info->extack, "no skiff device has this name");
	return dev;
}

/* A process's number for the reader; 0 if it has none there. */
static pid_t nl_visible_pid(const struct skiff_creator *creator)
{
	const struct pid_namespace *ns = task_active_pid_ns(current);

	if (ns == &init_pid_ns)
		return creator->pid;
	return ns->ns.inum == creator->pid_ns ? creator->own_pid : 0;
}

static bool nl_put_creator(struct sk_buff *skb, const struct skiff_creator *creator)
{
	pid_t pid = nl_visible_pid(creator);

	return (creator->kind == SKIFF_BY_NOBODY ||
		!nla_put_string(skb, SKIFF_A_REPORT_PROCESS, creator->name)) &&
	       (creator->kind != SKIFF_BY_PROCESS ||
		!nla_put_u32(skb, SKIFF_A_REPORT_UID,
			     from_kuid_munged(current_user_ns(), creator->uid))) &&
	       (!pid || !nla_put_u32(skb, SKIFF_A_REPORT_PID, pid));
}

static bool nl_put_report(struct sk_buff *skb, const struct skiff_report *report)
{
	bool modifies = report->event == SKIFF_EVENT_VERB &&
			report->operation == SKIFF_VERB_MODIFY_QP;

	return !nla_put_uint(skb, SKIFF_A_REPORT_SERIAL, report->serial) &&
	       !nla_put_uint(skb, SKIFF_A_REPORT_TIME_NS, report->time_ns) &&
	       !nla_put_uint(skb, SKIFF_A_REPORT_COUNT, report->count) &&
	       nl_put_creator(skb, &report->creator) &&
	       (report->qpn == SKIFF_NO_QPN ||
		!nla_put_u32(skb, SKIFF_A_REPORT_QPN, report->qpn)) &&
	       !nla_put_u32(skb, SKIFF_A_REPORT_EVENT, report->event) &&
	       (report->operation == SKIFF_NO_OPERATION ||
		!nla_put_u32(skb, SKIFF_A_REPORT_OPERATION, report->operation)) &&
	       (!modifies || !nla_put_u32(skb, SKIFF_A_REPORT_STATE, report->state)) &&
	       (!report->has_wr_id || !nla_put_uint(skb, SKIFF_A_REPORT_WR_ID, report->wr_id)) &&
	       (ipv6_addr_any(&report->peer) ||
		!nla_put_in6_addr(skb, SKIFF_A_REPORT_PEER, &report->peer)) &&
	       (!report->lid || !nla_put_u32(skb, SKIFF_A_REPORT_LID, report->lid)) &&
	       !nla_put_u32(skb, SKIFF_A_REPORT_REASON, report->cause.reason) &&
	       !nla_put(skb, SKIFF_A_REPORT_VALUES, sizeof(report->cause.values),
			report->cause.values);
}

/* End a dump's message, or take it back if it is not @whole. */
static int nl_end(struct sk_buff *skb, void *header, bool whole)
{
	if (!whole) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static void *nl_begin(struct sk_buff *skb, const struct netlink_callback *cb, u8 command)
{
	return genlmsg_put(skb, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq, &skiff_diag_family,
			   NLM_F_MULTI, command);
}

int skiff_diag_nl_report_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct skiff_device *dev __free(skiff_device) = nl_get_device(genl_info_dump(cb));
	bool sees_all = netlink_capable(cb->skb, CAP_NET_ADMIN);
	unsigned long *position = &cb->args[0];
	struct skiff_report report;
	void *header;

	if (!dev)
		return -ENODEV;

	for (; skiff_why_next(&dev->port.why, position, &report); ++*position) {
		if (!sees_all && (report.creator.kind != SKIFF_BY_PROCESS ||
				  !uid_eq(report.creator.uid, NETLINK_CB(cb->skb).creds.uid)))
			continue;

		header = nl_begin(skb, cb, SKIFF_DIAG_CMD_REPORT_GET);
		if (nl_end(skb, header, header && nl_put_report(skb, &report)))
			return -EMSGSIZE;
	}
	return 0;
}

/* Returns what is wrong with a rule, or NULL. */
static const char *nl_check_rule(const struct skiff_rule *rule)
{
	u32 needed = RULE(DEVICE) | RULE(ACTION), allowed = FILTERS | CHOICE;

	if (nl_arguments[rule->action])
		needed |= BIT(nl_arguments[rule->action]);
	if (rule->action == SKIFF_ACTION_VERB)
		needed |= RULE(VERB);
	else
		allowed |= RULE(CLASS);

	if (needed & ~rule->given)
		return "the action lacks its argument";
	if (rule->given & ~(needed | allowed))
		return "an attribute does not go with this action";
	if (BIT(rule->action) & SKIFF_DEVICE_ACTIONS && skiff_rule_acts_at_once(rule) &&
	    rule->given & FILTERS)
		return "this acts on the whole device, unless it is to wait for an occasion";
	if (rule->action == SKIFF_ACTION_COMPLETE &&
	    (rule->argument > IB_WC_GENERAL_ERR ||
	     !(SKIFF_INJECTED_STATUSES & BIT(rule->argument))))
		return "no adapter completes a send request with this status";
	if (rule->action == SKIFF_ACTION_VERB && rule->verb >= SKIFF_FALLIBLE_VERBS)
		return "this verb cannot be made to fail";
	if (skiff_rule_has(rule, PID) && !rule->pid)
		return "there is no such process";
	return NULL;
}

static u64 nl_number(const struct nlattr *attr)
{
	return attr ? nla_get_uint(attr) : 0;
}

static void nl_parse_rule(struct skiff_rule *rule, struct nlattr **attrs)
{
	/* The table ends with the last attribute that a request may have. */
	for (int type = 1; type <= SKIFF_A_RULE_COUNT; type++)
		rule->given |= attrs[type] ? BIT(type) : 0;

	rule->action = nl_number(attrs[SKIFF_A_RULE_ACTION]);
	if (nl_arguments[rule->action])
		rule->argument = nl_number(attrs[nl_arguments[rule->action]]);
	rule->verb = min(nl_number(attrs[SKIFF_A_RULE_VERB]), U8_MAX);
	rule->class = nl_number(attrs[SKIFF_A_RULE_CLASS]);
	rule->qpn = nl_number(attrs[SKIFF_A_RULE_QPN]);
	rule->lid = nl_number(attrs[SKIFF_A_RULE_LID]);
	rule->ppm = nl_number(attrs[SKIFF_A_RULE_PPM]);
	rule->seed = nl_number(attrs[SKIFF_A_RULE_SEED]);
	rule->after = nl_number(attrs[SKIFF_A_RULE_AFTER]);
	rule->count = nl_number(attrs[SKIFF_A_RULE_COUNT]);
	if (attrs[SKIFF_A_RULE_PROCESS])
		nla_strscpy(rule->process, attrs[SKIFF_A_RULE_PROCESS], sizeof(rule->process));
	if (attrs[SKIFF_A_RULE_PEER])
		rule->peer = nla_get_in6_addr(attrs[SKIFF_A_RULE_PEER]);

	guard(rcu)();
	if (attrs[SKIFF_A_RULE_PID])
		rule->pid = pid_nr(find_vpid(nla_get_u32(attrs[SKIFF_A_RULE_PID])));
}

int skiff_diag_nl_rule_add_doit(struct sk_buff *request, struct genl_info *info)
{
	struct skiff_device *dev __free(skiff_device) = nl_get_device(info);
	struct skiff_rule *rule;
	const char *fault;
	int err;

	if (!dev)
		return -ENODEV;
	rule = kzalloc(sizeof(*rule), GFP_KERNEL);
	if (!rule)
		return -ENOMEM;

	nl_parse_rule(rule, info->attrs);
	fault = nl_check_rule(rule);
	err = fault ? -EINVAL : skiff_inject_add(dev, rule);
	if (fault)
		GENL_SET_ERR_MSG_FMT(info, "%s", fault);
	else if (err)
		GENL_SET_ERR_MSG_FMT(info, "the limit is %d rules", SKIFF_MAX_RULES);
	if (err)
		kfree(rule);
	return err;
}

static bool nl_put_rule(struct sk_buff *skb, const struct skiff_rule *rule)
{
	u64 numbers[SKIFF_A_RULE_MAX + 1] = {
		[SKIFF_A_RULE_ID] = rule->id,
		[SKIFF_A_RULE_ACTION] = rule->action,
		[SKIFF_A_RULE_VERB] = rule->verb,
		[SKIFF_A_RULE_QPN] = rule->qpn,
		[SKIFF_A_RULE_PID] = rule->pid,
		[SKIFF_A_RULE_LID] = rule->lid,
		[SKIFF_A_RULE_CLASS] = rule->class,
		[SKIFF_A_RULE_PPM] = rule->ppm,
		[SKIFF_A_RULE_SEED] = rule->seed,
		[SKIFF_A_RULE_AFTER] = rule->after,
		[SKIFF_A_RULE_COUNT] = rule->count,
		[SKIFF_A_RULE_OCCASIONS] = atomic64_read(&rule->occasions),
		[SKIFF_A_RULE_HITS] = atomic64_read(&rule->hits),
	};
	unsigned long type, types = (rule->given | RULE(ID) | RULE(OCCASIONS) | RULE(HITS)) &
				    ~(RULE(DEVICE) | RULE(PROCESS) | RULE(PEER));

	numbers[nl_arguments[rule->action]] = rule->argument;
	for_each_set_bit(type, &types, ARRAY_SIZE(numbers))
		if (nla_put_uint(skb, type, numbers[type]))
			return false;
	return (!skiff_rule_has(rule, PROCESS) ||
		!nla_put_string(skb, SKIFF_A_RULE_PROCESS, rule->process)) &&
	       (!skiff_rule_has(rule, PEER) ||
		!nla_put_in6_addr(skb, SKIFF_A_RULE_PEER, &rule->peer));
}

int skiff_diag_nl_rule_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct skiff_device *dev __free(skiff_device) = nl_get_device(genl_info_dump(cb));
	const struct skiff_rule *rule;
	void *header;

	if (!dev)
		return -ENODEV;

	guard(rcu)();
	list_for_each_entry_rcu(rule, &dev->port.rules.list, node) {
		if (rule->id <= cb->args[0])
			continue;

		header = nl_begin(skb, cb, SKIFF_DIAG_CMD_RULE_GET);
		if (nl_end(skb, header, header && nl_put_rule(skb, rule)))
			return -EMSGSIZE;
		cb->args[0] = rule->id;
	}
	return 0;
}

int skiff_diag_nl_rule_clear_doit(struct sk_buff *request, struct genl_info *info)
{
	struct skiff_device *dev __free(skiff_device) = nl_get_device(info);

	if (!dev)
		return -ENODEV;

	skiff_inject_clear(dev);
	return 0;
}

struct genl_family skiff_diag_family __ro_after_init = {
	.name = SKIFF_DIAG_FAMILY_NAME,
	.version = SKIFF_DIAG_FAMILY_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.split_ops = skiff_diag_nl_ops,
	.n_split_ops = ARRAY_SIZE(skiff_diag_nl_ops),
};
