/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default algorithm; metaroce_cc(7) explains it. Each QP aims to keep the same small amount of
 * data waiting in the network, which it knows by Little's law from its rate and its queueing delay.
 * Equal amounts in one queue are equal shares of it, at any RTT.
 *
 * Marks, and losses that go away when the queue shrinks, each put a ceiling on that amount. Losses
 * that persist at half the delay are the link's own, and are learnt as a background to ignore.
 */
#include <math.h>

#include "engine/cc/algorithms.h"
#include "util/base.h"

#define GAIN 0.5
#define DEEPEST_CUT 0.7
#define WINDOW_MIN (1.0 / 64)
/* After so many rounds with no queue, the window doubles in each. */
#define DOUBLING_ROUNDS 7
/* Past so many senders to one receiver, they divide that many target queues among them. */
#define CROWD 3
/* So much of the RTT is free under any ceiling, or noise would keep a long path from filling. */
#define JITTER (1.0 / 64)
/* With a longer RTT, a window sent at once would overflow a switch. */
#define PACED_RTT (2 * MROCE_MS)
#define PACING_GAIN 1.5

/* Ceilings are in target queues. They rise by their square root, so unequal ones converge. */
#define CEILING_MIN (1.0 / 1024)
#define MARK_CUT 0.25
#define MARK_RISE 0.08
/* A round with fewer packets counts for less. */
#define MARK_SAMPLE 8.0
#define LOSS_CUT 6
#define LOSS_RISE 0.0008
#define CLEAN_RISE 0.03

/* Loss is judged over so many packets, or as soon as there are so many losses. */
#define EPOCH_PACKETS 256
#define EPOCH_LOSSES 16
#define LOSS_TOLERATED 0.005
/* Past this, the cause no longer matters. */
#define LOSS_LIMIT 0.4
/* No buffer overflows at a delay of so few packet times. */
#define EMPTY_PACKETS 4

#define DRAIN_PERIOD (400 * MROCE_MS)
#define DRAIN_ROUNDS 5
#define DRAIN_SOONEST 0.25
#define DRAIN_DEEPEST 0.25

struct state {
	/* Below one packet, it is kept by pacing. */
	double window;
	double mark_ceiling;
	double loss_ceiling;
	double background_loss;
	double usual_loss;
	double peak_delay;
	double usual_delay;
	double epoch_delay;
	double drain_window;
	double window_before_silence;
	uint64_t drained_at;
	uint32_t epoch_packets;
	uint32_t epoch_losses;
	uint32_t idle_rounds;
	uint32_t drain_rounds;
	/* Packets in flight beyond the window: after a large cut, mostly lost ones. */
	uint32_t debt;
};

_Static_assert(sizeof(struct state) <= METAROCE_CC_STATE_SIZE, "the state must fit");

/* What one round showed. Amounts are in packets. */
struct round {
	double delay;
	double free_delay;
	double marks;
	double weight;
	double queued;
	double target_queue;
	/* In target queues, with no ceiling. */
	double wanted;
	double allowed;
};

static void start(void *memory, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	*(struct state *)memory = (struct state){.window = controls->qwnd,
						 .mark_ceiling = INFINITY,
						 .loss_ceiling = INFINITY,
						 .drained_at = signals->now,
						 .idle_rounds = DOUBLING_ROUNDS};
	controls->epsilon = 0;
	controls->beta = 0;
	controls->lambda = 0;
}

static bool in_debt(const struct metaroce_cc_signals *signals, double window)
{
	return signals->in_flight > 2 * window + 1;
}

/* A window that the application leaves empty is not to blame for a peer that answers late. */
static bool in_use(const struct metaroce_cc_signals *signals, double window)
{
	return signals->window_limited || signals->in_flight >= window / 2;
}

static void measure(struct state *state, const struct metaroce_cc_signals *signals,
		    struct round *round)
{
	const struct metaroce_cc_counts *counts = &signals->counts;
	double senders =
		signals->target_gbps ? signals->link_mbps / (1000.0 * signals->target_gbps) : 1;
	double rate = counts->delivered / (double)(signals->now - signals->last_evaluation);

	if (state->window < 1 && signals->window_limited)
		rate = state->window / (double)signals->srtt;
	round->delay = fmax((double)signals->round_mean_rtt - (double)signals->min_rtt, 0);
	round->free_delay = fmax((double)signals->target_delay, (double)signals->min_rtt / 16);
	round->marks = fmin((double)counts->marked / counts->delivered, 1);
	round->weight = fmin(counts->delivered / MARK_SAMPLE, 1);
	round->queued = rate * round->delay;
	round->target_queue = (double)signals->target_queue * MROCE_MAX(signals->port_count, 1) /
			      signals->mtu / fmax(senders / CROWD, 1);
	round->wanted = 1 + rate * round->free_delay / round->target_queue;
	round->allowed = round->target_queue *
			 fmin(round->wanted, fmin(state->mark_ceiling, state->loss_ceiling));
	round->allowed += rate * (double)signals->min_rtt * JITTER;
}

/* A ceiling that is far above the queue comes down to it first. */
static double lower(double ceiling, const struct round *round, double factor)
{
	return fmax(fmin(ceiling, round->wanted) * factor, CEILING_MIN);
}

static void follow_marks(struct state *state, const struct round *round)
{
	if (round->marks > 0)
		state->mark_ceiling = lower(state->mark_ceiling, round,
					    1 - MARK_CUT * round->weight * round->marks);
	state->mark_ceiling += MARK_RISE * round->weight * sqrt(state->mark_ceiling);
}

static void judge_epoch(struct state *state, const struct metaroce_cc_signals *signals,
			const struct round *round)
{
	double loss = (double)state->epoch_losses / (state->epoch_packets + state->epoch_losses);
	double delay = state->epoch_delay / MROCE_MAX(state->epoch_packets, 1);
	double packet_time = 8.0 * MROCE_US * signals->mtu / MROCE_MAX(signals->link_mbps, 1);
	double expected;
	double excess;

	state->usual_loss += (loss - state->usual_loss) / 16;
	/* The peak must fade more slowly than a falling ceiling brings the delay down. */
	state->peak_delay = fmax(delay, state->peak_delay * (loss > LOSS_TOLERATED ? 0.999 : 0.98));
	if (delay < fmax(state->peak_delay / 2, EMPTY_PACKETS * packet_time))
		state->background_loss += (loss - state->background_loss) / 4;
	else if (state->usual_loss < state->background_loss)
		state->background_loss += (state->usual_loss - state->background_loss) / 16;
	expected = 1.5 * state->background_loss + sqrt(state->background_loss / EPOCH_PACKETS);
	excess = loss - fmin(expected + LOSS_TOLERATED, LOSS_LIMIT);
	if (excess > 0) {
		state->loss_ceiling =
			lower(state->loss_ceiling, round, fmax(1 - LOSS_CUT * excess, DEEPEST_CUT));
		state->window *= 1 - excess;
		state->idle_rounds = 0;
	} else {
		/* What was cut for a passing fault, or for the background, comes back soon. */
		state->loss_ceiling *=
			1 + (loss > 0 ? fmin(loss, state->background_loss) : CLEAN_RISE);
	}
	state->epoch_packets = 0;
	state->epoch_losses = 0;
	state->epoch_delay = 0;
}

static void follow_loss(struct state *state, const struct metaroce_cc_signals *signals,
			const struct round *round)
{
	const struct metaroce_cc_counts *counts = &signals->counts;
	uint32_t debt = (uint32_t)fmax(signals->in_flight - ceil(state->window), 0);
	/* Losses from before a cut are resent long after it, and must not cut again. */
	uint32_t repaid = state->debt - MROCE_MIN(debt, state->debt);

	state->debt = debt;
	state->epoch_packets += counts->delivered;
	state->epoch_delay += round->delay * counts->delivered;
	state->epoch_losses -= MROCE_MIN(counts->spurious + repaid, state->epoch_losses);
	if (state->epoch_packets >= EPOCH_PACKETS || state->epoch_losses >= EPOCH_LOSSES)
		judge_epoch(state, signals, round);
	state->loss_ceiling += LOSS_RISE * sqrt(state->loss_ceiling);
}

static void follow_delay(struct state *state, const struct metaroce_cc_signals *signals,
			 const struct round *round)
{
	/* Where the pacer rules, no ACK clock damps the loop, and news takes over a round. */
	double damping = in_debt(signals, state->window) ? 0.5 : 1;
	double fraction = fmin(state->window, 1);
	double gain = damping * fraction * fraction;
	double step = gain * GAIN * (round->allowed - round->queued);
	bool idle = round->queued < round->allowed / 4 && round->marks == 0;

	/* The longer the queues stay empty, the bolder the step. */
	state->idle_rounds = idle ? state->idle_rounds + 1 : 0;
	if (state->idle_rounds > 2)
		step = fmax(step,
			    gain * damping * state->window *
				    exp2(fmin((double)state->idle_rounds - DOUBLING_ROUNDS, 0)));
	step = fmin(step, signals->window_limited ? state->window : 0);
	if (!in_use(signals, state->window))
		step = 0;
	state->window +=
		step - state->window * MARK_CUT * round->weight * round->marks * round->marks;
}

/*
 * A QP that starts behind a standing queue takes it for the path's own delay, and so for room. To
 * show it the truth, all must take their data out of the queue at once. Each does so now and then,
 * and the sooner, the deeper a dip it sees in the delay: so those that share a queue fall in step.
 */
static void consider_drain(struct state *state, const struct metaroce_cc_signals *signals,
			   const struct round *round)
{
	double due = (double)(signals->now - state->drained_at) / DRAIN_PERIOD;

	state->usual_delay += (round->delay - state->usual_delay) / 16;
	if (state->usual_delay <= round->free_delay || due < DRAIN_SOONEST ||
	    round->delay > due * state->usual_delay)
		return;
	state->drained_at = signals->now;
	state->drain_rounds = DRAIN_ROUNDS;
	state->drain_window =
		state->window *
		fmax((double)signals->min_rtt / ((double)signals->min_rtt + state->usual_delay),
		     DRAIN_DEEPEST);
}

static uint64_t rate_limit(const struct metaroce_cc_signals *signals, double window)
{
	double srtt = (double)signals->srtt;
	double latest = signals->round_mean_rtt ? (double)signals->round_mean_rtt : srtt;
	/* A change in the delay lengthens the gap between packets by as much, and no more. */
	double rate = window * signals->mtu * MROCE_S / (srtt + fmin(window, 1) * (latest - srtt));

	if (window < 1 || in_debt(signals, window))
		return (uint64_t)rate + 1;
	return signals->min_rtt > PACED_RTT ? (uint64_t)(PACING_GAIN * rate) : 0;
}

static void follow_round(struct state *state, const struct metaroce_cc_signals *signals)
{
	double least = state->window * DEEPEST_CUT;
	struct round round;

	measure(state, signals, &round);
	follow_delay(state, signals, &round);
	follow_marks(state, &round);
	follow_loss(state, signals, &round);
	state->window = fmax(state->window, least);
	consider_drain(state, signals, &round);
	/* The silence was the peer's, not the network's. */
	if (signals->counts.spurious && round.marks == 0)
		state->window = fmax(state->window, state->window_before_silence);
	state->window_before_silence = 0;
}

static void follow_silence(struct state *state)
{
	state->window_before_silence = fmax(state->window_before_silence, state->window);
	state->window = fmax(state->window * DEEPEST_CUT, fmin(state->window, 1));
}

static void evaluate(void *memory, const struct metaroce_cc_signals *signals,
		     struct metaroce_cc_controls *controls)
{
	struct state *state = memory;
	double window;

	state->epoch_losses += signals->counts.retransmitted;
	if (state->drain_rounds) {
		state->drain_rounds--;
		state->epoch_packets += signals->counts.delivered;
	} else {
		state->window = fmin(state->window, fmin(controls->qwnd, signals->qwnd_max));
		if (signals->counts.delivered)
			follow_round(state, signals);
		else if (signals->counts.timeouts && in_use(signals, state->window))
			follow_silence(state);
	}
	state->window = fmin(fmax(state->window, WINDOW_MIN), signals->qwnd_max);
	window = state->drain_rounds ? state->drain_window : state->window;
	controls->qwnd = window;
	controls->rate_limit = rate_limit(signals, window);
}

const struct metaroce_cc_ops mroce_cc_queue = {
	.version = METAROCE_CC_VERSION, .name = "queue", .start = start, .evaluate = evaluate};
