/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The channel of a QP that carries frames. */
#include "framing/atomic.h"
#include "framing/lane.h"
#include "framing/local.h"
#include "framing/partial.h"
#include "framing/rendezvous.h"
#include "framing/rma.h"
#include "framing/send.h"
#include "framing/store.h"

static int open_channel(struct mroce_peer *peer)
{
	int error = mroce_inboxes_open(peer->ep);

	for (unsigned int lane = 0; lane < MROCE_LANES && !error; lane++) {
		struct mroce_tag_attr attr = {.srq = mroce_inbox_srq(peer->ep, lane),
					      .key_space = mroce_peer_lane_key_space(peer, lane)};

		error = mroce_qp_add_tag(peer->qp, lane, &attr);
	}
	if (error)
		return error;
	peer->receiving = mroce_ep_reserve(peer->ep, &peer->ep->rx);
	if (!peer->receiving)
		return -FI_ENOMEM;
	peer->carrier = MROCE_CARRIER_UNGREETED;
	mroce_credit_start(peer);
	return 0;
}

static void greeted(struct mroce_peer *peer, const struct mroce_hello *hello)
{
	mroce_packer_start(peer, peer->eager_limit ? 2 : 1);
	mroce_local_start(peer, hello->shares);
	mroce_send_resume(peer);
}

static void close_channel(struct mroce_peer *peer)
{
	mroce_carrier_stop(peer);
	mroce_local_stop(peer);
	mroce_packer_stop(peer);
	mroce_unpacker_stop(peer);
	mroce_credit_stop(peer);
	mroce_tx_fail_all(peer);
	mroce_partial_fail_all(peer);
	mroce_rendezvous_fail_all(peer);
	mroce_store_lose_offers(peer);
}

/* What the peer has seen nothing of is taken back. The rest goes on: no frame withdraws it. */
static void cancel(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;
	bool offered = tx->awaits == MROCE_FRAME_ACCEPT;

	if (offered ? mroce_outbox_withdraw(&tx->outbox) : mroce_lane_withdraw(tx)) {
		mroce_credit_refund(peer, tx->cost, tx->granted);
		mroce_tx_finish(tx, MROCE_CANCELED);
		mroce_send_resume(peer);
	} else if (offered) {
		mroce_send_release(tx);
	}
}

const struct mroce_channel mroce_framed_channel = {
	.extras = FI_TAGGED | FI_MULTI_RECV | FI_PEEK | FI_ATOMIC,
	.max_message = MROCE_FRAMED_MAX_MESSAGE,
	.tx_flags = MROCE_FRAMED_TX_FLAGS,
	.rx_flags = MROCE_FRAMED_RX_FLAGS,
	.open = open_channel,
	.greeted = greeted,
	.share = mroce_local_input,
	.close = close_channel,
	.send = &mroce_send_ops,
	.rma = &mroce_rma_framed_ops,
	.atomic = &mroce_atomic_framed_ops,
	.put = mroce_send_put,
	.post = mroce_lane_post,
	.done = mroce_lane_done,
	.cancel = cancel,
};
