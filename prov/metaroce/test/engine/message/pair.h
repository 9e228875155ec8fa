/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The message layers of two peers, each with Tag 0. The tests carry packets between them. */
#ifndef MROCE_TEST_PAIR_H
#define MROCE_TEST_PAIR_H

#include "engine/message/recv_queue.h"
#include "engine/message/requester.h"
#include "test/engine/fixture.h"

#define MEMORY (4 * MTU)

struct side {
	struct mroce_tags tags;
	struct mroce_resources shared;
	/* Packets that were taken, and have not been handed back. */
	struct mroce_list wire;
	unsigned int cancels;
	struct mroce_rnr_cancel cancel;
	/* The requester's holds a pattern, and the responder's zeros. */
	_Alignas(uint64_t) uint8_t memory[MEMORY];
};

extern struct side requester, responder;

void pair_init(void);
void pair_fini(void);
/* Each posts a copy of wr, whose buffer is the start of its side's memory. */
struct mroce_wr *post_send(struct mroce_wr wr, size_t length);
struct mroce_wr *post_recv(size_t length);
struct mroce_sent *take(struct side *from);
struct mroce_packet packet_of(struct side *from, const struct mroce_sent *sent);
/* Returns the other side's verdict. */
uint8_t deliver(struct side *from, const struct mroce_sent *sent);
void acknowledge(struct side *from, struct mroce_sent *sent);
/* Delivers and acknowledges all that the side may send; returns how many packets. */
unsigned int carry_all(struct side *from);
/* The next completion, or NULL. */
struct mroce_wr *completed(struct side *side);

#endif
