// SPDX-License-Identifier: GPL-2.0
/* The generic netlink family that skiffctl speaks. */
#include <net/genetlink.h>

#include "link/ib/netlink.h"
#include "link/ib/table.h"
#include "link/ib/tx.h"
#include "sa/cache.h"

static struct genl_family family;

static const struct nla_policy device_policy[] = {
	[SKIFF_A_DEVICE] = { .type = NLA_NUL_STRING, .len = IB_DEVICE_NAME_MAX - 1 },
};

static const struct nla_policy connect_policy[] = {
	[SKIFF_A_DEVICE] = { .type = NLA_NUL_STRING, .len = IB_DEVICE_NAME_MAX - 1 },
	[SKIFF_A_ADDRESS] = NLA_POLICY_EXACT_LEN(sizeof(struct in6_addr)),
	[SKIFF_A_TIMEOUT] = NLA_POLICY_RANGE(NLA_U32, SKIFF_IB_MIN_TIMEOUT, SKIFF_IB_MAX_TIMEOUT),
};

/* Holds the request's port, and its lock, until put_port(). */
static int get_port(const struct genl_split_ops *ops, struct sk_buff *skb, struct genl_info *info)
{
	struct skiff_ib *ib;
	u32 index = 0;

	if (GENL_REQ_ATTR_CHECK(info, SKIFF_A_DEVICE))
		return -EINVAL;

	while ((ib = skiff_ib_get_next(genl_info_net(info), index))) {
		if (!nla_strcmp(info->attrs[SKIFF_A_DEVICE], ib->port->ibdev.name)) {
			mutex_lock(&ib->lock);
			info->user_ptr[0] = ib;
			return 0;
		}
		index = ib->port->ibdev.index + 1;
		skiff_ib_put(ib);
	}
	GENL_SET_ERR_MSG(info, "no skiff_ib device has this name");
	return -ENODEV;
}

static void put_port(const struct genl_split_ops *ops, struct sk_buff *skb, struct genl_info *info)
{
	struct skiff_ib *ib = info->user_ptr[0];

	mutex_unlock(&ib->lock);
	skiff_ib_put(ib);
}

static int put_sa(struct sk_buff *skb, struct skiff_ib *ib)
{
	struct skiff_sa_info sa;
	struct nlattr *nest;

	if (skiff_sa_get_info(&ib->port->ibdev, SKIFF_PORT_NUM, &sa))
		return 0;

	nest = nla_nest_start(skb, SKIFF_A_SA);
	if (!nest || nla_put_uint(skb, SKIFF_A_SA_AGE_MS, sa.age_ms) ||
	    nla_put_u32(skb, SKIFF_A_SA_BASE_VERSION, sa.base_version) ||
	    nla_put_u32(skb, SKIFF_A_SA_CLASS_VERSION, sa.class_version) ||
	    nla_put_u32(skb, SKIFF_A_SA_CAP_MASK, sa.cap_mask) ||
	    nla_put_u32(skb, SKIFF_A_SA_CAP_MASK2, sa.cap_mask2) ||
	    nla_put_u32(skb, SKIFF_A_SA_RESP_TIME_VALUE, sa.resp_time_value))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_cable(struct sk_buff *skb, struct skiff_ib *ib)
{
	enum skiff_cable_state state = skiff_ib_cable_state(ib);
	const struct skiff_ib_cable *cable = &ib->cable;

	if (nla_put_u32(skb, SKIFF_A_CABLE, state))
		return -EMSGSIZE;
	if (state == SKIFF_CABLE_DISCONNECTED)
		return 0;
	if (nla_put_in6_addr(skb, SKIFF_A_ADDRESS, &cable->address) ||
	    nla_put_u32(skb, SKIFF_A_TIMEOUT, cable->timeout))
		return -EMSGSIZE;
	if (state == SKIFF_CABLE_POLLING)
		return nla_put_u32(skb, SKIFF_A_REASON, cable->reason);
	if (state == SKIFF_CABLE_TO_SWITCH)
		return nla_put_u32(skb, SKIFF_A_SWITCH_PORT, cable->switch_port);
	return 0;
}

static int put_answer(struct sk_buff *skb, struct skiff_ib *ib, u32 portid, u32 seq, int flags)
{
	void *header = genlmsg_put(skb, portid, seq, &family, flags, SKIFF_CMD_GET);
	char name[IB_DEVICE_NAME_MAX];

	if (!header)
		return -EMSGSIZE;

	/* A copy, as the device may be renamed meanwhile. */
	strscpy(name, ib->port->ibdev.name);
	if (nla_put_string(skb, SKIFF_A_DEVICE, name) ||
	    nla_put_u32(skb, SKIFF_A_PORT_STATE, ib->subnet.state) ||
	    nla_put_u32(skb, SKIFF_A_LID, ib->subnet.lid) ||
	    nla_put_u32(skb, SKIFF_A_SM_LID, ib->subnet.sm_lid) ||
	    nla_put_u32(skb, SKIFF_A_MEMBERS, skiff_ib_count_members(ib)) ||
	    put_cable(skb, ib) || put_sa(skb, ib)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

static int get_one(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_NOIO);
	int err;

	if (!skb)
		return -ENOMEM;
	err = put_answer(skb, info->user_ptr[0], info->snd_portid, info->snd_seq, 0);
	if (err) {
		nlmsg_free(skb);
		return err;
	}
	return genlmsg_reply(skb, info);
}

static int get_all(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct skiff_ib *ib;
	int err = 0;

	while (!err && (ib = skiff_ib_get_next(sock_net(skb->sk), cb->args[0]))) {
		scoped_guard(mutex, &ib->lock)
			err = put_answer(skb, ib, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
					 NLM_F_MULTI);
		if (!err)
			cb->args[0] = ib->port->ibdev.index + 1;
		skiff_ib_put(ib);
	}
	return err;
}

static int connect_port(struct sk_buff *request, struct genl_info *info)
{
	const struct nlattr *timeout = info->attrs[SKIFF_A_TIMEOUT];
	struct skiff_ib *ib = info->user_ptr[0];
	struct in6_addr address, source;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, SKIFF_A_ADDRESS))
		return -EINVAL;
	address = nla_get_in6_addr(info->attrs[SKIFF_A_ADDRESS]);
	if (!skiff_ib_is_host_address(&address)) {
		GENL_SET_ERR_MSG(info, "that is not the unicast address of a host on a network");
		return -EINVAL;
	}
	err = skiff_ib_choose_source(ib, &address, &source);
	if (err) {
		GENL_SET_ERR_MSG_FMT(info, "its NIC %s has no usable IPv%d address",
				     ib->nic.ndev->name, ipv6_addr_v4mapped(&address) ? 4 : 6);
		return err;
	}

	skiff_ib_cable_connect(ib, &address,
			       timeout ? nla_get_u32(timeout) : SKIFF_IB_DEFAULT_TIMEOUT);
	return 0;
}

static int disconnect_port(struct sk_buff *request, struct genl_info *info)
{
	skiff_ib_cable_disconnect(info->user_ptr[0]);
	return 0;
}

static const struct genl_ops commands[] = {
	{
		.cmd = SKIFF_CMD_GET,
		.doit = get_one,
		.dumpit = get_all,
		.policy = device_policy,
		.maxattr = ARRAY_SIZE(device_policy) - 1,
	}, {
		.cmd = SKIFF_CMD_CONNECT,
		.flags = GENL_ADMIN_PERM,
		.doit = connect_port,
		.policy = connect_policy,
		.maxattr = ARRAY_SIZE(connect_policy) - 1,
	}, {
		.cmd = SKIFF_CMD_DISCONNECT,
		.flags = GENL_ADMIN_PERM,
		.doit = disconnect_port,
		.policy = device_policy,
		.maxattr = ARRAY_SIZE(device_policy) - 1,
	},
};

static struct genl_family family __ro_after_init = {
	.name = SKIFF_GENL_NAME,
	.version = SKIFF_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.pre_doit = get_port,
	.post_doit = put_port,
	.ops = commands,
	.n_ops = ARRAY_SIZE(commands),
};

int __init skiff_ib_netlink_init(void)
{
	return genl_register_family(&family);
}

void skiff_ib_netlink_exit(void)
{
	genl_unregister_family(&family);
}
