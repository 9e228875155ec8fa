/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default algorithm's answer to loss that a shorter queue cannot end: that of a policer, or of
 * a small buffer. It keeps a limit on the window, and moves it so as to hold the loss at a small
 * target. Loss that lasts comes to a trial, which may raise the target above it.
 */
#ifndef MROCE_CC_LOSS_H
#define MROCE_CC_LOSS_H

#include "engine/cc/trial.h"

/* A limit within this factor of the window holds it. One that rises further is lifted. */
#define MROCE_CC_LIMIT_REACH 1.5

struct mroce_cc_loss {
	/* On the window, or infinite. */
	float limit;
	/* About how many epochs the loss has been below its target; above it, if negative. */
	float credit;
	/* The target for the loss rate, by trust or from a trial; 0 if the link's own is unknown.
	 */
	float target;
	/* What is left of the first window. It went blind, so its fate is no guide to a limit. */
	float blind;
	/* Loss is judged an epoch at a time. A trial is one long epoch. */
	struct mroce_cc_sample epoch;
	/* The packets of the last epoch; 0 if the sending has changed since. */
	float last_sent;
	/* In a trial the packets to send in a second, and else 0. */
	float trial_rate;
	/* Epochs until loss comes to trial again. */
	float verdict_left;
	struct mroce_cc_trials trials;
};

void mroce_cc_loss_init(struct mroce_cc_loss *loss, double first_window);
/* Takes every round; if excused, its losses are not counted. Returns the window, perhaps cut. */
double mroce_cc_loss_round(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window, bool excused);

static inline bool mroce_cc_loss_is_own(const struct mroce_cc_loss *loss)
{
	return loss->trials.proofs;
}

static inline bool mroce_cc_loss_on_trial(const struct mroce_cc_loss *loss)
{
	return loss->trial_rate > 0;
}

#endif
