/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Peers that leave, die, fall silent, come back, or fork. */
#include <sys/wait.h>
#include <unistd.h>

#include "test/ofi/actor.h"

static void send_and_leave(void)
{
	uint8_t *source = pattern_new(MIB, 1);
	struct op sent = {0};

	OK(fi_tsend(bob.ep, source, MIB, NULL, bob.peer, 1, &sent));
	AWAIT(&bob, &sent);
	for (uint64_t i = 0; i < 100; i++)
		POST(&bob, fi_tinject(bob.ep, &i, sizeof(i), bob.peer, 2));
	node_close(&bob);
	free(source);
}

static void hear_a_leaver(void)
{
	struct actor actor = hire(send_and_leave);
	uint8_t *sink = blank_new(MIB);
	struct op received = {0};

	open_parent();
	OK(fi_trecv(alice.ep, sink, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, &received));
	cue(&actor);
	child_finish(actor.pid);
	AWAIT(&alice, &received);
	EXPECT(pattern_intact(sink, MIB, 1));
	for (uint64_t i = 0, value; i < 100; i++) {
		OK(fi_trecv(alice.ep, &value, sizeof(value), NULL, FI_ADDR_UNSPEC, 2, 0,
			    &received));
		AWAIT(&alice, &received);
		EXPECT_EQ(value, i);
	}
	free(sink);
}

RDM_CASES(peers, what_a_leaver_sent_arrives)
{
	hear_a_leaver();
}

RDM_CASES(peers, what_a_leaver_sent_arrives_under_loss)
{
	host_lose(20);
	hear_a_leaver();
}

static void send_and_exit(void)
{
	for (uint64_t i = 0; i < 20; i++)
		POST(&bob, fi_inject(bob.ep, &i, sizeof(i), bob.peer));
	exit(0);
}

RDM_CASES(peers, an_exit_without_a_close_still_delivers_under_loss)
{
	struct actor actor;

	host_lose(10);
	actor = hire(send_and_exit);
	open_parent();
	cue(&actor);
	/* A leak checker may set its status. */
	EXPECT_EQ(waitpid(actor.pid, NULL, 0), actor.pid);
	for (uint64_t i = 0, value; i < 20; i++) {
		struct op received = {0};

		OK(fi_recv(alice.ep, &value, sizeof(value), NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&alice, &received);
		EXPECT_EQ(value, i);
	}
}

ALL_CASES(peers, an_injected_message_outlives_its_endpoint_under_loss)
{
	host_lose(20);
	for (int round = 0; round < 4; round++) {
		struct op received = {0};
		char sink = 0;

		pair_open((struct setup){.kind = kind});
		OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, &received));
		OK(fi_inject(alice.ep, "x", 1, alice.peer));
		node_close(&alice);
		AWAIT(&bob, &received);
		EXPECT_EQ(sink, 'x');
		node_close(&bob);
	}
}

ALL_CASES(peers, a_send_succeeds_though_its_receiver_closes_at_once_under_loss)
{
	host_lose(20);
	for (int round = 0; round < 4; round++) {
		static char source[100 * KIB], sink[100 * KIB];
		struct op received = {0}, sent = {0};

		pair_open((struct setup){.kind = kind});
		OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
		OK(fi_send(alice.ep, source, round % 2 ? 1 : sizeof(source), NULL, alice.peer,
			   &sent));
		AWAIT(&bob, &received);
		node_close(&bob);
		AWAIT(&alice, &sent);
		node_close(&alice);
	}
}

RDM_CASES(peers, operations_towards_a_dead_process_fail_within_5_s)
{
	struct actor actor = hire(echo);
	struct op waiting = {0}, later = {0};
	uint64_t start;

	open_parent();
	OK(node_open(&bob, (struct setup){0}));
	start_echo(&actor);
	leave_waiting(&waiting);
	EXPECT(node_pending(&alice, &waiting));
	child_kill(actor.pid);
	start = now_ms();
	expect_bystander_unharmed();
	AWAIT_ERROR(&alice, &waiting, ANY_ERROR);
	EXPECT(strstr(waiting.text, ":" CHILD_PORT) && strstr(waiting.text, "exited"));
	EXPECT_WITHIN(now_ms() - start, 0, 5000);
	start = now_ms();
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 0, 1, &later));
	AWAIT_ERROR(&alice, &later, ANY_ERROR);
	EXPECT_WITHIN(now_ms() - start, 0, 5000);
	expect_bystander_unharmed();
}

RDM_CASES(peers, operations_towards_a_silent_process_fail_at_the_timeout)
{
	struct actor actor = hire(echo);
	struct op waiting = {0}, later = {0};
	uint64_t start;

	setenv("FI_METAROCE_TIMEOUT", "2s", 1);
	open_parent();
	OK(node_open(&bob, (struct setup){0}));
	start_echo(&actor);
	start = now_ms();
	leave_waiting(&waiting);
	freeze(actor.pid);
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 0, 1, &later));
	expect_bystander_unharmed();
	AWAIT_ERROR(&alice, &later, FI_ETIMEDOUT);
	EXPECT(now_ms() - start >= 1990);
	AWAIT_ERROR(&alice, &waiting, FI_ETIMEDOUT);
	EXPECT(strstr(waiting.text, "FI_METAROCE_TIMEOUT"));
	expect_bystander_unharmed();
	child_kill(actor.pid);
}

NETWORK_CASE(peers, a_lost_send_is_reported_even_if_it_had_completed)
{
	static const char source[1000];
	struct op sent = {0};

	setenv("FI_METAROCE_TIMEOUT", "1s", 1);
	host_run("nft 'add rule inet test faults meta l4proto udp meta length > 900 drop'");
	pair_open((struct setup){0});
	OK(fi_send(alice.ep, source, sizeof(source), NULL, alice.peer, &sent));
	AWAIT(&alice, &sent);
	AWAIT_ERROR(&alice, &alice.unasked, ANY_ERROR);
}

NETWORK_CASE(peers, a_lost_send_is_reported_if_the_peer_gives_the_connection_up)
{
	static const char source[1000];
	struct op sent = {0}, written = {0};

	host_run("nft 'add rule inet test faults udp dport " CHILD_PORT " meta length > 900 drop'");
	OK(node_open(&alice, (struct setup){0}));
	setenv("FI_METAROCE_TIMEOUT", "1s", 1);
	OK(node_open(&bob, (struct setup){.port = CHILD_PORT}));
	alice.peer = node_insert(&alice, &bob);
	bob.peer = node_insert(&bob, &alice);
	OK(fi_send(alice.ep, source, sizeof(source), NULL, alice.peer, &sent));
	AWAIT(&alice, &sent);
	/* Bob hears nothing more, echoes included, so only his BYE can tell alice. */
	host_run("nft add rule inet test faults udp dport " CHILD_PORT " drop");
	OK(fi_write(bob.ep, "x", 1, NULL, bob.peer, 0, 1, &written));
	AWAIT_ERROR(&bob, &written, ANY_ERROR);
	AWAIT_ERROR(&alice, &alice.unasked, FI_ECONNRESET);
}

NETWORK_CASE(peers, a_successor_gets_nothing_that_was_meant_for_its_predecessor)
{
	struct actor first = hire(echo), second = hire(echo);
	struct op stale = {0};
	struct iovec iov = {"o", 1};
	struct fi_msg message = {.msg_iov = &iov, .iov_count = 1, .context = &stale};

	host_lose(0);
	open_parent();
	start_echo(&first);
	/* So that alice learns of the death from the successor alone. */
	host_lose(100);
	OK(fi_sendmsg(alice.ep, &message, FI_TRANSMIT_COMPLETE));
	child_kill(first.pid);
	cue(&second);
	sleep_ms(200);
	host_lose(5);
	AWAIT_ERROR(&alice, &stale, ANY_ERROR);
	EXPECT_EQ(receive_byte(), '!');
	OK(fi_inject(alice.ep, "n", 1, alice.peer));
	EXPECT_EQ(receive_byte(), 'n');
	child_kill(second.pid);
}

static void say_nothing_first(void)
{
	struct op received = {0};
	char byte;

	OK(fi_recv(bob.ep, &byte, 1, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT(&bob, &received);
	OK(fi_inject(bob.ep, &byte, 1, bob.peer));
	pause();
}

RDM_CASES(peers, a_successor_that_says_nothing_is_reached)
{
	struct actor first = hire(echo), second = hire(say_nothing_first);
	uint64_t deadline = now_ms() + PATIENCE;
	struct op sent = {0};

	open_parent();
	start_echo(&first);
	child_kill(first.pid);
	cue(&second);
	sleep_ms(200);
	do {
		EXPECT(now_ms() < deadline);
		sent.done = 0;
		OK(fi_send(alice.ep, "n", 1, NULL, alice.peer, &sent));
		while (!sent.done)
			node_poll(&alice, 100);
	} while (sent.err);
	EXPECT_EQ(receive_byte(), 'n');
	child_kill(second.pid);
}

RDM_CASES(peers, two_may_connect_at_the_same_instant_under_loss)
{
	for (unsigned int round = 0; round < 6; round++) {
		struct op ops[2] = {0};
		char letters[3] = "";

		/* Both have asked before either hears the other. */
		host_lose(100);
		pair_open((struct setup){0});
		OK(fi_inject(alice.ep, "a", 1, alice.peer));
		OK(fi_inject(bob.ep, "b", 1, bob.peer));
		host_lose(round * 6);
		OK(fi_recv(alice.ep, &letters[0], 1, NULL, FI_ADDR_UNSPEC, &ops[0]));
		OK(fi_recv(bob.ep, &letters[1], 1, NULL, FI_ADDR_UNSPEC, &ops[1]));
		AWAIT(&alice, &ops[0]);
		AWAIT(&bob, &ops[1]);
		EXPECT_TEXT(letters, "ba");
		node_pass(&alice, alice.peer, &bob, 8);
		node_pass(&bob, bob.peer, &alice, 8);
		pair_close();
	}
}

RDM_CASES(peers, unequal_settings_agree_on_what_works)
{
	OK(node_open(&alice, (struct setup){0}));
	setenv("FI_METAROCE_MTU", "1k", 1);
	setenv("FI_METAROCE_EAGER_LIMIT", "4k", 1);
	setenv("FI_METAROCE_RX_FLOWS", "2", 1);
	OK(node_open(&bob, (struct setup){0}));
	alice.peer = node_insert(&alice, &bob);
	bob.peer = node_insert(&bob, &alice);
	for (size_t length = 1; length <= MIB; length *= 3) {
		node_pass(&alice, alice.peer, &bob, length);
		node_pass(&bob, bob.peer, &alice, length);
	}
}

ALL_NETWORK_CASES(peers, a_path_that_swallows_large_packets_is_named)
{
	static uint8_t bytes[100 * KIB];
	struct op sent = {0};

	setenv("FI_METAROCE_TIMEOUT", "2s", 1);
	host_run("nft add rule inet test faults meta length gt 1500 drop");
	pair_open((struct setup){.kind = kind});
	node_pass(&alice, alice.peer, &bob, 8);
	OK(fi_recv(bob.ep, bytes, sizeof(bytes), NULL, FI_ADDR_UNSPEC, NULL));
	OK(fi_send(alice.ep, bytes, sizeof(bytes), NULL, alice.peer, &sent));
	AWAIT_ERROR(&alice, &sent, FI_EMSGSIZE);
	EXPECT(strstr(sent.text, "MTU"));
}

/*
 * Fails if the new program has inherited a socket, a timer or an event descriptor beyond the count.
 */
static void exec_counting(void *count)
{
	execlp("sh", "sh", "-c",
	       "test $(ls -l /proc/$$/fd | grep -c 'socket:\\|anon_inode:') -le $0", (char *)count,
	       NULL);
	_exit(1);
}

ALL_CASES(peers, a_fork_and_exec_leave_a_transfer_alone)
{
	uint8_t *source = pattern_new(16 * MIB, 1);
	uint8_t *sink = blank_new(16 * MIB);
	struct op received = {0}, sent = {0};
	pid_t child;

	pair_open((struct setup){.kind = kind, .wait_obj = FI_WAIT_FD});
	OK(fi_recv(bob.ep, sink, 16 * MIB, NULL, FI_ADDR_UNSPEC, &received));
	OK(fi_send(alice.ep, source, 16 * MIB, NULL, alice.peer, &sent));
	/* The standard streams may be sockets. */
	child = child_start(exec_counting, "3");
	AWAIT(&bob, &received);
	AWAIT(&alice, &sent);
	EXPECT(pattern_intact(sink, 16 * MIB, 1));
	child_finish(child);
	node_pass(&bob, bob.peer, &alice, 8);
	free(source);
	free(sink);
}

static void stay(void *ready)
{
	EXPECT_EQ(write(*(int *)ready, "", 1), 1);
	pause();
}

CASE(peers, a_forked_child_does_not_keep_the_port)
{
	int ready[2];
	pid_t child;
	char byte;

	OK(pipe(ready));
	open_parent();
	child = child_start(stay, &ready[1]);
	EXPECT_EQ(read(ready[0], &byte, 1), 1);
	node_close(&alice);
	open_parent();
	child_kill(child);
}

static void close_inherited(void *unused)
{
	(void)unused;
	node_close(&alice);
}

/* As an exit handler does. */
ALL_CASES(peers, a_forked_child_may_close_what_it_inherited)
{
	pair_open((struct setup){.kind = kind});
	node_pass(&alice, alice.peer, &bob, 8);
	child_finish(child_start(close_inherited, NULL));
	node_pass(&alice, alice.peer, &bob, MIB);
	node_pass(&bob, bob.peer, &alice, MIB);
}
