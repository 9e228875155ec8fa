/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/ep/recover.h"

#include "ofi/ep/control.h"
#include "ofi/ep/tx.h"

static bool is_nak(enum mroce_status status)
{
	return status == MROCE_REMOTE_INVALID || status == MROCE_REMOTE_ACCESS ||
	       status == MROCE_REMOTE_OPERATION;
}

void mroce_recover_completed(struct mroce_peer *peer, const struct mroce_wr *wr)
{
	struct mroce_recovery *recovery = mroce_recovery_of(peer, wr->tag);

	if (recovery && is_nak(wr->status))
		recovery->state = MROCE_LANE_FLUSHING;
	else if (wr->status)
		mroce_peer_lane_failed(peer, wr->status);
	if (!recovery || --recovery->posted || recovery->state != MROCE_LANE_FLUSHING ||
	    !peer->conn)
		return;
	recovery->state = MROCE_LANE_RESETTING;
	mroce_control_send(peer,
			   &(struct mroce_frame){.type = MROCE_FRAME_RESET,
						 .lane = wr->tag,
						 .psn = mroce_qp_send_psn(peer->qp, wr->tag)});
	mroce_peer_watch(peer, true);
}

static void repost(struct mroce_peer *peer, unsigned int lane)
{
	mroce_list_for_each (&peer->started, tx, struct mroce_tx, link) {
		if (!tx->held || tx->wr.tag != lane)
			continue;
		if (tx->canceled)
			mroce_tx_finish(tx, MROCE_CANCELED);
		else
			mroce_tx_post(tx);
	}
}

bool mroce_recover_input(struct mroce_peer *peer, const struct mroce_frame *frame)
{
	struct mroce_recovery *recovery = mroce_recovery_of(peer, frame->lane);

	if (!recovery)
		return false;
	if (frame->type == MROCE_FRAME_RESET) {
		if (mroce_qp_reset_recv(peer->qp, frame->lane, frame->psn))
			return false;
		mroce_control_send(peer, &(struct mroce_frame){.type = MROCE_FRAME_RESUME,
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
