/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/qp.h"
#include "util/addr.h"

/* Every IP path carries this. */
#define LEAST_MTU 576
/* So that random loss of one long echo is not taken for a narrow path. */
#define ROUNDS 3
#define ROUND_MIN (20 * MROCE_MS)
/* The first try is soon, since a full queue also drops long packets and passes short ones. */
#define RAISE_WAIT_FIRST (200 * MROCE_MS)
#define RAISE_WAIT_MAX (5 * MROCE_S)

/* What networks commonly carry: §2.3.1's expectation, Ethernet, tunnels and the least of IPv6. */
static const uint16_t common_mtus[] = {4200, 1500, 1400, 1280, LEAST_MTU};

static uint32_t overhead(const struct mroce_qp *qp, unsigned int port)
{
	return mroce_ip_overhead(qp->peer.wiring[port].ip);
}

/* The longest datagram of ours in an IP packet of mtu bytes. */
static uint32_t datagram_in(const struct mroce_qp *qp, unsigned int port, uint32_t mtu)
{
	return (MROCE_MAX(mtu, LEAST_MTU) - overhead(qp, port)) & ~3U;
}

static uint32_t full_datagram(const struct mroce_qp *qp)
{
	return mroce_datagram_bound(qp->peer.mtu);
}

static uint32_t longest_sent(const struct mroce_qp *qp, unsigned int port)
{
	uint32_t limit = qp->path_mtu.ports[port].limit;

	return limit ? limit : full_datagram(qp);
}

static void set_limit(struct mroce_qp *qp, unsigned int port, uint32_t length)
{
	const struct mroce_engine_attr *attr = &qp->engine->attr;
	uint32_t limit = length < full_datagram(qp) ? length : 0;

	qp->path_mtu.ports[port] = (struct mroce_port_mtu){.limit = (uint16_t)limit};
	qp->path_mtu.raise_wait = RAISE_WAIT_FIRST;
	qp->path_mtu.raise_at = qp->engine->now + RAISE_WAIT_FIRST;
	qp->engine->counters.path_mtu_changes++;
	if (attr->path_event)
		attr->path_event(
			attr->context, qp,
			&(struct mroce_path_report){.event = MROCE_PATH_MTU_CHANGED,
						    .port = (uint8_t)port,
						    .mtu = limit ? limit + overhead(qp, port) : 0});
}

void mroce_path_mtu_reported(struct mroce_qp *qp, unsigned int port, uint32_t mtu)
{
	if (mroce_peer_can(&qp->peer, MROCE_FEATURE_FRAGMENTS) && mtu &&
	    datagram_in(qp, port, mtu) < longest_sent(qp, port))
		set_limit(qp, port, datagram_in(qp, port, mtu));
}

/* Sends an echo of longest bytes, and one of each common length down to just above shortest. */
static void probe(struct mroce_qp *qp, unsigned int port, uint32_t longest, uint32_t shortest)
{
	uint64_t entropy = mroce_random(&qp->engine->random) % qp->engine->attr.entropy_count;
	struct mroce_route route;

	if (!(qp->engine->ports.ready >> port & 1))
		return;
	mroce_steering_route(qp, port, (uint16_t)entropy, false, &route);
	/* In the data's class, to meet what the data meets. */
	route.tclass = (uint8_t)(qp->settings.data_dscp << 2);
	mroce_echo_send_padded(qp, &route, longest);
	for (size_t i = 0; i < MROCE_COUNT(common_mtus); i++) {
		uint32_t length = datagram_in(qp, port, common_mtus[i]);

		if (length < longest && length > shortest)
			mroce_echo_send_padded(qp, &route, length);
	}
}

void mroce_path_mtu_answered(struct mroce_qp *qp, unsigned int port, uint32_t length)
{
	struct mroce_port_mtu *state = &qp->path_mtu.ports[port];

	state->answered = (uint16_t)MROCE_MAX(state->answered, length);
	state->heard = true;
	if (state->limit && length > state->limit)
		set_limit(qp, port, length);
}

static void await_round(struct mroce_qp *qp, uint64_t now)
{
	qp->path_mtu.round_at = now + MROCE_MAX(ROUND_MIN, mroce_qp_srtt(qp) * 3 / 2);
	mroce_qp_wake_at(qp, qp->path_mtu.round_at);
}

/* The first round waits too: after ordinary loss, an ACK ends the search before it sends anything.
 */
void mroce_path_mtu_suspect(struct mroce_qp *qp, unsigned int port, uint32_t payload_length,
			    uint64_t now)
{
	struct mroce_port_mtu *state = &qp->path_mtu.ports[port];
	uint32_t length = MROCE_MIN(mroce_datagram_bound(payload_length), longest_sent(qp, port));

	if (!mroce_peer_can(&qp->peer, MROCE_FEATURE_FRAGMENTS) || state->doubted ||
	    length <= datagram_in(qp, port, LEAST_MTU))
		return;
	*state =
		(struct mroce_port_mtu){.limit = state->limit, .doubted = (uint16_t)payload_length};
	if (!qp->path_mtu.round_at)
		await_round(qp, now);
}

/* Returns whether the search goes on. */
static bool search(struct mroce_qp *qp, unsigned int port)
{
	struct mroce_port_mtu *state = &qp->path_mtu.ports[port];
	uint32_t doubted = MROCE_MIN(mroce_datagram_bound(state->doubted), longest_sent(qp, port));

	/* A path that carries that length, or no length at all, has some other fault. */
	if (state->answered >= doubted || (state->rounds && !state->heard))
		state->doubted = 0;
	else if (state->rounds > ROUNDS)
		set_limit(qp, port, state->answered);
	/* A short echo goes ahead, so that long ones do not fill the socket of a stopped peer. */
	else if (state->rounds++)
		probe(qp, port, longest_sent(qp, port), 0);
	else
		probe(qp, port, datagram_in(qp, port, LEAST_MTU), 0);
	state->heard = false;
	return state->doubted;
}

static void step_searches(struct mroce_qp *qp, uint64_t now)
{
	bool searching = false;

	for (unsigned int port = 0; port < qp->engine->attr.port_count; port++) {
		if (qp->path_mtu.ports[port].doubted)
			searching |= search(qp, port);
	}
	qp->path_mtu.round_at = 0;
	if (searching)
		await_round(qp, now);
}

/* Lowers the limit to the route's MTU, or tries what the route allows above the limit. */
static void follow_route(struct mroce_qp *qp, unsigned int port)
{
	const struct mroce_engine_attr *attr = &qp->engine->attr;
	uint32_t mtu = attr->route_mtu
			       ? attr->route_mtu(attr->context, port, qp->peer.wiring[port].ip)
			       : 0;
	uint32_t allowed =
		MROCE_MIN(datagram_in(qp, port, mtu ? mtu : UINT16_MAX), full_datagram(qp));

	if (allowed > longest_sent(qp, port))
		probe(qp, port, allowed, longest_sent(qp, port));
	else
		mroce_path_mtu_reported(qp, port, mtu);
}

static void review(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_path_mtu *path_mtu = &qp->path_mtu;
	bool rerouted = path_mtu->route_changes != qp->engine->route_changes;

	if (!rerouted && now < path_mtu->raise_at)
		return;
	path_mtu->route_changes = qp->engine->route_changes;
	path_mtu->raise_wait = MROCE_MIN(2 * path_mtu->raise_wait, RAISE_WAIT_MAX);
	path_mtu->raise_at = path_mtu->raise_wait ? now + path_mtu->raise_wait : MROCE_NEVER;
	for (unsigned int port = 0; port < qp->engine->attr.port_count; port++) {
		if ((qp->peer.ports >> port & 1) && (rerouted || path_mtu->ports[port].limit))
			follow_route(qp, port);
	}
}

uint64_t mroce_path_mtu_expire(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_path_mtu *path_mtu = &qp->path_mtu;

	if (!mroce_peer_can(&qp->peer, MROCE_FEATURE_FRAGMENTS))
		return MROCE_NEVER;
	review(qp, now);
	if (path_mtu->round_at && path_mtu->round_at <= now)
		step_searches(qp, now);
	return path_mtu->round_at ? path_mtu->round_at : MROCE_NEVER;
}

void mroce_path_mtu_reroute(struct mroce_qp *qp)
{
	qp->path_mtu.route_changes = qp->engine->route_changes - 1;
}

void mroce_engine_routes_changed(struct mroce_engine *engine)
{
	engine->route_changes++;
}
