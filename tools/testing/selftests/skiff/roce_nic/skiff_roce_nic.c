// SPDX-License-Identifier: GPL-2.0
/*
 * A NIC with devlink's enable_roce, which is true at first, for doctor.sh.
 * QEMU has no such NIC, and netdevsim lacks the parameter.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <net/devlink.h>

/* Linux 6.12 takes a parameter's value itself, and 7.3 a pointer to it. */
#define PARAM_VALUE(value)							\
	__builtin_choose_expr(__same_type(devl_param_driverinit_value_set,	\
					  void (struct devlink *, u32, typeof(value))), \
			      (value), &(value))

static struct platform_device *parent;
static struct devlink *devlink;

static netdev_tx_t roce_nic_xmit(struct sk_buff *skb, struct net_device *dev)
{
	dev_kfree_skb_any(skb);
	return NETDEV_TX_OK;
}

static const struct net_device_ops roce_nic_ops = {
	.ndo_start_xmit = roce_nic_xmit,
};

static int roce_nic_reload_down(struct devlink *dl, bool netns_change,
				enum devlink_reload_action action, enum devlink_reload_limit limit,
				struct netlink_ext_ack *extack)
{
	return 0;
}

static int roce_nic_reload_up(struct devlink *dl, enum devlink_reload_action action,
			      enum devlink_reload_limit limit, u32 *performed,
			      struct netlink_ext_ack *extack)
{
	*performed = BIT(action);
	return 0;
}

static const struct devlink_ops roce_nic_devlink_ops = {
	.reload_actions = BIT(DEVLINK_RELOAD_ACTION_DRIVER_REINIT),
	.reload_down = roce_nic_reload_down,
	.reload_up = roce_nic_reload_up,
};

static const struct devlink_param roce_nic_param =
	DEVLINK_PARAM_GENERIC(ENABLE_ROCE, BIT(DEVLINK_PARAM_CMODE_DRIVERINIT), NULL, NULL, NULL);

static int roce_nic_probe(struct platform_device *pdev)
{
	union devlink_param_value on = { .vbool = true };
	struct net_device *nic;
	int err;

	nic = devm_alloc_etherdev(&pdev->dev, 0);
	if (!nic)
		return -ENOMEM;
	strscpy(nic->name, "roce%d");
	nic->netdev_ops = &roce_nic_ops;
	eth_hw_addr_random(nic);
	SET_NETDEV_DEV(nic, &pdev->dev);
	err = devm_register_netdev(&pdev->dev, nic);
	if (err)
		return err;

	devlink = devlink_alloc(&roce_nic_devlink_ops, 0, &pdev->dev);
	if (!devlink)
		return -ENOMEM;
	err = devlink_params_register(devlink, &roce_nic_param, 1);
	if (err) {
		devlink_free(devlink);
		return err;
	}
	devl_lock(devlink);
	devl_param_driverinit_value_set(devlink, roce_nic_param.id, PARAM_VALUE(on));
	devl_unlock(devlink);
	devlink_register(devlink);
	return 0;
}

static void roce_nic_remove(struct platform_device *pdev)
{
	devlink_unregister(devlink);
	devlink_params_unregister(devlink, &roce_nic_param, 1);
	devlink_free(devlink);
}

static struct platform_driver roce_nic_driver = {
	.driver.name = KBUILD_MODNAME,
	.remove = roce_nic_remove,
};

static int __init roce_nic_init(void)
{
	parent = platform_create_bundle(&roce_nic_driver, roce_nic_probe, NULL, 0, NULL, 0);
	return PTR_ERR_OR_ZERO(parent);
}
module_init(roce_nic_init);

static void __exit roce_nic_exit(void)
{
	platform_device_unregister(parent);
	platform_driver_unregister(&roce_nic_driver);
}
module_exit(roce_nic_exit);

MODULE_DESCRIPTION("A NIC that claims a RoCE engine, for skiff's selftests");
MODULE_LICENSE("GPL");
