/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Delay is a queue only if sending less reduces it. While a queue seems to stand, the default
 * algorithm therefore takes its data out of it now and then, and measures the paths' least RTT.
 * A queue delays neighbouring packets alike, so what varies between them is the paths' own too.
 */
#ifndef MROCE_CC_DRAIN_H
#define MROCE_CC_DRAIN_H

#include <metaroce/cc.h>

struct mroce_cc_drain {
	uint64_t began_at;
	/* The least RTT since the last drain, and in the period before. */
	uint32_t least[2];
	/* How much the RTT varies from one ACK to the next: jitter, and unequal paths. */
	float noise;
	/* The mean RTT of late, less the least. */
	float usual_delay;
	/* While rounds are left, so much of the window is used. */
	float fraction;
	uint8_t rounds;
	bool has_run;
};

void mroce_cc_drain_init(struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals);
/* The time that the round's packets spent in queues. The round must have an RTT sample. */
double mroce_cc_drain_delay(const struct mroce_cc_drain *drain,
			    const struct metaroce_cc_signals *signals);
/* Takes every round: begins a drain, or goes on with one. Its end may raise controls->min_rtt. */
void mroce_cc_drain_round(struct mroce_cc_drain *drain, const struct metaroce_cc_signals *signals,
			  struct metaroce_cc_controls *controls, double window);

#endif
