// SPDX-License-Identifier: GPL-2.0
/* The commands of Documentation/netlink/specs/skiff.yaml, which skiffctl sends. */
#include "link/ib/netlink-gen.h"
#include "link/ib/port.h"
#include "link/ib/sa.h"

/* Holds the request's port, and its lock, until skiff_nl_post_doit(). */
int skiff_nl_pre_doit(const struct genl_split_ops *ops, struct sk_buff *skb, struct genl_info *info)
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

void skiff_nl_post_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
			struct genl_info *info)
{
	struct skiff_ib *ib = info->user_ptr[0];

	mutex_unlock(&ib->lock);
	skiff_ib_put(ib);
}

static int nl_put_sa(struct sk_buff *skb, struct skiff_ib *ib)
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

static int nl_put_cable(struct sk_buff *skb, struct skiff_ib *ib)
{
	struct skiff_ib_cable_info cable;

	skiff_ib_cable_query(ib, &cable);
	if (nla_put_u32(skb, SKIFF_A_CABLE, cable.state))
		return -EMSGSIZE;
	if (cable.state == SKIFF_CABLE_DISCONNECTED)
		return 0;
	if (nla_put_in6_addr(skb, SKIFF_A_ADDRESS, &cable.address) ||
	    nla_put_u32(skb, SKIFF_A_TIMEOUT, cable.timeout))
		return -EMSGSIZE;
	if (cable.state == SKIFF_CABLE_POLLING)
		return nla_put_u32(skb, SKIFF_A_REASON, cable.reason);
	if (cable.state == SKIFF_CABLE_TO_SWITCH)
		return nla_put_u32(skb, SKIFF_A_SWITCH_PORT, cable.switch_port);
	return 0;
}

static int nl_put_port(struct sk_buff *skb, struct skiff_ib *ib, u32 portid, u32 seq, int flags)
{
	void *header = genlmsg_put(skb, portid, seq, &skiff_nl_family, flags, SKIFF_CMD_GET);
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
	    nl_put_cable(skb, ib) || nl_put_sa(skb, ib)) {
		genlmsg_cancel(skb, header);
		return -EMSGSIZE;
	}
	genlmsg_end(skb, header);
	return 0;
}

int skiff_nl_get_doit(struct sk_buff *request, struct genl_info *info)
{
	struct sk_buff *skb = genlmsg_new(GENLMSG_DEFAULT_SIZE, GFP_NOIO);
	int err;

	if (!skb)
		return -ENOMEM;
	err = nl_put_port(skb, info->user_ptr[0], info->snd_portid, info->snd_seq, 0);
	if (err) {
		nlmsg_free(skb);
		return err;
	}
	return genlmsg_reply(skb, info);
}

int skiff_nl_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct skiff_ib *ib;
	int err = 0;

	while (!err && (ib = skiff_ib_get_next(sock_net(skb->sk), cb->args[0]))) {
		scoped_guard(mutex, &ib->lock)
			err = nl_put_port(skb, ib, NETLINK_CB(cb->skb).portid, cb->nlh->nlmsg_seq,
					  NLM_F_MULTI);
		if (!err)
			cb->args[0] = ib->port->ibdev.index + 1;
		skiff_ib_put(ib);
	}
	return err;
}

int skiff_nl_connect_doit(struct sk_buff *request, struct genl_info *info)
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

int skiff_nl_disconnect_doit(struct sk_buff *request, struct genl_info *info)
{
	skiff_ib_cable_disconnect(info->user_ptr[0]);
	return 0;
}

struct genl_family skiff_nl_family __ro_after_init = {
	.name = SKIFF_GENL_NAME,
	.version = SKIFF_GENL_VERSION,
	.module = THIS_MODULE,
	.netnsok = true,
	.parallel_ops = true,
	.split_ops = skiff_nl_ops,
	.n_split_ops = ARRAY_SIZE(skiff_nl_ops),
};
