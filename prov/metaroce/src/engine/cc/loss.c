/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/loss.h"

#include <math.h>

#include "util/base.h"

#define EPOCH_PACKETS 256
/* A loss shows up to so many round trips after the packets that were sent with it. */
#define LAG 3

/* A short transfer should not pay for a trial, so at first this much loss is taken on trust. */
#define OWN_FIRST 0.3F
#define FIRST_EPOCHS 4
/* A rate that has proved the link's is granted generously, as later epochs can only lower it. */
#define MARGIN 1.6F
/* It is tried again after so many epochs, and then less often. */
#define PROOF_EPOCHS 8
#define PROOFS_MAX 4
/* Loss comes to trial once it has outlasted such a fall; if that is a last resort, a deep one. */
#define FALL 2
#define DEEP_FALL 16
/* A cut for more loss than this ends an overshoot, and is no part of a fall. */
#define OVERSHOOT 0.66F
/* Paths may be dying, and are found only by sending: so many target delays leave it a packet. */
#define PATIENCE 64
/* Smaller windows are too coarse to tell what is in use. */
#define SMALL_WINDOW 12
/* A cut starts from what was sent in a round trip, but from at least this part of the window. */
#define USED_LEAST 0.3
/* The last losses of an overshoot may make up a whole epoch, so no cut leaves less than this. */
#define DEEPEST_CUT 0.18

/* Each row of cuts divides the pace, and each good epoch raises it. */
#define PACE_MAX 4096
#define PACE_CUT 32
#define PACE_GAIN 0.2
/* Cuts for the link's own loss leave at least this. */
#define PACE_PROVED 256

void mroce_cc_loss_init(struct mroce_cc_loss *loss)
{
	*loss = (struct mroce_cc_loss){.limit = INFINITY,
				       .pace = PACE_MAX,
				       .own = OWN_FIRST,
				       .verdict_left = FIRST_EPOCHS};
}

/* A step is 3% of a window of one packet, and less of a larger one, so that shares converge. */
void mroce_cc_loss_relax(struct mroce_cc_loss *loss, uint32_t delivered, double window)
{
	double epochs = fmin((double)delivered / EPOCH_PACKETS, 1);
	double step = window / (24 + 12 * sqrt(window));

	if (!loss->window_before && !mroce_cc_loss_on_trial(loss))
		loss->limit += (float)(epochs * (loss->pace + 1) * step);
}

/*
 * The packets that the epoch sent in a round trip. That may be far less than the window: lost
 * packets fill it until they are found, timers wait, and the application may not fill it.
 */
static float sending(const struct mroce_cc_loss *loss)
{
	return loss->epoch.sent / loss->trips;
}

static float rate_of(struct mroce_cc_sample sample)
{
	return sample.lost / sample.sent;
}

/* The most losses in the epoch that the link and chance explain. */
static double tolerated(const struct mroce_cc_loss *loss, double window)
{
	struct mroce_cc_sample seen = {loss->since_cut.sent - LAG * (float)window,
				       loss->since_cut.lost};
	double own = fminf(loss->own, mroce_cc_upper_bound(seen));
	double expected = loss->epoch.sent * (1.3 * own + 0.002);

	return expected + 1.5 * sqrt(expected);
}

/* An epoch ends early once it is clear that the loss is too high, or that a cut has ended it. */
static bool epoch_is_over(const struct mroce_cc_loss *loss, double most)
{
	const struct mroce_cc_sample *epoch = &loss->epoch;
	bool gone = epoch->lost + 2 <= epoch->sent * loss->rate_before / 2;

	return epoch->sent >= EPOCH_PACKETS || epoch->lost >= 1.5 * most + 4 ||
	       (gone && loss->window_before);
}

static void pass(struct mroce_cc_loss *loss, double most)
{
	const struct mroce_cc_sample *epoch = &loss->epoch;

	/* What is gone altogether was a passing fault, or a crowd's start. */
	if (!epoch->lost)
		loss->limit = fmaxf(loss->limit, loss->window_before / 4);
	loss->window_before = 0;
	loss->pace += (float)(1 + PACE_GAIN * loss->pace * (1 - epoch->lost / most));
	loss->pace = fminf(loss->pace, PACE_MAX);
	loss->epoch = (struct mroce_cc_sample){0};
	loss->trips = 0;
}

/* Taking away what was not in use would change nothing. */
static double window_in_use(double sent, double window)
{
	double used = fmax(sent, USED_LEAST * window);

	return fmin(fmax(used, SMALL_WINDOW), window);
}

static bool is_believed(const struct mroce_cc_loss *loss)
{
	return loss->proofs || loss->own > MROCE_CC_OWN_LEAST;
}

static void disbelieve(struct mroce_cc_loss *loss)
{
	loss->own = MROCE_CC_OWN_LEAST;
	loss->proofs = 0;
}

/* Leaves so much of the window in use, as far as the limits on a cut allow. */
static double cut(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
		  double window, double wanted)
{
	double least = DEEPEST_CUT * window;

	if (!loss->window_before) {
		loss->window_before = (float)window;
		loss->duration = 0;
		loss->pace /= PACE_CUT;
	}
	if (loss->duration < (float)(PATIENCE * signals->target_delay))
		least = fmax(least, fmin(window, 1));
	loss->limit = (float)fmax(wanted, least);
	return loss->limit;
}

/* Takes the excess of the loss, and a little more. */
static double cut_excess(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			 double window)
{
	float rate = rate_of(loss->epoch);
	float own;

	if (!loss->verdict_left)
		disbelieve(loss);
	/* Each row of cuts halves what is only taken on trust. */
	if (!loss->proofs && !loss->window_before)
		loss->own = fmaxf(loss->own / 2, MROCE_CC_OWN_LEAST);
	own = loss->proofs ? loss->own / MARGIN : 0;
	if (rate < OVERSHOOT)
		loss->peak = fmaxf(loss->peak, (float)window);
	loss->rate_before = rate;
	return cut(loss, signals, window,
		   window_in_use(sending(loss), window) *
			   MROCE_CLAMP(0.95 - rate + own, 0.25, 0.9));
}

static bool needs_trial(const struct mroce_cc_loss *loss, double window, bool too_high)
{
	float rate = rate_of(loss->epoch);
	bool heavy = too_high && rate > MROCE_CC_HEAVY_LOSS;
	bool last_resort = heavy || loss->peak < MROCE_CC_TRIAL_WINDOW;
	bool suspect = is_believed(loss) ? too_high || rate > 2 * MROCE_CC_OWN_LEAST
					 : too_high && window >= MROCE_CC_TRIAL_WINDOW;

	if (suspect && !heavy && !loss->verdict_left)
		return true;
	return too_high && rate < OVERSHOOT &&
	       window * (last_resort ? DEEP_FALL : FALL) < loss->peak;
}

static void begin_trial(struct mroce_cc_loss *loss, double window, bool too_high)
{
	float rate = rate_of(loss->epoch);

	loss->outlasted = (loss->verdict_left && !is_believed(loss)) ||
			  (too_high && rate > MROCE_CC_HEAVY_LOSS);
	loss->rate_before = fmaxf(rate, rate_of(loss->since_cut));
	/* The application's pauses may be part of the epoch. */
	mroce_cc_trial_begin(&loss->trial,
			     fminf(fmaxf(sending(loss), MROCE_CC_TRIAL_WINDOW), (float)window));
}

/* Returns the window, with the last of its fall undone. */
static double believe(struct mroce_cc_loss *loss, double window)
{
	loss->own =
		MROCE_CLAMP(MARGIN * rate_of(loss->epoch), MROCE_CC_OWN_LEAST, MROCE_CC_OWN_MOST);
	loss->verdict_left = (uint8_t)(PROOF_EPOCHS << loss->proofs);
	loss->proofs = MROCE_MIN(loss->proofs + 1, PROOFS_MAX);
	window = MROCE_CLAMP(loss->peak, window, FALL * window);
	loss->limit = fmaxf(loss->limit, (float)window);
	loss->pace = fmaxf(loss->pace, PACE_PROVED);
	loss->window_before = 0;
	loss->peak = 0;
	return window;
}

/* The trial's lower rate stays. A verdict that overturns a proof is checked at the next loss. */
static double blame(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
		    double window)
{
	float sent = loss->trial.window / MROCE_CC_TRIAL_RATE;

	loss->verdict_left = !loss->proofs;
	loss->peak = 0;
	disbelieve(loss);
	return cut(loss, signals, window, window_in_use(sent, window) * MROCE_CC_TRIAL_RATE);
}

/* The sending has changed, so the losses so far say nothing about it. */
static void start_anew(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
		       struct metaroce_cc_controls *controls)
{
	controls->losses_from = signals->now;
	loss->epoch = loss->since_cut = (struct mroce_cc_sample){0};
	loss->trips = 0;
}

/* This and the next return the window. */
static double follow_trial(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window)
{
	enum mroce_cc_verdict verdict = mroce_cc_trial_weigh(&loss->trial, signals, loss->epoch,
							     loss->rate_before, loss->outlasted);

	if (verdict == MROCE_CC_UNDECIDED)
		return window;
	window = verdict == MROCE_CC_LINKS_OWN ? believe(loss, window)
					       : blame(loss, signals, window);
	loss->trial.window = 0;
	start_anew(loss, signals, controls);
	return window;
}

static double follow_epoch(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window)
{
	bool too_high;
	double most;

	/* A window that loss keeps small is likely one of a crowd, and gets no trust. */
	if (!loss->proofs && is_believed(loss) &&
	    (loss->epoch.sent >= EPOCH_PACKETS ? window : loss->limit) < SMALL_WINDOW) {
		disbelieve(loss);
		loss->verdict_left = 0;
	}
	most = tolerated(loss, window);
	too_high = loss->epoch.lost > most;
	if (!epoch_is_over(loss, most))
		return window;
	loss->since_cut.sent += loss->epoch.sent;
	loss->since_cut.lost += loss->epoch.lost;
	loss->verdict_left -= loss->verdict_left && is_believed(loss);
	/* Without a backlog no triples would form. */
	if ((signals->window_limited || signals->backlog >= METAROCE_CC_TRIPLE) &&
	    needs_trial(loss, window, too_high)) {
		begin_trial(loss, window, too_high);
	} else if (too_high) {
		window = cut_excess(loss, signals, window);
	} else {
		pass(loss, most);
		return window;
	}
	start_anew(loss, signals, controls);
	return window;
}

/* The round's length in round trips, less any pause that no timer and no pacer explains. */
static double busy_trips(const struct metaroce_cc_signals *signals, double window)
{
	double trips = (double)(signals->now - signals->last_evaluation) / (double)signals->srtt;

	return signals->counts.retransmitted ? trips : fmin(trips, 2 / fmin(window, 1));
}

double mroce_cc_loss_judge(struct mroce_cc_loss *loss, const struct metaroce_cc_signals *signals,
			   struct metaroce_cc_controls *controls, double window)
{
	double lost = fmax((double)signals->lost - signals->counts.spurious, -loss->epoch.lost);

	loss->duration += (float)(signals->now - signals->last_evaluation);
	/* The losses of the smaller window have yet to show. */
	if (signals->last_evaluation < controls->losses_from + (LAG - 1) * signals->srtt)
		return window;
	loss->trips += (float)busy_trips(signals, window);
	loss->epoch.sent += (float)(signals->counts.delivered + lost);
	loss->epoch.lost += (float)lost;
	return (mroce_cc_loss_on_trial(loss) ? follow_trial : follow_epoch)(loss, signals, controls,
									    window);
}
