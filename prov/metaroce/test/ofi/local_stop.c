/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A local peer that is stopped, which is what an outage is to a remote one. */
#include "test/ofi/actor.h"

#define REGION_SIZE (4 * MIB)
#define REGION_KEY 1

static void send_letter(const char *letter, struct op *op)
{
	struct fi_msg message = {.msg_iov = &(struct iovec){(void *)letter, 1},
				 .iov_count = 1,
				 .addr = alice.peer,
				 .context = op};

	OK(fi_sendmsg(alice.ep, &message, FI_TRANSMIT_COMPLETE));
}

static void echo_with_region(void)
{
	target_open(&bob, REGION_SIZE, 0);
	echo();
}

static struct actor start_frozen(void)
{
	struct actor actor = hire(echo_with_region);

	open_parent();
	start_echo(&actor);
	freeze(actor.pid);
	return actor;
}

LOCAL_CASE(local_stop, transmit_complete_waits_for_the_peer)
{
	struct actor actor = start_frozen();
	struct op sent = {0};

	send_letter("x", &sent);
	EXPECT(node_pending(&alice, &sent));
	thaw(actor.pid);
	AWAIT(&alice, &sent);
	EXPECT_EQ(receive_byte(), 'x');
	child_kill(actor.pid);
}

LOCAL_CASE(local_stop, too_late_turns_only_its_own_failure_into_a_cancel)
{
	struct op canceled = {0}, other = {0};
	struct actor actor;

	setenv("FI_METAROCE_TIMEOUT", "1500ms", 1);
	actor = start_frozen();
	send_letter("a", &canceled);
	send_letter("b", &other);
	OK(fi_cancel(&alice.ep->fid, &canceled));
	AWAIT_ERROR(&alice, &canceled, FI_ECANCELED);
	AWAIT_ERROR(&alice, &other, FI_ETIMEDOUT);
	child_kill(actor.pid);
}

/* The message lies in the ring, where nothing waits for it. It is lost only with the connection. */
LOCAL_CASE(local_stop, a_lost_send_is_reported_even_if_it_had_completed)
{
	struct op sent = {0}, written = {0};
	struct actor actor;

	setenv("FI_METAROCE_TIMEOUT", "1500ms", 1);
	actor = start_frozen();
	OK(fi_send(alice.ep, "x", 1, NULL, alice.peer, &sent));
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 0, REGION_KEY, &written));
	AWAIT_ERROR(&alice, &written, FI_ETIMEDOUT);
	node_pending(&alice, &sent);
	/* It completes early only if the peer was heard from lately. */
	EXPECT_EQ(sent.done, 1);
	AWAIT_ERROR(&alice, sent.err ? &sent : &alice.unasked, FI_ETIMEDOUT);
	child_kill(actor.pid);
}

LOCAL_CASE(local_stop, operations_behind_a_full_ring_are_canceled_and_leave_no_hole)
{
	struct op filler = {0}, dropped = {0}, kept = {0};
	uint8_t *sink = blank_new(REGION_SIZE);
	struct actor actor = start_frozen();

	OK(fi_read(alice.ep, sink, REGION_SIZE, NULL, alice.peer, 0, REGION_KEY, &filler));
	OK(fi_write(alice.ep, "d", 1, NULL, alice.peer, 1, REGION_KEY, &dropped));
	OK(fi_write(alice.ep, "k", 1, NULL, alice.peer, 0, REGION_KEY, &kept));
	OK(fi_cancel(&alice.ep->fid, &dropped));
	AWAIT_ERROR(&alice, &dropped, FI_ECANCELED);
	OK(fi_cancel(&alice.ep->fid, &filler));
	thaw(actor.pid);
	AWAIT(&alice, &filler);
	AWAIT(&alice, &kept);
	OK(fi_read(alice.ep, sink, 2, NULL, alice.peer, 0, REGION_KEY, &kept));
	AWAIT(&alice, &kept);
	EXPECT(sink[0] == 'k' && blank_intact(sink + 1, REGION_SIZE));
	child_kill(actor.pid);
	free(sink);
}
