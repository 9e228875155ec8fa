/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/serve/mirror.h"

#include <stdlib.h>

#include "tool/serve/link.h"

#define POSTED 128
/* Also bounds the replies that a peer can leave unacknowledged; past that it meets BRNRs. */
#define SLOTS 1024

/* A buffer, which is in turn a receive, the reply and spare. */
struct slot {
	struct mroce_wr wr;
	struct mroce_mirror *mirror;
	uint8_t *bytes;
};

struct mroce_mirror {
	struct mroce_qp *qp;
	unsigned int posted;
	unsigned int spare_count;
	/* A queue in error would fail each new receive at once, for ever. */
	bool failed;
	struct slot *spare[SLOTS];
	struct slot slots[SLOTS];
	uint8_t bytes[SLOTS][MROCE_SERVE_RECEIVE_SIZE];
};

static void received(struct mroce_wr *wr);

static void replenish(struct mroce_mirror *mirror)
{
	while (!mirror->failed && mirror->posted < POSTED && mirror->spare_count) {
		struct slot *slot = mirror->spare[mirror->spare_count - 1];

		slot->wr = (struct mroce_wr){
			.done = received,
			.iov = {{slot->bytes, MROCE_SERVE_RECEIVE_SIZE}},
			.iov_count = 1,
		};
		if (mroce_qp_post_recv(mirror->qp, &slot->wr))
			return;
		mirror->spare_count--;
		mirror->posted++;
	}
}

static void release(struct mroce_wr *wr)
{
	struct slot *slot = MROCE_CONTAINER(wr, struct slot, wr);
	struct mroce_mirror *mirror = slot->mirror;

	mirror->spare[mirror->spare_count++] = slot;
	if (wr->status == MROCE_CANCELED)
		mirror->failed = true;
	replenish(mirror);
}

static void received(struct mroce_wr *wr)
{
	struct slot *slot = MROCE_CONTAINER(wr, struct slot, wr);
	struct mroce_mirror *mirror = slot->mirror;
	/* A write or read with immediate leaves the buffer empty: only its immediate goes back. */
	struct mroce_wr reply = {
		.done = release,
		.iov = {{slot->bytes, wr->op == MROCE_OP_SEND ? wr->length : 0}},
		.iov_count = 1,
		.op = MROCE_OP_SEND,
		.flags = wr->flags & MROCE_WR_IMMEDIATE,
		.immediate = wr->immediate,
	};

	mirror->posted--;
	if (wr->status != MROCE_OK) {
		mirror->failed = true;
		return;
	}
	*wr = reply;
	if (mroce_qp_post_send(mirror->qp, wr))
		release(wr);
	replenish(mirror);
}

struct mroce_mirror *mroce_mirror_open(struct mroce_qp *qp)
{
	struct mroce_mirror *mirror = calloc(1, sizeof(*mirror));

	if (!mirror)
		return NULL;
	mirror->qp = qp;
	for (unsigned int i = 0; i < SLOTS; i++) {
		mirror->slots[i].mirror = mirror;
		mirror->slots[i].bytes = mirror->bytes[i];
		mirror->spare[mirror->spare_count++] = &mirror->slots[i];
	}
	replenish(mirror);
	return mirror;
}

void mroce_mirror_close(struct mroce_mirror *mirror)
{
	free(mirror);
}
