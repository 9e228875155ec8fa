/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A program that checks MPI's results. Every rank runs every part, and an error ends the job. */
#ifndef MROCE_MPI_CHECK_H
#define MROCE_MPI_CHECK_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* This rank, the size of the job, and this rank's neighbours in a ring. */
extern int rank, ranks, left, right;

_Noreturn void check_failed(const char *file, int line, const char *condition);

/* Zeroed memory, never NULL. */
void *allocate(size_t size);

/* Bytes that depend on their position and on the seed. */
void pattern_fill(void *buffer, size_t size, int seed);
bool pattern_holds(const void *buffer, size_t size, int seed);

int bytes_received(const MPI_Status *status);

void check_point_to_point(void);
void check_many_receives(void);
void check_probes(void);
void check_collectives(void);
void check_all_to_all(void);
void check_one_sided(void);
void check_threads(void);

#endif
