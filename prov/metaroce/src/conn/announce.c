/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "conn/announce.h"

#include <string.h>

#include "conn/handshake_send.h"
#include "conn/wiring.h"

#define WAIT_FIRST (10 * MROCE_MS)
/* A peer that has not answered by then is stopped or dead, and an idle one is never given up. */
#define WAIT_MAX (60 * MROCE_S)

void mroce_announce(struct mroce_conn *conn)
{
	struct mroce_announcer *announcer = &conn->manager->announcer;
	struct mroce_qp_info info;

	mroce_qp_query(conn->qp, &info);
	if (conn->state != MROCE_CONN_ESTABLISHED || conn->revision == announcer->revision ||
	    !mroce_qp_peer_can(&info.peer, MROCE_FEATURE_PLANES))
		return;
	if (!mroce_list_linked(&conn->unannounced_link))
		mroce_list_append(&announcer->conns, &conn->unannounced_link);
	announcer->wait = WAIT_FIRST;
	announcer->at = conn->manager->now;
}

/* A peer on this host has lost the same address, so the news would not reach it there. */
static void follow_own_change(struct mroce_conn *conn)
{
	const struct mroce_planes *planes = conn->manager->host.planes;
	struct mroce_qp_info info;

	mroce_qp_query(conn->qp, &info);
	if (!mroce_qp_peer_can(&info.peer, MROCE_FEATURE_PLANES))
		return;
	for (unsigned int left = info.peer.ports; left; left &= left - 1) {
		uint8_t *ip = info.peer.wiring[__builtin_ctz(left)].ip;
		int plane = mroce_plane_addrs_find(&planes->former, ip);

		if (plane >= 0)
			memcpy(ip, planes->addrs.ips[plane], 16);
	}
	mroce_qp_rewire(conn->qp, &info.peer);
}

void mroce_announce_all(struct mroce_manager *manager)
{
	manager->announcer.revision++;
	for (struct mroce_qp *qp = NULL; (qp = mroce_engine_next_qp(manager->engine, qp));) {
		follow_own_change(mroce_conn_of(qp));
		mroce_announce(mroce_conn_of(qp));
	}
}

void mroce_announce_input(struct mroce_conn *conn, const struct mroce_handshake *message)
{
	const struct mroce_offer *offer = &message->offer;
	uint16_t revision = conn->manager->announcer.revision;
	struct mroce_qp_peer peer = {0};

	/* Newer news may have overtaken it. */
	if (mroce_seq_before(offer->revision, conn->peer_revision) ||
	    offer->name.ip_version != conn->peer.ip_version)
		return;
	conn->peer_revision = offer->revision;
	mroce_wiring_build(&conn->manager->host, &offer->addrs, message->arrival, &peer);
	mroce_qp_rewire(conn->qp, &peer);
	if (message->kind == MROCE_HANDSHAKE_PLANES) {
		mroce_handshake_send(conn, MROCE_HANDSHAKE_PLANES_ACK, 0, message);
	} else if (message->acked_revision == revision) {
		conn->revision = revision;
		mroce_list_remove(&conn->unannounced_link);
	}
}

void mroce_announce_repeat(struct mroce_manager *manager)
{
	struct mroce_announcer *announcer = &manager->announcer;

	mroce_list_for_each (&announcer->conns, conn, struct mroce_conn, unannounced_link)
		mroce_handshake_send(conn, MROCE_HANDSHAKE_PLANES, 0, NULL);
	announcer->at =
		mroce_list_empty(&announcer->conns) ? MROCE_NEVER : manager->now + announcer->wait;
	announcer->wait = MROCE_MIN(2 * announcer->wait, WAIT_MAX);
}
