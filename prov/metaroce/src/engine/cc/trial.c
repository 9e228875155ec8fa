/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/trial.h"

#include <math.h>

#include "util/base.h"

/* Only so many packets and round trips prove a loss the link's own. A trial has four times that. */
#define PROOF_PACKETS 768
#define PROOF_TRIPS 8
#define LONGEST 4
/* Bounds on the bias, between which the trial goes on. */
#define UNBIASED 0.8
#define BIASED 3.0
/* Loss just below the harmless rate would leave a limit no room to rise, so it is judged too. */
#define SURELY 0.8

/*
 * By how many standard deviations the second packet fares worse than the first. To lose both more
 * often than by chance speaks for congestion too. But some links lose in bursts, so that counts for
 * no more than the second's own losses, and not at all against loss that outlasts every verdict.
 */
static double bias(const struct mroce_cc_trials *trials, double rate)
{
	const struct metaroce_cc_triples *lost = &trials->triples;
	double singles = (double)lost->first + lost->second;
	double both_by_chance = singles / 2 * rate / (1 - rate);
	double excess = MROCE_CLAMP(lost->both - both_by_chance, 0, lost->second);

	if (trials->doubts == MROCE_CC_REPEATS_MOST)
		excess = 0;
	return (lost->second + excess - lost->first) / sqrt(singles + both_by_chance + 1);
}

/* Random loss shows in two packets of three. A small buffer may take only the third. */
static bool is_telling(const struct metaroce_cc_triples *triples, double lost)
{
	return 6.0 * (triples->first + triples->second + triples->both) >= lost;
}

static enum mroce_cc_verdict judge(const struct mroce_cc_trials *trials,
				   struct mroce_cc_sample seen, double harmless)
{
	double lost = fmax(seen.lost, 0);
	double proof = fminf(seen.sent / PROOF_PACKETS, seen.trips / PROOF_TRIPS);
	double rate = lost / fmax(seen.sent, 1);
	double deviations = bias(trials, fmin(rate, MROCE_CC_OWN_MOST));

	if (proof >= 0.5 && lost + 2 * sqrt(lost + 1) < SURELY * harmless * seen.sent)
		return MROCE_CC_LOSS_GONE;
	if (deviations > BIASED || lost - 2 * sqrt(lost) > MROCE_CC_OWN_MOST * seen.sent)
		return MROCE_CC_CONGESTION;
	/* The longer the bias has failed to grow, the more of it may be chance. */
	if (proof >= 1 && deviations < UNBIASED * sqrt(proof) && is_telling(&trials->triples, lost))
		return MROCE_CC_LINKS_OWN;
	return proof >= LONGEST ? MROCE_CC_CONGESTION : MROCE_CC_UNDECIDED;
}

static uint8_t repeat(uint8_t count)
{
	return MROCE_MIN(count + 1, MROCE_CC_REPEATS_MOST);
}

enum mroce_cc_verdict mroce_cc_trial_round(struct mroce_cc_trials *trials,
					   struct metaroce_cc_triples round,
					   struct mroce_cc_sample seen, double harmless)
{
	struct metaroce_cc_triples *triples = &trials->triples;
	enum mroce_cc_verdict verdict;

	triples->first += round.first;
	triples->second += round.second;
	triples->both += round.both;
	verdict = judge(trials, seen, harmless);
	if (verdict == MROCE_CC_UNDECIDED)
		return verdict;
	*triples = (struct metaroce_cc_triples){triples->first / 2, triples->second / 2,
						triples->both / 2};
	trials->proofs = verdict == MROCE_CC_LINKS_OWN ? repeat(trials->proofs) : 0;
	if (verdict != MROCE_CC_LOSS_GONE)
		trials->doubts = verdict == MROCE_CC_CONGESTION ? repeat(trials->doubts) : 0;
	return verdict;
}
