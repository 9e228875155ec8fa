/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/carrier.h"

#include "framing/peer.h"

/* While a frame is held, its record lies in the bytes that it keeps free for the packer. */
static uint8_t *record_of(const struct mroce_wr *wr)
{
	return (uint8_t *)wr->iov->iov_base - MROCE_RECORD_SIZE;
}

int mroce_carrier_post(struct mroce_peer *peer, struct mroce_wr *wr, struct mroce_record record)
{
	if (peer->carrier == MROCE_CARRIER_QP) {
		peer->ep->posts++;
		return record.header ? mroce_packer_post(peer, wr, record)
				     : mroce_qp_post_send(peer->qp, wr);
	}
	if (peer->carrier == MROCE_CARRIER_SHM) {
		mroce_shm_post(peer->shm, wr, record.header);
		return 0;
	}
	if (record.header)
		mroce_record_encode(record, record_of(wr));
	mroce_list_append(&peer->held, &wr->link);
	return 0;
}

int mroce_carrier_withdraw(struct mroce_peer *peer, struct mroce_wr *wr)
{
	if (peer->carrier == MROCE_CARRIER_QP)
		return mroce_packer_withdraw(peer, wr);
	if (peer->carrier == MROCE_CARRIER_SHM)
		return mroce_shm_withdraw(peer->shm, wr);
	mroce_list_remove(&wr->link);
	return 0;
}

/* Takes the oldest request that is held out of its list; or gives NULL. */
static struct mroce_wr *take_held(struct mroce_peer *peer)
{
	struct mroce_wr *wr = mroce_list_first(&peer->held, struct mroce_wr, link);

	if (wr)
		mroce_list_remove(&wr->link);
	return wr;
}

static void fail(struct mroce_wr *wr, enum mroce_status status)
{
	wr->status = status;
	wr->done(wr);
}

void mroce_carrier_choose(struct mroce_peer *peer, enum mroce_carrier carrier)
{
	peer->carrier = carrier;
	for (struct mroce_wr *wr; (wr = take_held(peer));) {
		struct mroce_record record = {0};

		if (wr->op == MROCE_OP_SEND)
			record = mroce_record_decode(record_of(wr));
		if (mroce_carrier_post(peer, wr, record))
			fail(wr, MROCE_REMOTE_INVALID);
	}
}

void mroce_carrier_stop(struct mroce_peer *peer)
{
	for (struct mroce_wr *wr; (wr = take_held(peer));)
		fail(wr, MROCE_CANCELED);
}
