/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Collectives, at sizes that make MPI choose different algorithms. */
#include "check.h"

#include <stdlib.h>

static void broadcast(int size)
{
	char *data = allocate(size);
	int root = size % ranks;

	if (rank == root)
		pattern_fill(data, size, root);
	MPI_Bcast(data, size, MPI_BYTE, root, MPI_COMM_WORLD);
	CHECK(pattern_holds(data, size, root));
	free(data);
}

static void all_reduce(int count)
{
	int *data = allocate(count * sizeof(int));

	for (int i = 0; i < count; i++)
		data[i] = i + rank;
	MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	for (int i = 0; i < count; i++)
		CHECK(data[i] == i * ranks + ranks * (ranks - 1) / 2);
	free(data);
}

static void all_gather(int size)
{
	char *out = allocate(size), *in = allocate((size_t)size * ranks);

	pattern_fill(out, size, rank);
	MPI_Allgather(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		CHECK(pattern_holds(in + (size_t)peer * size, size, peer));
	free(out);
	free(in);
}

static void all_to_all(int size)
{
	char *out = allocate((size_t)size * ranks), *in = allocate((size_t)size * ranks);

	for (int peer = 0; peer < ranks; peer++)
		pattern_fill(out + (size_t)peer * size, size, rank * ranks + peer);
	MPI_Alltoall(out, size, MPI_BYTE, in, size, MPI_BYTE, MPI_COMM_WORLD);
	for (int peer = 0; peer < ranks; peer++)
		CHECK(pattern_holds(in + (size_t)peer * size, size, peer * ranks + rank));
	free(out);
	free(in);
}

static void communicators_do_not_mix(void)
{
	int parity = rank % 2, highest, total, one = 1;
	MPI_Request request;
	MPI_Comm half;

	MPI_Comm_split(MPI_COMM_WORLD, parity, rank, &half);
	MPI_Iallreduce(&one, &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
	MPI_Allreduce(&rank, &highest, 1, MPI_INT, MPI_MAX, half);
	MPI_Wait(&request, MPI_STATUS_IGNORE);
	CHECK(total == ranks && highest % 2 == parity && highest >= ranks - 2);
	MPI_Comm_free(&half);
}

void check_collectives(void)
{
	static const int sizes[] = {1, 1000, 20001, 300000};

	for (int i = 0; i < COUNT(sizes); i++) {
		broadcast(sizes[i]);
		all_reduce(sizes[i]);
		all_gather(sizes[i]);
		all_to_all(sizes[i]);
	}
	communicators_do_not_mix();
}

void check_all_to_all(void)
{
	for (int size = 1; size <= 1 << 20; size *= 4)
		all_to_all(size);
}
