// SPDX-License-Identifier: GPL-2.0
/*
 * gloo_job -d DEVICE -g GID-INDEX RANK DIRECTORY
 *
 * One of two ranks that run Gloo's collectives over its ibverbs transport, and compare
 * the results. They exchange their addresses through files in the directory.
 */
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>

#include <gloo/allreduce_halving_doubling.h>
#include <gloo/allreduce_ring.h>
#include <gloo/broadcast_one_to_all.h>
#include <gloo/rendezvous/context.h>
#include <gloo/rendezvous/file_store.h>
#include <gloo/transport/ibverbs/device.h>

static const int RANKS = 2;

static uint64_t word(int owner, int index)
{
	return (index + 1) * 0x9e3779b97f4a7c15 * (owner + 2);
}

/* Afterwards each rank must hold the sum of the words of the ranks below @owners. */
template <typename Collective>
static void run(const std::shared_ptr<gloo::Context> &context, const char *name, int length,
		int owners)
{
	/* Nothing is freed: Gloo aborts if a send that it never waits for is still in flight. */
	uint64_t *words = new uint64_t[length];

	for (int i = 0; i < length; i++)
		words[i] = word(context->rank, i);

	(new Collective(context, { words }, length))->run();
	for (int i = 0; i < length; i++) {
		uint64_t wanted = 0;

		for (int owner = 0; owner < owners; owner++)
			wanted += word(owner, i);
		if (words[i] != wanted) {
			fprintf(stderr, "%s of %d: word %d is wrong\n", name, length, i);
			exit(1);
		}
	}
}

int main(int argc, char **argv)
{
	if (argc != 7) {
		fprintf(stderr, "usage: gloo_job -d DEVICE -g GID-INDEX RANK DIRECTORY\n");
		return 2;
	}

	auto device = gloo::transport::ibverbs::CreateDevice({ argv[2], 1, atoi(argv[4]) });
	auto context = std::make_shared<gloo::rendezvous::Context>(atoi(argv[5]), RANKS);
	gloo::rendezvous::FileStore store(argv[6]);

	/* The test has a deadline of its own. */
	context->setTimeout(std::chrono::hours(1));
	context->connectFullMesh(store, device);
	for (int length : { 16, 1001, 100003 }) {
		run<gloo::AllreduceRing<uint64_t>>(context, "ring", length, RANKS);
		run<gloo::AllreduceHalvingDoubling<uint64_t>>(context, "halving", length, RANKS);
		run<gloo::BroadcastOneToAll<uint64_t>>(context, "broadcast", length, 1);
	}

	/* The other rank may still need this one's QP. */
	store.set("done" + std::to_string(context->rank), { 'y' });
	store.wait({ "done0", "done1" }, context->getTimeout());
	std::_Exit(0);
}
