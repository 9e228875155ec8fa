/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Bandwidth and message rate: what reaches the client while each lane's window is kept full. */
#include <stdlib.h>

#include "tool/bench/failure.h"
#include "tool/bench/host.h"
#include "tool/bench/tests.h"

enum {
	MESSAGES,
	GBPS,
	MPPS,
	PAUSE
};

static uint64_t stream_quota(const struct mroce_bench_plan *plan)
{
	return plan->iterations ? plan->iterations : UINT64_MAX;
}

static bool is_over(const struct mroce_bench_run *run, uint64_t start)
{
	if (mroce_bench_interrupted())
		return true;
	if (run->plan->iterations)
		return run->received >= run->plan->iterations * run->lane_count;
	return run->now - start >= run->plan->duration;
}

static bool warm_up(struct mroce_bench_run *run)
{
	uint64_t end = run->now + (run->plan->iterations ? 0 : run->plan->warmup);

	while (run->now < end) {
		if (!mroce_bench_poll(run))
			return false;
	}
	for (size_t i = 0; i < run->lane_count; i++)
		run->lanes[i].bytes = 0;
	run->bytes = 0;
	return true;
}

static void share_out(const struct mroce_bench_run *run, struct mroce_bench_result *result,
		      double elapsed)
{
	for (size_t i = 0; i < run->lane_count; i++) {
		result->server_gbps[i / run->plan->connections] +=
			8 * (double)run->lanes[i].bytes / elapsed;
		result->active_connections += run->lanes[i].bytes > 0;
	}
}

static bool measure(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	uint64_t start = run->now;
	uint64_t first = run->received;
	uint64_t last_arrival = start;
	uint64_t next_show = start;
	uint64_t pause = 0;
	double elapsed;

	do {
		uint64_t received = run->received;
		uint64_t bytes = run->bytes;

		if (result->show && run->now >= next_show) {
			result->show(run, run->now - start, received - first);
			next_show = run->now + MROCE_BENCH_SHOW_INTERVAL;
		}
		if (!mroce_bench_poll(run))
			return false;
		pause = MROCE_MAX(pause, run->now - last_arrival);
		if (run->received == received)
			continue;
		last_arrival = run->now;
		if (result->bin && (run->now - start) / result->bin < result->bins)
			result->timeline[(run->now - start) / result->bin] += run->bytes - bytes;
	} while (!is_over(run, start));

	elapsed = (double)(run->now - start);
	result->start = start;
	if (result->bin)
		result->bins = MROCE_MIN(result->bins, (run->now - start) / result->bin);
	result->values[MESSAGES] = (double)(run->received - first);
	result->values[GBPS] = 8 * (double)run->bytes / elapsed;
	result->values[MPPS] = 1e3 * result->values[MESSAGES] / elapsed;
	result->values[PAUSE] = (double)pause / MROCE_MS;
	share_out(run, result, elapsed);
	return true;
}

static uint64_t stop_sending(struct mroce_bench_run *run)
{
	uint64_t sent = 0;

	for (size_t i = 0; i < run->lane_count; i++) {
		run->lanes[i].quota = run->lanes[i].sent;
		sent += run->lanes[i].sent;
	}
	return sent;
}

/* Every message that was sent must arrive, though it no longer counts. */
static bool drain(struct mroce_bench_run *run)
{
	uint64_t expected = stop_sending(run);

	for (size_t i = 0; i < run->control_count; i++) {
		if (!mroce_bench_control_put_word(&run->controls[i], 0))
			return false;
	}
	for (size_t i = 0; i < run->control_count; i++) {
		uint64_t sent;

		if (!mroce_bench_hear(run, i, &sent))
			return false;
		expected += sent;
	}
	while (run->received < expected) {
		if (!mroce_bench_poll(run))
			return false;
	}
	return run->received == expected ||
	       MROCE_BENCH_FAIL("more messages arrived than were sent");
}

static bool receive_stream(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	const struct mroce_bench_plan *plan = run->plan;
	bool ok;

	if (result->bin) {
		result->bins = plan->duration / result->bin;
		result->timeline = calloc(result->bins, sizeof(*result->timeline));
		if (!result->timeline)
			return MROCE_BENCH_FAIL("no memory for the timeline");
	}
	if (!mroce_bench_start(run, 0) || !mroce_bench_barrier(run))
		return false;
	if ((plan->op == MROCE_BENCH_READ && !mroce_bench_start(run, stream_quota(plan))) ||
	    !warm_up(run))
		return false;
	mroce_bench_catch_interrupt(true);
	ok = measure(run, result);
	mroce_bench_catch_interrupt(false);
	return ok && drain(run);
}

static bool send_stream(struct mroce_bench_run *run)
{
	const struct mroce_bench_plan *plan = run->plan;
	uint64_t word;

	if (!mroce_bench_start(run, 0) || !mroce_bench_barrier(run) ||
	    (plan->op != MROCE_BENCH_READ && !mroce_bench_start(run, stream_quota(plan))))
		return false;
	while (!run->called) {
		if (!mroce_bench_poll(run))
			return false;
	}
	return mroce_bench_hear(run, 0, &word) &&
	       mroce_bench_control_put_word(run->controls, stop_sending(run));
}

const struct mroce_bench_test mroce_bench_bandwidth = {
	.client = receive_stream,
	.server = send_stream,
	.principal = MPPS,
	.columns = {[MESSAGES] = {"iterations", "#iterations", 0},
		    [GBPS] = {"gbps", "BW average[Gb/sec]", 3},
		    [MPPS] = {"mpps", "MsgRate[Mpps]", 6},
		    [PAUSE] = {"longest_pause_ms", "pause_max[msec]", 2}},
};
