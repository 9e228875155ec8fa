/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/lane.h"

/* NULL for a lane that cannot recover. */
static struct mroce_lane_recovery *recovery_of(struct mroce_peer *peer, unsigned int lane)
{
	if (lane != MROCE_LANE_RMA && lane != MROCE_LANE_ATOMIC)
		return NULL;
	return &peer->recovery[lane - MROCE_LANE_RMA];
}

bool mroce_lane_post(struct mroce_tx *tx)
{
	struct mroce_lane_recovery *recovery = &tx->peer->recovery[tx->lane - MROCE_LANE_RMA];
	bool posted = false;

	assert(recovery == recovery_of(tx->peer, tx->lane));
	if (recovery->state == MROCE_LANE_OPEN)
		posted = mroce_tx_post(tx);
	else
		tx->wr_state = MROCE_TX_HELD;
	recovery->posted += posted;
	return posted;
}

bool mroce_lane_withdraw(struct mroce_tx *tx)
{
	struct mroce_lane_recovery *recovery = recovery_of(tx->peer, tx->lane);

	if (!mroce_tx_withdraw(tx))
		return false;
	if (recovery && tx->wr_state == MROCE_TX_POSTED)
		recovery->posted--;
	return true;
}

/* A NAK starts the recovery, and the last flushed request sends the RESET. In shared memory a
 * request fails alone. */
static void track(struct mroce_peer *peer, const struct mroce_wr *wr)
{
	struct mroce_lane_recovery *recovery = recovery_of(peer, wr->tag);

	if (recovery && mroce_is_nak(wr->status))
		recovery->state = peer->shm ? MROCE_LANE_OPEN : MROCE_LANE_FLUSHING;
	else if (wr->status)
		mroce_peer_lane_failed(peer, wr->status);
	if (!recovery || --recovery->posted || recovery->state != MROCE_LANE_FLUSHING ||
	    !peer->conn)
		return;
	recovery->state = MROCE_LANE_RESETTING;
	mroce_outbox_send(peer, &(struct mroce_frame){.type = MROCE_FRAME_RESET,
						      .lane = wr->tag,
						      .psn = mroce_qp_send_psn(peer->qp, wr->tag)});
	mroce_peer_watch(peer, true);
}

void mroce_lane_done(struct mroce_wr *wr)
{
	struct mroce_tx *tx = MROCE_CONTAINER(wr, struct mroce_tx, wr);

	track(tx->peer, wr);
	mroce_tx_done(tx, wr->status == MROCE_FLUSHED || wr->status == MROCE_FLUSHED_COMPLETE);
}

static void repost(struct mroce_peer *peer, unsigned int lane)
{
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link) {
		if (tx->wr_state != MROCE_TX_HELD || tx->lane != lane)
			continue;
		if (tx->canceled)
			mroce_tx_finish(tx, MROCE_CANCELED);
		else
			mroce_lane_post(tx);
	}
}

bool mroce_lane_input(struct mroce_peer *peer, const struct mroce_frame *frame)
{
	struct mroce_lane_recovery *recovery = recovery_of(peer, frame->lane);

	if (!recovery)
		return false;
	if (frame->type == MROCE_FRAME_RESET) {
		if (mroce_qp_reset_recv(peer->qp, frame->lane, frame->psn))
			return false;
		mroce_outbox_send(peer, &(struct mroce_frame){.type = MROCE_FRAME_RESUME,
							      .lane = frame->lane,
							      .psn = frame->psn});
		return true;
	}
	if (recovery->state != MROCE_LANE_RESETTING ||
	    mroce_qp_reset_send(peer->qp, frame->lane, frame->psn))
		return false;
	recovery->state = MROCE_LANE_OPEN;
	mroce_peer_watch(peer, false);
	repost(peer, frame->lane);
	return true;
}
