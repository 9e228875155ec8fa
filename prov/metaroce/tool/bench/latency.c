/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The tests that time one exchange after another: a round trip, and a burst that no call follows.
 */
#include <stdlib.h>

#include "tool/bench/failure.h"
#include "tool/bench/host.h"
#include "tool/bench/tests.h"
#include "util/clock.h"

#define MAX_SAMPLES (1U << 26)

enum {
	COUNT,
	MINIMUM,
	MAXIMUM,
	MEDIAN,
	MEAN,
	P99,
	P999
};

#define COLUMNS                                                                                    \
	{                                                                                          \
		[COUNT] = {"iterations", "#iterations", 0},                                        \
		[MINIMUM] = {"min_us", "t_min[usec]", 2},                                          \
		[MAXIMUM] = {"max_us", "t_max[usec]", 2},                                          \
		[MEDIAN] = {"median_us", "t_typical[usec]", 2},                                    \
		[MEAN] = {"mean_us", "t_avg[usec]", 2}, [P99] = {"p99_us", "99%[usec]", 2},        \
		[P999] = {"p999_us", "99.9%[usec]", 2},                                            \
	}

/* Does one exchange, and gives its figure in nanoseconds. */
typedef bool exchange_fn(struct mroce_bench_run *run, uint64_t *time);

static int compare_samples(const void *a, const void *b)
{
	return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static void summarise(float *samples, size_t count, double *values)
{
	double sum = 0;

	qsort(samples, count, sizeof(*samples), compare_samples);
	for (size_t i = 0; i < count; i++)
		sum += samples[i];
	values[COUNT] = (double)count;
	values[MINIMUM] = samples[0];
	values[MAXIMUM] = samples[count - 1];
	values[MEDIAN] = samples[count / 2];
	values[MEAN] = sum / (double)count;
	values[P99] = samples[count * 99 / 100];
	values[P999] = samples[count * 999 / 1000];
}

static bool take_samples(struct mroce_bench_run *run, struct mroce_bench_result *result,
			 exchange_fn *exchange, float *samples)
{
	const struct mroce_bench_plan *plan = run->plan;
	uint64_t warm = run->now + plan->warmup;
	uint64_t next_show = 0;
	size_t count = 0;
	uint64_t time;

	while (run->now < warm) {
		if (!exchange(run, &time))
			return false;
	}
	result->start = run->now;
	do {
		if (result->show && run->now >= next_show) {
			result->show(run, run->now - result->start, count);
			next_show = run->now + MROCE_BENCH_SHOW_INTERVAL;
		}
		if (!exchange(run, &time))
			return false;
		samples[count++] = (float)time / MROCE_US;
	} while (count < MAX_SAMPLES &&
		 (plan->iterations ? count < plan->iterations
				   : run->now - result->start < plan->duration));
	summarise(samples, count, result->values);
	return true;
}

static bool time_exchanges(struct mroce_bench_run *run, struct mroce_bench_result *result,
			   exchange_fn *exchange)
{
	/* Only the pages that are written take memory. */
	float *samples = malloc(MAX_SAMPLES * sizeof(*samples));
	bool ok = (samples || MROCE_BENCH_FAIL("no memory for the samples")) &&
		  mroce_bench_start(run, 0) && mroce_bench_barrier(run) &&
		  take_samples(run, result, exchange, samples) &&
		  mroce_bench_control_put_word(run->controls, 0);

	free(samples);
	return ok;
}

/* Sends one message, and polls until this many have come back. */
static bool provoke(struct mroce_bench_run *run, uint64_t replies, uint64_t *time)
{
	uint64_t expected = run->received + replies;
	uint64_t start = mroce_monotonic();

	run->lanes->quota++;
	if (!mroce_bench_advance(run, run->lanes))
		return false;
	while (run->received < expected) {
		if (!mroce_bench_poll(run))
			return false;
	}
	*time = run->now - start;
	return true;
}

/* As in perftest, a read is timed whole, and the others count half of their round trip. */
static bool ping(struct mroce_bench_run *run, uint64_t *time)
{
	if (!provoke(run, 1, time))
		return false;
	if (run->plan->op != MROCE_BENCH_READ)
		*time /= 2;
	return true;
}

static bool time_pings(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	return time_exchanges(run, result, ping);
}

static bool answer_pings(struct mroce_bench_run *run)
{
	uint64_t word;

	if (!mroce_bench_start(run, 0) || !mroce_bench_barrier(run))
		return false;
	while (!run->called) {
		if (!mroce_bench_poll(run))
			return false;
		if (run->lanes->quota < run->received && !mroce_bench_start(run, run->received))
			return false;
	}
	return mroce_bench_hear(run, 0, &word);
}

/* The server makes no call into libfabric between its burst and the client's next word. */
static bool ask_for_burst(struct mroce_bench_run *run, uint64_t *time)
{
	uint64_t word;

	return mroce_bench_control_put_word(run->controls, 1) && mroce_bench_hear(run, 0, &word) &&
	       provoke(run, run->plan->window, time);
}

static bool time_bursts(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	return time_exchanges(run, result, ask_for_burst);
}

static bool send_burst(struct mroce_bench_run *run)
{
	uint64_t asked = run->received + 1;

	while (run->in_flight) {
		if (!mroce_bench_poll(run))
			return false;
	}
	if (!mroce_bench_control_put_word(run->controls, 0))
		return false;
	while (run->received < asked) {
		if (!mroce_bench_poll(run))
			return false;
	}
	if (!mroce_bench_start(run, asked * run->plan->window))
		return false;
	while (run->lanes->sent < run->lanes->quota) {
		if (!mroce_bench_poll(run))
			return false;
	}
	/* Spinning stands for an application that computes. */
	while (run->plan->wait == MROCE_BENCH_SPIN && !mroce_bench_control_ready(run->controls, 0))
		continue;
	return true;
}

static bool send_bursts(struct mroce_bench_run *run)
{
	uint64_t more = 0;

	if (!mroce_bench_start(run, 0) || !mroce_bench_barrier(run))
		return false;
	while (mroce_bench_control_get_word(run->controls, &more)) {
		if (!more)
			return true;
		if (!send_burst(run))
			break;
	}
	return false;
}

const struct mroce_bench_test mroce_bench_latency = {time_pings, answer_pings, MEDIAN, COLUMNS};
const struct mroce_bench_test mroce_bench_burst = {time_bursts, send_bursts, MEDIAN, COLUMNS};
