/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Eager messages that are matched or stored while their payload is still to come. The payload goes
 * straight to the receive, or to the store until a receive takes the message.
 */
#ifndef MROCE_PARTIAL_H
#define MROCE_PARTIAL_H

#include "framing/rx.h"

struct mroce_partial {
	/* In peer->partials, oldest first. */
	struct mroce_list link;
	struct mroce_inbound message;
	size_t received;
	/* It has one of the two. */
	struct mroce_rx *rx;
	struct mroce_arrived *stored;
};

/* Follows the message, and points it at the result. False if memory has run out. */
bool mroce_partial_begin(struct mroce_inbound *message);
/* The one that fills a stored message. */
struct mroce_partial *mroce_partial_of(const struct mroce_arrived *stored);
/* A receive takes it, with what has come so far from bytes. Any stored message may be freed. */
void mroce_partial_match(struct mroce_partial *partial, struct mroce_rx *rx, const uint8_t *bytes);
/*
 * Where the next size bytes go, which it must still lack. Returns the number of buffers, at most
 * MROCE_IOV_LIMIT. They hold less if the receive is too short.
 */
size_t mroce_partial_target(const struct mroce_partial *partial, size_t size, struct iovec *iov);
/* Those bytes are in place. The last ones complete and free it. */
void mroce_partial_advance(struct mroce_partial *partial, size_t size);
/* Does both, with a copy between. */
void mroce_partial_write(struct mroce_partial *partial, const uint8_t *bytes, size_t size);
/* The peer's connection has closed: fails their receives, and leaves the stored ones unfinished. */
void mroce_partial_fail_all(struct mroce_peer *peer);

static inline size_t mroce_partial_left(const struct mroce_partial *partial)
{
	return partial->message.length - partial->received;
}

#endif
