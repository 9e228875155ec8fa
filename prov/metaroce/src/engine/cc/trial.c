/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/trial.h"

#include <math.h>

#include "util/base.h"

/*
 * A sequential test. Random loss takes the first packet as often as the second, so the evidence
 * drifts down, and reaches the upper bound first in a few trials of a hundred.
 */
#define FIRST_LOST (-4)
#define SECOND_LOST 2
#define CONGESTION 32
#define LINKS_OWN (-40)
/* A trial ends after so many losses, or sooner if the loss is slight. */
#define LOSSES_MAX 400
/* The loss then passes for the link's, unless the evidence is above this. */
#define LEANING 4
/* So many packets must show that the loss is gone. */
#define SAMPLE_MIN 256
/* Triples that raise the loss by this factor have met a full queue. */
#define RISE 1.5F
/* Chance explains no pause in the loss in which so many packets were due. */
#define MISSING_LOSSES 12

float mroce_cc_upper_bound(struct mroce_cc_sample sample)
{
	return sample.sent > 0 ? (sample.lost + 2 * sqrtf(sample.lost + 1)) / sample.sent
			       : INFINITY;
}

void mroce_cc_trial_begin(struct mroce_cc_trial *trial, float sending)
{
	*trial = (struct mroce_cc_trial){.window = MROCE_CC_TRIAL_RATE * sending};
}

/*
 * Chance seldom takes both packets, so that counts for congestion, and the more the rarer it should
 * be. But some links lose whole bursts, which shows as loss that a smaller window does not end.
 */
static float both_lost(float rate, bool outlasted)
{
	if (outlasted && rate < MROCE_CC_HEAVY_LOSS)
		return -0.5F;
	return fminf(0.7F * (1 - rate) / rate, CONGESTION / 4.0F);
}

/* So little loss would take long to judge, and longer still with a small window. */
static bool is_slight(const struct mroce_cc_trial *trial, struct mroce_cc_sample seen)
{
	float bound = mroce_cc_upper_bound(seen);
	bool enough = trial->window < MROCE_CC_TRIAL_WINDOW || seen.sent >= 4 * SAMPLE_MIN;

	return seen.sent >= SAMPLE_MIN && bound < (enough ? 2 : 1) * MROCE_CC_OWN_LEAST;
}

enum mroce_cc_verdict mroce_cc_trial_weigh(struct mroce_cc_trial *trial,
					   const struct metaroce_cc_signals *signals,
					   struct mroce_cc_sample seen, float rate_before,
					   bool outlasted)
{
	const struct metaroce_cc_triples *triples = &signals->triples;
	float rate = fmaxf(seen.lost, 1) / fmaxf(seen.sent, 1);
	bool over =
		seen.lost >= LOSSES_MAX || (rate > MROCE_CC_OWN_LEAST && is_slight(trial, seen));
	bool may_lean = over && rate < MROCE_CC_HEAVY_LOSS && (trial->has_evidence || outlasted);

	trial->evidence += FIRST_LOST * (float)triples->first +
			   SECOND_LOST * (float)triples->second +
			   both_lost(rate, outlasted) * (float)triples->both;
	trial->has_evidence |= triples->first || triples->second || triples->both;
	trial->clean = signals->lost ? 0
				     : (uint16_t)MROCE_MIN(trial->clean + signals->counts.delivered,
							   UINT16_MAX);
	/* Either way the loss has changed, as it also does when a fault ends. */
	if (seen.lost - 2 * sqrtf(seen.lost) > RISE * rate_before * seen.sent ||
	    (float)trial->clean * rate > MISSING_LOSSES)
		return MROCE_CC_CONGESTION;
	if (trial->evidence <= (may_lean ? LEANING : LINKS_OWN) && rate < MROCE_CC_OWN_MOST)
		return MROCE_CC_LINKS_OWN;
	return over || trial->evidence >= CONGESTION || is_slight(trial, seen) ? MROCE_CC_CONGESTION
									       : MROCE_CC_UNDECIDED;
}
