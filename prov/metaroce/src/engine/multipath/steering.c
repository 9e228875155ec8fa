/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each flow's port pair and entropy value (§7.1, §7.5.3, §7.5.4). */
#include <string.h>

#include "engine/qp/qp.h"

#define ENTROPY_TRIES 64

/* The next usable port from *cursor, which moves up or down; not avoid, if there is a choice. */
static uint8_t next_port(const struct mroce_qp *qp, uint8_t *cursor, bool upward, uint16_t avoid)
{
	unsigned int count = qp->engine->attr.port_count;
	uint16_t mask = qp->paths.usable & ~avoid ? qp->paths.usable & ~avoid : qp->paths.usable;

	do {
		*cursor = (uint8_t)((*cursor + (upward ? 1 : count - 1)) % count);
	} while (!(mask >> *cursor & 1));
	return *cursor;
}

/* A counter (§7.1). It skips a value after each lap, so that no port keeps the same few. */
static uint16_t next_entropy(struct mroce_qp *qp)
{
	uint32_t count = MROCE_MIN(qp->engine->attr.entropy_count, 0x10000);
	uint32_t step = qp->paths.entropy_steps++;

	return (uint16_t)((step + (qp->engine->attr.port_count > 1 ? step / count : 0)) % count);
}

static void change_entropy(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	uint16_t old = flow->entropy;

	for (unsigned int i = 0; i < ENTROPY_TRIES; i++) {
		flow->entropy = next_entropy(qp);
		if ((flow->entropy != old || !flow->packets) &&
		    !mroce_health_avoids(qp, flow->port, flow->entropy))
			break;
	}
}

/* Source and destination change together, as the wiring pairs them. */
static void fail_over(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	uint8_t old = flow->port;

	flow->port = next_port(qp, &qp->paths.failover_port, false, (uint16_t)(1U << old));
	qp->engine->counters.port_failovers += flow->port != old;
}

/* Where nothing is known to work, anything that might is better than silence. */
static uint16_t ports_without(const struct mroce_qp *qp, uint16_t suspects)
{
	const uint16_t filters[] = {qp->engine->ports.link_up, qp->engine->ports.ready,
				    (uint16_t)~qp->paths.remote_down, (uint16_t)~suspects};
	uint16_t usable = qp->peer.ports;

	for (size_t i = 0; i < MROCE_COUNT(filters); i++) {
		if (usable & filters[i])
			usable &= filters[i];
	}
	return usable;
}

void mroce_steering_start(struct mroce_qp *qp)
{
	struct mroce_paths *paths = &qp->paths;
	uint64_t hash = mroce_hash(((uint64_t)qp->attr.number << 32 | qp->peer.number) ^
				   mroce_hash(qp->engine->attr.seed));
	unsigned int count = qp->engine->attr.port_count;

	paths->flow_limit = qp->settings.tx_flows;
	if (qp->peer.rx_flows)
		paths->flow_limit = MROCE_MIN(paths->flow_limit, qp->peer.rx_flows);
	paths->usable = paths->available = ports_without(qp, 0);
	/* Flows count up from the base port, and failovers down. */
	paths->failover_port = (uint8_t)(hash % count);
	paths->next_port = (uint8_t)((paths->failover_port + count - 1) % count);
	paths->entropy_steps = (uint16_t)(hash >> 32);
}

/* Deals the flows out anew. Where no flow does badly, none would ever try a port that has joined.
 */
static void share_with(struct mroce_qp *qp, uint16_t joined)
{
	uint8_t cursor = qp->paths.next_port;

	for (uint32_t id = 0; id < qp->tx_flows.count; id++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, id);

		if (flow->fwnd && (joined >> next_port(qp, &cursor, true, 0) & 1))
			flow->port = cursor;
	}
}

void mroce_steering_update(struct mroce_qp *qp)
{
	uint16_t before = qp->paths.available;

	qp->paths.available = ports_without(qp, 0);
	qp->paths.usable = ports_without(qp, qp->paths.suspect_ports);
	share_with(qp, qp->paths.available & ~before);
	for (uint32_t id = 0; id < qp->tx_flows.count; id++) {
		struct mroce_tx_flow *flow = mroce_qp_flow(qp, id);

		if ((flow->fwnd || flow->in_flight) && !(qp->paths.usable >> flow->port & 1))
			fail_over(qp, flow);
	}
	mroce_drain_review(qp);
}

void mroce_steering_assign(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	flow->port = next_port(qp, &qp->paths.next_port, true, 0);
	change_entropy(qp, flow);
	/* The old path's estimate says nothing about this one. */
	flow->rtt = qp->recovery.rtt;
}

void mroce_steering_prove(struct mroce_qp *qp, unsigned int port, uint16_t entropy)
{
	qp->paths.proven_at = qp->engine->now;
	qp->paths.proven_port = (uint8_t)port;
	qp->paths.proven_entropy = entropy;
}

bool mroce_steering_follow(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	const struct mroce_paths *paths = &qp->paths;

	if (!qp->settings.path_health || !paths->proven_at ||
	    !(paths->usable >> paths->proven_port & 1))
		return false;
	flow->port = paths->proven_port;
	flow->entropy = paths->proven_entropy;
	return true;
}

/* Where most paths are dead, a fresh one is a poor bet for a packet that holds up its Tag. */
static bool prefers_proven(const struct mroce_qp *qp, const struct mroce_tx_flow *flow)
{
	const struct mroce_paths *paths = &qp->paths;

	if (paths->proven_at > flow->sent_at)
		return flow->timeouts > 1;
	/* In a silence it is worth one try. */
	return qp->recovery.silent_timeouts == 1 && paths->suspects &&
	       (flow->port != paths->proven_port || flow->entropy != paths->proven_entropy);
}

void mroce_steering_retry(struct mroce_qp *qp, struct mroce_tx_flow *flow)
{
	/* In a silence, the flows take turns to time out, and each turn counts. */
	uint32_t timeouts = MROCE_MAX(flow->timeouts, qp->recovery.silent_timeouts);

	if (prefers_proven(qp, flow) && mroce_steering_follow(qp, flow)) {
		qp->engine->counters.entropy_changes++;
		return;
	}
	if (timeouts >= qp->settings.port_retries) {
		/* The planes that were given up may be the ones that work now. */
		if (qp->recovery.silent_timeouts >= 2 * qp->settings.port_retries)
			mroce_health_forget_planes(qp);
		fail_over(qp, flow);
	}
	if (flow->timeouts % (qp->settings.entropy_retries + 1))
		return;
	change_entropy(qp, flow);
	qp->engine->counters.entropy_changes++;
}

void mroce_steering_route(const struct mroce_qp *qp, unsigned int port, uint16_t entropy, bool data,
			  struct mroce_route *route)
{
	memcpy(route->dst.ip, qp->peer.wiring[port].ip, sizeof(route->dst.ip));
	route->dst.udp_port = qp->peer.udp_port;
	route->port = (uint8_t)port;
	route->entropy = entropy;
	route->tclass = (uint8_t)(data ? qp->settings.data_dscp << 2 | MROCE_ECN_ECT0
				       : qp->settings.ack_dscp << 2);
}

void mroce_steering_any_route(struct mroce_qp *qp, struct mroce_route *route)
{
	uint64_t random = mroce_random(&qp->engine->random);
	uint8_t cursor = (uint8_t)(random % qp->engine->attr.port_count);
	uint8_t port = next_port(qp, &cursor, true, 0);

	mroce_steering_route(qp, port, (uint16_t)((random >> 32) % qp->engine->attr.entropy_count),
			     false, route);
}
