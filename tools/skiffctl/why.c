// SPDX-License-Identifier: GPL-2.0
/* skiffctl why: the latest failures, and their reasons. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rdma/skiff_diag_netlink.h>

#include "commands.h"
#include "device.h"
#include "driver.h"
#include "netlink.h"
#include "print.h"
#include "reason.h"

#define FOLLOW_US	250000
#define NS_PER_S	1000000000

struct report {
	char device[DEVICE_NAME_SIZE];
	uint32_t device_index;
	uint32_t given;		/* a bit for each attribute */
	uint64_t numbers[SKIFF_A_REPORT_MAX + 1];
	char process[32];
	struct in6_addr peer;
	uint64_t values[SKIFF_REASON_VALUES];
};

#define HAS(report, attribute)	((report)->given >> SKIFF_A_REPORT_##attribute & 1)
#define GET(report, attribute)	((report)->numbers[SKIFF_A_REPORT_##attribute])

struct reports {
	const struct device *device;	/* that is being read */
	size_t count;
	struct report *all;
};

static int on_report(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[SKIFF_A_REPORT_MAX + 1] = {};
	struct reports *reports = data;
	struct report report = { .device_index = reports->device->index };

	netlink_index(answer, GENL_HDRLEN, attrs, SKIFF_A_REPORT_MAX);
	for (int type = 1; type <= SKIFF_A_REPORT_MAX; type++) {
		report.given |= attrs[type] ? 1U << type : 0;
		report.numbers[type] = netlink_number(attrs[type]);
	}
	strcpy(report.device, reports->device->name);
	NETLINK_COPY(report.process, attrs[SKIFF_A_REPORT_PROCESS]);
	netlink_bytes(&report.peer, sizeof(report.peer), attrs[SKIFF_A_REPORT_PEER]);
	netlink_bytes(report.values, sizeof(report.values), attrs[SKIFF_A_REPORT_VALUES]);
	reports->all = grow(reports->all, reports->count, sizeof(report));
	reports->all[reports->count++] = report;
	return MNL_CB_OK;
}

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int by_time(const void *one, const void *other)
{
	const struct report *a = one, *b = other;

	return compare(GET(a, TIME_NS), GET(b, TIME_NS)) ?:
	       compare(a->device_index, b->device_index) ?: compare(GET(a, SERIAL), GET(b, SERIAL));
}

/* A device may go at any moment. */
static struct reports reports_read(const struct devices *devices)
{
	struct reports reports = {};

	for (size_t i = 0; i < devices->count; i++) {
		struct nlmsghdr *request = diag_start(SKIFF_DIAG_CMD_REPORT_GET, NLM_F_DUMP);
		int error;

		reports.device = &devices->all[i];
		mnl_attr_put_strz(request, SKIFF_A_REPORT_DEVICE, reports.device->name);
		error = driver_exchange(request, on_report, &reports);
		if (error && error != ENODEV)
			errx(1, "%s: %s", escaped(reports.device->name).text,
			     netlink_explain(error));
	}
	if (reports.count)
		qsort(reports.all, reports.count, sizeof(*reports.all), by_time);
	return reports;
}

static struct words report_operation(const struct report *report)
{
	uint64_t event = GET(report, EVENT), operation = GET(report, OPERATION);

	if (HAS(report, STATE))
		return words("modify to %s", state_name(GET(report, STATE)));
	if (event == SKIFF_EVENT_VERB)
		return words("%s", NAME(verb_names, operation));
	if (!HAS(report, OPERATION))
		return words("%s", event == SKIFF_EVENT_REQUEST ? "request" :
				   event == SKIFF_EVENT_QP || event == SKIFF_EVENT_WARNING ? "" :
											     "packet");
	return words("%s", event <= SKIFF_EVENT_WARNING ? request_name(operation) :
							  packet_name(operation));
}

static struct words report_peer(const struct report *report)
{
	if (HAS(report, LID))
		return words("LID %" PRIu64, GET(report, LID));
	return HAS(report, PEER) ? address_words(&report->peer) : (struct words){};
}

/* All of the line that follows the QP. */
static struct words report_message(const struct report *report)
{
	static const char *const outcomes[] = {
		[SKIFF_EVENT_VERB] = "refused",
		[SKIFF_EVENT_REQUEST] = "failed",
		[SKIFF_EVENT_WARNING] = "may fail on an adapter",
		[SKIFF_EVENT_REFUSED] = "refused",
		[SKIFF_EVENT_DROPPED] = "dropped",
		[SKIFF_EVENT_UNSENT] = "dropped",
		[SKIFF_EVENT_QP] = "failed",
	};
	uint64_t event = GET(report, EVENT);
	bool arrived = event == SKIFF_EVENT_REFUSED || event == SKIFF_EVENT_DROPPED;
	struct words text = report_operation(report), peer = report_peer(report);

	if (HAS(report, WR_ID) && !arrived)
		text = words("%s (wr_id %" PRIu64 ")", text.text, GET(report, WR_ID));
	if (*peer.text)
		text = words("%s %s %s", text.text, arrived ? "from" : "to", peer.text);
	if (HAS(report, WR_ID) && arrived)
		text = words("%s (receive's wr_id %" PRIu64 ")", text.text, GET(report, WR_ID));
	return words("%s%s%s: %s", text.text, *text.text ? " " : "", NAME(outcomes, event),
		     reason_text(GET(report, REASON), report->values).text);
}

static void report_print_line(const struct report *report, bool with_device)
{
	time_t seconds = GET(report, TIME_NS) / NS_PER_S;
	char clock[16];

	strftime(clock, sizeof(clock), "%T", localtime(&seconds));
	printf("%s", clock);
	if (with_device)
		printf(" %s", escaped(report->device).text);
	if (HAS(report, PID))
		printf(" %s[%" PRIu64 "]", escaped(report->process).text, GET(report, PID));
	else if (HAS(report, PROCESS))
		printf(HAS(report, UID) ? " %s" : " [%s]", escaped(report->process).text);
	if (HAS(report, QPN))
		printf(" QP %" PRIu64, GET(report, QPN));
	printf("%s %s", HAS(report, PROCESS) || HAS(report, QPN) || with_device ? ":" : "",
	       report_message(report).text);
	if (GET(report, COUNT) > 1)
		printf(" (%" PRIu64 " times)", GET(report, COUNT));
	putchar('\n');
}

static void report_print_object(const struct report *report)
{
	static const char *const events[] = {
		"verb", "request", "warning", "refused", "dropped", "unsent", "qp",
	};
	static const char *const keys[] = {
		[SKIFF_A_REPORT_TIME_NS] = "time_ns", [SKIFF_A_REPORT_COUNT] = "count",
		[SKIFF_A_REPORT_UID] = "uid", [SKIFF_A_REPORT_PID] = "pid",
		[SKIFF_A_REPORT_QPN] = "qp", [SKIFF_A_REPORT_WR_ID] = "wr_id",
		[SKIFF_A_REPORT_LID] = "lid", [SKIFF_A_REPORT_REASON] = "vendor_err",
	};

	print_open(NULL);
	print_text("device", report->device);
	for (size_t type = 0; type < COUNT_OF(keys); type++)
		if (keys[type] && report->given >> type & 1)
			print_number(keys[type], report->numbers[type]);
	if (HAS(report, PROCESS))
		print_text("process", report->process);
	if (HAS(report, PEER))
		print_text("peer", address_words(&report->peer).text);
	print_text("event", NAME(events, GET(report, EVENT)));
	print_text("operation", report_operation(report).text);
	print_text("reason", reason_name(GET(report, REASON)).text);
	print_open("values");
	reason_print_values(GET(report, REASON), report->values);
	print_close();
	print_text("message", report_message(report).text);
	print_close();
}

/* Print those that are not among the @old. With --follow, JSON has no empty arrays. */
static void reports_print(const struct reports *reports, const struct reports *old,
			  bool with_device, const struct options *options)
{
	bool begun = !options->follow;

	if (begun)
		print_begin(options->json);
	for (const struct report *report = reports->all; report < reports->all + reports->count;
	     report++) {
		if (old->count && bsearch(report, old->all, old->count, sizeof(*report), by_time))
			continue;
		if (!begun)
			print_begin(options->json);
		begun = true;
		if (options->json)
			report_print_object(report);
		else
			report_print_line(report, with_device);
	}
	if (begun)
		print_end();
}

int why(const char *name, const struct options *options)
{
	struct reports old = {};

	need_driver();
	for (;; usleep(FOLLOW_US)) {
		struct devices devices = devices_read(name);
		struct reports reports = reports_read(&devices);

		reports_print(&reports, &old, devices.count > 1, options);
		devices_free(&devices);
		free(old.all);
		old = reports;
		if (!options->follow || fflush(stdout))
			break;
	}
	free(old.all);
	return 0;
}
