// SPDX-License-Identifier: GPL-2.0
/* skiffctl inject: a device's rules for faults. Each option is one attribute of a rule. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <linux/genetlink.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/skiff_diag_netlink.h>

#include "commands.h"
#include "device.h"
#include "driver.h"
#include "netlink.h"
#include "print.h"
#include "reason.h"

#define PPM_PER_PERCENT	(SKIFF_DIAG_EVERY_OCCASION / 100)
#define MAX_ERRNO	133
#define PROCESS_SIZE	16

/* Options that are no attribute of their own. */
enum { OPTION_NTH = SKIFF_A_RULE_MAX + 1, OPTION_JSON, OPTION_HELP };

static const char *const actions[] = {
	"drop", "duplicate", "corrupt", "delay", "nak", "complete", "qp-error", "cq-error",
	"srq-error", "device-error", "port-down", "verb",
};

static const char *const naks[] = { "rnr", "sequence", "invalid", "access", "operation" };
static const char *const classes[] = { "send", "write", "read", "atomic", "response", "ack" };

static const char *const statuses[] = {
	[IBV_WC_LOC_LEN_ERR] = "loc_len_err",
	[IBV_WC_LOC_QP_OP_ERR] = "loc_qp_op_err",
	[IBV_WC_LOC_PROT_ERR] = "loc_prot_err",
	[IBV_WC_MW_BIND_ERR] = "mw_bind_err",
	[IBV_WC_BAD_RESP_ERR] = "bad_resp_err",
	[IBV_WC_REM_INV_REQ_ERR] = "rem_inv_req_err",
	[IBV_WC_REM_ACCESS_ERR] = "rem_access_err",
	[IBV_WC_REM_OP_ERR] = "rem_op_err",
	[IBV_WC_RETRY_EXC_ERR] = "retry_exc_err",
	[IBV_WC_RNR_RETRY_EXC_ERR] = "rnr_retry_exc_err",
	[IBV_WC_GENERAL_ERR] = "general_err",
};

#define WORDS(table)	.words = (table), .most = COUNT_OF(table) - 1

static const struct attribute {
	const char *option;
	const char *action;		/* the one that needs it, and that alone takes it */
	const char *const *words;	/* for its values */
	const char *prefix;		/* that the verbs have before such a word */
	uint64_t least, most;
} attributes[] = {
	[SKIFF_A_RULE_DELAY_MS] = { "ms", "delay", .most = SKIFF_DIAG_MAX_DELAY_MS },
	[SKIFF_A_RULE_NAK] = { "code", "nak", WORDS(naks) },
	[SKIFF_A_RULE_STATUS] = { "status", "complete", WORDS(statuses), .prefix = "IBV_WC_" },
	[SKIFF_A_RULE_VERB] = { "name", "verb", verb_names, "ibv_", 0, SKIFF_FALLIBLE_VERBS - 1 },
	[SKIFF_A_RULE_ERRNO] = { "errno", "verb", .least = 1, .most = MAX_ERRNO },
	[SKIFF_A_RULE_QPN] = { "qp", .most = 0xffffff },
	[SKIFF_A_RULE_PID] = { "pid", .least = 1, .most = INT32_MAX },
	[SKIFF_A_RULE_PROCESS] = { "process" },
	[SKIFF_A_RULE_PEER] = { "peer" },
	[SKIFF_A_RULE_LID] = { "lid", .least = 1, .most = UINT16_MAX },
	[SKIFF_A_RULE_CLASS] = { "opcode", WORDS(classes) },
	[SKIFF_A_RULE_PPM] = { "percent" },
	[SKIFF_A_RULE_SEED] = { "seed", .most = UINT32_MAX },
	[SKIFF_A_RULE_AFTER] = { "after", .most = INT64_MAX },
	[SKIFF_A_RULE_COUNT] = { "count", .least = 1, .most = INT64_MAX },
	[OPTION_NTH] = { "nth", .least = 1, .most = INT64_MAX },
};

struct rule {
	uint32_t given;		/* a bit for each attribute */
	uint64_t numbers[COUNT_OF(attributes)];
	char process[PROCESS_SIZE];
	struct in6_addr peer;
};

static void usage(FILE *out)
{
	fputs("Usage: skiffctl inject DEVICE FAULT [FILTER...] [CHOICE...]\n"
	      "       skiffctl inject DEVICE list [--json]\n"
	      "       skiffctl inject DEVICE clear\n\n"
	      "FAULT   drop | duplicate | corrupt | delay --ms N     packets that are sent\n"
	      "        nak --code CODE                               requests that arrive\n"
	      "        complete --status STATUS                      send requests\n"
	      "        qp-error | cq-error | srq-error | device-error | port-down\n"
	      "        verb --name VERB --errno ERRNO\n"
	      "FILTER  --qp N  --pid N  --process NAME  --peer ADDRESS  --lid N  --opcode KIND\n"
	      "CHOICE  --percent P  --seed N  --after N  --count N  --nth N\n", out);
}

static struct words word_list(const char *const *words_of, size_t count)
{
	struct words list = {};

	for (size_t i = 0; i < count; i++)
		if (words_of[i])
			list = words("%s%s%s", list.text, *list.text ? ", " : "", words_of[i]);
	return list;
}

static uint64_t parse_word(const struct attribute *attribute, const char *text)
{
	if (attribute->prefix && !strncasecmp(text, attribute->prefix, strlen(attribute->prefix)))
		text += strlen(attribute->prefix);
	for (uint64_t i = 0; i <= attribute->most; i++)
		if (attribute->words[i] && !strcasecmp(text, attribute->words[i]))
			return i;
	errx(2, "--%s takes one of: %s", attribute->option,
	     word_list(attribute->words, attribute->most + 1).text);
}

/* Programs print QP numbers and LIDs in hexadecimal too. */
static uint64_t parse_number(const struct attribute *attribute, const char *text)
{
	char *end;
	uint64_t number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);

	if (!isdigit((unsigned char)*text) || *end || number < attribute->least ||
	    number > attribute->most)
		errx(2, "--%s takes %" PRIu64 " to %" PRIu64, attribute->option, attribute->least,
		     attribute->most);
	return number;
}

static uint64_t parse_errno(const char *text)
{
	for (int error = 1; error <= MAX_ERRNO; error++)
		if (!strcasecmp(text, strerrorname_np(error) ?: ""))
			return error;
	if (!isdigit((unsigned char)*text))
		errx(2, "--errno takes a name such as ENOMEM, or a number");
	return parse_number(&attributes[SKIFF_A_RULE_ERRNO], text);
}

static uint64_t parse_percent(const char *text)
{
	char *end;
	double ppm = strtod(text, &end) * PPM_PER_PERCENT + 0.5;

	if (end == text || (*end && strcmp(end, "%")) ||
	    !(ppm >= 1 && ppm < SKIFF_DIAG_EVERY_OCCASION + 1))
		errx(2, "--percent takes 0.0001 to 100");
	return ppm;
}

static void rule_set(struct rule *rule, int type, uint64_t number)
{
	if (rule->given >> type & 1)
		errx(2, "--%s is given twice, or beside --nth", attributes[type].option);
	rule->given |= 1U << type;
	rule->numbers[type] = number;
}

static void rule_parse(struct rule *rule, int type, const char *text)
{
	const struct attribute *attribute = &attributes[type];
	uint64_t number = 0;

	if (type == SKIFF_A_RULE_PROCESS)
		/* The kernel cuts a process's name short in the same way. */
		snprintf(rule->process, sizeof(rule->process), "%s", text);
	else if (type == SKIFF_A_RULE_PEER)
		rule->peer = parse_address(text);
	else if (type == SKIFF_A_RULE_ERRNO)
		number = parse_errno(*text ? text : "?");
	else if (type == SKIFF_A_RULE_PPM)
		number = parse_percent(text);
	else
		number = (attribute->words ? parse_word : parse_number)(attribute, text);

	if (type == OPTION_NTH) {
		rule_set(rule, SKIFF_A_RULE_AFTER, number - 1);
		rule_set(rule, SKIFF_A_RULE_COUNT, 1);
	} else {
		rule_set(rule, type, number);
	}
}

static struct nlmsghdr *start_for(const char *device, uint8_t command, uint16_t flags)
{
	struct nlmsghdr *request = diag_start(command, flags);

	mnl_attr_put_strz(request, SKIFF_A_RULE_DEVICE, device);
	return request;
}

static void exchange(const struct nlmsghdr *request, const char *device, mnl_cb_t on_answer,
		     void *data)
{
	int error = driver_exchange(request, on_answer, data);

	if (error == EPERM)
		errx(1, "injecting faults needs CAP_NET_ADMIN");
	if (error)
		errx(1, "%s: %s", escaped(device).text, netlink_explain(error));
}

static void rule_add(const char *device, const char *action, const struct rule *rule)
{
	struct nlmsghdr *request;
	size_t number = 0;

	while (strcmp(action, actions[number]))
		if (++number == COUNT_OF(actions))
			errx(2, "\"%s\" is not list, clear, or one of: %s", escaped(action).text,
			     word_list(actions, COUNT_OF(actions)).text);

	request = start_for(device, SKIFF_DIAG_CMD_RULE_ADD, NLM_F_ACK);
	mnl_attr_put_u32(request, SKIFF_A_RULE_ACTION, number);
	for (int type = SKIFF_A_RULE_DELAY_MS; type <= SKIFF_A_RULE_COUNT; type++) {
		const struct attribute *attribute = &attributes[type];
		bool given = rule->given >> type & 1;

		if (attribute->action && given && strcmp(attribute->action, action))
			errx(2, "--%s is only for %s", attribute->option, attribute->action);
		if (attribute->action && !given && !strcmp(attribute->action, action))
			errx(2, "%s needs --%s", action, attribute->option);
		if (!given)
			continue;

		if (type == SKIFF_A_RULE_PROCESS)
			mnl_attr_put_strz(request, type, rule->process);
		else if (type == SKIFF_A_RULE_PEER)
			mnl_attr_put(request, type, sizeof(rule->peer), &rule->peer);
		else if (attribute->most > UINT32_MAX)
			mnl_attr_put_u64(request, type, rule->numbers[type]);
		else
			mnl_attr_put_u32(request, type, rule->numbers[type]);
	}
	exchange(request, device, NULL, NULL);
}

/* As its option takes it. */
static struct words attribute_text(int type, const struct nlattr *attr)
{
	const struct attribute *attribute = &attributes[type];
	uint64_t number = netlink_number(attr);
	struct in6_addr peer;

	if (type == SKIFF_A_RULE_PROCESS)
		return words("%s", netlink_text(attr));
	if (type == SKIFF_A_RULE_ERRNO && strerrorname_np(number))
		return words("%s", strerrorname_np(number));
	if (type == SKIFF_A_RULE_PPM)
		return words("%g", (double)number / PPM_PER_PERCENT);
	if (attribute->words)
		return words("%s", name_in(attribute->words, attribute->most + 1, number));
	if (type != SKIFF_A_RULE_PEER)
		return words("%" PRIu64, number);

	netlink_bytes(&peer, sizeof(peer), attr);
	return address_words(&peer);
}

static int on_rule(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[SKIFF_A_RULE_MAX + 1] = {};
	uint64_t id, occasions, hits;
	bool json = *(bool *)data;
	const char *action;

	netlink_index(answer, GENL_HDRLEN, attrs, SKIFF_A_RULE_MAX);
	id = netlink_number(attrs[SKIFF_A_RULE_ID]);
	occasions = netlink_number(attrs[SKIFF_A_RULE_OCCASIONS]);
	hits = netlink_number(attrs[SKIFF_A_RULE_HITS]);
	action = NAME(actions, netlink_number(attrs[SKIFF_A_RULE_ACTION]));
	if (json) {
		print_open(NULL);
		print_number("rule", id);
		print_text("fault", action);
		print_number("occasions", occasions);
		print_number("hits", hits);
		print_open("options");
	} else {
		printf("rule %" PRIu64 ": %s", id, action);
	}

	for (int type = SKIFF_A_RULE_DELAY_MS; type <= SKIFF_A_RULE_COUNT; type++) {
		if (attrs[type] && json)
			print_text(attributes[type].option, attribute_text(type, attrs[type]).text);
		else if (attrs[type])
			printf(" --%s %s", attributes[type].option,
			       escaped(attribute_text(type, attrs[type]).text).text);
	}

	if (json) {
		print_close();
		print_close();
	} else {
		printf(": hit %" PRIu64 " of %" PRIu64 "\n", hits, occasions);
	}
	return MNL_CB_OK;
}

/* @argv[1] is the word "inject". */
int inject(int argc, char **argv)
{
	struct option known[COUNT_OF(attributes) + 3] = {
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "help", no_argument, NULL, OPTION_HELP },
	}, *next = known + 2;
	const char *device, *action;
	struct devices devices;
	struct rule rule = {};
	bool json = false;
	int option;

	for (size_t type = 0; type < COUNT_OF(attributes); type++)
		if (attributes[type].option)
			*next++ = (struct option){ attributes[type].option, required_argument, NULL,
						   type };
	while ((option = getopt_long(argc, argv, "hj", known, NULL)) != -1) {
		if (option <= OPTION_NTH) {
			rule_parse(&rule, option, optarg);
		} else if (option == OPTION_JSON || option == 'j') {
			json = true;
		} else {
			usage(option == '?' ? stderr : stdout);
			return option == '?' ? 2 : 0;
		}
	}

	action = argc - optind == 3 ? argv[optind + 2] : NULL;
	if (!action || (json && strcmp(action, "list")) ||
	    (rule.given && (!strcmp(action, "list") || !strcmp(action, "clear")))) {
		usage(stderr);
		return 2;
	}

	device = argv[optind + 1];
	need_driver();
	devices = devices_read(device);
	devices_free(&devices);
	if (!strcmp(action, "list")) {
		print_begin(json);
		exchange(start_for(device, SKIFF_DIAG_CMD_RULE_GET, NLM_F_DUMP), device, on_rule,
			 &json);
		print_end();
	} else if (!strcmp(action, "clear")) {
		exchange(start_for(device, SKIFF_DIAG_CMD_RULE_CLEAR, NLM_F_ACK), device, NULL,
			 NULL);
	} else {
		rule_add(device, action, &rule);
	}
	return 0;
}
