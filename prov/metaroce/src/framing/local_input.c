/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/local_input.h"

#include "framing/partial.h"

_Static_assert(MROCE_SHM_LANES == MROCE_LANES && MROCE_SHM_HEADER_MAX == MROCE_FRAME_MAX,
	       "shared memory must carry every lane and every header");

static struct mroce_partial *unfinished(const struct mroce_peer *peer)
{
	return mroce_list_first(&peer->partials, struct mroce_partial, link);
}

/* A frame that memory did not suffice for counts as not taken, so that it is not acknowledged. */
static bool take_frame(void *context, unsigned int lane, const uint8_t *header, size_t header_size,
		       const uint8_t *payload, size_t length)
{
	struct mroce_peer *peer = context;
	struct mroce_frame frame;

	if (!peer->receiving || length > peer->ep->eager_limit ||
	    mroce_frame_decode(header, header_size + length, &frame) != header_size ||
	    !header_size || (!payload && (frame.type != MROCE_FRAME_EAGER || unfinished(peer))))
		return false;
	return mroce_inbox_take(peer, lane, &frame, payload, length) && peer->receiving;
}

static int target(void *context, size_t size, struct iovec iov[MROCE_IOV_MAX])
{
	const struct mroce_peer *peer = context;
	const struct mroce_partial *partial = unfinished(peer);

	if (!peer->receiving || !partial || size > mroce_partial_left(partial))
		return -1;
	return (int)mroce_partial_target(partial, size, iov);
}

static void placed(void *context, size_t size)
{
	mroce_partial_advance(unfinished(context), size);
}

static struct mroce_region *region(void *context, unsigned int lane, uint32_t key, uint32_t access,
				   uint64_t address, uint64_t length)
{
	const struct mroce_peer *peer = context;

	if (!peer->receiving)
		return NULL;
	return mroce_region_check(mroce_device_engine(peer->ep->device),
				  mroce_peer_lane_key_space(peer, lane), key, access, address,
				  length);
}

static void accessed(void *context, struct mroce_region *accessed_region, enum mroce_op op)
{
	const struct mroce_peer *peer = context;

	if (accessed_region->accessed)
		accessed_region->accessed(accessed_region, peer->qp, op);
}

static bool take_immediate(void *context, unsigned int lane, uint32_t immediate, uint32_t length)
{
	struct mroce_peer *peer = context;

	return peer->receiving && mroce_inbox_take_immediate(peer, lane, immediate, length) &&
	       peer->receiving;
}

static bool ready(void *context)
{
	return mroce_inbox_takes_notices(((const struct mroce_peer *)context)->ep);
}

static void busy(void *context, bool on)
{
	mroce_peer_watch(context, on);
}

/* On the network, an exit goes unnoticed while nothing waits. So here it is no failure either. */
static void ended(void *context, enum mroce_status status)
{
	struct mroce_peer *peer = context;

	mroce_peer_fail(peer,
			status == MROCE_PEER_EXITED && !peer->waiters ? MROCE_PEER_CLOSED : status);
}

const struct mroce_shm_ops mroce_local_ops = {
	.frame = take_frame,
	.target = target,
	.placed = placed,
	.region = region,
	.accessed = accessed,
	.immediate = take_immediate,
	.ready = ready,
	.gated_lane = MROCE_LANE_RMA,
	.busy = busy,
	.ended = ended,
};
