/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Windows: puts, gets and atomics, with active and passive targets. */
#include "check.h"

#include <stdlib.h>

enum {
	WINDOW_SIZE = 1 << 20,
	INCREMENTS = 5
};

static void put_and_get(MPI_Win window, const char *memory, int size)
{
	char *out = allocate(size), *in = allocate(size);

	pattern_fill(out, size, rank + size);
	MPI_Win_fence(0, window);
	MPI_Put(out, size, MPI_BYTE, right, 0, size, MPI_BYTE, window);
	MPI_Win_fence(0, window);
	CHECK(pattern_holds(memory, size, left + size));
	MPI_Get(in, size, MPI_BYTE, right, 0, size, MPI_BYTE, window);
	MPI_Win_fence(0, window);
	CHECK(pattern_holds(in, size, rank + size));
	free(out);
	free(in);
}

static void accumulate(MPI_Win window, long *memory, int count)
{
	long *out = allocate(count * sizeof(long));

	for (int i = 0; i < count; i++) {
		memory[i] = 0;
		out[i] = i + rank;
	}
	MPI_Win_fence(0, window);
	MPI_Accumulate(out, count, MPI_LONG, 0, 0, count, MPI_LONG, MPI_SUM, window);
	MPI_Win_fence(0, window);
	for (int i = 0; rank == 0 && i < count; i++)
		CHECK(memory[i] == i * ranks + ranks * (ranks - 1) / 2);
	free(out);
}

/* Each ticket is drawn once, and one rank alone wins the swap. */
static void tickets_and_election(MPI_Win window, long *memory)
{
	long one = 1, nobody = -1, me = rank, ticket, before, tickets = (long)ranks * INCREMENTS;
	long totals[2] = {0, 0};

	memory[0] = 0;
	memory[1] = nobody;
	MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	for (int i = 0; i < INCREMENTS; i++) {
		MPI_Fetch_and_op(&one, &ticket, MPI_LONG, 0, 0, MPI_SUM, window);
		MPI_Win_flush(0, window);
		totals[0] += ticket;
	}
	MPI_Compare_and_swap(&me, &nobody, &before, MPI_LONG, 0, sizeof(long), window);
	MPI_Win_unlock(0, window);
	totals[1] = before == nobody;
	MPI_Allreduce(MPI_IN_PLACE, totals, 2, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	CHECK(totals[0] == tickets * (tickets - 1) / 2 && totals[1] == 1);
}

/* Goes on from the count that the tickets left. */
static void exclusive_lock_excludes(MPI_Win window)
{
	long value;

	MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
	MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
	MPI_Win_flush(0, window);
	value++;
	MPI_Put(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
	MPI_Win_unlock(0, window);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window);
	MPI_Get(&value, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
	MPI_Win_unlock(0, window);
	CHECK(value == (long)ranks * (INCREMENTS + 1));
}

void check_one_sided(void)
{
	static const int sizes[] = {1, 4000, 70000, WINDOW_SIZE};
	void *memory = allocate(WINDOW_SIZE);
	MPI_Win window;

	MPI_Win_create(memory, WINDOW_SIZE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
	for (int i = 0; i < COUNT(sizes); i++)
		put_and_get(window, memory, sizes[i]);
	accumulate(window, memory, 1);
	accumulate(window, memory, 5000);
	tickets_and_election(window, memory);
	exclusive_lock_excludes(window);
	MPI_Win_free(&window);
	free(memory);
}
