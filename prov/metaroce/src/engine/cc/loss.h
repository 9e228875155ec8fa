/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default algorithm's answer to loss that a shorter queue cannot end: that of a policer, or of
 * a small buffer. Such loss puts a limit on the window, which then rises ever faster until the loss
 * returns. Loss is the link's own, and ignored, only while a trial has lately shown that.
 */
#ifndef MROCE_CC_LOSS_H
#define MROCE_CC_LOSS_H

#include "engine/cc/trial.h"

struct mroce_cc_loss {
	/* On the window; infinite until the first cut. */
	float limit;
	/* How many steps the limit rises in an epoch. */
	float pace;
	/* The highest loss rate that may be the link's own. */
	float own;
	/* Loss is judged an epoch at a time, against the epochs since the last cut. A trial is one
	 * epoch. */
	struct mroce_cc_sample epoch;
	struct mroce_cc_sample since_cut;
	/* How many round trips the epoch has lasted. */
	float trips;
	/* During a row of cuts, and else 0: the window before it. */
	float window_before;
	/* How long the row has lasted. */
	float duration;
	/* The loss rate that caused the last cut, or the trial. */
	float rate_before;
	/* The largest window that was cut since the last trial. */
	float peak;
	struct mroce_cc_trial trial;
	/* The trial is for loss that has outlasted a fall from that peak. */
	bool outlasted;
	/* How many trials in a row have found the loss to be the link's own. */
	uint8_t proofs;
	/* Epochs until that is tried again. Any other verdict stands as long as this is not 0. */
	uint8_t verdict_left;
};

void mroce_cc_loss_init(struct mroce_cc_loss *loss);
/* Takes every round, and raises the limit. */
void mroce_cc_loss_relax(struct mroce_cc_loss *loss, uint32_t delivered, double window);
/* Takes a round whose loss is not left to the queue. Returns the window, perhaps cut. */
double mroce_cc_loss_judge(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window);

static inline bool mroce_cc_loss_is_own(const struct mroce_cc_loss *loss)
{
	return loss->proofs;
}

static inline bool mroce_cc_loss_on_trial(const struct mroce_cc_loss *loss)
{
	return loss->trial.window > 0;
}

#endif
