/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default algorithm. Each QP aims to keep the same small amount of data waiting in the
 * network, which it knows by Little's law from its rate and its queueing delay. Equal amounts in
 * one queue are equal shares of it, at any RTT.
 *
 * Marks, and losses that go away when the queue shrinks, scale that amount down. Losses that
 * persist at half the delay are the link's own, and are learnt as a background to ignore.
 */
#include <math.h>

#include "cc/algorithms.h"
#include "util/base.h"

#define GAIN 0.5
#define DEEPEST_CUT 0.7
#define SCALE_MIN (1.0 / 256)
#define WINDOW_MIN (1.0 / 32)
/* Loss is judged over so many packets, or as soon as there are so many losses. */
#define EPOCH_PACKETS 256
#define EPOCH_LOSSES 16
#define LOSS_TOLERATED 0.01
/* Past this, the cause no longer matters. */
#define LOSS_LIMIT 0.4
/* With a longer RTT, a window sent at once would overflow a switch. */
#define PACED_RTT (2 * MROCE_MS)

struct state {
	/* Below one packet, it is kept by pacing. */
	double window;
	double scale;
	double background_loss;
	double peak_delay;
	double epoch_delay;
	uint32_t epoch_packets;
	uint32_t epoch_losses;
	uint32_t idle_rounds;
};

_Static_assert(sizeof(struct state) <= METAROCE_CC_STATE_SIZE, "the state must fit");

static void start(void *memory, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	struct state *state = memory;

	(void)signals;
	state->window = controls->qwnd;
	state->scale = 1;
	state->idle_rounds = 8;
	controls->epsilon = 0;
	controls->beta = 0;
	controls->lambda = 0;
}

static void judge_epoch(struct state *state)
{
	double loss = (double)state->epoch_losses / (state->epoch_packets + state->epoch_losses);
	double delay = state->epoch_delay / MROCE_MAX(state->epoch_packets, 1);
	double excess;

	state->peak_delay = fmax(delay, state->peak_delay * 0.98);
	if (delay < state->peak_delay / 2)
		state->background_loss += (loss - state->background_loss) / 4;
	else if (loss < state->background_loss)
		state->background_loss += (loss - state->background_loss) / 16;
	excess = fmax(loss - 1.5 * state->background_loss - LOSS_TOLERATED, loss - LOSS_LIMIT);
	if (excess > 0) {
		state->scale *= fmax(1 - 4 * excess, DEEPEST_CUT);
		state->window *= fmax(1 - excess, DEEPEST_CUT);
		state->idle_rounds = 0;
	} else {
		state->scale = state->scale * 1.05 + 0.005;
	}
	state->epoch_packets = 0;
	state->epoch_losses = 0;
	state->epoch_delay = 0;
}

static void follow_loss(struct state *state, const struct metaroce_cc_counts *counts, double delay)
{
	state->epoch_packets += counts->delivered;
	state->epoch_delay += delay * counts->delivered;
	state->epoch_losses += counts->retransmitted;
	state->epoch_losses -= MROCE_MIN(counts->spurious, state->epoch_losses);
	if (state->epoch_packets >= EPOCH_PACKETS || state->epoch_losses >= EPOCH_LOSSES)
		judge_epoch(state);
}

static void follow_delay(struct state *state, const struct metaroce_cc_signals *signals,
			 double delay)
{
	double rate = signals->counts.delivered / (double)(signals->now - signals->last_evaluation);
	double free_delay = fmax((double)signals->target_delay, (double)signals->min_rtt / 16);
	double queue = (double)signals->target_queue * signals->port_count / signals->mtu;
	double allowed = state->scale * (queue + rate * free_delay);
	double marks = fmin((double)signals->counts.marked / signals->counts.delivered, 1);
	double queued = rate * delay;
	double step = GAIN * (allowed - queued);

	state->idle_rounds = queued < allowed / 4 && marks == 0 ? state->idle_rounds + 1 : 0;
	/* The longer the queues stay empty, the bolder the step. */
	if (state->idle_rounds > 2)
		step = fmax(step, state->window * fmin(state->idle_rounds / 8.0, 1));
	if (step > 0 && !signals->window_limited)
		step = 0;
	step = fmin(step * (step > 0 ? 1 - marks : 1), state->window);
	state->window = fmax(state->window + step, state->window * DEEPEST_CUT) * (1 - marks / 4);
	state->scale = marks > 0 ? state->scale * (1 - marks / 4) : state->scale * 1.02;
}

static void evaluate(void *memory, const struct metaroce_cc_signals *signals,
		     struct metaroce_cc_controls *controls)
{
	struct state *state = memory;
	double delay = fmax((double)signals->round_mean_rtt - (double)signals->min_rtt, 0);
	double bytes_per_second;

	if (state->window >= 1 || controls->qwnd > 1)
		state->window = fmin(controls->qwnd, signals->qwnd_max);
	if (signals->counts.delivered) {
		follow_delay(state, signals, delay);
		follow_loss(state, &signals->counts, delay);
	} else if (signals->counts.timeouts) {
		state->window = fmax(state->window * DEEPEST_CUT, fmin(state->window, 1));
	}
	state->scale = fmin(fmax(state->scale, SCALE_MIN), 1);
	state->window = fmax(state->window, WINDOW_MIN);
	controls->qwnd = state->window;
	bytes_per_second = state->window * signals->mtu * MROCE_S / (double)signals->srtt;
	if (state->window < 1)
		controls->rate_limit = (uint64_t)bytes_per_second + 1;
	else
		controls->rate_limit =
			signals->min_rtt > PACED_RTT ? (uint64_t)(1.5 * bytes_per_second) : 0;
}

const struct metaroce_cc_ops mroce_cc_queue = {
	.version = METAROCE_CC_VERSION, .name = "queue", .start = start, .evaluate = evaluate};
