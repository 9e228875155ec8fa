/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sends and receives around a ring. */
#include "check.h"

#include <stdlib.h>

enum {
	LARGEST_POWER = 22
};

/* The sizes on both sides of a power of two, on one tag: only their order pairs them. */
static void sizes_around(int power, bool unexpected)
{
	MPI_Request sends[3], receives[3];
	MPI_Status status[3];
	char *out[3], *in[3];
	int first = (1 << power) - 1;

	for (int i = 0; i < 3; i++) {
		out[i] = allocate(first + i);
		in[i] = allocate(first + 3);
		pattern_fill(out[i], first + i, rank + i);
		if (!unexpected)
			MPI_Irecv(in[i], first + 3, MPI_BYTE, left, 1, MPI_COMM_WORLD,
				  &receives[i]);
	}
	/* Either the receives are known to be posted, or the sends to have arrived. */
	if (!unexpected)
		MPI_Sendrecv(NULL, 0, MPI_BYTE, left, 2, NULL, 0, MPI_BYTE, right, 2,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; i < 3; i++)
		MPI_Isend(out[i], first + i, MPI_BYTE, right, 1, MPI_COMM_WORLD, &sends[i]);
	if (unexpected)
		MPI_Sendrecv(NULL, 0, MPI_BYTE, right, 3, NULL, 0, MPI_BYTE, left, 3,
			     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	for (int i = 0; unexpected && i < 3; i++)
		MPI_Irecv(in[i], first + 3, MPI_BYTE, left, 1, MPI_COMM_WORLD, &receives[i]);
	for (int i = 0; i < 3; i++) {
		MPI_Wait(&receives[i], &status[i]);
		MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
		CHECK(status[i].MPI_SOURCE == left && bytes_received(&status[i]) == first + i);
		CHECK(pattern_holds(in[i], first + i, left + i) && in[i][first + i] == 0);
		free(out[i]);
		free(in[i]);
	}
}

static void wildcards_keep_each_senders_order(void)
{
	enum {
		MESSAGES = 200
	};
	int *next = allocate(ranks * sizeof(int));
	MPI_Status status;
	int value;

	for (value = 0; rank != 0 && value < MESSAGES; value++)
		MPI_Send(&value, 1, MPI_INT, 0, 100 + value, MPI_COMM_WORLD);
	for (int i = 0; rank == 0 && i < MESSAGES * (ranks - 1); i++) {
		MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &status);
		CHECK(value == next[status.MPI_SOURCE] && status.MPI_TAG == 100 + value);
		next[status.MPI_SOURCE]++;
	}
	free(next);
}

static void synchronous_send_waits_for_its_receive(void)
{
	MPI_Request send;
	int value, done;

	MPI_Issend(&rank, 1, MPI_INT, right, 4, MPI_COMM_WORLD, &send);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Test(&send, &done, MPI_STATUS_IGNORE);
	CHECK(!done);
	MPI_Barrier(MPI_COMM_WORLD);
	MPI_Recv(&value, 1, MPI_INT, left, 4, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
	MPI_Wait(&send, MPI_STATUS_IGNORE);
	CHECK(value == left);
}

static void receive_can_be_cancelled(void)
{
	MPI_Request receive;
	MPI_Status status;
	int value, cancelled;

	MPI_Irecv(&value, 1, MPI_INT, left, 5, MPI_COMM_WORLD, &receive);
	MPI_Cancel(&receive);
	MPI_Wait(&receive, &status);
	MPI_Test_cancelled(&status, &cancelled);
	CHECK(cancelled);
}

static void strided_data_arrives(int count)
{
	int *out = allocate(2 * sizeof(int) * count), *in = allocate(2 * sizeof(int) * count);
	MPI_Datatype every_other;

	for (int i = 0; i < 2 * count; i++)
		out[i] = rank + i + 1;
	MPI_Type_vector(count, 1, 2, MPI_INT, &every_other);
	MPI_Type_commit(&every_other);
	MPI_Sendrecv(out, 1, every_other, right, 6, in, 1, every_other, left, 6, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	for (int i = 0; i < 2 * count; i++)
		CHECK(in[i] == (i % 2 ? 0 : left + i + 1));
	MPI_Type_free(&every_other);
	free(out);
	free(in);
}

static void message_to_oneself_arrives(int size)
{
	char *out = allocate(size), *in = allocate(size);

	pattern_fill(out, size, rank);
	MPI_Sendrecv(out, size, MPI_BYTE, rank, 7, in, size, MPI_BYTE, rank, 7, MPI_COMM_WORLD,
		     MPI_STATUS_IGNORE);
	CHECK(pattern_holds(in, size, rank));
	free(out);
	free(in);
}

void check_point_to_point(void)
{
	wildcards_keep_each_senders_order();
	MPI_Barrier(MPI_COMM_WORLD);
	for (int power = 0; power <= LARGEST_POWER; power++) {
		sizes_around(power, false);
		sizes_around(power, true);
	}
	synchronous_send_waits_for_its_receive();
	receive_can_be_cancelled();
	strided_data_arrives(3);
	strided_data_arrives(100000);
	message_to_oneself_arrives(8);
	message_to_oneself_arrives(1 << 20);
}

/* Open MPI retries a refused receive for ever, so a provider's limit shows as a hang. */
void check_many_receives(void)
{
	enum {
		RECEIVES = 50000
	};
	MPI_Request *receives = allocate(RECEIVES * sizeof(MPI_Request));
	int *values = allocate(RECEIVES * sizeof(int));

	for (int i = 0; i < RECEIVES; i++)
		MPI_Irecv(&values[i], 1, MPI_INT, left, 8, MPI_COMM_WORLD, &receives[i]);
	MPI_Barrier(MPI_COMM_WORLD);
	for (int i = 0; i < RECEIVES; i++)
		MPI_Send(&i, 1, MPI_INT, right, 8, MPI_COMM_WORLD);
	MPI_Waitall(RECEIVES, receives, MPI_STATUSES_IGNORE);
	for (int i = 0; i < RECEIVES; i++)
		CHECK(values[i] == i);
	free(receives);
	free(values);
}
