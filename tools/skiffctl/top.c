// SPDX-License-Identifier: GPL-2.0
/* skiffctl top: the rates of each device and QP, from the difference between two samples. */
#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "commands.h"
#include "device.h"
#include "driver.h"
#include "print.h"

#define CLEAR_SCREEN	"\033[H\033[J"
#define CLIP_LINES	"\033[?7l"
#define WRAP_LINES	"\033[?7h"

enum { TX_BYTES, RX_BYTES, TX_PACKETS, RX_PACKETS, RETRANSMITS, RATES };

/* Devices and QPs both count these. */
static const char *const rate_names[RATES] = {
	"tx_bytes", "rx_bytes", "tx_packets", "rx_packets", "retransmits",
};

static const char *const qp_states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

struct sample {
	struct devices devices;
	uint64_t at_ms;
};

/* One line of the output: a QP's, or else its device's. */
struct row {
	const struct qp *qp;
	const struct figures *figures;
	uint64_t rates[RATES];
};

static struct sample take_sample(const char *name)
{
	struct sample sample = { .devices = devices_read(name), .at_ms = now_ms() };

	for (size_t i = 0; i < sample.devices.count; i++)
		device_read_qps(&sample.devices.all[i]);
	return sample;
}

/* What is new, or was reset, has counted from zero. */
static struct row make_row(const struct qp *qp, const struct figures *now,
			   const struct figures *before, uint64_t ms)
{
	struct row row = { .qp = qp, .figures = now };

	for (int i = 0; i < RATES; i++) {
		uint64_t to = figure(now, rate_names[i]);
		uint64_t from = before ? figure(before, rate_names[i]) : 0;

		row.rates[i] = (to < from ? to : to - from) * 1000 / ms;
	}
	return row;
}

static int busiest_first(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	uint64_t a_bytes = a->rates[TX_BYTES] + a->rates[RX_BYTES];
	uint64_t b_bytes = b->rates[TX_BYTES] + b->rates[RX_BYTES];

	if (a_bytes != b_bytes)
		return a_bytes > b_bytes ? -1 : 1;
	return (int)a->qp->number - (int)b->qp->number;
}

/* The device's row, and then one for each QP. */
static struct row *make_rows(const struct device *device, const struct devices *before, uint64_t ms)
{
	struct row *rows = calloc(1 + device->qp_count, sizeof(*rows));
	const struct device *old = NULL;

	if (!rows)
		errx(1, "out of memory");
	for (size_t i = 0; i < before->count; i++)
		if (before->all[i].index == device->index)
			old = &before->all[i];

	rows[0] = make_row(NULL, &device->counters, old ? &old->counters : NULL, ms);
	for (size_t i = 0; i < device->qp_count; i++) {
		const struct qp *qp = &device->qps[i], *was = old ? qp_find(old, qp->number) : NULL;

		rows[1 + i] = make_row(qp, &qp->figures, was ? &was->figures : NULL, ms);
	}
	qsort(rows + 1, device->qp_count, sizeof(*rows), busiest_first);
	return rows;
}

static void json_rates(const struct row *row)
{
	for (int i = 0; i < RATES; i++)
		print_number(words("%s_per_s", rate_names[i]).text, row->rates[i]);
}

static void json_qp(const struct row *row)
{
	const struct qp *qp = row->qp;

	print_open(NULL);
	print_number("qpn", qp->number);
	print_text("type", qp->type);
	print_text("state", NAME(qp_states, qp->state));
	if (qp->pid)
		print_number("pid", qp->pid);
	print_text("owner", qp_owner(qp).text);
	json_rates(row);
	for (size_t i = 0; i < qp->figures.count; i++)
		print_number(qp->figures.all[i].name, qp->figures.all[i].value);
	print_close();
}

static void json_device(const struct device *device, const struct row *rows, uint64_t ms)
{
	print_open(NULL);
	print_text("device", device->name);
	print_number("interval_ms", ms);
	json_rates(rows);
	for (int i = 0; i < RATES; i++)
		print_number(rate_names[i], figure(&device->counters, rate_names[i]));
	print_open_list("qps");
	for (size_t i = 1; i <= device->qp_count; i++)
		json_qp(&rows[i]);
	print_close_list();
	print_close();
}

/* In a column of seven, to three figures, with a decimal prefix. */
static void text_number(double value)
{
	const char *prefix = " kMGTPE";

	for (; value >= 999.5; value /= 1000)
		prefix++;
	if (*prefix == ' ')
		printf(" %6.3g", value);
	else
		printf(" %5.3g%c", value, *prefix);
}

/* The name comes last, so that no name can push a number out of its column. */
static void text_row(const struct device *device, const struct row *row)
{
	const struct qp *qp = row->qp;

	if (qp)
		printf("%8u %-3.3s %-5s", qp->number, qp->type, NAME(qp_states, qp->state));
	else
		printf("%8s %9s", "all", "");
	for (int i = 0; i < RATES; i++)
		text_number(row->rates[i]);
	if (figure_find(row->figures, "window"))
		printf(" %5" PRIu64 " %7" PRIu64 " ", figure(row->figures, "window"),
		       figure(row->figures, "rtt_ns") / 1000);
	else
		printf("%15s", "");
	print_escaped(qp ? qp_owner(qp).text : device->name);
	if (qp && qp->pid)
		printf("/%u", qp->pid);
	putchar('\n');
}

static size_t screen_rows(void)
{
	struct winsize size;

	return !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_row > 2 ? size.ws_row : 0;
}

/* Print the heading, and return how many rows each device may have. */
static size_t text_begin(size_t screen, size_t devices)
{
	printf("%s%8s %-9s %6s %6s %6s %6s %6s %5s %7s %s\n", screen ? CLEAR_SCREEN CLIP_LINES : "",
	       "QP", "", "TX_B/s", "RX_B/s", "TX_P/s", "RX_P/s", "RETX/s", "WIN", "RTT_us", "NAME");
	return screen && devices ? (screen - 2) / devices ?: 1 : SIZE_MAX;
}

static void report(const struct sample *now, const struct sample *before, bool json)
{
	size_t screen = json ? 0 : screen_rows();
	size_t room = json ? 0 : text_begin(screen, now->devices.count);
	uint64_t ms = now->at_ms - before->at_ms ?: 1;

	print_begin(json);
	for (size_t i = 0; i < now->devices.count; i++) {
		const struct device *device = &now->devices.all[i];
		struct row *rows = make_rows(device, &before->devices, ms);

		if (json)
			json_device(device, rows, ms);
		for (size_t row = 0; row <= device->qp_count && row < room; row++)
			text_row(device, &rows[row]);
		free(rows);
	}
	print_end();
	if (screen)
		fputs(WRAP_LINES, stdout);
	if (fflush(stdout))
		err(1, "cannot write the output");
}

int top(const char *name, const struct options *options)
{
	struct sample before;

	need_driver();
	before = take_sample(name);
	for (long done = 0; done != options->count; done++) {
		struct sample now;

		sleep(options->interval == NOT_GIVEN ? TOP_INTERVAL : options->interval);
		now = take_sample(name);
		report(&now, &before, options->json);
		devices_free(&before.devices);
		before = now;
	}
	devices_free(&before.devices);
	return 0;
}
