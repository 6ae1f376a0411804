// SPDX-License-Identifier: GPL-2.0
/*
 * The service. udev tells it of NICs and RDMA devices, and the kernel of IP
 * addresses, without which a skiff_ib port cannot connect. No event is looked
 * into: each only brings the next pass over all links forward, so that neither
 * their order nor the loss of one matters.
 */
#include <err.h>
#include <errno.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <systemd/sd-daemon.h>
#include <systemd/sd-device.h>
#include <systemd/sd-event.h>

#include "apply.h"
#include "watch.h"

/* In microseconds. Events come in bursts, which share a pass. */
#define GATHER		50000
#define FIRST_RETRY	1000000
#define LAST_RETRY	64000000

struct watcher {
	const struct config *config;
	sd_event_source *timer;
	uint64_t retry;
	bool prompted;
};

static void must(int result, const char *what)
{
	if (result < 0)
		errx(1, "cannot %s: %s", what, strerror(-result));
}

static void pass_in(struct watcher *watcher, uint64_t delay)
{
	must(sd_event_source_set_time_relative(watcher->timer, delay), "set a timer");
	must(sd_event_source_set_enabled(watcher->timer, SD_EVENT_ONESHOT), "set a timer");
}

/* Some obstacles go without an event, such as another program on our UDP port. */
static int on_timer(sd_event_source *source, uint64_t now, void *data)
{
	struct watcher *watcher = data;

	watcher->prompted = false;
	if (apply_all(watcher->config, true)) {
		watcher->retry = FIRST_RETRY;
		return 0;
	}

	pass_in(watcher, watcher->retry);
	if (watcher->retry < LAST_RETRY)
		watcher->retry *= 2;
	return 0;
}

static int prompt(struct watcher *watcher)
{
	if (!watcher->prompted)
		pass_in(watcher, GATHER);
	watcher->prompted = true;
	watcher->retry = FIRST_RETRY;
	return 0;
}

static int on_device(sd_device_monitor *monitor, sd_device *device, void *data)
{
	return prompt(data);
}

static int on_address(sd_event_source *source, int fd, uint32_t events, void *data)
{
	while (recv(fd, NULL, 0, 0) >= 0 || errno == ENOBUFS)
		;
	return prompt(data);
}

static void watch_devices(sd_event *loop, struct watcher *watcher)
{
	static const char what[] = "listen to udev";
	sd_device_monitor *monitor;

	must(sd_device_monitor_new(&monitor), what);
	must(sd_device_monitor_filter_add_match_subsystem_devtype(monitor, "net", NULL), what);
	must(sd_device_monitor_filter_add_match_subsystem_devtype(monitor, "infiniband", NULL),
	     what);
	must(sd_device_monitor_attach_event(monitor, loop), what);
	must(sd_device_monitor_start(monitor, on_device, watcher), what);
}

static void watch_addresses(sd_event *loop, struct watcher *watcher)
{
	const struct sockaddr_nl groups = {
		.nl_family = AF_NETLINK,
		.nl_groups = RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR,
	};
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE);

	if (fd < 0 || bind(fd, (const struct sockaddr *)&groups, sizeof(groups)))
		err(1, "cannot listen for addresses");
	must(sd_event_add_io(loop, NULL, fd, EPOLLIN, on_address, watcher), "listen for addresses");
}

/* Runs until a signal ends the program. The links stay. */
void watch(const struct config *config)
{
	struct watcher watcher = { .config = config, .retry = FIRST_RETRY };
	sd_event *loop;

	must(sd_event_default(&loop), "make an event loop");
	watch_devices(loop, &watcher);
	watch_addresses(loop, &watcher);
	must(sd_event_add_time(loop, &watcher.timer, CLOCK_MONOTONIC, UINT64_MAX, GATHER, on_timer,
			       &watcher), "make a timer");

	/* Units that are ordered after ours find the links whose NICs are there by now. */
	on_timer(NULL, 0, &watcher);
	sd_notify(false, "READY=1");
	must(sd_event_loop(loop), "wait for events");
}
