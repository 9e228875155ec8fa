/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Looking at messages before receiving them. */
#include "check.h"

#include <stdlib.h>

static void probe_reports_the_message(int size)
{
	char *out = allocate(size), *in = allocate(size);
	MPI_Request send;
	MPI_Status status;
	int found;

	pattern_fill(out, size, rank);
	MPI_Isend(out, size, MPI_BYTE, right, 10, MPI_COMM_WORLD, &send);
	MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
	CHECK(status.MPI_SOURCE == left && status.MPI_TAG == 10 && bytes_received(&status) == size);
	MPI_Iprobe(left, 11, MPI_COMM_WORLD, &found, &status);
	CHECK(!found);
	MPI_Recv(in, size, MPI_BYTE, left, 10, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	CHECK(pattern_holds(in, size, left));
	MPI_Wait(&send, MPI_STATUS_IGNORE);
	free(out);
	free(in);
}

/* The first of two like messages is claimed, so a plain receive must get the second. */
static void claimed_message_is_set_aside(int size)
{
	char *first = allocate(size), *second = allocate(size), *in = allocate(size);
	MPI_Request sends[2];
	MPI_Message message;
	MPI_Status status;

	pattern_fill(first, size, rank);
	pattern_fill(second, size, rank + ranks);
	MPI_Isend(first, size, MPI_BYTE, right, 12, MPI_COMM_WORLD, &sends[0]);
	MPI_Isend(second, size, MPI_BYTE, right, 12, MPI_COMM_WORLD, &sends[1]);
	MPI_Mprobe(left, 12, MPI_COMM_WORLD, &message, &status);
	CHECK(status.MPI_SOURCE == left && bytes_received(&status) == size);
	MPI_Recv(in, size, MPI_BYTE, left, 12, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	CHECK(pattern_holds(in, size, left + ranks));
	MPI_Mrecv(in, size, MPI_BYTE, &message, &status);
	CHECK(pattern_holds(in, size, left));
	for (int i = 0; i < 2; i++)
		MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
	free(first);
	free(second);
	free(in);
}

void check_probes(void)
{
	static const int sizes[] = {0, 1, 5000, 70000, 1 << 20};

	for (int i = 0; i < COUNT(sizes); i++) {
		probe_reports_the_message(sizes[i]);
		claimed_message_is_set_aside(sizes[i]);
	}
}
