/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Read and atomic responses, which the engine sends as messages of its own. */
#include <stdlib.h>

#include "engine/qp/qp.h"
#include "util/iov.h"

struct doom {
	const struct mroce_tag *tag;
	const uint16_t *from_msn;
};

struct mroce_response *mroce_response_open(struct mroce_tag *tag, uint16_t msn)
{
	struct mroce_qp *qp = tag->qp;
	struct mroce_response *response = NULL;

	if (qp->responses < MROCE_RESPONSE_LIMIT)
		response = mroce_pool_get(&qp->engine->response_pool);
	if (!response)
		return NULL;
	*response = (struct mroce_response){.wr = {.qp = qp, .tag = tag->id, .msn = msn}};
	mroce_list_init(&response->wr.link);
	mroce_list_init(&response->reader_link);
	qp->responses++;
	return response;
}

void mroce_response_close(struct mroce_qp *qp, struct mroce_response *response)
{
	qp->backlog -= response->wr.packets - response->wr.packets_sent;
	qp->responses--;
	mroce_list_remove(&response->wr.link);
	mroce_list_remove(&response->reader_link);
	free(response->snapshot);
	mroce_pool_put(&qp->engine->response_pool, response);
}

static void post(struct mroce_tag *tag, struct mroce_wr *wr)
{
	wr->packets = mroce_packet_count(tag->qp, wr->length);
	tag->qp->backlog += wr->packets;
	mroce_list_append(&tag->responses, &wr->link);
	if (!tag->next_response)
		tag->next_response = wr;
	mroce_tag_refresh(tag);
}

void mroce_response_read(struct mroce_tag *tag, struct mroce_response *response,
			 struct mroce_region *region, const struct mroce_message *message)
{
	struct mroce_wr *wr = &response->wr;

	wr->op = MROCE_OP_READ_RESPONSE;
	wr->length = message->length;
	if (region) {
		wr->iov_count = (uint8_t)mroce_iov_slice(region->iov, region->iov_count,
							 message->address - region->base,
							 wr->length, wr->iov);
		response->region = region;
		mroce_list_append(&region->readers, &response->reader_link);
	}
	post(tag, wr);
}

void mroce_response_atomic(struct mroce_tag *tag, struct mroce_region *region,
			   struct mroce_message *message)
{
	struct mroce_wr *wr = &message->response->wr;

	wr->op = MROCE_OP_ATOMIC_RESPONSE;
	wr->swap_add = mroce_region_atomic(region, message);
	message->response = NULL;
	post(tag, wr);
}

/* Only now may the region's owner reuse the bytes. */
static void end_read(struct mroce_response *response)
{
	struct mroce_region *region = response->region;

	response->region = NULL;
	mroce_list_remove(&response->reader_link);
	if (region && region->accessed)
		region->accessed(region, response->wr.qp, MROCE_OP_READ);
}

void mroce_response_acked(struct mroce_tag *tag, struct mroce_wr *wr)
{
	struct mroce_response *response = MROCE_CONTAINER(wr, struct mroce_response, wr);
	struct mroce_qp *qp = tag->qp;
	struct mroce_message *message;

	if (++wr->packets_acked < wr->packets)
		return;
	message = mroce_message_find(tag, wr->msn);
	end_read(response);
	mroce_response_close(qp, response);
	if (message && message->awaits_ack) {
		message->awaits_ack = false;
		mroce_messages_advance(tag, message);
	}
	if (qp->hrnr.sent && mroce_qp_running(qp))
		mroce_rnr_cancel_send(qp, NULL);
}

static bool doomed(const struct mroce_wr *wr, const void *context)
{
	const struct doom *doom = context;

	return mroce_wr_is_response(wr) && wr->tag == doom->tag->id &&
	       !(doom->from_msn && mroce_seq_before(wr->msn, *doom->from_msn));
}

void mroce_responses_drop(struct mroce_tag *tag, const uint16_t *from_msn)
{
	struct doom doom = {tag, from_msn};

	if (mroce_list_empty(&tag->responses))
		return;
	mroce_tracker_drop(tag->qp, doomed, &doom);
	tag->next_response = NULL;
	mroce_list_for_each (&tag->responses, response, struct mroce_response, wr.link) {
		if (doomed(&response->wr, &doom))
			mroce_response_close(tag->qp, response);
		else if (!tag->next_response && response->wr.packets_sent < response->wr.packets)
			tag->next_response = &response->wr;
	}
	mroce_tag_refresh(tag);
}

/* The requester has usually got it all, and only our ACK is missing; but that cannot be known. */
void mroce_response_detach(struct mroce_response *response)
{
	struct mroce_wr *wr = &response->wr;

	mroce_list_remove(&response->reader_link);
	response->snapshot = malloc(wr->length);
	if (!response->snapshot) {
		mroce_qp_fail(wr->qp, MROCE_NO_MEMORY);
		return;
	}
	mroce_iov_read(wr->iov, wr->iov_count, 0, response->snapshot, wr->length);
	wr->iov[0] = (struct iovec){response->snapshot, wr->length};
	wr->iov_count = 1;
	end_read(response);
}
