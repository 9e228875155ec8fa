/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * fi_cancel of a transmit operation. One of which the peer has seen nothing is taken back. Any
 * other runs its course, for no frame withdraws a message.
 */
#include "ofi/ep/control.h"
#include "ofi/ep/recover.h"
#include "ofi/ep/send.h"

/* Takes it out of the queue in which it waits; false if a packet of it has been sent. */
static bool withdraw(struct mroce_tx *tx)
{
	struct mroce_peer *peer = tx->peer;

	if (tx->offered)
		return tx->awaiting && mroce_control_withdraw(&tx->control);
	if (tx->begun)
		return false;
	if (!tx->posted)
		return true;
	if (mroce_qp_withdraw_send(peer->qp, &tx->wr))
		return false;
	if (peer->ep->framed)
		mroce_recover_withdrawn(peer, tx->wr.tag);
	return true;
}

bool mroce_tx_cancel(struct mroce_ep *ep, void *context)
{
	struct mroce_index_node *node = mroce_index_find(&ep->tx.cancelable, context);
	struct mroce_peer *peer;
	struct mroce_tx *tx;

	if (!node)
		return false;
	mroce_index_remove(&ep->tx.cancelable, node);
	tx = MROCE_CONTAINER(node, struct mroce_tx, by_context);
	peer = tx->peer;
	tx->canceled = true;
	if (withdraw(tx)) {
		mroce_credit_refund(peer, tx->cost, tx->granted);
		mroce_tx_finish(tx, MROCE_CANCELED);
		mroce_send_resume(peer);
	} else if (tx->offered) {
		mroce_send_release(tx);
	}
	return true;
}
