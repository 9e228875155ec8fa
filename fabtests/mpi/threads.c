/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Several threads of each rank pass messages around the ring at once, each on its own tag. */
#include "check.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

enum {
	THREADS = 4,
	ROUNDS = 18
};

/* Threads outnumber cores, so one that waits gives its core up. */
static void await(MPI_Request *request)
{
	int done;

	for (MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE); !done; sched_yield())
		MPI_Request_get_status(*request, &done, MPI_STATUS_IGNORE);
	MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void *exchange(void *argument)
{
	int tag = *(int *)argument;

	for (int round = 0; round < ROUNDS; round++) {
		int size = (1 << round) + tag, seed = (round * THREADS + tag) * ranks;
		char *out = allocate(size), *in = allocate(size);
		MPI_Request send, receive;

		pattern_fill(out, size, seed + rank);
		MPI_Isend(out, size, MPI_BYTE, right, tag, MPI_COMM_WORLD, &send);
		MPI_Irecv(in, size, MPI_BYTE, left, tag, MPI_COMM_WORLD, &receive);
		await(&receive);
		await(&send);
		CHECK(pattern_holds(in, size, seed + left));
		free(out);
		free(in);
	}
	return NULL;
}

void check_threads(void)
{
	pthread_t threads[THREADS];
	int tags[THREADS];

	for (int i = 0; i < THREADS; i++) {
		tags[i] = i;
		CHECK(pthread_create(&threads[i], NULL, exchange, &tags[i]) == 0);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}
