/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The default algorithm; metaroce_cc(7) explains it. Each QP aims to keep the same small amount of
 * data waiting in the network, which it knows by Little's law from its rate and its queueing delay.
 * Equal amounts in one queue are equal shares of it, at any RTT.
 *
 * Marks and losses lower that amount, which costs no throughput while a queue stands, whatever
 * their cause. drain.h tells a queue from the path's own delay, and loss.h takes over where no
 * queue shows.
 */
#include <math.h>

#include "engine/cc/algorithms.h"
#include "engine/cc/drain.h"
#include "engine/cc/loss.h"
#include "util/base.h"

#define GAIN 0.5
#define DEEPEST_CUT 0.7
/* While the queue stays empty, each step is so much larger than the last. */
#define ACCELERATION 1.5
#define IDLE_ROUNDS_MAX 64
/* Past so many senders to one receiver, they divide that many target queues among them. */
#define CROWD 3
/* A link is slow if the target queue would wait longer than this. */
#define SLOW_DELAY (10.0 * MROCE_MS)
/* With a longer RTT, a window sent at once would overflow a switch. */
#define PACED_RTT (2 * MROCE_MS)
#define PACING_GAIN 1.25
/* Lost packets count as in flight until they are found, so a paced window has room for some. */
#define LOST_ROOM 16
#define DITHER 0.75

/* Ceilings are in target queues. They rise by their square root, so unequal ones converge. */
#define CEILING_MIN (1.0F / 1024)
#define MARK_CUT 0.25
#define MARK_RISE 0.08
/* A round with fewer packets counts for less. */
#define MARK_SAMPLE 8.0
#define LOSS_CUT 0.125
#define LOSS_RISE 0.003F
/* For each packet delivered, so that a ceiling from a passing loss soon lifts. */
#define CLEAN_RISE 0.0001
/* There is a queue to speak of if so many of the rounds show one. */
#define USUAL_QUEUE 0.15F

struct state {
	struct mroce_cc_drain drain;
	struct mroce_cc_loss loss;
	/* Below one packet, it is kept by pacing. */
	double window;
	float window_before_silence;
	float mark_ceiling;
	float loss_ceiling;
	/* What the last round's marks took of the window, in units of MARK_CUT. */
	float mark_response;
	/* The recent share of rounds that showed a queue. */
	float queue_share;
	/* The last RTT samples showed one; and far more of our data in it than is allowed. */
	bool queue_stands : 1;
	bool overfull : 1;
	uint8_t idle_rounds;
	/* The receiver's target rate in the last round. */
	uint16_t target_gbps;
};

_Static_assert(sizeof(struct state) <= METAROCE_CC_STATE_SIZE, "the state must fit");

/* What one round showed. Amounts are in packets. */
struct round {
	double delay;
	double marks;
	double weight;
	double queued;
	double target_queue;
	/* The delay that loss never takes away, since a host's own bursts need it. */
	double kept_delay;
	/* In target queues: what that delay holds, and the amount with no ceiling. */
	double kept;
	double wanted;
	double allowed;
};

static bool in_debt(const struct metaroce_cc_signals *signals, double window)
{
	return signals->in_flight > 2 * window + 1;
}

/* A window that the application leaves empty is not to blame for a peer that answers late. */
static bool in_use(const struct metaroce_cc_signals *signals, double window)
{
	return signals->window_limited || signals->in_flight >= window / 2;
}

static double senders(const struct metaroce_cc_signals *signals)
{
	return signals->target_gbps ? signals->link_mbps / (1000.0 * signals->target_gbps) : 1;
}

/* In packets. On a slow link it shrinks with the root of the rate, or it would wait for seconds. */
static double target_queue(const struct metaroce_cc_signals *signals, double rate)
{
	double packets = (double)signals->target_queue * MROCE_MAX(signals->port_count, 1) /
			 signals->mtu / fmax(senders(signals) / CROWD, 1);

	return fmin(packets, sqrt(packets * rate * SLOW_DELAY));
}

static void measure(const struct state *state, const struct metaroce_cc_signals *signals,
		    struct round *round)
{
	const struct metaroce_cc_counts *counts = &signals->counts;
	double rate = counts->delivered / (double)(signals->now - signals->last_evaluation);
	/* A window that is mostly lost must fall faster than its few deliveries say. */
	double offered = fmin(state->window, signals->in_flight) / (double)signals->round_mean_rtt;
	double free_delay = (double)signals->target_delay;

	if (state->window < 1 && signals->window_limited)
		rate = state->window / (double)signals->srtt;
	round->delay = mroce_cc_drain_delay(&state->drain, signals);
	round->marks = fmin((double)counts->marked / counts->delivered, 1);
	round->weight = fmin(counts->delivered / MARK_SAMPLE, 1);
	round->queued = fmax(rate, offered / 2) * round->delay;
	round->target_queue = target_queue(signals, rate);
	round->kept_delay = senders(signals) >= 2 ? free_delay / 2 : free_delay;
	round->kept = rate * round->kept_delay / round->target_queue;
	round->wanted = 1 + rate * free_delay / round->target_queue;
	round->allowed = round->target_queue * fmin(fmin(round->wanted, state->mark_ceiling),
						    round->kept + state->loss_ceiling);
}

/* A ceiling that is far above the queue comes down to it first. */
static float lower(float ceiling, double queue, double factor)
{
	return fmaxf((float)(fmin(ceiling, queue) * factor), CEILING_MIN);
}

/* The marks of the round after a cut are old news, as far as the cut has answered them. */
static void follow_marks(struct state *state, const struct round *round)
{
	double response = round->weight * round->marks * round->marks - state->mark_response;

	state->mark_response = (float)fmax(response, 0);
	state->window *= 1 - MARK_CUT * state->mark_response;
	if (round->marks > 0)
		state->mark_ceiling = lower(state->mark_ceiling, round->wanted,
					    1 - MARK_CUT * round->weight * round->marks);
	state->mark_ceiling += (float)(MARK_RISE * round->weight) * sqrtf(state->mark_ceiling);
}

static void watch_queue(struct state *state, const struct metaroce_cc_signals *signals,
			const struct round *round)
{
	double clean = fmin(signals->counts.delivered, 256) * CLEAN_RISE;

	state->queue_stands = round->delay > round->kept_delay;
	state->overfull = round->queued > 1.5 * round->allowed;
	state->queue_share += ((float)state->queue_stands - state->queue_share) / 16;
	state->loss_ceiling += LOSS_RISE * sqrtf(state->loss_ceiling);
	state->loss_ceiling *= (float)(1 + clean);
	if (state->queue_stands && signals->lost > signals->counts.spurious)
		state->loss_ceiling = lower(state->loss_ceiling, round->wanted - round->kept, 1);
}

/*
 * The window is falling anyway; or this is an incast, where the senders stay fair only if they all
 * answer loss by their part of the queue, while they have any.
 */
static bool loss_is_left_to_queue(const struct state *state,
				  const struct metaroce_cc_signals *signals)
{
	return state->overfull || (senders(signals) >= 2 && state->queue_share > USUAL_QUEUE &&
				   state->loss_ceiling > 2 * CEILING_MIN);
}

static void shorten_queue(struct state *state, double lost)
{
	state->loss_ceiling = lower(state->loss_ceiling, INFINITY, fmax(1 - LOSS_CUT * lost, 0.85));
	/* A full buffer hides the excess from the delay, so lost packets count as queued ones. */
	if (state->window >= 4)
		state->window *= fmax(1 - GAIN / 2 * lost / fmax(state->window, 8), DEEPEST_CUT);
}

static void follow_loss(struct state *state, const struct metaroce_cc_signals *signals,
			struct metaroce_cc_controls *controls)
{
	double lost = (double)signals->lost - signals->counts.spurious;

	state->window = mroce_cc_loss_round(&state->loss, signals, controls, state->window,
					    loss_is_left_to_queue(state, signals));
	if (mroce_cc_loss_on_trial(&state->loss))
		return;
	if (mroce_cc_loss_is_own(&state->loss) && senders(signals) < 2)
		state->loss_ceiling = INFINITY;
	else if (state->queue_stands && lost > 0)
		shorten_queue(state, lost);
}

/* On a long path our own bursts hold much of what is allowed, and are no sign of a full link. */
static bool is_empty(const struct state *state, const struct round *round)
{
	return round->queued <
	       MROCE_CLAMP(state->window / 256, round->allowed / 4, round->allowed * 3 / 4);
}

static void follow_delay(struct state *state, const struct metaroce_cc_signals *signals,
			 const struct round *round)
{
	/* Where the pacer rules, no ACK clock damps the loop, and news takes over a round. */
	double damping = in_debt(signals, state->window) ? 0.5 : 1;
	double fraction = fmin(state->window, 1);
	double step = GAIN * damping * fraction * fraction * (round->allowed - round->queued);
	double most = fmin(fmin(state->window, signals->counts.delivered),
			   fmax(state->loss.limit - state->window, 0));
	bool idle = is_empty(state, round) && round->marks == 0;

	state->idle_rounds = idle ? MROCE_MIN(state->idle_rounds + 1, IDLE_ROUNDS_MAX) : 0;
	if (state->idle_rounds > 2)
		step = fmax(step, fraction / 32) * pow(ACCELERATION, state->idle_rounds - 2);
	if (in_use(signals, state->window))
		state->window += fmin(step, signals->window_limited ? most : 0);
}

static void follow_round(struct state *state, const struct metaroce_cc_signals *signals)
{
	double least = state->window * DEEPEST_CUT;
	struct round round;

	measure(state, signals, &round);
	follow_delay(state, signals, &round);
	follow_marks(state, &round);
	watch_queue(state, signals, &round);
	state->window = fmax(state->window, least);
	/* The silence was the peer's, not the network's. */
	if (signals->counts.spurious && round.marks == 0)
		state->window = fmax(state->window, state->window_before_silence);
	state->window_before_silence = 0;
}

/*
 * The receiver's target rate rises as its other senders finish. A window that was near that rate's
 * cap rises with it, or the link would idle for the rounds that it takes to grow.
 */
static void follow_target(struct state *state, const struct metaroce_cc_signals *signals)
{
	double rise = state->target_gbps ? (double)signals->target_gbps / state->target_gbps : 0;

	if (rise > 1 && signals->window_limited && !signals->lost &&
	    rise * state->window >= signals->qwnd_max / 2)
		state->window *= rise;
	/* So does a limit from the loss that those senders caused. */
	if (rise > 1 && !signals->lost)
		state->loss.limit *= (float)rise;
	state->target_gbps = (uint16_t)signals->target_gbps;
}

/* Packets that were too long for their path say nothing about congestion (RFC 4821, 7.5). */
static void forget_losses(struct state *state, const struct metaroce_cc_signals *signals,
			  struct metaroce_cc_controls *controls)
{
	/* The window doubles again, as at the start. */
	state->window = fmax(state->window, 1);
	state->idle_rounds = IDLE_ROUNDS_MAX;
	mroce_cc_loss_init(&state->loss, 0);
	controls->losses_from = signals->now;
}

static void follow_silence(struct state *state)
{
	state->window_before_silence = fmaxf(state->window_before_silence, (float)state->window);
	state->window = fmax(state->window * DEEPEST_CUT, fmin(state->window, 1));
}

/*
 * All that the round sent was trimmed. No timer backs off then, and headers alone could fill the
 * link. Nor does any RTT show the queue, so the loss must be judged.
 */
static void follow_trims(struct state *state)
{
	state->window = fmax(state->window * DEEPEST_CUT, fmin(state->window, 1));
	state->overfull = false;
}

/*
 * Packets that come at even gaps take every token of a policer as it appears, and leave none for
 * other senders. So gaps of more than a round trip vary by chance.
 */
static double dither(const struct metaroce_cc_signals *signals, double window)
{
	return window < 1 ? 1 + DITHER * (2 * mroce_fraction(mroce_hash(signals->now)) - 1) : 1;
}

/*
 * The pacer alone keeps a window of less than a packet, or one that loss limits. There a burst
 * would be lost, and a sender clocked by its ACKs would take every place that falls free.
 */
static void apply(const struct state *state, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	double window = state->window * (state->drain.rounds ? state->drain.fraction : 1);
	double srtt = (double)signals->srtt;
	double latest = signals->round_mean_rtt ? (double)signals->round_mean_rtt : srtt;
	/* A change in the delay lengthens the gap between packets by as much, and no more. */
	double rate = window * signals->mtu * MROCE_S / (srtt + fmin(window, 1) * (latest - srtt));
	/* Marks that allow less than a target queue would be set off by a host's bursts alone. */
	bool spaced = signals->min_rtt > PACED_RTT || state->mark_ceiling < 1;

	controls->qwnd = window;
	controls->triples = mroce_cc_loss_on_trial(&state->loss);
	if (controls->triples) {
		controls->qwnd = ceil(2 * (state->window + METAROCE_CC_TRIPLE));
		controls->rate_limit = (uint64_t)((double)state->loss.trial_rate * signals->mtu);
	} else if (state->loss.limit < MROCE_CC_LIMIT_REACH * window) {
		controls->qwnd = ceil(fmin(2 * window, PACING_GAIN * window + LOST_ROOM));
		controls->rate_limit = (uint64_t)(rate / dither(signals, window)) + 1;
	} else if (window < 1 || in_debt(signals, window)) {
		controls->rate_limit = (uint64_t)rate + 1;
	} else {
		controls->rate_limit = spaced ? (uint64_t)(PACING_GAIN * rate) : 0;
	}
}

static void start(void *memory, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	struct state *state = memory;

	/* Until an ACK says otherwise, the first window is taken to have overrun a queue. */
	*state = (struct state){.window = controls->qwnd,
				.mark_ceiling = INFINITY,
				.loss_ceiling = INFINITY,
				.queue_share = 0.2F,
				.queue_stands = true,
				.overfull = true,
				.idle_rounds = IDLE_ROUNDS_MAX};
	mroce_cc_drain_init(&state->drain, signals);
	mroce_cc_loss_init(&state->loss, state->window);
	controls->epsilon = 0;
	controls->beta = 0;
	controls->lambda = 0;
	apply(state, signals, controls);
}

static void evaluate(void *memory, const struct metaroce_cc_signals *signals,
		     struct metaroce_cc_controls *controls)
{
	struct state *state = memory;
	/* A packet a second shows the peer that we are alive. */
	double least = fmin((double)signals->srtt / MROCE_S, 1);

	/* A drain and a trial send less than the window, so their rounds say nothing about it. */
	if (!state->drain.rounds && !mroce_cc_loss_on_trial(&state->loss)) {
		state->window = fmin(state->window, fmin(controls->qwnd, signals->qwnd_max));
		follow_target(state, signals);
		if (signals->counts.delivered)
			follow_round(state, signals);
		else if (signals->counts.timeouts && in_use(signals, state->window))
			follow_silence(state);
		else if (signals->counts.marked && signals->lost)
			follow_trims(state);
	}
	if (signals->narrowed)
		forget_losses(state, signals, controls);
	else
		follow_loss(state, signals, controls);
	/* A trial keeps its rate, so a drain that began in it would take nothing out of the queue.
	 */
	if (state->drain.rounds || !mroce_cc_loss_on_trial(&state->loss))
		mroce_cc_drain_round(&state->drain, signals, controls, state->window);
	state->loss.limit = fmaxf(state->loss.limit, (float)least);
	state->window = fmin(fmax(state->window, least), signals->qwnd_max);
	apply(state, signals, controls);
}

const struct metaroce_cc_ops mroce_cc_queue = {
	.version = METAROCE_CC_VERSION, .name = "queue", .start = start, .evaluate = evaluate};
