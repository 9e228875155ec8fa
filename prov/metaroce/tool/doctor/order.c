/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that this host and a peer list their planes in the same order. */
#include <stdlib.h>
#include <string.h>

#include "tool/doctor/doctor.h"
#include "tool/ping/echo.h"
#include "tool/ping/local.h"

#define PATHS 8
#define UNKNOWN UINT8_MAX

struct order {
	struct mroce_doctor *doctor;
	const struct mroce_roster *roster;
	struct mroce_nic own;
	/* For each of the peer's planes, the one of ours that reaches it. */
	uint8_t reached_by[METAROCE_MAX_PORTS];
	/* A routed plane is out of place: the provider has only its position to go by. */
	bool crossed;
};

/* Starting from its own position, so that planes which share a subnet pair in order. */
static void match_on_link(struct order *order, unsigned int remote)
{
	for (unsigned int shift = 0; shift < order->own.port_count; shift++) {
		unsigned int local = (remote + shift) % order->own.port_count;
		const struct mroce_netif *plane = &order->own.ports[local];

		if (mroce_netif_has_address(plane) &&
		    mroce_ip_same_subnet(plane->port.ip, order->roster->planes[remote].ip,
					 plane->prefix_bits)) {
			order->reached_by[remote] = (uint8_t)local;
			return;
		}
	}
}

static unsigned int count_unknown(const struct order *order)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < order->roster->count; i++)
		count += order->reached_by[i] == UNKNOWN && order->roster->planes[i].udp_port;
	return count;
}

/* Probes each plane that is still unknown from the one of ours that lies shift places on. */
static void match_by_echo(struct order *order, unsigned int shift)
{
	struct mroce_targets all = {.count = order->own.port_count};
	struct mroce_targets targets = {.count = order->roster->count};
	const struct mroce_echo_plan plan = {.paths = PATHS,
					     .count = 1,
					     .timeout = order->doctor->timeout,
					     .size = MROCE_ECHO_PAYLOAD_MIN,
					     .dscp = order->doctor->settings.qp.data_dscp,
					     .among = &all};
	char reason[MROCE_REASON_SIZE];
	struct mroce_echo_plane *planes;

	for (unsigned int i = 0; i < all.count; i++)
		mroce_target_use_plane(&all.planes[i], &order->own.ports[i]);
	for (unsigned int i = 0; i < targets.count; i++) {
		targets.planes[i].peer = order->roster->planes[i];
		if (order->reached_by[i] == UNKNOWN && targets.planes[i].peer.udp_port)
			targets.planes[i].local = all.planes[(i + shift) % all.count].local;
	}
	planes = mroce_echo_run(&targets, &plan, reason);
	for (unsigned int i = 0; planes && i < targets.count; i++) {
		unsigned int local = (i + shift) % all.count;

		if (planes[i].total.received)
			order->reached_by[i] = (uint8_t)local;
		order->crossed |= planes[i].total.received && local != i;
	}
	free(planes);
}

/* Writes our planes in the peer's order. Those that reach none fill the gaps. */
static void propose(const struct order *order, char *list, size_t size)
{
	uint32_t placed = 0;

	for (unsigned int i = 0; i < order->roster->count; i++)
		placed |= order->reached_by[i] == UNKNOWN ? 0 : 1U << order->reached_by[i];
	list[0] = '\0';
	for (unsigned int i = 0; i < order->own.port_count; i++) {
		unsigned int local = order->reached_by[i];

		if (local == UNKNOWN)
			local = (unsigned int)__builtin_ctz(~placed);
		placed |= 1U << local;
		snprintf(list + strlen(list), size - strlen(list), "%s%s", i ? "," : "",
			 order->own.ports[local].port.name);
	}
}

/* Where planes reach each other, one of ours may stand for a dead one; that is no other order. */
static bool is_permuted(const struct order *order)
{
	uint32_t seen = 0;
	bool moved = false;

	for (unsigned int i = 0; i < order->roster->count; i++) {
		unsigned int local = order->reached_by[i];

		if (local == UNKNOWN)
			continue;
		if (seen >> local & 1)
			return false;
		seen |= 1U << local;
		moved |= local != i;
	}
	return moved;
}

static void report(const struct order *order)
{
	char list[sizeof(order->own.name)];

	propose(order, list, sizeof(list));
	mroce_doctor_say(
		order->doctor, order->crossed ? MROCE_VERDICT_FAIL : MROCE_VERDICT_WARN, "order",
		mroce_doctor_remedy("set FI_METAROCE_PLANES=%s here, or change the peer's", list),
		"the planes are in different orders: this host has %s, and the peer's "
		"order is %s; %s",
		order->own.name, list,
		order->crossed ? "routed planes pair by position, so jobs lose them"
			       : "jobs pair them by subnet, but static QPs do not");
}

static void pair_targets(const struct order *order, struct mroce_targets *targets)
{
	for (struct mroce_target *target = targets->planes;
	     target < targets->planes + targets->count; target++) {
		for (unsigned int i = 0; i < order->roster->count; i++) {
			if (order->reached_by[i] != UNKNOWN &&
			    !memcmp(target->peer.ip, order->roster->planes[i].ip, 16))
				mroce_target_use_plane(target,
						       &order->own.ports[order->reached_by[i]]);
		}
	}
}

void mroce_doctor_check_order(struct mroce_doctor *doctor, const struct mroce_roster *roster,
			      struct mroce_targets *targets)
{
	struct order order = {.doctor = doctor, .roster = roster};

	if (roster->count < 2)
		return;
	mroce_local_planes(mroce_ip_is_v4(targets->planes[0].peer.ip) ? 4 : 6, &order.own);
	if (order.own.port_count != roster->count) {
		if (!targets->chosen)
			mroce_doctor_say(doctor, MROCE_VERDICT_WARN, "order",
					 "list the same planes in FI_METAROCE_PLANES on every host",
					 "the peer has %u planes, and this host %u", roster->count,
					 MROCE_MAX(order.own.port_count, 1));
		return;
	}
	memset(order.reached_by, UNKNOWN, sizeof(order.reached_by));
	for (unsigned int i = 0; i < roster->count; i++)
		match_on_link(&order, i);
	/* A single silent plane is dead: another order would displace two. */
	for (unsigned int shift = 0; shift < roster->count && count_unknown(&order); shift++) {
		match_by_echo(&order, shift);
		if (!shift && count_unknown(&order) == 1 && !is_permuted(&order))
			break;
	}
	if (is_permuted(&order))
		report(&order);
	if (!targets->chosen && (is_permuted(&order) || !order.crossed))
		pair_targets(&order, targets);
}
