/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether loss is the link's own. For a while the QP sends less than got through before, which ends
 * the loss that a lone sender causes. One sender among many cannot tell that way, as the others
 * take what it leaves. But a full queue or a policer is harder on a packet that follows another at
 * once, and a faulty link is not. So the QP also sends in triples, and sees which packets are lost.
 */
#ifndef MROCE_CC_TRIAL_H
#define MROCE_CC_TRIAL_H

#include <metaroce/cc.h>

/* No link's own loss is believed to be higher. */
#define MROCE_CC_OWN_MOST 0.45
#define MROCE_CC_REPEATS_MOST 3

/* Transmissions whose fate is known, the lost ones among them, and the round trips they took. */
struct mroce_cc_sample {
	float sent;
	float lost;
	float trips;
};

enum mroce_cc_verdict {
	MROCE_CC_UNDECIDED,
	MROCE_CC_LOSS_GONE,
	MROCE_CC_CONGESTION,
	MROCE_CC_LINKS_OWN
};

/* What the trials so far have shown. */
struct mroce_cc_trials {
	/* Each trial starts with half of the last one's counts. */
	struct metaroce_cc_triples triples;
	/* How many in a row have found the link's own loss, and how many congestion since then. */
	uint8_t proofs;
	uint8_t doubts;
};

/*
 * Takes a round's triples, and all that this trial has seen. A verdict ends it. The loss is gone
 * once its rate is well below harmless.
 */
enum mroce_cc_verdict mroce_cc_trial_round(struct mroce_cc_trials *trials,
					   struct metaroce_cc_triples round,
					   struct mroce_cc_sample seen, double harmless);

#endif
