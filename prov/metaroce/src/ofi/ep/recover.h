/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A NAK fails its Tag (§5.3). On the two lanes where an application's mistake can earn one, both
 * ends then reset the Tag, and the operations that were flushed behind it are posted again.
 */
#ifndef MROCE_OFI_RECOVER_H
#define MROCE_OFI_RECOVER_H

#include "ofi/ep/peer.h"

/* NULL for a lane that cannot recover. */
static inline struct mroce_recovery *mroce_recovery_of(struct mroce_peer *peer, unsigned int lane)
{
	if (lane != MROCE_LANE_RMA && lane != MROCE_LANE_ATOMIC)
		return NULL;
	return &peer->recovery[lane - MROCE_LANE_RMA];
}

static inline bool mroce_recover_open(struct mroce_peer *peer, unsigned int lane)
{
	const struct mroce_recovery *recovery = mroce_recovery_of(peer, lane);

	return !recovery || recovery->state == MROCE_LANE_OPEN;
}

static inline void mroce_recover_posted(struct mroce_peer *peer, unsigned int lane)
{
	struct mroce_recovery *recovery = mroce_recovery_of(peer, lane);

	if (recovery)
		recovery->posted++;
}

static inline void mroce_recover_withdrawn(struct mroce_peer *peer, unsigned int lane)
{
	struct mroce_recovery *recovery = mroce_recovery_of(peer, lane);

	if (recovery)
		recovery->posted--;
}

void mroce_recover_completed(struct mroce_peer *peer, const struct mroce_wr *wr);
/* Takes in a RESET or RESUME frame; false if it breaks the rules. */
bool mroce_recover_input(struct mroce_peer *peer, const struct mroce_frame *frame);

#endif
