/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Paths and planes that swallow packets. Each is avoided from the first suspicion, probed with
 * echoes, and reported only when those fail too: random loss makes many brief suspects.
 */
#include <stdlib.h>

#include "engine/qp/qp.h"

#define SUSPECT_PATHS 64
#define SCOUTS 8
#define PLANE_STRIKES 8
#define PROBES_TO_CONVICT 6
#define PROBE_PERIOD (10 * MROCE_MS)
/* Once convicted, a path is probed in one period of so many. */
#define DEAD_PROBE_ODDS 8
/* An incast makes a suspect of every path, and their echoes must not swamp the data. */
#define PACKETS_PER_PROBE 4

struct suspect {
	uint32_t probes;
	uint16_t entropy;
	uint8_t port;
	bool plane;
};

struct mroce_suspects {
	uint32_t count;
	uint32_t next_to_probe;
	/* The QP's packets at the last probe: an idle QP probes nothing. */
	uint64_t tx_packets;
	struct suspect entries[SUSPECT_PATHS + METAROCE_MAX_PORTS];
};

static void report(struct mroce_qp *qp, const struct suspect *suspect, bool back)
{
	const struct mroce_engine_attr *attr = &qp->engine->attr;
	enum mroce_path_event lost = suspect->plane ? MROCE_PLANE_LOST : MROCE_PATH_LOST;
	enum mroce_path_event restored = suspect->plane ? MROCE_PLANE_BACK : MROCE_PATH_BACK;

	qp->engine->counters.paths_lost += !back;
	qp->engine->counters.paths_restored += back;
	if (attr->path_event)
		attr->path_event(attr->context, qp,
				 &(struct mroce_path_report){.event = back ? restored : lost,
							     .port = suspect->port,
							     .entropy = suspect->entropy});
}

static bool convicted(const struct suspect *suspect)
{
	return suspect->probes > PROBES_TO_CONVICT;
}

static struct suspect *find(const struct mroce_qp *qp, unsigned int port, uint16_t entropy)
{
	struct mroce_suspects *suspects = qp->paths.suspects;

	for (uint32_t i = 0; suspects && i < suspects->count; i++) {
		struct suspect *suspect = &suspects->entries[i];

		if (suspect->port == port && (suspect->plane || suspect->entropy == entropy))
			return suspect;
	}
	return NULL;
}

bool mroce_health_avoids(const struct mroce_qp *qp, unsigned int port, uint16_t entropy)
{
	return find(qp, port, entropy);
}

void mroce_health_resume(struct mroce_qp *qp, uint64_t now)
{
	if (!qp->paths.suspects || qp->paths.probe_at != MROCE_NEVER)
		return;
	qp->paths.probe_at = now + MROCE_MIN(PROBE_PERIOD, 8 * qp->settings.rto_min);
	mroce_qp_wake_at(qp, qp->paths.probe_at);
}

static void add(struct mroce_qp *qp, const struct suspect *suspect, uint64_t now)
{
	struct mroce_paths *paths = &qp->paths;
	struct mroce_suspects *suspects =
		paths->suspects ? paths->suspects : calloc(1, sizeof(*suspects));

	if (!suspects)
		return;
	paths->suspects = suspects;
	/* A plane stands for all its paths. */
	for (uint32_t i = suspects->count; suspect->plane && i--;) {
		if (suspects->entries[i].port == suspect->port)
			suspects->entries[i] = suspects->entries[--suspects->count];
	}
	if (suspect->plane || suspects->count < SUSPECT_PATHS)
		suspects->entries[suspects->count++] = *suspect;
	if (suspect->plane) {
		paths->suspect_ports |= 1U << suspect->port;
		mroce_steering_update(qp);
	}
	mroce_health_resume(qp, now);
}

void mroce_health_strike(struct mroce_qp *qp, const struct mroce_tx_flow *flow, bool rto,
			 uint64_t now)
{
	struct mroce_paths *paths = &qp->paths;
	uint16_t bit = (uint16_t)(1U << flow->port);

	if (!qp->settings.path_health || (paths->suspect_ports & bit))
		return;
	if ((paths->usable & ~bit) && ++paths->strikes[flow->port] >= PLANE_STRIKES)
		add(qp, &(struct suspect){.port = flow->port, .plane = true}, now);
	else if (rto && !find(qp, flow->port, flow->entropy))
		add(qp, &(struct suspect){.port = flow->port, .entropy = flow->entropy}, now);
}

static void acquit(struct mroce_qp *qp, struct suspect *suspect)
{
	struct mroce_paths *paths = &qp->paths;

	if (suspect->plane) {
		paths->suspect_ports &= ~(1U << suspect->port);
		paths->strikes[suspect->port] = 0;
		mroce_steering_update(qp);
	}
	*suspect = paths->suspects->entries[--paths->suspects->count];
	if (!paths->suspects->count) {
		free(paths->suspects);
		paths->suspects = NULL;
	}
}

void mroce_health_answered(struct mroce_qp *qp, unsigned int port, uint16_t entropy)
{
	struct suspect *suspect = find(qp, port, entropy);

	qp->paths.peer_echoes = true;
	if (port < qp->engine->attr.port_count && qp->recovery.silent_timeouts) {
		mroce_steering_prove(qp, port, entropy);
		for (uint32_t id = 0; id < qp->tx_flows.count; id++)
			mroce_steering_follow(qp, mroce_qp_flow(qp, id));
		mroce_timeout_answered(qp, qp->engine->now);
	}
	if (!suspect)
		return;
	if (convicted(suspect))
		report(qp, suspect, true);
	acquit(qp, suspect);
}

void mroce_health_scout(struct mroce_qp *qp)
{
	/* A static peer owes us no answer to an echo. */
	for (unsigned int i = 0; i < SCOUTS && mroce_peer_can(&qp->peer, MROCE_FEATURE_ECHOES);
	     i++) {
		struct mroce_route route;

		if (i || !qp->paths.proven_at)
			mroce_steering_any_route(qp, &route);
		else
			mroce_steering_route(qp, qp->paths.proven_port, qp->paths.proven_entropy,
					     false, &route);
		mroce_echo_send(qp, &route);
	}
}

void mroce_health_forget_planes(struct mroce_qp *qp)
{
	while (qp->paths.suspects && qp->paths.suspect_ports)
		acquit(qp, find(qp, (unsigned int)__builtin_ctz(qp->paths.suspect_ports), 0));
}

static void probe(struct mroce_qp *qp, struct suspect *suspect)
{
	struct mroce_route route;

	/* A drained plane may be unplugged, and that is no fault. */
	if (mroce_drain_ports(qp) >> suspect->port & 1)
		return;
	if (suspect->probes++ == PROBES_TO_CONVICT)
		report(qp, suspect, false);
	if ((convicted(suspect) && suspect->probes % DEAD_PROBE_ODDS) ||
	    !(qp->engine->ports.ready >> suspect->port & 1))
		return;
	if (suspect->plane)
		suspect->entropy =
			(uint16_t)((suspect->entropy + 1U) % qp->engine->attr.entropy_count);
	mroce_steering_route(qp, suspect->port, suspect->entropy, false, &route);
	/* In the data's class, to meet what the data meets. */
	route.tclass = (uint8_t)(qp->settings.data_dscp << 2);
	mroce_echo_send(qp, &route);
}

/* Every plane, and as many paths as the data since the last time pays for. */
static void probe_in_turn(struct mroce_qp *qp, struct mroce_suspects *suspects)
{
	uint64_t paths = (qp->tx_packets - suspects->tx_packets) / PACKETS_PER_PROBE + 1;
	uint32_t first = suspects->next_to_probe;

	for (uint32_t i = first; i < first + suspects->count; i++) {
		struct suspect *suspect = &suspects->entries[i % suspects->count];

		if (!suspect->plane && !paths)
			continue;
		probe(qp, suspect);
		if (!suspect->plane && !--paths)
			suspects->next_to_probe = i % suspects->count + 1;
	}
}

/* A static peer need not answer echoes (§8.7.1). Then only data can try a suspect. */
static void parole(struct mroce_qp *qp)
{
	for (uint32_t i = qp->paths.suspects ? qp->paths.suspects->count : 0;
	     qp->paths.suspects && i--;) {
		if (qp->paths.suspects->entries[i].probes == PROBES_TO_CONVICT)
			acquit(qp, &qp->paths.suspects->entries[i]);
	}
}

uint64_t mroce_health_expire(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_suspects *suspects;

	if (qp->paths.probe_at > now)
		return qp->paths.probe_at;
	qp->paths.probe_at = MROCE_NEVER;
	if (!mroce_peer_can(&qp->peer, MROCE_FEATURE_ECHOES) && !qp->paths.peer_echoes)
		parole(qp);
	suspects = qp->paths.suspects;
	if (!suspects || suspects->tx_packets == qp->tx_packets)
		return MROCE_NEVER;

	/* A peer that answers nothing at all convicts no path. */
	if (!qp->recovery.silent_timeouts)
		probe_in_turn(qp, suspects);
	suspects->tx_packets = qp->tx_packets;
	mroce_health_resume(qp, now + qp->recovery.rtt.srtt);
	return qp->paths.probe_at;
}

void mroce_health_query(const struct mroce_qp *qp, struct mroce_qp_info *info)
{
	const struct mroce_suspects *suspects = qp->paths.suspects;

	info->drained_ports = mroce_drain_ports(qp);
	info->ports_left = mroce_drain_ports_left(qp);
	info->dead_ports = (qp->paths.suspect_ports | qp->paths.remote_down) & ~info->drained_ports;
	for (uint32_t i = 0; suspects && i < suspects->count; i++)
		info->dead_paths += !suspects->entries[i].plane &&
				    convicted(&suspects->entries[i]) &&
				    !(info->drained_ports >> suspects->entries[i].port & 1);
}
