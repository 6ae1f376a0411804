// SPDX-License-Identifier: GPL-2.0
/* The port's state in its subnet, and how the rest of the kernel learns of it. */
#include "base/limits.h"
#include "link/ib/port.h"

void skiff_ib_subnet_init(struct skiff_ib_subnet *subnet)
{
	subnet->state = IB_PORT_DOWN;
	subnet->gid_prefix = cpu_to_be64(0xfe80ULL << 48);
	subnet->capabilities = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP;
	subnet->neighbour_mtu = IB_MTU_4096;
}

void skiff_ib_set_state(struct skiff_ib *ib, enum ib_port_state state)
{
	enum ib_port_state old = ib->subnet.state;

	lockdep_assert_held(&ib->lock);
	if (state == old)
		return;
	WRITE_ONCE(ib->subnet.state, state);
	if (state == IB_PORT_ACTIVE)
		skiff_ib_event(ib, IB_EVENT_PORT_ACTIVE);
	else if (old == IB_PORT_ACTIVE)
		skiff_ib_event(ib, IB_EVENT_PORT_ERR);
}

static u8 phys_state(const struct skiff_ib *ib)
{
	if (ib->subnet.state != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return ib->cable.disabled ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING;
}

/* The width and the speed are nominal: high enough for the rates that groups ask for. */
void skiff_ib_get_attr(struct skiff_ib *ib, struct ib_port_attr *attr)
{
	const struct skiff_ib_subnet *subnet = &ib->subnet;

	lockdep_assert_held(&ib->lock);
	attr->state = subnet->state;
	attr->phys_state = phys_state(ib);
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = subnet->neighbour_mtu;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_QDR;
	attr->max_msg_sz = SKIFF_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = SKIFF_MAX_PKEYS;
	attr->port_cap_flags = subnet->capabilities;
	attr->subnet_prefix = be64_to_cpu(subnet->gid_prefix);
	attr->lid = subnet->lid;
	attr->lmc = subnet->lmc;
	attr->sm_lid = subnet->sm_lid;
	attr->sm_sl = subnet->sm_sl;
	attr->subnet_timeout = subnet->subnet_timeout;
	attr->bad_pkey_cntr = skiff_ib_meter(ib, SKIFF_IB_PKEY_VIOLATIONS, U16_MAX);
	attr->qkey_viol_cntr = skiff_ib_meter(ib, SKIFF_IB_QKEY_VIOLATIONS, U16_MAX);
}
