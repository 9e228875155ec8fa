/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What carries a peer's work requests: its QP, or memory that it shares with us. On a framed
 * channel the choice follows the hellos, and what is posted before then is held.
 */
#ifndef MROCE_FRAMING_CARRIER_H
#define MROCE_FRAMING_CARRIER_H

#include "engine/wr.h"
#include "framing/record.h"

struct mroce_peer;

enum mroce_carrier {
	MROCE_CARRIER_QP,
	MROCE_CARRIER_SHM,
	/* In the others, nothing is chosen. The last two are steps of framing/local.c. */
	MROCE_CARRIER_UNGREETED,
	MROCE_CARRIER_INVITED,
	MROCE_CARRIER_VISITED,
};

/* As mroce_packer_post for a frame. For anything else, record.header is 0. */
int mroce_carrier_post(struct mroce_peer *peer, struct mroce_wr *wr, struct mroce_record record);
/* As mroce_qp_withdraw_send, for what mroce_carrier_post took. */
int mroce_carrier_withdraw(struct mroce_peer *peer, struct mroce_wr *wr);
/* Hands what is held to MROCE_CARRIER_QP or MROCE_CARRIER_SHM, in order. */
void mroce_carrier_choose(struct mroce_peer *peer, enum mroce_carrier carrier);
/* The connection has closed: what is held completes as MROCE_CANCELED. */
void mroce_carrier_stop(struct mroce_peer *peer);

#endif
