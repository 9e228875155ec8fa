/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Forked children of processes that share memory. */
#include <unistd.h>

#include "test/ofi/actor.h"

/* What its calls answer is not promised, only that they end and reach nobody. */
static void meddle(void *unused)
{
	static char bytes[MIB];
	struct fi_cq_tagged_entry entry;

	(void)unused;
	EXPECT_EQ(shared_mappings().count, 0);
	fi_inject(alice.ep, "c", 1, alice.peer);
	fi_send(alice.ep, bytes, sizeof(bytes), NULL, alice.peer, NULL);
	fi_write(alice.ep, "c", 1, NULL, alice.peer, 0, bob.last_key, NULL);
	fi_cq_read(alice.cq, &entry, 1);
	fi_cq_read(bob.cq, &entry, 1);
}

static void meddle_and_close(void *unused)
{
	meddle(unused);
	CLOSE(alice.ep);
	CLOSE(bob.ep);
}

static void meddle_and_exit(void *unused)
{
	meddle(unused);
	exit(0);
}

LOCAL_CASE(local_fork, a_child_that_sends_closes_or_exits_reaches_nobody)
{
	static void (*const roles[])(void *) = {meddle, meddle_and_close, meddle_and_exit};
	struct target target;

	pair_open((struct setup){0});
	target = target_open(&bob, 1, 0);
	for (size_t i = 0; i < MROCE_COUNT(roles); i++) {
		node_pass(&alice, alice.peer, &bob, 8);
		child_finish(child_start(roles[i], NULL));
		node_pass(&alice, alice.peer, &bob, MIB);
		node_pass(&bob, bob.peer, &alice, MIB);
	}
	EXPECT(blank_intact(target.bytes, 1) && !bob.unasked.done && !alice.unasked.done);
	target_close(&target);
}

static void echo_and_leave_an_heir(void)
{
	struct op received = {0};

	OK(fi_inject(bob.ep, "!", 1, bob.peer));
	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT(&bob, &received);
	if (fork())
		echo();
	answer();
	await_cue();
	answer();
}

LOCAL_CASE(local_fork, a_child_that_outlives_its_parent_does_not_hide_the_death)
{
	struct actor actor = hire(echo_and_leave_an_heir);
	struct op waiting = {0};
	uint64_t start;

	open_parent();
	start_echo(&actor);
	OK(fi_inject(alice.ep, NULL, 0, alice.peer));
	EXPECT_EQ(receive_byte(), '!');
	await_answer(&actor);
	leave_waiting(&waiting);
	child_kill(actor.pid);
	start = now_ms();
	AWAIT_ERROR(&alice, &waiting, ANY_ERROR);
	EXPECT_WITHIN(now_ms() - start, 0, 5000);
	EXPECT_EQ(shared_mappings().count, 0);
	cue(&actor);
	await_answer(&actor);
}
