/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A model of RoCEv2, for comparison: each QP keeps to one path, recovers by go-back-N and is paced
 * by DCQCN. A flow deals the packets of its messages to its QPs in turn. Where NICs differ, it
 * takes what favours RoCE: a timeout of a few round trips, which is off in a network that cannot
 * lose.
 */
#include <stdlib.h>
#include <string.h>

#include "sim/dcqcn.h"
#include "sim/run.h"
#include "util/list.h"
#include "wire/packet.h"

/* BTH and ICRC; with an AETH; with a CNP's reserved bytes. */
#define DATA_HEADERS 16
#define ACK_LENGTH 20
#define CNP_LENGTH 32
#define ACK_EVERY 4
#define TIMEOUT_ROUND_TRIPS 8
#define MOST_BACKOFF 6

enum kind {
	DATA,
	ACK,
	NAK,
	CNP,
};

struct qp {
	struct mroce_sim_flow *flow;
	/* Among its host's QPs that have data for its plane. */
	struct mroce_list link;
	uint32_t lane;
	uint16_t entropy;
	uint8_t plane;
	uint8_t backoff;
	struct mroce_sim_dcqcn dcqcn;
	uint64_t send_at;
	struct mroce_sim_timer timer;
	uint64_t expires_at;
	/* PSNs, which never wrap here: acknowledged, to send next, ever sent, and posted. */
	uint64_t una;
	uint64_t next;
	uint64_t highest;
	uint64_t posted;
	/* The timeout runs while an ACK up to here is due. */
	uint64_t asked;

	/* The responder's. */
	uint64_t expected;
	uint64_t cnp_at;
	bool nak_sent;
};

struct header {
	struct qp *qp;
	uint64_t psn;
	enum kind kind;
	bool ack_request;
};

struct connection {
	struct qp *qps;
	uint64_t packets_posted;
	uint64_t delivered;
	uint64_t arrived;
	uint64_t timeout;
};

struct host {
	struct mroce_sim_endpoint endpoint;
	struct mroce_sim_timer timer;
	struct mroce_sim *sim;
	uint32_t number;
	struct mroce_list ready[MROCE_SIM_MAX_PLANES];
};

struct state {
	uint32_t lanes;
	struct host *hosts;
	struct connection *connections;
	struct qp *qps;
	struct mroce_sim_sent sent;
};

static struct state *state_of(const struct mroce_sim_flow *flow)
{
	return flow->sim->transport_state;
}

static struct connection *connection_of(const struct qp *qp)
{
	return qp->flow->connection;
}

static uint64_t now_of(const struct qp *qp)
{
	return qp->timer.clock->now;
}

static uint64_t packets_in(const struct mroce_sim_flow *flow, uint64_t bytes)
{
	return (bytes - 1) / flow->sim->scenario.fabric.mtu + 1;
}

static uint32_t payload_of(const struct qp *qp, uint64_t psn)
{
	const struct mroce_sim_flow *flow = qp->flow;
	uint64_t mtu = flow->sim->scenario.fabric.mtu;
	uint64_t index = psn * state_of(flow)->lanes + qp->lane;
	uint64_t per_message = packets_in(flow, flow->message_size);
	uint64_t left = flow->bytes - index / per_message * flow->message_size;

	return (uint32_t)MROCE_MIN(mtu,
				   MROCE_MIN(left, flow->message_size) - index % per_message * mtu);
}

static void emit(const struct header *header, uint32_t length)
{
	const struct qp *qp = header->qp;
	struct mroce_sim_network *network = qp->flow->sim->network;
	struct mroce_sim_packet *packet = mroce_sim_packet_new(network, sizeof(*header));

	if (!packet)
		return;
	memcpy(packet->bytes, header, sizeof(*header));
	packet->control = header->kind != DATA;
	packet->src = packet->control ? qp->flow->dst : qp->flow->src;
	packet->dst = packet->control ? qp->flow->src : qp->flow->dst;
	packet->tclass = packet->control ? 0 : MROCE_ECN_ECT0;
	packet->length = (uint16_t)length;
	packet->entropy = qp->entropy;
	mroce_sim_host_send(network, qp->plane, packet);
}

static void restart_timeout(struct qp *qp)
{
	if (!connection_of(qp)->timeout)
		return;
	qp->expires_at = now_of(qp) + (connection_of(qp)->timeout << qp->backoff);
	mroce_sim_timer_arm(&qp->timer, qp->expires_at);
}

static void send_data(struct qp *qp)
{
	struct mroce_sim_sent *sent = &state_of(qp->flow)->sent;
	uint32_t length = payload_of(qp, qp->next) + DATA_HEADERS;
	struct header header = {qp, qp->next, DATA, false};
	uint64_t per_message = packets_in(qp->flow, qp->flow->message_size);
	uint64_t gap;

	mroce_sim_dcqcn_advance(&qp->dcqcn, now_of(qp));
	gap = mroce_sim_wire_time(length + MROCE_SIM_FRAMING, qp->dcqcn.rate);
	/* A wait for the wire is made up for, by one packet at most. */
	qp->send_at = MROCE_MAX(qp->send_at + gap, now_of(qp));
	mroce_sim_dcqcn_sent(&qp->dcqcn, length);
	header.ack_request = (qp->next + 1) % ACK_EVERY == 0 || qp->next + 1 == qp->posted ||
			     (qp->next * state_of(qp->flow)->lanes + qp->lane) % per_message +
					     state_of(qp->flow)->lanes >=
				     per_message;
	if (header.ack_request && qp->asked <= qp->una)
		restart_timeout(qp);
	if (header.ack_request)
		qp->asked = qp->next + 1;
	sent->packets++;
	sent->retransmitted += qp->next++ < qp->highest;
	qp->highest = MROCE_MAX(qp->highest, qp->next);
	emit(&header, length);
}

/* Round robin among the QPs whose pace allows a packet. */
static void serve_plane(struct host *host, struct mroce_list *ready)
{
	uint64_t soonest = MROCE_NEVER;

	mroce_list_for_each (ready, qp, struct qp, link) {
		if (qp->next == qp->posted) {
			mroce_list_remove(&qp->link);
		} else if (qp->send_at > now_of(qp)) {
			soonest = MROCE_MIN(soonest, qp->send_at);
		} else {
			mroce_list_remove(&qp->link);
			mroce_list_append(ready, &qp->link);
			send_data(qp);
			return;
		}
	}
	mroce_sim_timer_arm(&host->timer, soonest);
}

static void on_pull(struct mroce_sim_endpoint *endpoint)
{
	struct host *host = MROCE_CONTAINER(endpoint, struct host, endpoint);
	uint16_t open = mroce_sim_host_open_ports(host->sim->network, host->number);

	for (unsigned int plane = 0; open >> plane; plane++) {
		if (open >> plane & 1)
			serve_plane(host, &host->ready[plane]);
	}
}

static void on_host_timer(struct mroce_sim_timer *timer)
{
	on_pull(&MROCE_CONTAINER(timer, struct host, timer)->endpoint);
}

static void make_ready(struct qp *qp)
{
	struct host *host = &state_of(qp->flow)->hosts[qp->flow->src];

	if (!mroce_list_linked(&qp->link))
		mroce_list_append(&host->ready[qp->plane], &qp->link);
	mroce_sim_timer_arm(&host->timer, qp->send_at);
}

static void go_back(struct qp *qp)
{
	qp->next = qp->una;
	qp->asked = qp->una;
	make_ready(qp);
}

static void on_timeout(struct mroce_sim_timer *timer)
{
	struct qp *qp = MROCE_CONTAINER(timer, struct qp, timer);

	if (qp->asked <= qp->una)
		return;
	if (now_of(qp) < qp->expires_at) {
		mroce_sim_timer_arm(timer, qp->expires_at);
		return;
	}
	state_of(qp->flow)->sent.timeouts++;
	qp->backoff = (uint8_t)MROCE_MIN(qp->backoff + 1, MOST_BACKOFF);
	go_back(qp);
}

/* Messages whose packets have all been received, or all acknowledged. */
static uint64_t whole_messages(const struct mroce_sim_flow *flow, bool acknowledged)
{
	const struct connection *connection = flow->connection;
	uint32_t lanes = state_of(flow)->lanes;
	uint64_t first_missing = UINT64_MAX;

	for (uint32_t lane = 0; lane < lanes; lane++) {
		const struct qp *qp = &connection->qps[lane];

		first_missing = MROCE_MIN(first_missing,
					  (acknowledged ? qp->una : qp->expected) * lanes + lane);
	}
	if (first_missing >= connection->packets_posted)
		return flow->posted;
	return first_missing / packets_in(flow, flow->message_size);
}

static void receive_data(const struct header *header, const struct mroce_sim_packet *packet)
{
	struct qp *qp = header->qp;
	struct connection *connection = connection_of(qp);

	if ((packet->tclass & MROCE_ECN_MASK) == MROCE_ECN_CE && now_of(qp) >= qp->cnp_at) {
		qp->cnp_at = now_of(qp) + MROCE_SIM_CNP_INTERVAL;
		emit(&(struct header){qp, 0, CNP, false}, CNP_LENGTH);
	}
	if (header->psn > qp->expected) {
		if (!qp->nak_sent)
			emit(&(struct header){qp, qp->expected, NAK, false}, ACK_LENGTH);
		qp->nak_sent = true;
		return;
	}
	if (header->psn == qp->expected) {
		qp->expected++;
		qp->nak_sent = false;
		connection->delivered += packet->length - DATA_HEADERS;
	}
	if (header->ack_request)
		emit(&(struct header){qp, qp->expected, ACK, false}, ACK_LENGTH);
	for (; qp->flow->successor && connection->arrived < whole_messages(qp->flow, false);
	     connection->arrived++)
		mroce_sim_flow_arrived(qp->flow);
}

static void receive_ack(const struct header *header)
{
	struct qp *qp = header->qp;

	if (header->psn < qp->una || (header->psn == qp->una && header->kind == ACK))
		return;
	qp->una = header->psn;
	qp->backoff = 0;
	if (header->kind == NAK || qp->next < qp->una)
		go_back(qp);
	restart_timeout(qp);
	while (qp->flow->completed < whole_messages(qp->flow, true))
		mroce_sim_flow_completed(qp->flow);
}

static void on_receive(struct mroce_sim_endpoint *endpoint, const struct mroce_sim_packet *packet,
		       unsigned int plane)
{
	struct header header;

	(void)endpoint;
	(void)plane;
	memcpy(&header, packet->bytes, sizeof(header));
	if (header.kind == DATA)
		receive_data(&header, packet);
	else if (header.kind == CNP)
		mroce_sim_dcqcn_notified(&header.qp->dcqcn, now_of(header.qp));
	else
		receive_ack(&header);
}

static void post(struct mroce_sim_flow *flow, uint32_t bytes)
{
	struct connection *connection = flow->connection;
	uint32_t lanes = state_of(flow)->lanes;

	connection->packets_posted += packets_in(flow, bytes);
	for (uint32_t lane = 0; lane < lanes; lane++) {
		connection->qps[lane].posted =
			(connection->packets_posted + lanes - 1 - lane) / lanes;
		make_ready(&connection->qps[lane]);
	}
}

static uint64_t delivered(const struct mroce_sim_flow *flow)
{
	return ((const struct connection *)flow->connection)->delivered;
}

static void count(struct mroce_sim *sim, struct mroce_sim_sent *sent)
{
	*sent = ((struct state *)sim->transport_state)->sent;
}

/* A few round trips, and the time that a full queue takes to drain. */
static uint64_t timeout_of(const struct mroce_sim_flow *flow)
{
	const struct mroce_sim_scenario *scenario = &flow->sim->scenario;
	const struct mroce_sim_fabric *fabric = &scenario->fabric;

	if (fabric->pfc && !scenario->fault_count)
		return 0;
	return (TIMEOUT_ROUND_TRIPS - 2) *
		       mroce_sim_fabric_base_rtt(
			       fabric, mroce_sim_fabric_crosses(fabric, flow->src, flow->dst)) +
	       2 * mroce_sim_wire_time((double)fabric->queueing.buffer, fabric->gbps);
}

static void connect_flow(struct state *state, struct mroce_sim_flow *flow, size_t number)
{
	struct mroce_sim_network *network = flow->sim->network;
	struct connection *connection = &state->connections[number];

	flow->connection = connection;
	connection->qps = &state->qps[number * state->lanes];
	connection->timeout = timeout_of(flow);
	for (uint32_t lane = 0; lane < state->lanes; lane++) {
		struct qp *qp = &connection->qps[lane];

		qp->flow = flow;
		qp->lane = lane;
		qp->plane = (uint8_t)((number + lane) % network->fabric.planes);
		qp->entropy = (uint16_t)(mroce_random(&network->random) % 16384);
		/* A read's requests are not modelled, but for the time that the first one takes. */
		if (flow->read)
			qp->send_at =
				mroce_sim_fabric_path_rtt(&network->fabric, flow->src, flow->dst) /
				2;
		mroce_list_init(&qp->link);
		mroce_sim_dcqcn_init(&qp->dcqcn, network->fabric.gbps);
		mroce_sim_timer_init(&qp->timer, &network->clock, on_timeout);
	}
}

static bool open_all(struct mroce_sim *sim)
{
	struct state *state = calloc(1, sizeof(*state));
	struct mroce_sim_network *network = sim->network;

	if (!state)
		return false;
	sim->transport_state = state;
	state->lanes = sim->scenario.qps * network->fabric.planes;
	state->hosts = calloc(network->fabric.hosts, sizeof(*state->hosts));
	state->connections = calloc(sim->flow_count, sizeof(*state->connections));
	state->qps = calloc(sim->flow_count * state->lanes, sizeof(*state->qps));
	if (!state->hosts || !state->connections || !state->qps)
		return false;
	for (uint32_t number = 0; number < network->fabric.hosts; number++) {
		struct host *host = &state->hosts[number];

		*host = (struct host){
			.endpoint = {on_receive, on_pull, NULL}, .sim = sim, .number = number};
		mroce_sim_timer_init(&host->timer, &network->clock, on_host_timer);
		for (unsigned int plane = 0; plane < MROCE_SIM_MAX_PLANES; plane++)
			mroce_list_init(&host->ready[plane]);
		network->nodes[number].endpoint = &host->endpoint;
	}
	for (size_t i = 0; i < sim->flow_count; i++)
		connect_flow(state, &sim->flows[i], i);
	return true;
}

static void close_all(struct mroce_sim *sim)
{
	struct state *state = sim->transport_state;

	free(state->qps);
	free(state->connections);
	free(state->hosts);
	free(state);
}

static double flow_memory(const struct mroce_sim_scenario *scenario)
{
	return 256 + 2.0 * sizeof(struct qp) * scenario->qps * scenario->fabric.planes;
}

const struct mroce_sim_transport mroce_sim_roce = {
	.headers = DATA_HEADERS,
	.host_memory = 1024,
	.flow_memory = flow_memory,
	.open = open_all,
	.close = close_all,
	.post = post,
	.delivered = delivered,
	.count = count,
};
