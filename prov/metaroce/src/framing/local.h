/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Agreeing with a peer on this host to share memory, by SHARE frames on the QP. */
#ifndef MROCE_FRAMING_LOCAL_H
#define MROCE_FRAMING_LOCAL_H

#include "framing/peer.h"

/* The step of a SHARE frame. */
enum mroce_share_step {
	/* Has the sender's token and ring size. */
	MROCE_SHARE_INVITE,
	MROCE_SHARE_VISITED,
	MROCE_SHARE_ADMITTED,
	/* Both sides go on by the network. Any step from here on says so, and gives the reason. */
	MROCE_SHARE_FAILED,
	MROCE_SHARE_FORBIDDEN,
	MROCE_SHARE_ELSEWHERE,
	MROCE_SHARE_OTHER_USER,
	MROCE_SHARE_AT_LIMIT,
};

/* The hellos have crossed: chooses the carrier, or starts to. shares is from the peer's. */
void mroce_local_start(struct mroce_peer *peer, bool shares);
/* Takes in a SHARE frame; false if it breaks the rules. */
bool mroce_local_input(struct mroce_peer *peer, const struct mroce_frame *frame);
/* The connection has closed. */
void mroce_local_stop(struct mroce_peer *peer);

#endif
