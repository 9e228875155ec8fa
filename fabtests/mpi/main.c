/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* check PART...: runs the named parts; "threads" among them asks for MPI_THREAD_MULTIPLE. */
#include "check.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int rank, ranks, left, right;

static const struct {
	const char *name;
	void (*run)(void);
} parts[] = {
	{"point-to-point", check_point_to_point},
	{"many-receives", check_many_receives},
	{"probes", check_probes},
	{"collectives", check_collectives},
	{"all-to-all", check_all_to_all},
	{"one-sided", check_one_sided},
	{"threads", check_threads},
};

void check_failed(const char *file, int line, const char *condition)
{
	fprintf(stderr, "rank %d: %s:%d: %s is false\n", rank, file, line, condition);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

void *allocate(size_t size)
{
	void *memory = calloc(1, size + 1);

	CHECK(memory);
	return memory;
}

static uint8_t pattern_byte(size_t position, int seed)
{
	return (uint8_t)(((uint32_t)position + (uint32_t)seed * 0x01000193U) * 0x9e3779b1U >> 24);
}

void pattern_fill(void *buffer, size_t size, int seed)
{
	for (size_t i = 0; i < size; i++)
		((uint8_t *)buffer)[i] = pattern_byte(i, seed);
}

bool pattern_holds(const void *buffer, size_t size, int seed)
{
	for (size_t i = 0; i < size; i++)
		if (((const uint8_t *)buffer)[i] != pattern_byte(i, seed))
			return false;
	return true;
}

int bytes_received(const MPI_Status *status)
{
	int count;

	MPI_Get_count(status, MPI_BYTE, &count);
	return count;
}

static void run_part(const char *name)
{
	double start = MPI_Wtime();
	int i = 0;

	while (i < COUNT(parts) && strcmp(parts[i].name, name) != 0)
		i++;
	CHECK(i < COUNT(parts));
	parts[i].run();
	MPI_Barrier(MPI_COMM_WORLD);
	if (rank == 0)
		printf("%s passed on %d ranks in %.1f s\n", name, ranks, MPI_Wtime() - start);
	fflush(stdout);
}

int main(int argc, char **argv)
{
	int wanted = MPI_THREAD_SINGLE, provided;

	for (int i = 1; i < argc; i++)
		if (strcmp(argv[i], "threads") == 0)
			wanted = MPI_THREAD_MULTIPLE;
	MPI_Init_thread(&argc, &argv, wanted, &provided);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	CHECK(argc > 1 && ranks > 1 && provided >= wanted);
	left = (rank + ranks - 1) % ranks;
	right = (rank + 1) % ranks;
	for (int i = 1; i < argc; i++)
		run_part(argv[i]);
	MPI_Finalize();
	return 0;
}
