/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Times MPI operations, and checks what they deliver.
 *
 *   mpi_times SECONDS pingpong|allreduce|alltoall BYTES [OPERATION BYTES]...
 *
 * Each operation runs for about SECONDS, in batches that are timed by the slowest rank. Its line of
 * output is the time of one call in the median batch, in microseconds: for pingpong, half a round
 * trip between ranks 0 and 1. BYTES is what an all-to-all sends to each rank. An all-reduce sums
 * 32-bit integers, so it rounds BYTES up to a multiple of four.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	MIN_BATCHES = 3,
	/* A batch is sized to fit so many times into the time, or up to twice as often. */
	BATCHES = 12,
	MAX_BATCHES = 8 * BATCHES,
	MAX_BYTES = 1 << 30,
};

/* Both have "bytes" for each rank. */
struct buffers {
	uint8_t *out;
	uint8_t *in;
	int bytes;
};

struct operation {
	const char *name;
	void (*call)(const struct buffers *buffers);
	bool (*arrived)(const struct buffers *buffers);
	/* What the time of a call is divided by. */
	int trips;
};

static int rank, ranks;

static _Noreturn void die(const char *reason)
{
	fprintf(stderr, "mpi_times: %s\n", reason);
	MPI_Abort(MPI_COMM_WORLD, 1);
	exit(1);
}

/* Byte "at" of what one rank has for another. */
static uint8_t pattern(int from, int to, int at)
{
	return (uint8_t)(1 + 7 * from + 13 * to + at % 251);
}

static bool holds_pattern(const uint8_t *block, int bytes, int from, int to)
{
	for (int at = 0; at < bytes; at++) {
		if (block[at] != pattern(from, to, at))
			return false;
	}
	return true;
}

static void pingpong(const struct buffers *buffers)
{
	if (rank == 0)
		MPI_Send(buffers->out, buffers->bytes, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
	if (rank <= 1)
		MPI_Recv(buffers->in, buffers->bytes, MPI_BYTE, !rank, 0, MPI_COMM_WORLD,
			 MPI_STATUS_IGNORE);
	if (rank == 1)
		MPI_Send(buffers->out, buffers->bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

static bool pingpong_arrived(const struct buffers *buffers)
{
	return rank > 1 || holds_pattern(buffers->in, buffers->bytes, !rank, 0);
}

static void allreduce(const struct buffers *buffers)
{
	MPI_Allreduce(buffers->out, buffers->in, (buffers->bytes + 3) / 4, MPI_UINT32_T, MPI_SUM,
		      MPI_COMM_WORLD);
}

static bool allreduce_arrived(const struct buffers *buffers)
{
	for (int at = 0; at + 4 <= buffers->bytes; at += 4) {
		uint32_t sum = 0;

		for (int from = 0; from < ranks; from++) {
			uint8_t bytes[4];
			uint32_t term;

			for (int i = 0; i < 4; i++)
				bytes[i] = pattern(from, 0, at + i);
			memcpy(&term, bytes, sizeof(term));
			sum += term;
		}
		if (memcmp(buffers->in + at, &sum, sizeof(sum)) != 0)
			return false;
	}
	return true;
}

static void alltoall(const struct buffers *buffers)
{
	MPI_Alltoall(buffers->out, buffers->bytes, MPI_BYTE, buffers->in, buffers->bytes, MPI_BYTE,
		     MPI_COMM_WORLD);
}

static bool alltoall_arrived(const struct buffers *buffers)
{
	for (int from = 0; from < ranks; from++) {
		const uint8_t *block = buffers->in + (size_t)from * buffers->bytes;

		if (!holds_pattern(block, buffers->bytes, from, rank))
			return false;
	}
	return true;
}

static const struct operation *find_operation(const char *name)
{
	static const struct operation operations[] = {
		{"pingpong", pingpong, pingpong_arrived, 2},
		{"allreduce", allreduce, allreduce_arrived, 1},
		{"alltoall", alltoall, alltoall_arrived, 1},
	};

	for (size_t i = 0; i < sizeof(operations) / sizeof(*operations); i++) {
		if (!strcmp(name, operations[i].name))
			return &operations[i];
	}
	die("the operations are pingpong, allreduce and alltoall");
}

static struct buffers open_buffers(long bytes)
{
	struct buffers buffers = {.bytes = (int)bytes};

	if (bytes < 1 || bytes > MAX_BYTES)
		die("a size must be from 1 byte to 1 GiB");
	/* With room for the all-reduce's last integer. */
	buffers.out = calloc(ranks, bytes + 3);
	buffers.in = calloc(ranks, bytes + 3);
	if (!buffers.out || !buffers.in)
		die("out of memory");
	for (int to = 0; to < ranks; to++) {
		for (int at = 0; at < bytes; at++)
			buffers.out[to * bytes + at] = pattern(rank, to, at);
	}
	return buffers;
}

/* All ranks get the same time, and so agree on when to stop. */
static double time_batch(const struct operation *operation, const struct buffers *buffers,
			 long calls)
{
	double time = -MPI_Wtime();

	for (long i = 0; i < calls; i++)
		operation->call(buffers);
	time += MPI_Wtime();
	MPI_Allreduce(MPI_IN_PLACE, &time, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
	return time;
}

static int compare(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

static double time_call(const struct operation *operation, const struct buffers *buffers,
			double seconds)
{
	double times[MAX_BATCHES];
	size_t count = 0;
	long calls = 1;

	/* The first call makes the connections. Sizing the batch is the rest of the warm-up. */
	time_batch(operation, buffers, 1);
	while (time_batch(operation, buffers, calls) < seconds / (2 * BATCHES))
		calls *= 2;
	memset(buffers->in, 0, (size_t)ranks * buffers->bytes);
	MPI_Barrier(MPI_COMM_WORLD);
	while (count < MIN_BATCHES || (seconds > 0 && count < MAX_BATCHES)) {
		times[count] = time_batch(operation, buffers, calls);
		seconds -= times[count++];
	}
	qsort(times, count, sizeof(*times), compare);
	return times[count / 2] / (double)calls;
}

static void measure(const struct operation *operation, long bytes, double seconds)
{
	struct buffers buffers = open_buffers(bytes);
	double time = time_call(operation, &buffers, seconds);

	if (!operation->arrived(&buffers))
		die("wrong data arrived");
	if (rank == 0)
		printf("%.6g\n", 1e6 * time / operation->trips);
	free(buffers.out);
	free(buffers.in);
}

int main(int argc, char **argv)
{
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	if (ranks < 2 || argc < 4 || argc % 2 || strtod(argv[1], NULL) <= 0)
		die("usage, on two ranks or more: SECONDS OPERATION BYTES [OPERATION BYTES]...");
	for (int i = 2; i < argc; i += 2)
		measure(find_operation(argv[i]), strtol(argv[i + 1], NULL, 10),
			strtod(argv[1], NULL));
	MPI_Finalize();
	return 0;
}
