/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/unpacker.h"

#include <string.h>

#include "framing/partial.h"

#define SPARE_GATHERS 16

/* Takes in a record, up to any payload that is placed as it comes; false if it breaks the rules. */
static bool take_record(struct mroce_peer *peer, const uint8_t *bytes)
{
	struct mroce_record record = mroce_record_decode(bytes);
	struct mroce_unpacker *unpacker = &peer->unpacker;
	bool whole = mroce_record_whole(record);
	struct mroce_frame frame;

	bytes += MROCE_RECORD_SIZE;
	if (!record.header) {
		unpacker->target = mroce_list_first(&peer->partials, struct mroce_partial, link);
		unpacker->payload_left = record.length;
		return unpacker->target && record.length <= mroce_partial_left(unpacker->target);
	}
	if (record.length > peer->ep->eager_limit)
		return false;
	if (mroce_frame_decode(bytes, record.header + (whole ? record.length : 0), &frame) !=
		    record.header ||
	    (!whole && frame.type != MROCE_FRAME_EAGER) ||
	    !mroce_inbox_take(peer, MROCE_LANE_MESSAGE, &frame,
			      whole ? bytes + record.header : NULL, record.length))
		return false;
	if (!whole && !record.deferred) {
		unpacker->target = mroce_list_last(&peer->partials, struct mroce_partial, link);
		unpacker->payload_left = record.length;
	}
	return true;
}

/* The bytes that take_record needs, as far as size bytes tell; 0 if they are no record. */
static size_t needed(const uint8_t *bytes, size_t size)
{
	struct mroce_record record;

	if (size < MROCE_RECORD_SIZE)
		return MROCE_RECORD_SIZE;
	record = mroce_record_decode(bytes);
	if (!mroce_record_valid(record))
		return 0;
	return MROCE_RECORD_SIZE + record.header + (mroce_record_whole(record) ? record.length : 0);
}

static void free_gathered(struct mroce_peer *peer)
{
	if (peer->unpacker.gathered)
		mroce_pool_put(&peer->ep->gathers, peer->unpacker.gathered);
	peer->unpacker.gathered = NULL;
	peer->unpacker.gathered_size = 0;
}

/* Each of these three returns how many of the bytes it took, or 0 if they break the rules. */
static size_t gather(struct mroce_peer *peer, const uint8_t *bytes, size_t size)
{
	struct mroce_unpacker *unpacker = &peer->unpacker;
	size_t need = needed(unpacker->gathered, unpacker->gathered_size);

	size = MROCE_MIN(size, need - unpacker->gathered_size);
	memcpy(unpacker->gathered + unpacker->gathered_size, bytes, size);
	unpacker->gathered_size += size;
	need = needed(unpacker->gathered, unpacker->gathered_size);
	if (need > unpacker->gathered_size)
		return size;
	if (!need || !take_record(peer, unpacker->gathered))
		return 0;
	free_gathered(peer);
	return size;
}

static size_t begin_record(struct mroce_peer *peer, const uint8_t *bytes, size_t size)
{
	size_t need = needed(bytes, size);

	if (need <= size)
		return need && take_record(peer, bytes) ? need : 0;
	peer->unpacker.gathered = mroce_pool_get(&peer->ep->gathers);
	if (peer->unpacker.gathered)
		return gather(peer, bytes, size);
	mroce_peer_fail_input(peer, MROCE_NO_MEMORY);
	return size;
}

static size_t place(struct mroce_peer *peer, const uint8_t *bytes, size_t size)
{
	size = MROCE_MIN(size, peer->unpacker.payload_left);
	peer->unpacker.payload_left -= size;
	mroce_partial_write(peer->unpacker.target, bytes, size);
	return size;
}

static void receive(struct mroce_qp *qp, const uint8_t *bytes, size_t size)
{
	struct mroce_peer *peer = mroce_peer_of(qp);

	mroce_device_assert_locked(peer->ep->device);
	/* Two carriers would contend for one unfinished message. */
	if (peer->carrier == MROCE_CARRIER_SHM)
		mroce_peer_fail_input(peer, MROCE_BAD_REQUEST);
	while (size && peer->receiving) {
		size_t taken = peer->unpacker.payload_left ? place(peer, bytes, size)
			       : peer->unpacker.gathered   ? gather(peer, bytes, size)
							   : begin_record(peer, bytes, size);

		if (!taken)
			mroce_peer_fail_input(peer, MROCE_BAD_REQUEST);
		bytes += taken;
		size -= taken;
	}
	mroce_credit_unhold(peer->ep);
}

void mroce_unpacker_init(struct mroce_ep *ep)
{
	ep->stream.receive = receive;
	mroce_pool_init(&ep->gathers, MROCE_RECORD_WHOLE_MAX, SPARE_GATHERS);
}

void mroce_unpacker_stop(struct mroce_peer *peer)
{
	free_gathered(peer);
	peer->unpacker.payload_left = 0;
}
