/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "sim/run.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Unless a limit is given, flows get this many times the ideal, and a second, past any repair. */
#define PATIENCE 1000

static void post_more(struct mroce_sim_flow *flow)
{
	while (!flow->failure && flow->starts_at <= flow->sim->network->clock.now &&
	       flow->posted < flow->allowed && flow->posted - flow->completed < flow->depth &&
	       flow->posted * flow->message_size < flow->bytes) {
		uint64_t left = flow->bytes - flow->posted++ * flow->message_size;

		flow->sim->transport->post(flow, (uint32_t)MROCE_MIN(left, flow->message_size));
	}
}

void mroce_sim_flow_completed(struct mroce_sim_flow *flow)
{
	struct mroce_sim *sim = flow->sim;

	if (++flow->completed * flow->message_size < flow->bytes) {
		post_more(flow);
		return;
	}
	flow->finished_at = sim->network->clock.now;
	if (!sim->flows_ended++)
		sim->fairness = mroce_sim_fairness(sim);
}

void mroce_sim_flow_arrived(struct mroce_sim_flow *flow)
{
	if (!flow->successor)
		return;
	flow->successor->allowed++;
	post_more(flow->successor);
}

void mroce_sim_flow_failed(struct mroce_sim_flow *flow, const char *why)
{
	if (flow->failure || flow->finished_at)
		return;
	flow->failure = why;
	flow->sim->flows_ended++;
}

uint64_t mroce_sim_delivered(const struct mroce_sim *sim)
{
	uint64_t bytes = 0;

	for (size_t i = 0; i < sim->flow_count; i++)
		bytes += sim->transport->delivered(&sim->flows[i]);
	return bytes;
}

double mroce_sim_progress(const struct mroce_sim *sim)
{
	double bytes = 0;

	if (sim->scenario.duration)
		return (double)sim->network->clock.now / (double)sim->end;
	for (size_t i = 0; i < sim->flow_count; i++)
		bytes += (double)sim->flows[i].bytes;
	return (double)mroce_sim_delivered(sim) / bytes;
}

/* When the timeline is full, every other sample goes. */
static void sample(struct mroce_sim_timer *timer)
{
	struct mroce_sim *sim = MROCE_CONTAINER(timer, struct mroce_sim, sampler);
	struct mroce_sim_timeline *timeline = &sim->timeline;

	if (timeline->count == MROCE_SIM_SAMPLES) {
		timeline->count /= 2;
		timeline->interval *= 2;
		for (size_t i = 0; i < timeline->count; i++)
			timeline->delivered[i] = timeline->delivered[2 * i];
	}
	timeline->delivered[timeline->count++] = mroce_sim_delivered(sim);
	mroce_sim_timer_arm(timer, timeline->count * timeline->interval);
}

static void mark_flows(struct mroce_sim_timer *timer)
{
	struct mroce_sim *sim = MROCE_CONTAINER(timer, struct mroce_sim, marker);

	for (size_t i = 0; i < sim->flow_count; i++)
		sim->flows[i].mark = sim->transport->delivered(&sim->flows[i]);
	sim->transport->count(sim, &sim->sent_at_mark);
}

static void start_flows(struct mroce_sim_timer *timer)
{
	struct mroce_sim *sim = MROCE_CONTAINER(timer, struct mroce_sim, starter);

	for (; sim->flows_started < sim->flow_count; sim->flows_started++) {
		struct mroce_sim_flow *flow = &sim->flows[sim->flows_started];

		if (flow->starts_at > timer->clock->now) {
			mroce_sim_timer_arm(timer, flow->starts_at);
			return;
		}
		post_more(flow);
	}
}

static uint64_t end_time(const struct mroce_sim *sim)
{
	const struct mroce_sim_scenario *scenario = &sim->scenario;
	uint64_t repaired = sim->flows[sim->flow_count - 1].starts_at;

	if (scenario->duration || scenario->limit)
		return scenario->duration + scenario->limit;
	for (size_t i = 0; i < scenario->fault_count; i++)
		repaired = MROCE_MAX(repaired,
				     scenario->faults[i].start + scenario->faults[i].duration);
	return MROCE_MIN(repaired + PATIENCE * sim->ideal + MROCE_SIM_S, MROCE_SIM_MAX_TIME);
}

static void start(struct mroce_sim *sim)
{
	const struct mroce_sim_scenario *scenario = &sim->scenario;
	struct mroce_sim_clock *clock = &sim->network->clock;

	sim->end = end_time(sim);
	sim->fairness = NAN;
	sim->timeline.interval = (scenario->duration ? scenario->duration : sim->ideal) / 100;
	mroce_sim_timer_init(&sim->sampler, clock, sample);
	mroce_sim_timer_init(&sim->marker, clock, mark_flows);
	sample(&sim->sampler);
	if (scenario->duration)
		mroce_sim_timer_arm(&sim->marker, scenario->duration / 2);
	mroce_sim_faults_start(&sim->faults, sim->network, scenario->faults, scenario->fault_count);
	mroce_sim_timer_init(&sim->starter, clock, start_flows);
	start_flows(&sim->starter);
}

static bool build(struct mroce_sim *sim)
{
	sim->network = mroce_sim_network_open(&sim->scenario.fabric);
	if (!sim->network || !mroce_sim_traffic_lay(sim))
		return false;
	for (size_t i = 0; i < sim->scenario.fault_count; i++) {
		if (!mroce_sim_fault_hits_any(&sim->scenario.faults[i], sim->network)) {
			snprintf(sim->error, sizeof(sim->error),
				 "fault %zu names a plane, node or cable that this network lacks",
				 i + 1);
			return false;
		}
	}
	if (!sim->scenario.duration && sim->ideal > MROCE_SIM_MAX_TIME) {
		snprintf(sim->error, sizeof(sim->error),
			 "the flows need over an hour of virtual time");
		return false;
	}
	return sim->transport->open(sim);
}

struct mroce_sim *mroce_sim_open(const struct mroce_sim_scenario *scenario,
				 char error[MROCE_SIM_ERROR_SIZE])
{
	struct mroce_sim *sim = calloc(1, sizeof(*sim));

	if (sim) {
		sim->scenario = *scenario;
		sim->transport = mroce_sim_transport_of(scenario);
		if (build(sim)) {
			start(sim);
			return sim;
		}
	}
	snprintf(error, MROCE_SIM_ERROR_SIZE, "%s",
		 sim && *sim->error ? sim->error : "out of memory");
	mroce_sim_close(sim);
	return NULL;
}

void mroce_sim_close(struct mroce_sim *sim)
{
	if (!sim)
		return;
	if (sim->transport_state)
		sim->transport->close(sim);
	mroce_sim_network_close(sim->network);
	free(sim->flows);
	free(sim);
}

bool mroce_sim_advance(struct mroce_sim *sim, uint64_t events, uint64_t until)
{
	until = MROCE_MIN(until, sim->end);
	for (; sim->flows_ended < sim->flow_count; events--) {
		if (!events)
			return true;
		if (!mroce_sim_clock_step(&sim->network->clock, until))
			break;
	}
	return false;
}
