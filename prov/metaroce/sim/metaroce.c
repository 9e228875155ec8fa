/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Flows over the engine: a QP for each, and its messages as Writes or Reads. */
#include <malloc.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "sim/nic.h"
#include "sim/run.h"

enum {
	SOURCE,
	SINK,
};

struct connection {
	/* By SOURCE and SINK. */
	struct mroce_sim_end ends[2];
};

struct request {
	struct mroce_wr wr;
	struct mroce_sim_flow *flow;
};

/* All hosts share one source and one sink, whose keys are 1 + SOURCE and 1 + SINK. */
struct state {
	struct mroce_sim_nics *nics;
	struct iovec memory[2];
	struct mroce_region (*regions)[2];
	size_t regions_registered;
	struct connection *connections;
	bool closing;
	uint8_t buffers[2][MROCE_SIM_MESSAGE_MAX];
};

static struct state *state_of(const struct mroce_sim *sim)
{
	return sim->transport_state;
}

struct mroce_sim_nic *mroce_sim_host_nic(const struct mroce_sim *sim, uint32_t host)
{
	return &state_of(sim)->nics->nic[host];
}

static struct mroce_sim_end *end_of(const struct mroce_sim_flow *flow, unsigned int side)
{
	return &((struct connection *)flow->connection)->ends[side];
}

struct mroce_qp *mroce_sim_flow_qp(const struct mroce_sim_flow *flow)
{
	return end_of(flow, SOURCE)->qp;
}

/* Frees the request. Returns its flow, if there is a success to report. */
static struct mroce_sim_flow *finish(struct mroce_wr *wr)
{
	struct request *request = MROCE_CONTAINER(wr, struct request, wr);
	struct mroce_sim_flow *flow = request->flow;
	enum mroce_status status = wr->status;

	free(request);
	if (state_of(flow->sim)->closing)
		return NULL;
	if (status != MROCE_OK)
		mroce_sim_flow_failed(flow, mroce_status_text(status));
	return flow->failure ? NULL : flow;
}

static void transfer_done(struct mroce_wr *wr)
{
	struct mroce_sim_flow *flow = finish(wr);

	if (flow)
		mroce_sim_flow_completed(flow);
}

static void receive_done(struct mroce_wr *wr)
{
	struct mroce_sim_flow *flow = finish(wr);

	if (flow)
		mroce_sim_flow_arrived(flow);
}

static void submit(struct mroce_sim_flow *flow, unsigned int side, const struct mroce_wr *wr,
		   int (*post_to)(struct mroce_qp *qp, struct mroce_wr *wr))
{
	struct request *request = malloc(sizeof(*request));
	int error;

	if (!request) {
		flow->sim->network->clock.out_of_memory = true;
		return;
	}
	*request = (struct request){*wr, flow};
	error = post_to(end_of(flow, side)->qp, &request->wr);
	if (error) {
		free(request);
		mroce_sim_flow_failed(flow, strerror(-error));
	}
	mroce_sim_nic_wake(end_of(flow, side)->nic);
}

static void post(struct mroce_sim_flow *flow, uint32_t bytes)
{
	unsigned int side = flow->read ? SINK : SOURCE;

	if (flow->successor)
		submit(flow, SINK, &(struct mroce_wr){.done = receive_done}, mroce_qp_post_recv);
	submit(flow, side,
	       &(struct mroce_wr){.done = transfer_done,
				  .iov = {{state_of(flow->sim)->buffers[side], bytes}},
				  .iov_count = 1,
				  .op = flow->read ? MROCE_OP_READ : MROCE_OP_WRITE,
				  .flags = flow->successor ? MROCE_WR_IMMEDIATE : 0,
				  .rkey = 1 + !side},
	       mroce_qp_post_send);
}

static uint64_t delivered(const struct mroce_sim_flow *flow)
{
	struct mroce_qp_info info;

	mroce_qp_query(end_of(flow, SINK)->qp, &info);
	return info.rx_bytes;
}

static void count(struct mroce_sim *sim, struct mroce_sim_sent *sent)
{
	for (uint32_t host = 0; host < sim->scenario.fabric.hosts; host++) {
		const struct mroce_counters *counters =
			mroce_engine_counters(mroce_sim_host_nic(sim, host)->engine);

		sent->packets += counters->tx_data;
		sent->retransmitted += counters->retransmits;
		sent->timeouts += counters->retransmits_timeout;
	}
}

static bool choose_settings(struct mroce_sim *sim, bool between_sites,
			    struct mroce_qp_settings *settings)
{
	const struct mroce_sim_scenario *scenario = &sim->scenario;
	struct mroce_settings defaults;

	mroce_settings_init(&defaults);
	*settings = defaults.qp;
	if (!scenario->software)
		mroce_sim_nic_tune(settings, scenario->fabric.gbps, scenario->fabric.planes,
				   mroce_sim_fabric_base_rtt(&scenario->fabric, between_sites) /
					   MROCE_SIM_NS);
	for (size_t i = 0; i < scenario->override_count; i++) {
		if (mroce_qp_settings_set(settings, scenario->overrides[i].name,
					  scenario->overrides[i].value, sim->error))
			return false;
	}
	return true;
}

static bool register_regions(struct state *state, uint32_t hosts)
{
	for (; state->regions_registered < 2ULL * hosts; state->regions_registered++) {
		size_t host = state->regions_registered / 2;
		unsigned int side = state->regions_registered % 2;
		struct mroce_region *region = &state->regions[host][side];

		state->memory[side] = (struct iovec){state->buffers[side], MROCE_SIM_MESSAGE_MAX};
		region->iov = &state->memory[side];
		region->iov_count = 1;
		region->access = side == SOURCE ? MROCE_ACCESS_READ : MROCE_ACCESS_WRITE;
		if (mroce_region_register(state->nics->nic[host].engine, region, 0, 1 + side))
			return false;
	}
	return true;
}

static bool connect_flow(struct mroce_sim_flow *flow, const struct mroce_qp_settings *settings)
{
	for (unsigned int side = SOURCE; side <= SINK; side++) {
		struct mroce_sim_end *end = end_of(flow, side);

		end->nic = mroce_sim_host_nic(flow->sim, side == SOURCE ? flow->src : flow->dst);
		end->psn = (uint32_t)mroce_random(&flow->sim->network->random);
		if (mroce_sim_end_open(end, settings, 1, &(struct mroce_tag_attr){0}))
			return false;
	}
	return !mroce_sim_ends_connect(end_of(flow, SOURCE), end_of(flow, SINK), !flow->starts_at);
}

static bool connect_flows(struct mroce_sim *sim, const struct mroce_qp_settings settings[2])
{
	const struct mroce_sim_fabric *fabric = &sim->scenario.fabric;

	for (size_t i = 0; i < sim->flow_count; i++) {
		struct mroce_sim_flow *flow = &sim->flows[i];

		flow->connection = &state_of(sim)->connections[i];
		if (!connect_flow(
			    flow,
			    &settings[mroce_sim_fabric_crosses(fabric, flow->src, flow->dst)]))
			return false;
	}
	return true;
}

static bool open_all(struct mroce_sim *sim)
{
	struct state *state = calloc(1, sizeof(*state));
	uint32_t hosts = sim->scenario.fabric.hosts;
	/* Within a site, and between sites. */
	struct mroce_qp_settings settings[2];

	sim->transport_state = state;
	if (!state || !choose_settings(sim, false, &settings[0]) ||
	    !choose_settings(sim, true, &settings[1]))
		return false;
	for (size_t i = 0; i < MROCE_SIM_MESSAGE_MAX; i += sizeof(uint64_t))
		memcpy(&state->buffers[SOURCE][i], &(uint64_t){mroce_hash(i)}, sizeof(uint64_t));
	state->regions = calloc(hosts, sizeof(*state->regions));
	state->connections = calloc(sim->flow_count, sizeof(*state->connections));
	state->nics = mroce_sim_nics_open(
		sim->network, &(struct mroce_sim_nic_attr){.settings = settings,
							   .cc = sim->scenario.cc,
							   .software = sim->scenario.software,
							   .constant = state->buffers[SOURCE],
							   .constant_size = MROCE_SIM_MESSAGE_MAX});
	return state->regions && state->connections && state->nics &&
	       register_regions(state, hosts) && connect_flows(sim, settings);
}

static void close_all(struct mroce_sim *sim)
{
	struct state *state = state_of(sim);

	state->closing = true;
	for (size_t i = 0; i < sim->flow_count && state->connections; i++) {
		mroce_sim_end_close(&state->connections[i].ends[SOURCE]);
		mroce_sim_end_close(&state->connections[i].ends[SINK]);
	}
	for (size_t i = 0; i < state->regions_registered; i++)
		mroce_region_deregister(state->nics->nic[i / 2].engine,
					&state->regions[i / 2][i % 2]);
	mroce_sim_nics_close(state->nics);
	free(state->connections);
	free(state->regions);
	free(state);
}

/* 0 where the allocator does not say. */
static double heap_in_use(void)
{
#if defined(__GLIBC__) && (__GLIBC__ > 2 || __GLIBC_MINOR__ >= 33)
	return (double)mallinfo2().uordblks;
#else
	return 0;
#endif
}

double mroce_sim_weigh_qps(struct mroce_sim *sim, bool senders)
{
	double before = heap_in_use();
	double freed;

	state_of(sim)->closing = true;
	for (size_t i = 0; i < sim->flow_count; i++)
		mroce_sim_end_close(end_of(&sim->flows[i], senders ? SOURCE : SINK));
	freed = before - heap_in_use();
	return freed > 0 ? round(freed / (double)sim->flow_count) : NAN;
}

/* Two QPs, and both ends of a flow for each packet of a few windows, but no more than are sent. */
static double flow_memory(const struct mroce_sim_scenario *scenario)
{
	const struct mroce_sim_fabric *fabric = &scenario->fabric;
	double bytes = 4 * mroce_sim_bytes_in(mroce_sim_fabric_base_rtt(fabric, fabric->haul_rtt),
					      fabric->gbps * fabric->planes);

	if (!scenario->duration)
		bytes = fmin(bytes, (double)scenario->size);
	return 8192 + 400 * fmin(bytes / fabric->mtu, 4096);
}

const struct mroce_sim_transport mroce_sim_metaroce = {
	.headers = MROCE_SIM_WRITE_HEADERS,
	.host_memory = 16384,
	.flow_memory = flow_memory,
	.open = open_all,
	.close = close_all,
	.post = post,
	.delivered = delivered,
	.count = count,
};
