/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/loss.h"

#include <math.h>

#include "util/base.h"

/* An epoch lasts whole rounds, and has at least so many packets. */
#define EPOCH_PACKETS 32
/* A loss shows up to so many round trips after its packet was sent. */
#define LAG 2

/* The target for a window of one packet. Larger ones have a lower one, so that shares converge. */
#define TARGET 0.036
#define TARGET_SLOPE 0.04
/* The link's own loss is known only roughly, and the limit needs room to rise above it. */
#define OWN_MARGIN 1.35
#define OWN_ROOM 0.015
/* Loss that is held at its target must not look like a storm, or it would never be tried again. */
#define TARGET_MOST (MROCE_CC_OWN_MOST - 0.03)
/* A short transfer should not pay for a trial, so this much is taken on trust for some epochs. */
#define FIRST_TARGET 0.15F
#define FIRST_EPOCHS 24

/* A cut leaves at least so much. Below SLIGHT_CUT, packets sent before it no longer count. */
#define LEAST_RATIO 0.25
#define SLIGHT_CUT 0.9
/* Each epoch of credit makes a step larger by this factor, up to this part in a round trip. */
#define GROWTH 1.3
#define LARGEST_STEP 0.2
/* The most credit, in epochs. As much debt brings the first trial. */
#define CREDIT_MOST 12.0F
/* Chance must not set a limit: the loss must be so many standard deviations above its target. */
#define SIGNIFICANT 4

/* A trial sends this part of what was delivered just before it. */
#define TRIAL_RATE 0.9
/* A verdict stands for so many epochs, and four times as long with each repeat. */
#define VERDICT_EPOCHS 128

void mroce_cc_loss_init(struct mroce_cc_loss *loss, double first_window)
{
	*loss = (struct mroce_cc_loss){.limit = INFINITY,
				       .target = FIRST_TARGET,
				       .blind = (float)first_window,
				       .verdict_left = FIRST_EPOCHS};
}

/* The loss that any link may have. */
static double harmless(double window)
{
	return TARGET * pow(MROCE_CLAMP(window, 1, 100), -TARGET_SLOPE);
}

static double target(const struct mroce_cc_loss *loss, double window)
{
	return loss->target > 0 ? loss->target : harmless(window);
}

static float target_above(double own)
{
	return (float)fmin(OWN_MARGIN * own + OWN_ROOM, TARGET_MOST);
}

static double loss_rate(const struct mroce_cc_loss *loss)
{
	return fmax(loss->epoch.lost, 0) / loss->epoch.sent;
}

/* In packets a round trip. Lost packets and the application may keep it far below the window. */
static double delivery(const struct mroce_cc_loss *loss, double window)
{
	return fmin((loss->epoch.sent - loss->epoch.lost) / loss->epoch.trips, window);
}

/* Each verdict of congestion asks for more before the next trial. */
static float debt_most(const struct mroce_cc_loss *loss)
{
	return CREDIT_MOST * (float)MROCE_CLAMP(loss->trials.doubts + 1, 1, MROCE_CC_REPEATS_MOST);
}

/* room is what the loss leaves of the target. A large window learns late, and takes less of it. */
static void raise_limit(struct mroce_cc_loss *loss, double window, double room)
{
	double step = room * fmax(EPOCH_PACKETS / loss->epoch.sent, 0.25);

	loss->credit = fminf(loss->credit + (float)fmin(room / harmless(window), 1), CREDIT_MOST);
	step *= pow(GROWTH, fmax(loss->credit - 2, 0));
	loss->limit *= (float)(1 + fmin(step, fmin(LARGEST_STEP * loss->epoch.trips, 1)));
	if (loss->limit > MROCE_CC_LIMIT_REACH * window)
		loss->limit = INFINITY;
}

/*
 * No link loses so much for long. It is a fault, or the start of a crowd, and may end at any
 * moment. What loss remains then gets no trust, and is soon tried.
 */
static void follow_storm(struct mroce_cc_loss *loss)
{
	loss->credit = CREDIT_MOST;
	loss->verdict_left = MROCE_CLAMP(loss->verdict_left, FIRST_EPOCHS / 3.0F, FIRST_EPOCHS);
	if (!mroce_cc_loss_is_own(loss))
		loss->target = 0;
}

/* Takes what was lost beyond the target. One epoch adds little debt, as it may be an overshoot. */
static void lower_limit(struct mroce_cc_loss *loss, double window, double excess)
{
	double ratio = 1 - excess / (1 - target(loss, window));
	/* Marks or delay may have cut the window since, and that must not count twice. */
	double sent = fmax(fminf(loss->epoch.sent / loss->epoch.trips, loss->limit), window);
	float debt = (float)fmin(excess / harmless(window), 2);

	loss->limit = (float)(fmax(fmin(ratio * sent, loss->limit), LEAST_RATIO * window));
	loss->credit = fmaxf(fminf(loss->credit, loss->credit / 2) - debt, -debt_most(loss));
	if (loss_rate(loss) > MROCE_CC_OWN_MOST)
		follow_storm(loss);
}

/* Without a limit, the debt counts standard deviations. A new limit starts at the delivery. */
static void seek_limit(struct mroce_cc_loss *loss, double window, double excess)
{
	double aim = target(loss, window);

	loss->credit = fminf(loss->credit, 0) - (float)(excess * sqrt(loss->epoch.sent / aim));
	if (loss->credit > -SIGNIFICANT)
		return;
	loss->credit = 0;
	loss->limit = (float)(delivery(loss, window) / (1 - aim));
	lower_limit(loss, window, excess);
}

static bool needs_trial(const struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			double window)
{
	/* Without a backlog no triples would form. */
	if ((!signals->window_limited && signals->backlog < METAROCE_CC_TRIPLE) ||
	    loss_rate(loss) > MROCE_CC_OWN_MOST)
		return false;
	return (loss->verdict_left <= 0 && loss_rate(loss) > harmless(window)) ||
	       loss->credit <= -debt_most(loss);
}

/* This and the next return whether the sending has changed. */
static bool follow_epoch(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			 double window)
{
	double excess;

	/* If the sending pauses, the losses of a whole round still come. */
	loss->epoch.sent = fmaxf(loss->epoch.sent, 0.8F * loss->last_sent);
	loss->last_sent = loss->epoch.sent;
	excess = loss_rate(loss) - target(loss, window);
	if (excess <= 0)
		raise_limit(loss, window, -excess);
	else
		(isinf(loss->limit) ? seek_limit : lower_limit)(loss, window, excess);
	/* A large round counts for several epochs, but a verdict must outlast its trial. */
	loss->verdict_left -= fminf(loss->epoch.sent / EPOCH_PACKETS, 4);
	if (!needs_trial(loss, signals, window))
		return loss->limit < SLIGHT_CUT * window;
	loss->trial_rate = (float)fmax(
		TRIAL_RATE * delivery(loss, window) * MROCE_S / (double)signals->srtt, 1);
	return true;
}

static bool follow_trial(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			 double window)
{
	struct mroce_cc_trials *trials = &loss->trials;
	enum mroce_cc_verdict verdict =
		mroce_cc_trial_round(trials, signals->triples, loss->epoch, harmless(window));
	double delivered = loss->trial_rate / TRIAL_RATE * (double)signals->srtt / MROCE_S;
	bool own = verdict == MROCE_CC_LINKS_OWN;

	if (verdict == MROCE_CC_UNDECIDED)
		return false;
	loss->target = verdict == MROCE_CC_CONGESTION ? 0 : target_above(loss_rate(loss));
	/* What that loss has taken must soon come back. */
	loss->credit = own ? CREDIT_MOST / 3 : 0;
	if (!own && isfinite(loss->limit))
		loss->limit = (float)fmin(delivered, window);
	loss->verdict_left =
		ldexpf(VERDICT_EPOCHS, 2 * MROCE_MAX(trials->proofs + trials->doubts - 1, 0));
	loss->trial_rate = 0;
	return true;
}

/* The round's length in round trips, less any pause that the pacer does not explain. */
static double busy_trips(const struct metaroce_cc_signals *signals, double window)
{
	double trips = (double)(signals->now - signals->last_evaluation) / (double)signals->srtt;

	return fmin(trips, 2 / fmin(window, 1));
}

/* A timer cannot tell a lost packet from a lost ACK, and a faulty link takes as many of each. */
static double lost_data(const struct metaroce_cc_signals *signals)
{
	return signals->lost - signals->unanswered / 2.0 - signals->counts.spurious;
}

double mroce_cc_loss_round(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window, bool excused)
{
	bool on_trial = mroce_cc_loss_on_trial(loss);
	double lost = excused && !on_trial ? 0 : fmax(lost_data(signals), -loss->epoch.lost);

	window = fmin(window, loss->limit);
	if (loss->blind > 0) {
		loss->blind -= (float)(signals->counts.delivered + signals->lost);
		return window;
	}
	if (signals->last_evaluation < controls->losses_from + LAG * signals->srtt)
		return window;
	loss->epoch.trips += (float)busy_trips(signals, window);
	loss->epoch.sent += (float)(signals->counts.delivered + lost);
	loss->epoch.lost += (float)lost;
	if (loss->epoch.sent < EPOCH_PACKETS)
		return window;
	if ((on_trial ? follow_trial : follow_epoch)(loss, signals, window)) {
		controls->losses_from = signals->now;
		loss->last_sent = 0;
	} else if (on_trial) {
		return window;
	}
	loss->epoch = (struct mroce_cc_sample){0};
	return fmin(window, loss->limit);
}
