/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The calls on Tags, work requests and regions, which are the message layer's alone. */
#include <errno.h>

#include "engine/message/packetize.h"
#include "engine/message/recv_queue.h"
#include "engine/message/region.h"
#include "engine/message/requester.h"
#include "engine/qp/qp.h"

int mroce_qp_add_tag(struct mroce_qp *qp, unsigned int id, const struct mroce_tag_attr *attr)
{
	return mroce_tags_add(&qp->tags, id, attr);
}

void mroce_qp_set_stream(struct mroce_qp *qp, unsigned int id, struct mroce_stream *stream)
{
	mroce_tags_get(&qp->tags, id)->stream = stream;
}

int mroce_qp_post_send(struct mroce_qp *qp, struct mroce_wr *wr)
{
	return mroce_requester_post(&qp->tags, wr);
}

int mroce_qp_withdraw_send(struct mroce_qp *qp, struct mroce_wr *wr)
{
	return mroce_requester_withdraw(&qp->tags, wr);
}

int mroce_qp_post_recv(struct mroce_qp *qp, struct mroce_wr *wr)
{
	return mroce_recv_post(&qp->tags, wr);
}

int mroce_qp_cancel_recv(struct mroce_qp *qp, struct mroce_wr *wr)
{
	return mroce_recv_cancel(&qp->tags, wr);
}

uint32_t mroce_qp_send_psn(const struct mroce_qp *qp, unsigned int id)
{
	const struct mroce_tag *tag = mroce_tags_get(&qp->tags, id);

	return tag ? (uint32_t)tag->sq.next_csn << 16 | tag->sq.next_msn : 0;
}

int mroce_qp_reset_send(struct mroce_qp *qp, unsigned int id, uint32_t psn)
{
	struct mroce_tag *tag = mroce_tags_get(&qp->tags, id);

	return tag ? mroce_tag_reset_send(tag, psn) : -EINVAL;
}

int mroce_qp_reset_recv(struct mroce_qp *qp, unsigned int id, uint32_t psn)
{
	struct mroce_tag *tag = mroce_tags_get(&qp->tags, id);

	if (tag)
		mroce_tag_reset_recv(tag, psn);
	return tag ? 0 : -EINVAL;
}

void mroce_qp_quiesce(struct mroce_qp *qp)
{
	mroce_tags_quiesce(&qp->tags);
}

uint32_t mroce_qp_max_message(const struct mroce_qp *qp)
{
	return mroce_message_max(&qp->tags);
}

int mroce_region_register(struct mroce_engine *engine, struct mroce_region *region, uint32_t space,
			  uint32_t key)
{
	return mroce_keys_add(&engine->resources, region, space, key);
}

void mroce_region_deregister(struct mroce_engine *engine, struct mroce_region *region)
{
	mroce_keys_remove(&engine->resources, region);
}

struct mroce_region *mroce_region_check(struct mroce_engine *engine, uint32_t space, uint32_t key,
					uint32_t access, uint64_t address, uint64_t length)
{
	return mroce_keys_check(&engine->resources, space, key, access, address, length);
}
