/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Local peers that are killed, close or exit. */
#include <signal.h>
#include <sys/wait.h>
#include <time.h>

#include "test/ofi/actor.h"

#define REGION_SIZE (4 * MIB)
#define REGION_KEY 1

/* Which of the victims this is. It tags their messages, and seeds their moment. */
static uint64_t victim;

static size_t length_of(uint64_t i)
{
	return ((size_t)1 << mroce_hash(i + 1) % 21) + i % 7;
}

static void die_within(uint64_t nanoseconds)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
	struct itimerspec moment = {.it_value.tv_nsec =
					    (long)(1 + mroce_hash(victim) % nanoseconds)};
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &moment, NULL));
}

/* Message i is the pattern from offset i % KIB, so that no time goes to making it. */
static void stream_until_killed(void)
{
	uint8_t *source = pattern_new(2 * MIB, 1);
	static struct op sent[8];

	target_open(&bob, REGION_SIZE, 0);
	OK(fi_inject(bob.ep, "!", 1, bob.peer));
	await_cue();
	for (uint64_t i = 0;; i++) {
		struct op *op = &sent[i % MROCE_COUNT(sent)];

		if (i >= MROCE_COUNT(sent))
			AWAIT(&bob, op);
		if (i == MROCE_COUNT(sent))
			die_within(10 * MROCE_MS);
		POST(&bob,
		     fi_tsend(bob.ep, source + i % KIB, length_of(i), NULL, bob.peer, victim, op));
	}
}

/* Waits for op or for the end of the connection, which fails the operation that is its witness. */
static bool succeeds_before(struct op *op, const struct op *witness)
{
	uint64_t deadline = now_ms() + PATIENCE;

	while (!op->done && !witness->done) {
		EXPECT(now_ms() < deadline);
		node_poll(&alice, 5);
	}
	return op->done && !op->err;
}

/* What succeeds is whole and in order. Alice reads and writes the victim's memory meanwhile. */
static void take_stream(const uint8_t *source, const struct op *witness, struct op *received,
			struct op *access)
{
	static uint8_t sink[2 * MIB], copy[MIB];

	for (uint64_t i = 0; !witness->done; i++) {
		*received = (struct op){0};
		OK(fi_trecv(alice.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, victim, 0,
			    received));
		if (!i || (access->done && !access->err)) {
			access->done = 0;
			OK(i % 2 ? fi_read(alice.ep, copy, length_of(i) / 2, NULL, alice.peer, 0,
					   REGION_KEY, access)
				 : fi_write(alice.ep, source, length_of(i), NULL, alice.peer, 0,
					    REGION_KEY, access));
		}
		if (!succeeds_before(received, witness))
			return;
		EXPECT_EQ(received->entry.len, length_of(i));
		EXPECT(!memcmp(sink, source + i % KIB, length_of(i)));
	}
}

static void settle(struct op *op)
{
	uint64_t deadline = now_ms() + PATIENCE;

	while (!op->done && now_ms() < deadline)
		node_poll(&alice, 5);
	EXPECT_EQ(op->done, 1);
}

static void outlive(const struct actor *actor, const uint8_t *source)
{
	struct op witness = {0}, received = {0}, access = {0};
	uint64_t start;
	int status;

	start_echo(actor);
	OK(fi_tsend(alice.ep, source, MIB, NULL, alice.peer, 1, &witness));
	cue(actor);
	start = now_ms();
	take_stream(source, &witness, &received, &access);
	EXPECT_EQ(waitpid(actor->pid, &status, 0), actor->pid);
	EXPECT_EQ(status, SIGKILL);
	expect_bystander_unharmed();
	AWAIT_ERROR(&alice, &witness, ANY_ERROR);
	settle(&access);
	EXPECT_WITHIN(now_ms() - start, 0, 5000);
	OK(fi_cancel(&alice.ep->fid, &received));
	settle(&received);
}

LOCAL_CASE(local_death, a_kill_at_any_instant_of_a_stream_gives_errors_and_blocks_no_other)
{
	uint8_t *source = pattern_new(2 * MIB, 1);
	struct actor actors[20];

	for (victim = 0; victim < MROCE_COUNT(actors); victim++)
		actors[victim] = hire(stream_until_killed);
	open_parent();
	OK(node_open(&bob, (struct setup){0}));
	for (victim = 0; victim < MROCE_COUNT(actors); victim++)
		outlive(&actors[victim], source);
	/* Alice's and the bystander's. */
	EXPECT_EQ(shared_mappings().count, 2);
	free(source);
}

#define LAST_WORDS 20

static void hear_last_words(void)
{
	OK(fi_inject(bob.ep, "!", 1, bob.peer));
	await_cue();
	for (uint64_t i = 0, value; i < LAST_WORDS; i++) {
		struct op received = {0};

		OK(fi_recv(bob.ep, &value, sizeof(value), NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
		EXPECT_EQ(value, i);
	}
	node_close(&bob);
	carrier = MEMORY;
	carrier_prove();
}

static void say_last_words(void)
{
	open_parent();
	EXPECT_EQ(receive_byte(), '!');
	answer();
	await_cue();
	for (uint64_t i = 0; i < LAST_WORDS; i++)
		OK(fi_inject(alice.ep, &i, sizeof(i), alice.peer));
	answer();
}

static void say_and_close(void)
{
	say_last_words();
	node_close(&alice);
}

static void say_and_exit(void)
{
	say_last_words();
	exit(0);
}

/* The receiver is stopped meanwhile, and finds the messages and the end together. */
static void hear_out(void (*role)(void))
{
	struct actor receiver = hire(hear_last_words), sender = hire_bare(role);

	cue(&sender);
	cue(&receiver);
	await_answer(&sender);
	freeze(receiver.pid);
	cue(&sender);
	await_answer(&sender);
	sleep_ms(50);
	thaw(receiver.pid);
	/* A leak checker may set its status. */
	EXPECT_EQ(waitpid(sender.pid, NULL, 0), sender.pid);
	cue(&receiver);
	child_finish(receiver.pid);
}

CASE(local_death, what_was_sent_just_before_a_close_arrives)
{
	hear_out(say_and_close);
}

CASE(local_death, what_was_sent_just_before_an_exit_arrives)
{
	hear_out(say_and_exit);
}
