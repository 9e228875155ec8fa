/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which packet of a burst is lost. A full queue or a policer takes the second more often than the
 * first, and a faulty link takes both alike. A third follows so that a SACK can show either hole.
 */
#ifndef MROCE_TRIPLE_H
#define MROCE_TRIPLE_H

#include <metaroce/cc.h>

#include "engine/sent.h"

/* flow is the list of a flow's unacknowledged packets. Its newest three have left together. */
void mroce_triple_sent(struct mroce_list *flow);
/* One of its packets is taken for lost. */
void mroce_triple_lost(const struct mroce_list *flow, struct mroce_sent *sent);
/* The packet's retransmission has proved necessary, so it was not only overtaken. */
void mroce_triple_mended(struct metaroce_cc_triples *losses, const struct mroce_sent *sent);

#endif
