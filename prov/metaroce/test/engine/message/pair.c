/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/message/pair.h"

#include "engine/message/detach.h"
#include "engine/message/packetize.h"

struct side requester, responder;

/* The Tags only name their QP, so a side stands in for it. */
static struct side *side_of(struct mroce_qp *qp)
{
	return (struct side *)qp;
}

static void fail(struct mroce_qp *qp, enum mroce_status status)
{
	mroce_tags_flush(&side_of(qp)->tags, status);
}

/* The tests ask for themselves. */
static void ignore(struct mroce_qp *qp)
{
	(void)qp;
}

static void withdraw(struct mroce_qp *qp, mroce_wr_filter *matches, const void *context)
{
	mroce_list_for_each (&side_of(qp)->wire, sent, struct mroce_sent, link) {
		if (!matches(sent->wr, context))
			continue;
		mroce_list_remove(&sent->link);
		mroce_tags_forget(&side_of(qp)->tags, sent);
	}
}

static bool detach(struct mroce_qp *qp, const struct mroce_wr *wr)
{
	mroce_list_for_each (&side_of(qp)->wire, sent, struct mroce_sent, link)
		EXPECT(sent->wr != wr || mroce_packet_detach(&side_of(qp)->tags, sent));
	return true;
}

static void cancel_rnr(struct mroce_qp *qp, const struct mroce_rnr_cancel *cancel)
{
	side_of(qp)->cancels++;
	side_of(qp)->cancel = *cancel;
}

static void open_side(struct side *side)
{
	static const struct mroce_tags_ops ops = {.ready = ignore,
						  .withdraw = withdraw,
						  .cancel_rnr = cancel_rnr,
						  .report = ignore,
						  .fail = fail,
						  .detach = detach};
	/* The MSN and the CSN both wrap after the first message. */
	static const struct mroce_qp_peer peer = {.mtu = MTU,
						  .tx_psn = UINT32_MAX,
						  .rx_psn = UINT32_MAX,
						  .features = MROCE_FEATURES_IMPLIED};

	mroce_resources_init(&side->shared, &counters);
	mroce_list_init(&side->wire);
	side->tags = (struct mroce_tags){.ops = &ops,
					 .shared = &side->shared,
					 .settings = &settings,
					 .peer = &peer,
					 .qp = (struct mroce_qp *)side};
	mroce_tags_init(&side->tags);
	EXPECT_EQ(mroce_tags_add(&side->tags, 0, &(struct mroce_tag_attr){0}), 0);
	mroce_tags_start(&side->tags);
}

static void close_side(struct side *side)
{
	mroce_tags_flush(&side->tags, MROCE_CANCELED);
	mroce_tags_destroy(&side->tags);
	mroce_resources_destroy(&side->shared);
}

void pair_init(void)
{
	fixture_init();
	open_side(&requester);
	open_side(&responder);
	for (size_t i = 0; i < sizeof(requester.memory); i++)
		requester.memory[i] = i % 251 + 1;
}

void pair_fini(void)
{
	close_side(&requester);
	close_side(&responder);
}

static struct mroce_wr *keep(struct mroce_wr wr, struct side *side, size_t length)
{
	static struct mroce_wr wrs[16];
	static size_t used;

	EXPECT(used < MROCE_COUNT(wrs));
	wr.iov[wr.iov_count++] = (struct iovec){side->memory, length};
	wrs[used] = wr;
	return &wrs[used++];
}

struct mroce_wr *post_send(struct mroce_wr wr, size_t length)
{
	struct mroce_wr *kept = keep(wr, &requester, length);

	EXPECT_EQ(mroce_requester_post(&requester.tags, kept), 0);
	return kept;
}

struct mroce_wr *post_recv(size_t length)
{
	struct mroce_wr *kept = keep((struct mroce_wr){0}, &responder, length);

	EXPECT_EQ(mroce_recv_post(&responder.tags, kept), 0);
	return kept;
}

struct mroce_sent *take(struct side *from)
{
	struct mroce_sent *sent;

	EXPECT(mroce_tags_have_packet(&from->tags));
	sent = mroce_tags_take(&from->tags, now);
	sent->at = now;
	mroce_list_append(&from->wire, &sent->link);
	return sent;
}

struct mroce_packet packet_of(struct side *from, const struct mroce_sent *sent)
{
	struct iovec payload[MROCE_IOV_MAX];
	struct mroce_packet packet = {.pad = mroce_padding(sent->length)};
	size_t count = mroce_packetize(&from->tags, sent, &packet, payload);

	EXPECT(count <= 1);
	packet.payload = count ? payload[0].iov_base : NULL;
	return packet;
}

uint8_t deliver(struct side *from, const struct mroce_sent *sent)
{
	struct mroce_packet packet = packet_of(from, sent);

	return mroce_tags_deliver(from == &requester ? &responder.tags : &requester.tags, &packet);
}

void acknowledge(struct side *from, struct mroce_sent *sent)
{
	mroce_list_remove(&sent->link);
	mroce_tags_acked(&from->tags, sent);
}

unsigned int carry_all(struct side *from)
{
	unsigned int count = 0;

	for (; mroce_tags_have_packet(&from->tags); count++) {
		struct mroce_sent *sent = take(from);

		EXPECT_EQ(deliver(from, sent), MROCE_DELIVERED);
		acknowledge(from, sent);
	}
	return count;
}

struct mroce_wr *completed(struct side *side)
{
	struct mroce_wr *wr = mroce_list_first(&side->shared.completed, struct mroce_wr, link);

	if (wr)
		mroce_list_remove(&wr->link);
	return wr;
}
