// SPDX-License-Identifier: GPL-2.0
/*
 * An MPI job that compares what it moves, at sizes on both sides of the eager
 * and rendezvous limits: point to point, collectives and, if ONE_SIDED is set,
 * puts and gets.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_WORDS 300007

static const int lengths[] = { 1, 17, 1000, 4099, 70001, MAX_WORDS, 0 };
static unsigned int out[MAX_WORDS], in[MAX_WORDS];
static int rank, ranks, left, right;

static unsigned int word(int owner, int length, int index)
{
	return (index + 1) * 2654435761U + length * 40503U + owner;
}

static void fill(unsigned int *words, int length)
{
	for (int i = 0; i < length; i++)
		words[i] = word(rank, length, i);
}

/* "in" holds the sum of the words of the ranks from first to last. */
static void compare(const char *what, int length, int first, int last)
{
	for (int i = 0; i < length; i++) {
		unsigned int wanted = 0;

		for (int owner = first; owner <= last; owner++)
			wanted += word(owner, length, i);
		if (in[i] != wanted) {
			fprintf(stderr, "%s of %d: word %d is wrong\n", what, length, i);
			MPI_Abort(MPI_COMM_WORLD, 1);
		}
		in[i] = 0;
	}
}

static void two_sided(int length)
{
	fill(out, length);
	MPI_Sendrecv(out, length, MPI_UNSIGNED, right, 0, in, length, MPI_UNSIGNED, left, 0,
		     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	compare("send", length, left, left);

	MPI_Allreduce(out, in, length, MPI_UNSIGNED, MPI_SUM, MPI_COMM_WORLD);
	compare("allreduce", length, 0, ranks - 1);

	if (!rank)
		fill(in, length);
	MPI_Bcast(in, length, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
	compare("broadcast", length, 0, 0);
}

/* The window is "in". */
static void one_sided(int length, MPI_Win window)
{
	fill(out, length);
	MPI_Win_fence(0, window);
	MPI_Put(out, length, MPI_UNSIGNED, right, 0, length, MPI_UNSIGNED, window);
	MPI_Win_fence(0, window);
	compare("put", length, left, left);

	fill(in, length);
	MPI_Win_fence(0, window);
	MPI_Get(out, length, MPI_UNSIGNED, left, 0, length, MPI_UNSIGNED, window);
	MPI_Win_fence(0, window);
	for (int i = 0; i < length; i++)
		in[i] = out[i];
	compare("get", length, left, left);
}

int main(int argc, char **argv)
{
	MPI_Win window;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;

	for (const int *length = lengths; *length; length++)
		two_sided(*length);

	if (getenv("ONE_SIDED")) {
		MPI_Win_create(in, sizeof(in), sizeof(*in), MPI_INFO_NULL, MPI_COMM_WORLD, &window);
		for (const int *length = lengths; *length; length++)
			one_sided(*length, window);
		MPI_Win_free(&window);
	}

	MPI_Finalize();
	printf("rank %d of %d is right\n", rank, ranks);
	return 0;
}
