// SPDX-License-Identifier: GPL-2.0
/* The log of reports, the choice of occasions for faults, and what a reason gives away. */
#include "mem/mr.h"
#include "tests/random.h"

struct diag {
	struct ib_device ibdev;
	struct skiff_why why;
	struct skiff_rules rules;
};

static void diag_add(struct diag *diag, uid_t uid, u8 event, u32 qpn, u64 value)
{
	skiff_why_add(&diag->why, &diag->ibdev, &(struct skiff_report) {
		.cause = SKIFF_CAUSE(NO_KEY, value),
		.creator = { SKIFF_BY_PROCESS, KUIDT_INIT(uid) },
		.qpn = qpn,
		.event = event,
	});
}

/* How many reports a user has. @least is set to the one with the least serial. */
static u32 diag_count(struct diag *diag, uid_t uid, struct skiff_report *least)
{
	struct skiff_report report;
	u32 count = 0;

	for (unsigned long at = 0; skiff_why_next(&diag->why, &at, &report); at++)
		if (uid_eq(report.creator.uid, KUIDT_INIT(uid)) &&
		    (!count++ || report.serial < least->serial))
			*least = report;
	return count;
}

static void a_flood_pushes_out_only_its_own_users_oldest(struct kunit *test)
{
	struct skiff_report least;

	diag_add(test->priv, 1, SKIFF_EVENT_VERB, 5, 0);
	for (u32 qpn = 0; qpn < 1000; qpn++)
		diag_add(test->priv, 2, SKIFF_EVENT_VERB, qpn, 0);
	KUNIT_EXPECT_EQ(test, diag_count(test->priv, 1, &least), 1);
	KUNIT_ASSERT_EQ(test, diag_count(test->priv, 2, &least), SKIFF_WHY_REPORTS);
	KUNIT_EXPECT_EQ(test, least.qpn, 1000 - SKIFF_WHY_REPORTS);
}

static void a_peers_flood_takes_one_place(struct kunit *test)
{
	struct skiff_report least;

	for (u64 value = 0; value < 1000; value++)
		diag_add(test->priv, 1, SKIFF_EVENT_DROPPED, 5, value);
	KUNIT_ASSERT_EQ(test, diag_count(test->priv, 1, &least), 1);
	KUNIT_EXPECT_EQ(test, least.count, 1000);
	KUNIT_EXPECT_EQ(test, least.cause.values[0], 999);
}

static void one_user_too_many_replaces_the_stalest(struct kunit *test)
{
	struct skiff_report least;

	for (uid_t uid = 0; uid < SKIFF_WHY_USERS; uid++)
		diag_add(test->priv, uid, SKIFF_EVENT_VERB, 5, 0);
	diag_add(test->priv, 0, SKIFF_EVENT_VERB, 6, 0);
	diag_add(test->priv, SKIFF_WHY_USERS, SKIFF_EVENT_VERB, 7, 0);
	KUNIT_EXPECT_EQ(test, diag_count(test->priv, 0, &least), 2);
	KUNIT_EXPECT_EQ(test, diag_count(test->priv, 1, &least), 0);
	KUNIT_EXPECT_EQ(test, diag_count(test->priv, SKIFF_WHY_USERS, &least), 1);
}

static void rules_hit_their_share(struct kunit *test)
{
	const struct skiff_occasion occasion = { .actions = SKIFF_ACTS(DROP) };
	struct rnd_state random = seeded();
	struct diag *diag = test->priv;

	for (int round = 0; round < 20; round++) {
		struct skiff_rule *rule = kzalloc(sizeof(*rule), GFP_KERNEL);
		u32 percent = 1 + below(&random, 100), after = below(&random, 100), hits = 0;

		KUNIT_ASSERT_NOT_NULL(test, rule);
		rule->given = BIT(SKIFF_A_RULE_PPM);
		rule->ppm = percent * (SKIFF_DIAG_EVERY_OCCASION / 100);
		rule->seed = round;
		rule->after = after;
		KUNIT_ASSERT_EQ(test, skiff_rules_add(&diag->rules, rule), 0);
		while (after--)
			KUNIT_ASSERT_EQ(test, skiff_rules_decide(&diag->rules, &occasion).rule, 0);
		for (int i = 0; i < 10000; i++)
			hits += !!skiff_rules_decide(&diag->rules, &occasion).rule;
		/* Four standard deviations, at the most. */
		KUNIT_EXPECT_LE(test, abs_diff(hits, 100 * percent), 200);
		KUNIT_EXPECT_EQ(test, atomic64_read(&rule->hits), hits);
		skiff_rules_clear(&diag->rules);
	}
}

static void no_reason_gives_an_address_away(struct kunit *test)
{
	struct rnd_state random = seeded();

	for (int round = 0; round < 10000; round++) {
		u64 address = 0xffff888000000000ULL + below(&random, SZ_2G);
		struct skiff_rights rights = { .state = SKIFF_KEY_VALID, .key = 0x100 };
		u64 iova = round & 1 ? below(&random, SZ_1M) : address + below(&random, SZ_1M);
		struct skiff_cause cause;

		/* A fast MR at that address, or one that starts at 0. */
		rights.iova = round & 2 ? address : 0;
		rights.length = 1 + below(&random, SZ_64K);
		cause = skiff_rights_explain(&rights, 0x100, NULL, 0, 0, iova, SZ_128K);
		for (int i = 0; i < SKIFF_REASON_VALUES; i++)
			KUNIT_ASSERT_LE(test, cause.values[i], SZ_2M);
	}
}

static int diag_init(struct kunit *test)
{
	struct diag *diag = kunit_kzalloc(test, sizeof(*diag), GFP_KERNEL);

	if (!diag)
		return -ENOMEM;
	skiff_rules_init(&diag->rules);
	test->priv = diag;
	return 0;
}

static void diag_exit(struct kunit *test)
{
	struct diag *diag = test->priv;

	if (!diag)
		return;
	skiff_rules_clear(&diag->rules);
	skiff_why_destroy(&diag->why);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_flood_pushes_out_only_its_own_users_oldest),
	KUNIT_CASE(a_peers_flood_takes_one_place),
	KUNIT_CASE(one_user_too_many_replaces_the_stalest),
	KUNIT_CASE(rules_hit_their_share),
	KUNIT_CASE(no_reason_gives_an_address_away),
	{}
};

static struct kunit_suite skiff_diag = {
	.name = "skiff_diag", .init = diag_init, .exit = diag_exit, .test_cases = cases,
};

kunit_test_suite(skiff_diag);
