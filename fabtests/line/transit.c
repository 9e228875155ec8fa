/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "transit.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static void *resize(void *memory, size_t size)
{
	memory = realloc(memory, size);
	if (!memory)
		err(1, "cannot hold another frame");
	return memory;
}

static bool is_sooner(const struct parcel *a, const struct parcel *b)
{
	return a->due < b->due || (a->due == b->due && a->serial < b->serial);
}

void transit_add(struct transit *transit, const struct frame *frame, double due)
{
	struct parcel parcel = {
		due, transit->serial++, {resize(NULL, frame->length), frame->length}};
	size_t at = transit->count++;

	memcpy(parcel.frame.bytes, frame->bytes, frame->length);
	if (at == transit->room) {
		transit->room = 2 * at + 64;
		transit->heap = resize(transit->heap, transit->room * sizeof(parcel));
	}
	for (; at && is_sooner(&parcel, &transit->heap[(at - 1) / 2]); at = (at - 1) / 2)
		transit->heap[at] = transit->heap[(at - 1) / 2];
	transit->heap[at] = parcel;
}

const struct parcel *transit_first(const struct transit *transit)
{
	return transit->count ? transit->heap : NULL;
}

void transit_remove_first(struct transit *transit)
{
	struct parcel *heap = transit->heap;
	struct parcel last = heap[--transit->count];
	size_t at = 0;

	free(heap->frame.bytes);
	for (size_t child = 1; child < transit->count; at = child, child = 2 * at + 1) {
		child += child + 1 < transit->count && is_sooner(&heap[child + 1], &heap[child]);
		if (!is_sooner(&heap[child], &last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
}

void transit_destruct(struct transit *transit)
{
	for (size_t i = 0; i < transit->count; i++)
		free(transit->heap[i].frame.bytes);
	free(transit->heap);
}
