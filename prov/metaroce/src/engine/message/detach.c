/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/message/detach.h"

#include <stdlib.h>

#include "util/iov.h"

struct copy {
	/* First, so that freeing it frees the whole. */
	struct mroce_wr wr;
	struct mroce_wr *origin;
	uint8_t payload[];
};

bool mroce_packet_detach(const struct mroce_tags *tags, struct mroce_sent *sent)
{
	struct copy *copy = malloc(sizeof(*copy) + sent->length);

	if (!copy)
		return false;
	*copy = (struct copy){*sent->wr, sent->wr};
	mroce_wr_move_bytes(&copy->wr, (size_t)sent->posn * tags->peer->mtu, sent->length,
			    copy->payload);
	copy->wr.flags |= MROCE_WR_COPY;
	sent->wr = &copy->wr;
	sent->detached = true;
	return true;
}

/* A response is given up at once: a peer that has flushed its request would never answer (§5.4). */
bool mroce_packet_abandon(const struct mroce_tags *tags, struct mroce_sent *sent)
{
	if (!mroce_tags_running(tags) || mroce_qp_peer_can(tags->peer, MROCE_FEATURE_FAR_UNA) ||
	    mroce_wr_is_response(sent->wr) || !mroce_wr_origin(sent->wr) ||
	    !mroce_packet_detach(tags, sent))
		return false;
	MROCE_CONTAINER(sent->wr, struct copy, wr)->origin = NULL;
	return true;
}

struct mroce_wr *mroce_wr_origin(const struct mroce_wr *wr)
{
	return wr->flags & MROCE_WR_COPY ? MROCE_CONTAINER(wr, struct copy, wr)->origin
					 : (struct mroce_wr *)wr;
}

void mroce_wr_move_bytes(struct mroce_wr *wr, size_t offset, size_t length, void *to)
{
	mroce_iov_read(wr->iov, wr->iov_count, offset, to, length);
	/* The first entry only keeps the offsets as they were. */
	wr->iov[0] = (struct iovec){NULL, offset};
	wr->iov[1] = (struct iovec){to, length};
	wr->iov_count = 2;
}
