/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The frames that are on their way, soonest first. Those due at one time keep their order. */
#ifndef LINE_TRANSIT_H
#define LINE_TRANSIT_H

#include "frame.h"

struct parcel {
	double due;
	uint64_t serial;
	struct frame frame;
};

/* A binary heap, which starts as zeros. */
struct transit {
	struct parcel *heap;
	size_t count, room;
	uint64_t serial;
};

/* Copies the frame. Ends the program if there is no memory. */
void transit_add(struct transit *transit, const struct frame *frame, double due);

/* NULL if there is none. It is valid until the next change. */
const struct parcel *transit_first(const struct transit *transit);

/* There must be one. */
void transit_remove_first(struct transit *transit);

void transit_destruct(struct transit *transit);

#endif
