/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The engine's life cycle, timers and callbacks. */
#include <errno.h>
#include <stdlib.h>

#include "engine/cc/algorithms.h"
#include "engine/qp/qp.h"

#define SPARE_PACKETS 4096
#define SPARE_MESSAGES 256

int mroce_engine_open(const struct mroce_engine_attr *attr, struct mroce_engine **opened)
{
	struct mroce_engine *engine;

	if (!attr->port_count || attr->port_count > METAROCE_MAX_PORTS || !attr->entropy_count ||
	    !attr->burst_packets)
		return -EINVAL;
	engine = calloc(1, sizeof(*engine));
	if (!engine)
		return -ENOMEM;
	engine->attr = *attr;
	engine->attr.cc = attr->cc ? attr->cc : &mroce_cc_queue;
	engine->random = attr->seed;
	mroce_list_init(&engine->qps);
	mroce_list_init(&engine->reply_ports);
	mroce_list_init(&engine->control);
	mroce_list_init(&engine->acks);
	mroce_list_init(&engine->lazy_acks);
	mroce_list_init(&engine->patient_acks);
	mroce_list_init(&engine->resend);
	mroce_list_init(&engine->ready);
	mroce_list_init(&engine->completed);
	mroce_list_init(&engine->events);
	mroce_list_init(&engine->senders.qps);
	mroce_pool_init(&engine->sent_pool, sizeof(struct mroce_sent), SPARE_PACKETS);
	mroce_pool_init(&engine->message_pool, sizeof(struct mroce_message), SPARE_MESSAGES);
	mroce_pool_init(&engine->response_pool, sizeof(struct mroce_response), SPARE_MESSAGES);
	mroce_ports_init(engine);
	mroce_reassembly_init(&engine->reassembly, &engine->counters.drop_incomplete);
	*opened = engine;
	return 0;
}

void mroce_engine_close(struct mroce_engine *engine)
{
	mroce_control_destroy(engine);
	mroce_reassembly_destroy(&engine->reassembly);
	mroce_pool_destroy(&engine->sent_pool);
	mroce_pool_destroy(&engine->message_pool);
	mroce_pool_destroy(&engine->response_pool);
	mroce_timers_destroy(&engine->timers);
	mroce_map_destroy(&engine->qp_map);
	mroce_map_destroy(&engine->regions);
	free(engine);
}

struct mroce_qp *mroce_engine_find_qp(const struct mroce_engine *engine, uint32_t number)
{
	struct mroce_map_node *node = mroce_map_find(&engine->qp_map, number);

	return node ? MROCE_CONTAINER(node, struct mroce_qp, node) : NULL;
}

static uint64_t expire_pacing(struct mroce_qp *qp, uint64_t now)
{
	if (qp->window.paced_until > now)
		return qp->window.paced_until;
	mroce_qp_schedule(qp);
	return MROCE_NEVER;
}

static void expire_qp(struct mroce_qp *qp, uint64_t now)
{
	static uint64_t (*const steps[])(struct mroce_qp *, uint64_t) = {
		mroce_liveness_expire, mroce_rnr_expire,   mroce_timeout_expire,
		mroce_health_expire,   mroce_drain_expire, mroce_path_mtu_expire,
		expire_pacing};

	mroce_timers_set(&qp->engine->timers, &qp->timer, MROCE_NEVER);
	for (size_t i = 0; i < MROCE_COUNT(steps) && mroce_qp_running(qp); i++) {
		uint64_t next = steps[i](qp, now);

		mroce_qp_wake_at(qp, next);
	}
	if (qp->timer.at <= now)
		mroce_timers_set(&qp->engine->timers, &qp->timer, now + 1);
}

void mroce_engine_expire(struct mroce_engine *engine, uint64_t now)
{
	struct mroce_timer *timer;

	engine->now = now;
	if (engine->ports.timer_at <= now)
		mroce_ports_expire(engine, now);
	if (engine->budget.leak_at <= now)
		engine->budget.blocked = false;
	while ((timer = mroce_timers_due(&engine->timers, now)))
		expire_qp(MROCE_CONTAINER(timer, struct mroce_qp, timer), now);
}

uint64_t mroce_engine_deadline(const struct mroce_engine *engine)
{
	uint64_t at = MROCE_MIN(mroce_timers_next(&engine->timers), engine->ports.timer_at);

	return engine->budget.blocked ? MROCE_MIN(at, engine->budget.leak_at) : at;
}

void mroce_engine_report(struct mroce_qp *qp)
{
	if (!mroce_list_linked(&qp->event_link))
		mroce_list_append(&qp->engine->events, &qp->event_link);
}

/* One event at a time, as its callback may close the QP. */
static void dispatch_event(struct mroce_qp *qp)
{
	for (uint32_t id = 0; id < qp->tags.count; id++) {
		struct mroce_tag *tag = mroce_qp_tag(qp, id);

		if (tag && tag->rq.report) {
			tag->rq.report = false;
			if (qp->attr.event)
				qp->attr.event(qp, MROCE_QP_TAG_FAILED, id, tag->rq.error);
			return;
		}
	}
	mroce_list_remove(&qp->event_link);
	if (qp->report_failure && qp->attr.event) {
		qp->report_failure = false;
		qp->attr.event(qp, MROCE_QP_FAILED, 0, qp->status);
	}
}

size_t mroce_engine_dispatch(struct mroce_engine *engine)
{
	for (size_t count = 0;; count++) {
		struct mroce_wr *wr = mroce_list_first(&engine->completed, struct mroce_wr, link);

		if (wr) {
			mroce_list_remove(&wr->link);
			wr->done(wr);
		} else if (!mroce_list_empty(&engine->events)) {
			dispatch_event(
				mroce_list_first(&engine->events, struct mroce_qp, event_link));
		} else {
			return count;
		}
	}
}

struct mroce_counters *mroce_engine_counters(struct mroce_engine *engine)
{
	return &engine->counters;
}

struct mroce_qp *mroce_engine_next_qp(struct mroce_engine *engine, struct mroce_qp *qp)
{
	return qp ? mroce_list_after(&engine->qps, qp, struct mroce_qp, link)
		  : mroce_list_first(&engine->qps, struct mroce_qp, link);
}
