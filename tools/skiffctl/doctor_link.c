// SPDX-License-Identifier: GPL-2.0
/* What a link needs: a carrier and an address, or a cable and a manager; and offloads. */
#include "cable.h"
#include "devlink.h"
#include "doctor.h"
#include "nic.h"

static void no_carrier(const struct device *device)
{
	if (device->nic_is_here && !nic_is_up(device->nic))
		found_problem("carrier", words("%s: its NIC %s is down", device->name, device->nic),
			      words("ip link set %s up", quoted(device->nic).text));
	else
		found_problem("carrier",
			      words("%s: its NIC %s has no carrier", device->name, device->nic),
			      words("check the NIC's cable, and the port at its other end"));
}

/* If the peer is @routed, the checks of the way to it say whether an address is lacking. */
static void check_address(const struct device *device, bool routed)
{
	const char *nic;

	for (size_t i = 0; i < device->gid_count; i++) {
		const struct gid *gid = &device->gids[i];

		if (IN6_IS_ADDR_LINKLOCAL(&gid->address))
			continue;
		found_ok("address", words("%s has %s at GID index %u", device->name,
					  address_words(&gid->address).text, gid->index));
		return;
	}
	if (routed)
		return;
	/* A container's own interface, where the NIC is the host's. */
	nic = device->nic_is_here ? device->nic : device->gids->interface->name;
	found_problem("address",
		      words("%s: its NIC %s has no address beyond a link-local one", device->name,
			    nic),
		      words("ip address add ADDRESS/PREFIX dev %s", quoted(nic).text));
}

static struct words how_to_stop_engine(const struct bus_address *parent,
				       enum devlink_param_cmode mode)
{
	struct words handle = words("%s/%s", quoted(parent->bus).text, quoted(parent->name).text);
	struct words set = words("devlink dev param set %s name enable_roce value false cmode",
				 handle.text);

	if (mode == DEVLINK_PARAM_CMODE_RUNTIME)
		return words("%s runtime", set.text);
	if (mode == DEVLINK_PARAM_CMODE_DRIVERINIT)
		return words("%s driverinit && devlink dev reload %s", set.text, handle.text);
	return words("%s permanent  # then reboot", set.text);
}

/*
 * A NIC with a RoCE engine keeps the packets for RoCE's port from the kernel. Those
 * for a dummy may come through any NIC of its VRF, or may not.
 */
static void check_engines(const struct device *device)
{
	const struct interface *own = interface_named(device->nic);
	const struct interfaces *list = interfaces();
	enum devlink_param_cmode mode;
	bool any = false;

	for (size_t i = 0; own && i < list->count; i++) {
		const struct interface *nic = &list->all[i];
		struct words cause;

		if (!*nic->parent.bus ||
		    !(own->dummy ? nic->vrf == own->vrf : interface_carries(nic, own)) ||
		    !devlink_roce_is_on(&nic->parent, &mode))
			continue;
		any = true;
		cause = words("%s gets nothing through %s, whose own RoCE engine takes UDP port %d",
			      device->name, nic->name, ROCE_PORT);
		if (own->dummy)
			found_warning("roce-engine", cause, how_to_stop_engine(&nic->parent, mode));
		else
			found_problem("roce-engine", cause, how_to_stop_engine(&nic->parent, mode));
	}
	if (!any)
		found_ok("roce-engine", words("no NIC under %s has one turned on", device->name));
}

static void check_roce(const struct device *device, bool routed)
{
	if (device->state == IBV_PORT_ACTIVE)
		found_ok("carrier", words("%s is active on %s", device->name, device->nic));
	else
		no_carrier(device);
	check_address(device, routed);
	if (device->tcp)
		check_tcp(device);
	else if (device->nic_is_here)
		check_engines(device);
}

static struct words cable_fix(const struct device *device, const struct cable *cable)
{
	switch (cable->reason) {
	case SKIFF_IB_REASON_FULL:
		return words("start skiff-switch with more --ports");
	case SKIFF_IB_REASON_DUPLICATE:
		return words("give %s its own MAC address, and add the link again", device->nic);
	case SKIFF_IB_REASON_UNPLUGGED:
	case SKIFF_IB_REASON_DISABLED:
		return words("run \"skiffctl connect\" there");
	default:
		return words("connect the other end too; open UDP ports %d and %d in firewalls",
			     SKIFF_IB_HOST_PORT, SKIFF_IB_SWITCH_PORT);
	}
}

static void check_manager(const struct device *device, const struct cable *cable)
{
	if (device->state == IBV_PORT_ACTIVE)
		found_ok("subnet-manager", words("the one at LID %u gave %s LID %u", cable->sm_lid,
						 device->name, cable->lid));
	else
		found_problem("subnet-manager",
			      words("no subnet manager has made %s active", device->name),
			      words("modprobe ib_umad && opensm --daemon  # on any one host"));
}

static void check_infiniband(const struct device *device)
{
	struct words address;
	struct cable cable;

	if (!cable_get(device->name, &cable))
		return;
	address = cable.state == SKIFF_CABLE_DISCONNECTED ? words("ADDRESS") :
							    address_words(&cable.address);
	if (cable.state == SKIFF_CABLE_DISCONNECTED || cable.state == SKIFF_CABLE_DISABLED) {
		found_problem("cable", words("%s is %s", device->name, cable_state_name(&cable)),
			      words("skiffctl connect %s %s", quoted(device->name).text,
				    address.text));
	} else if (cable.state != SKIFF_CABLE_POLLING) {
		found_ok("cable", words("%s is cabled to a %s at %s", device->name,
					cable_state_name(&cable), address.text));
		check_manager(device, &cable);
	} else if (cable.reason == SKIFF_IB_REASON_NO_CARRIER) {
		no_carrier(device);
	} else {
		found_problem("cable", words("%s is polling %s: %s", device->name, address.text,
					     cable_reason_name(&cable)), cable_fix(device, &cable));
	}
}

static void check_offloads(const struct device *device)
{
	const char *feature = device->tcp ? "tx-tcp-segmentation" : "tx-udp-segmentation";
	bool segmentation = nic_leaves_off(device->nic, feature);
	/* A veth passes trains whole without it. */
	bool gro = nic_leaves_off(device->nic, "rx-gro") && !nic_is_veth(device->nic);

	if (*device_file(device, "udp_checksum").text == '0')
		found_warning("offloads",
			      words("%s sends no trains, as udp_checksum is 0", device->name),
			      words("echo 1 >/sys/class/infiniband/%s/udp_checksum",
				    quoted(device->name).text));
	else if (segmentation || gro)
		found_warning("offloads",
			      words("%s is slower than it could be, as %s has offloads off",
				    device->name, device->nic),
			      words("ethtool -K %s%s%s", quoted(device->nic).text,
				    segmentation ? words(" tx on sg on %s on", feature).text : "",
				    gro ? " gro on" : ""));
	else
		found_ok("offloads", words("%s has no useful one turned off", device->nic));
}

void check_link(const struct device *device, bool routed)
{
	if (device->infiniband)
		check_infiniband(device);
	else
		check_roce(device, routed);
	if (device->nic_is_here)
		check_offloads(device);
}
