/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Telling peers that a plane has joined or has a new address. The news is repeated until it is
 * acknowledged. The answer has the peer's addresses too, so both sides wire the QP anew, and
 * neither has to remember the addresses that it had no use for.
 */
#include "device/internal.h"

#define WAIT_FIRST (10 * MROCE_MS)
/* A peer that has not answered by then is stopped or dead, and an idle one is never given up. */
#define WAIT_MAX (60 * MROCE_S)

void mroce_announce(struct mroce_conn *conn)
{
	struct mroce_device *device = conn->service->device;
	struct mroce_planes *planes = &device->planes;

	if (conn->state != MROCE_CONN_ESTABLISHED ||
	    !(conn->peer_features & MROCE_FEATURE_PLANES) || conn->revision == planes->revision)
		return;
	if (!mroce_list_linked(&conn->unannounced_link))
		mroce_list_append(&planes->unannounced, &conn->unannounced_link);
	planes->announce_wait = WAIT_FIRST;
	planes->announce_at = device->now;
}

void mroce_announce_all(struct mroce_device *device)
{
	device->planes.revision++;
	for (struct mroce_qp *qp = NULL; (qp = mroce_engine_next_qp(device->engine, qp));)
		mroce_announce(mroce_conn_of(qp));
}

static void rewire(struct mroce_conn *conn, const struct mroce_offer *offer,
		   const struct metaroce_arrival *arrival)
{
	struct mroce_qp_peer peer = {0};

	conn->peer_revision = offer->revision;
	mroce_wiring_build(conn->service->device, &offer->addrs, arrival, &peer);
	mroce_qp_rewire(conn->qp, &peer);
}

void mroce_announce_input(struct mroce_conn *conn, const struct mroce_handshake *message,
			  const struct metaroce_arrival *arrival)
{
	const struct mroce_offer *offer = &message->offer;
	uint16_t revision = conn->service->device->planes.revision;

	/* Newer news may have overtaken it. */
	if (mroce_seq_before(offer->revision, conn->peer_revision) ||
	    offer->name.ip_version != conn->peer.ip_version)
		return;
	rewire(conn, offer, arrival);
	if (message->kind == MROCE_HANDSHAKE_PLANES) {
		mroce_handshake_send(conn, MROCE_HANDSHAKE_PLANES_ACK, 0, message, arrival);
	} else if (message->acked_revision == revision) {
		conn->revision = revision;
		mroce_list_remove(&conn->unannounced_link);
	}
}

void mroce_announce_expire(struct mroce_device *device)
{
	struct mroce_planes *planes = &device->planes;

	if (planes->announce_at > device->now)
		return;
	mroce_list_for_each (&planes->unannounced, conn, struct mroce_conn, unannounced_link)
		mroce_handshake_send(conn, MROCE_HANDSHAKE_PLANES, 0, NULL, NULL);
	planes->announce_at = mroce_list_empty(&planes->unannounced)
				      ? MROCE_NEVER
				      : device->now + planes->announce_wait;
	planes->announce_wait = MROCE_MIN(2 * planes->announce_wait, WAIT_MAX);
}
