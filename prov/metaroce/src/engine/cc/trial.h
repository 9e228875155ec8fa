/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Whether loss is the link's own. One sender among many cannot tell by sending less, as the others
 * take what it leaves. But a full queue or a policer is harder on a packet that follows another at
 * once, and a faulty link is not. So for a while the QP sends less, in triples, and sees which of
 * their packets are lost.
 */
#ifndef MROCE_CC_TRIAL_H
#define MROCE_CC_TRIAL_H

#include <metaroce/cc.h>

/* So much loss may always be the link's own, and never more than that. */
#define MROCE_CC_OWN_LEAST 0.025F
#define MROCE_CC_OWN_MOST 0.42F
/* Where more is lost, a queue and a link look much alike. */
#define MROCE_CC_HEAVY_LOSS 0.25F
/* Of the rate before it. Gaps must part the triples, even where the host's port is the limit. */
#define MROCE_CC_TRIAL_RATE 0.7F
/* Smaller windows have no room for a triple, and are tried only as a last resort. */
#define MROCE_CC_TRIAL_WINDOW 4

/* Transmissions whose fate is known, and the lost ones among them. */
struct mroce_cc_sample {
	float sent;
	float lost;
};

enum mroce_cc_verdict {
	MROCE_CC_UNDECIDED,
	MROCE_CC_CONGESTION,
	MROCE_CC_LINKS_OWN
};

struct mroce_cc_trial {
	/* The packets to send in a round trip; 0 while there is no trial. */
	float window;
	/* Grows if the loss is congestion, and falls if it is not. */
	float evidence;
	/* The packets delivered since the last loss. */
	uint16_t clean;
	/* Some triple has lost a packet. */
	bool has_evidence;
};

/* The loss rate is very likely below this. */
float mroce_cc_upper_bound(struct mroce_cc_sample sample);

/* sending is what the QP has sent in a round trip. */
void mroce_cc_trial_begin(struct mroce_cc_trial *trial, float sending);

/*
 * Takes a round, all that the trial has seen, and the loss rate before it. outlasted says
 * that this loss has outlasted a fall of the window.
 */
enum mroce_cc_verdict mroce_cc_trial_weigh(struct mroce_cc_trial *trial,
					   const struct metaroce_cc_signals *signals,
					   struct mroce_cc_sample seen, float rate_before,
					   bool outlasted);

#endif
