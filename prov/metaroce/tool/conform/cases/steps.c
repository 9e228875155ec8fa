/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/cases/cases.h"
#include "util/clock.h"

enum mroce_fate mroce_lose_all(struct mroce_rig *rig, const struct mroce_heard *heard)
{
	(void)rig;
	(void)heard;
	return MROCE_FATE_LOSE;
}

const struct mroce_heard *mroce_provoke(struct mroce_rig *rig, struct mroce_packet send,
					enum mroce_fate (*fate)(struct mroce_rig *rig,
								const struct mroce_heard *heard))
{
	struct mroce_rig_watch watch = mroce_rig_watch(rig->heard_count, rig->patience);
	const struct mroce_heard *heard;

	rig->script.fate = fate;
	mroce_rig_deliver(rig, send);
	while ((heard = mroce_rig_hear_data(rig, &watch))) {
		if (!mroce_carries_response(&heard->packet) &&
		    heard->packet.data.msn == rig->qp.back_msn)
			return heard;
	}
	mroce_rig_fail(rig, "the target did not send the message back, as MSN %u",
		       rig->qp.back_msn);
}

void mroce_relent(struct mroce_rig *rig, struct mroce_packet send)
{
	rig->script = (struct mroce_rig_script){0};
	mroce_rig_expect_back(rig, send);
}

const struct mroce_heard *mroce_await_repeat(struct mroce_rig *rig, const struct mroce_heard *first,
					     size_t mark, const char *fault)
{
	struct mroce_rig_watch watch = mroce_rig_watch(mark, rig->patience);
	const struct mroce_heard *heard = mroce_rig_hear_data(rig, &watch);

	while (heard && !mroce_same_fsn(heard, first))
		heard = mroce_rig_hear_data(rig, &watch);
	if (!heard)
		mroce_rig_fail(rig, "%s: FSN %u of flow %u did not come again", fault,
			       first->packet.data.fsn, first->packet.flow_id);
	return heard;
}

/* Data that was taken before, and is only retransmitted, does not count. */
void mroce_forbid_data(struct mroce_rig *rig, size_t mark, const char *fault)
{
	struct mroce_rig_watch watch = mroce_rig_watch(mark, rig->quiet);
	const struct mroce_heard *heard;

	while ((heard = mroce_rig_hear_data(rig, &watch)))
		mroce_rig_check(rig, !heard->taken, heard, fault);
}

void mroce_forbid_ack(struct mroce_rig *rig, size_t mark, const struct mroce_packet *packet,
		      const char *fault)
{
	struct mroce_rig_watch watch = mroce_rig_watch(mark, rig->quiet);
	const struct mroce_heard *heard;

	while ((heard = mroce_rig_hear_ack(rig, &watch, packet->flow_id)))
		mroce_rig_check(rig, !mroce_acknowledges(&heard->packet.ack, packet->data.fsn),
				heard, fault);
}

static bool refuses(const struct mroce_ack *ack, uint16_t fsn)
{
	return !mroce_status_cumulative(ack->status) || mroce_vector_names(ack, ack->refused, fsn);
}

const struct mroce_heard *mroce_draw_refusal(struct mroce_rig *rig, struct mroce_packet *packet)
{
	uint64_t deadline = mroce_monotonic() + rig->patience;

	for (uint64_t wait = rig->quiet; rig->polled_at < deadline; wait *= 2) {
		struct mroce_rig_watch watch = mroce_rig_watch(rig->heard_count, wait);
		const struct mroce_heard *heard;

		mroce_rig_try(rig, packet);
		while ((heard = mroce_rig_hear_ack(rig, &watch, packet->flow_id))) {
			if (refuses(&heard->packet.ack, packet->data.fsn))
				return heard;
			mroce_rig_check(rig,
					!mroce_acknowledges(&heard->packet.ack, packet->data.fsn),
					heard, "it acknowledged a packet that it cannot deliver");
		}
		packet->data.flags |= MROCE_RETRANSMIT | MROCE_TIMEOUT;
	}
	return NULL;
}

struct mroce_packet mroce_decoy(struct mroce_rig *rig, uint32_t length)
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, length);

	rig->qp.msn--;
	return write;
}
