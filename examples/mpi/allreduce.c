/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Sums a vector over all ranks, checks every element of the result and prints the bandwidth. */
#include <mpi.h>
#include <stdio.h>

enum {
	COUNT = 1 << 20,
	ROUNDS = 50
};

static int input[COUNT], sum[COUNT];

/* Returns the number of wrong elements, and adds the time that MPI took to *seconds. */
static long reduce(int round, int rank, int ranks, double *seconds)
{
	long wrong = 0;

	for (int i = 0; i < COUNT; i++)
		input[i] = i + round + rank;
	MPI_Barrier(MPI_COMM_WORLD);
	*seconds -= MPI_Wtime();
	MPI_Allreduce(input, sum, COUNT, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
	*seconds += MPI_Wtime();
	for (int i = 0; i < COUNT; i++)
		wrong += sum[i] != (i + round) * ranks + ranks * (ranks - 1) / 2;
	return wrong;
}

int main(int argc, char **argv)
{
	double seconds = 0;
	long wrong = 0;
	int rank, ranks;

	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
	MPI_Comm_size(MPI_COMM_WORLD, &ranks);
	for (int round = 0; round < ROUNDS; round++)
		wrong += reduce(round, rank, ranks, &seconds);
	MPI_Allreduce(MPI_IN_PLACE, &wrong, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	if (rank == 0 && wrong)
		printf("all-reduce: %ld WRONG elements\n", wrong);
	else if (rank == 0)
		printf("all-reduce of %zu MiB on %d ranks, %d times: all correct, %.2f Gbit/s\n",
		       sizeof(input) >> 20, ranks, ROUNDS, 8e-9 * sizeof(input) * ROUNDS / seconds);
	MPI_Finalize();
	return wrong != 0;
}
