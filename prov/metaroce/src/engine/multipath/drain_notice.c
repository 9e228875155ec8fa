/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/multipath/paths.h"
#include "wire/bytes.h"

/* The waits double, so the tries span ten seconds. */
#define FIRST_WAIT (10 * MROCE_MS)
#define TRIES 11

/* The peer's drained ports, as a mask of the local ones that are wired to them. */
static uint16_t drained_at_peer(const struct mroce_paths *paths)
{
	return mroce_qp_peer_can(paths->peer, MROCE_FEATURE_ECHOES)
		       ? mroce_qp_peer_wired_to(paths->peer, paths->drain.remote)
		       : 0;
}

uint16_t mroce_drain_ports(const struct mroce_paths *paths)
{
	return (paths->ports->drained | drained_at_peer(paths)) & paths->peer->ports;
}

uint16_t mroce_drain_ports_left(const struct mroce_paths *paths)
{
	return paths->peer->ports & paths->ports->ready &
	       ~(drained_at_peer(paths) | paths->remote_down | paths->health.suspect_ports);
}

void mroce_drain_review(struct mroce_paths *paths)
{
	bool stranded = mroce_drain_ports(paths) && !mroce_drain_ports_left(paths);
	bool newly = stranded && !paths->drain.stranded;

	paths->drain.stranded = stranded;
	if (newly)
		paths->ops->report(paths->qp,
				   &(struct mroce_path_report){.event = MROCE_PLANES_STRANDED});
}

uint64_t mroce_drain_expire(struct mroce_paths *paths, uint64_t now)
{
	struct mroce_drain *drain = &paths->drain;
	struct mroce_route route;

	if (!drain->tries_left)
		return MROCE_NEVER;
	if (drain->tell_at > now)
		return drain->tell_at;
	mroce_paths_any_route(paths, &route);
	paths->ops->echo(paths->qp, &route, 0);
	drain->tell_at = now + (FIRST_WAIT << (TRIES - drain->tries_left--));
	return drain->tries_left ? drain->tell_at : MROCE_NEVER;
}

uint64_t mroce_drain_tell(struct mroce_paths *paths, uint64_t now)
{
	mroce_drain_review(paths);
	/* The notice travels in an echo, which a static peer need not take. */
	if (!mroce_qp_peer_can(paths->peer, MROCE_FEATURE_ECHOES) || !paths->ports->drain_serial)
		return MROCE_NEVER;
	paths->drain.tries_left = TRIES;
	paths->drain.tell_at = now;
	return mroce_drain_expire(paths, now);
}

void mroce_drain_write_notice(const struct mroce_paths *paths, uint8_t *notice)
{
	mroce_put16(&notice, paths->ports->drain_serial);
	mroce_put16(&notice, paths->ports->drained);
}

void mroce_drain_take_notice(struct mroce_paths *paths, const uint8_t *notice,
			     uint16_t active_ports, uint64_t now)
{
	struct mroce_drain *drain = &paths->drain;
	uint16_t serial = mroce_get16(&notice);

	if (!serial || (drain->remote_serial && !mroce_seq_before(drain->remote_serial, serial)))
		return;
	drain->remote_serial = serial;
	drain->remote = mroce_get16(&notice);
	/* Before the start, the peer has no features. */
	if (!mroce_qp_peer_can(paths->peer, MROCE_FEATURE_ECHOES))
		return;
	/* The serial number has put it in order, so its good news need not wait. */
	paths->remote_down &= ~mroce_qp_peer_wired_to(paths->peer, active_ports);
	mroce_paths_remote(paths, active_ports, now);
	mroce_paths_update(paths);
}

void mroce_drain_take_receipt(struct mroce_paths *paths, const uint8_t *notice)
{
	if (mroce_get16(&notice) == paths->ports->drain_serial)
		paths->drain.tries_left = 0;
}
