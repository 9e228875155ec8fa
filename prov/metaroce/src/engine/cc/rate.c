/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Receiver-driven rate limiting (§6.3), at both ends. */
#include <math.h>

#include "engine/qp/qp.h"

#define MBPS_PER_GBPS 1000

static uint32_t whole_gbps(uint64_t mbps)
{
	return (uint32_t)MROCE_CLAMP((mbps + MBPS_PER_GBPS - 1) / MBPS_PER_GBPS, 1, UINT16_MAX);
}

void mroce_rate_forget_sender(struct mroce_qp *qp)
{
	qp->engine->senders.count -= mroce_list_linked(&qp->sender_link);
	mroce_list_remove(&qp->sender_link);
}

/* A sender counts while it says that it has more to send (§6.3.1). */
void mroce_rate_note_sender(struct mroce_qp *qp, uint32_t desired_gbps, uint64_t now)
{
	struct mroce_senders *senders = &qp->engine->senders;

	mroce_rate_forget_sender(qp);
	if (!desired_gbps || qp->status != MROCE_OK)
		return;
	qp->sender_at = now;
	mroce_list_append(&senders->qps, &qp->sender_link);
	senders->count++;
}

/* Long enough for several packets of a sender that gets only its share. */
static uint64_t patience(const struct mroce_qp *qp)
{
	const struct mroce_engine *engine = qp->engine;
	uint64_t packet_time = 8ULL * qp->peer.mtu * MROCE_US / MROCE_MAX(engine->ports.mbps, 1);

	return 4 * qp->settings.default_rtt + 8 * packet_time * engine->senders.count;
}

uint16_t mroce_rate_target(struct mroce_qp *qp)
{
	struct mroce_engine *engine = qp->engine;
	struct mroce_qp *stale;

	while ((stale = mroce_list_first(&engine->senders.qps, struct mroce_qp, sender_link)) &&
	       stale->sender_at + patience(stale) < engine->now)
		mroce_rate_forget_sender(stale);
	return (uint16_t)whole_gbps(engine->ports.mbps / MROCE_MAX(engine->senders.count, 1));
}

/* §8.2.1 */
uint32_t mroce_rate_desired(const struct mroce_qp *qp)
{
	uint64_t link = whole_gbps(qp->engine->ports.mbps);
	uint64_t gbps;

	if (qp->backlog < MROCE_MAX(qp->window.qwnd, 2))
		return 0;
	gbps = qp->window.fast_start ? link
				     : 8ULL * qp->window.qwnd * qp->peer.mtu / mroce_qp_srtt(qp);
	return (uint32_t)MROCE_CLAMP(gbps, 1, link);
}

/* A peer in software drops what its socket buffers cannot hold while it is off its CPU. */
static double buffer_limit(const struct mroce_qp *qp)
{
	double buffers = (double)qp->peer.rx_buffer_bytes * __builtin_popcount(qp->paths.usable);

	if (!qp->peer.rx_buffer_bytes)
		return INFINITY;
	return buffers / qp->peer.mtu + qp->window.rate * qp->recovery.min_rtt;
}

/* The least RTT stands in for RateWeightedRTT (§6.3.2): the cap then does not grow with queues. */
void mroce_rate_apply(struct mroce_qp *qp, uint16_t hint_gbps)
{
	struct mroce_window *window = &qp->window;
	uint64_t rtt = qp->recovery.min_rtt ? qp->recovery.min_rtt : qp->settings.default_rtt;
	double gbps = (double)qp->engine->ports.mbps / MBPS_PER_GBPS;
	double limit;

	if (hint_gbps)
		window->target_gbps = hint_gbps;
	if (window->target_gbps)
		gbps = MROCE_MIN(gbps, window->target_gbps);
	limit = window->controls.gamma * gbps * (double)(rtt + window->controls.omega) /
		(8.0 * qp->peer.mtu);
	limit = fmin(limit,
		     fmin(buffer_limit(qp), (double)qp->paths.flow_limit * qp->settings.fwnd_max));
	window->qwnd_max = fmax(limit, qp->settings.qwnd_min);
}
