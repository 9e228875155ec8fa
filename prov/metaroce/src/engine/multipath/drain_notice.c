/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the two ends of a QP know of each other's drained ports.
 *
 * The Active Port Set does not tell a drained port from a broken one, and reaches no idle peer.
 * So our echo requests carry a notice: a serial number, 0 if nothing was ever drained, and the mask
 * of drained ports. The response returns it, as it does any payload, and that is the receipt.
 */
#include "engine/qp/qp.h"
#include "wire/bytes.h"

/* The waits double, so the tries span ten seconds. */
#define FIRST_WAIT (10 * MROCE_MS)
#define TRIES 11

/* The peer's drained ports, as a mask of the local ones that are wired to them. */
static uint16_t drained_at_peer(const struct mroce_qp *qp)
{
	uint16_t remote =
		mroce_peer_can(&qp->peer, MROCE_FEATURE_ECHOES) ? qp->paths.drain.remote : 0;
	uint16_t local = 0;

	for (unsigned int port = 0; remote && port < qp->engine->attr.port_count; port++)
		local |= (remote >> qp->peer.wiring[port].remote_port & 1U) << port;
	return local;
}

uint16_t mroce_drain_ports(const struct mroce_qp *qp)
{
	return (qp->engine->ports.drained | drained_at_peer(qp)) & qp->peer.ports;
}

uint16_t mroce_drain_ports_left(const struct mroce_qp *qp)
{
	return qp->peer.ports & qp->engine->ports.ready &
	       ~(drained_at_peer(qp) | qp->paths.remote_down | qp->paths.suspect_ports);
}

void mroce_drain_review(struct mroce_qp *qp)
{
	const struct mroce_engine_attr *attr = &qp->engine->attr;
	bool stranded = mroce_drain_ports(qp) && !mroce_drain_ports_left(qp);
	bool newly = stranded && !qp->paths.drain.stranded;

	qp->paths.drain.stranded = stranded;
	if (newly && attr->stranded)
		attr->stranded(attr->context, qp);
}

uint64_t mroce_drain_expire(struct mroce_qp *qp, uint64_t now)
{
	struct mroce_drain *drain = &qp->paths.drain;
	struct mroce_route route;

	if (!drain->tries_left)
		return MROCE_NEVER;
	if (drain->tell_at > now)
		return drain->tell_at;
	mroce_steering_any_route(qp, &route);
	mroce_echo_send(qp, &route);
	drain->tell_at = now + (FIRST_WAIT << (TRIES - drain->tries_left--));
	return drain->tries_left ? drain->tell_at : MROCE_NEVER;
}

void mroce_drain_tell(struct mroce_qp *qp, uint64_t now)
{
	mroce_drain_review(qp);
	/* A static peer owes us no answer to an echo, and would not read the notice. */
	if (!mroce_peer_can(&qp->peer, MROCE_FEATURE_ECHOES) || !qp->engine->ports.drain_serial)
		return;
	qp->paths.drain.tries_left = TRIES;
	qp->paths.drain.tell_at = now;
	mroce_qp_wake_at(qp, mroce_drain_expire(qp, now));
}

void mroce_drain_changed(struct mroce_engine *engine, uint64_t now)
{
	engine->ports.drain_serial = engine->ports.drain_serial % UINT16_MAX + 1;
	mroce_list_for_each (&engine->qps, qp, struct mroce_qp, link) {
		if (mroce_qp_running(qp))
			mroce_drain_tell(qp, now);
	}
}

void mroce_drain_write_notice(const struct mroce_engine *engine, uint8_t *notice)
{
	mroce_put16(&notice, engine->ports.drain_serial);
	mroce_put16(&notice, engine->ports.drained);
}

void mroce_drain_take_notice(struct mroce_qp *qp, const uint8_t *notice, uint16_t active_ports)
{
	struct mroce_drain *drain = &qp->paths.drain;
	uint16_t serial = mroce_get16(&notice);

	if (!serial || (drain->remote_serial && !mroce_seq_before(drain->remote_serial, serial)))
		return;
	drain->remote_serial = serial;
	drain->remote = mroce_get16(&notice);
	if (!mroce_qp_running(qp) || !mroce_peer_can(&qp->peer, MROCE_FEATURE_ECHOES))
		return;
	/* The serial number has put it in order, so its good news need not wait. */
	qp->paths.remote_down_at = 0;
	mroce_ports_remote(qp, active_ports, qp->engine->now);
	mroce_drain_review(qp);
}

void mroce_drain_take_receipt(struct mroce_qp *qp, const uint8_t *notice)
{
	if (mroce_get16(&notice) == qp->engine->ports.drain_serial)
		qp->paths.drain.tries_left = 0;
}
