/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/message/rnr.h"

#include "test/engine/message/pair.h"

TestSuite(rnr_hold, .init = pair_init, .fini = pair_fini);

/* Table 8.4 */
#define BACKOFF_CODE 10
#define BACKOFF (5120 * MROCE_US)

/* Three sends wait, and the first finds no receive. */
static void refuse_first(void)
{
	struct mroce_sent *sent;

	for (int i = 0; i < 3; i++)
		post_send((struct mroce_wr){0}, 1);
	sent = take(&requester);
	EXPECT_EQ(deliver(&requester, sent), MROCE_REFUSED);
	mroce_list_remove(&sent->link);
	mroce_rnr_refused(&requester.tags, sent, MROCE_ACK_BRNR | BACKOFF_CODE, now);
}

Test(rnr_hold, after_a_brnrs_back_off_one_probe_goes_and_its_ack_frees_the_rest)
{
	struct mroce_sent *probe;

	refuse_first();
	mroce_rnr_expire(&requester.tags, now + BACKOFF - 1);
	EXPECT(!mroce_tags_have_packet(&requester.tags) && requester.tags.rnr_at == now + BACKOFF);
	mroce_rnr_expire(&requester.tags, now + BACKOFF);
	probe = take(&requester);
	EXPECT(probe->wr->msn == UINT16_MAX && !mroce_tags_have_packet(&requester.tags));
	acknowledge(&requester, probe);
	take(&requester);
	take(&requester);
}

Test(rnr_hold, a_posted_receive_sends_one_cancel_which_ends_the_back_off)
{
	refuse_first();
	for (int i = 0; i < 3; i++)
		post_recv(MTU);
	EXPECT_EQ(responder.cancels, 1);
	EXPECT(mroce_rnr_cancel_input(&requester.tags, &responder.cancel, now));
	EXPECT_EQ(carry_all(&requester), 3);
	EXPECT(!mroce_rnr_cancel_input(&requester.tags, &responder.cancel, now));
}

Test(rnr_hold, hrnrs_hold_the_qp_and_fail_it_after_the_timeout)
{
	struct mroce_wr *wr = post_send((struct mroce_wr){0}, 1);

	EXPECT(!mroce_rnr_hrnr(&requester.tags, MROCE_ACK_HRNR | BACKOFF_CODE, now));
	EXPECT(!mroce_tags_have_packet(&requester.tags));
	mroce_rnr_expire(&requester.tags, now + BACKOFF);
	EXPECT(mroce_tags_have_packet(&requester.tags));
	now += settings.timeout;
	EXPECT(mroce_rnr_hrnr(&requester.tags, MROCE_ACK_HRNR | BACKOFF_CODE, now));
	mroce_rnr_expire(&requester.tags, now + BACKOFF);
	EXPECT(completed(&requester) == wr && wr->status == MROCE_RNR_LIMIT);
}
