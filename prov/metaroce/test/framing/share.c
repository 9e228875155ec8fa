/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An endpoint against a scripted peer that offers shared memory, and never has any. */
#include <inttypes.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "framing/local.h"
#include "test/framing/script.h"

#define SHARING_HELLO "01 03 0100 00001000"
#define RING_SIZE (16 * KIB)

static struct script script;

static void send_step(uint32_t step, uint64_t token)
{
	script_send(&script, FRAME(SHARE, .amount = step, .address = token, .length = RING_SIZE),
		    0);
}

static void expect_step(unsigned int count, enum mroce_share_step step)
{
	script_await(&script, MROCE_FRAME_SHARE, count);
	EXPECT_EQ(script.latest[MROCE_FRAME_SHARE].amount, step);
}

static void open_invited(void)
{
	script_open_with(&script, SHARING_HELLO);
	expect_step(1, MROCE_SHARE_INVITE);
}

static int listen_at(uint64_t token)
{
	struct sockaddr_un name = {.sun_family = AF_UNIX};
	int length = snprintf(name.sun_path + 1, sizeof(name.sun_path) - 1,
			      "metaroce.shm.%016" PRIx64, token);
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);

	OK(bind(fd, (struct sockaddr *)&name, offsetof(struct sockaddr_un, sun_path) + 1 + length));
	OK(listen(fd, 1));
	return fd;
}

/* Bob visits a token below his own. This one has a socket, in which his memory stays unread. */
static int open_visited(void)
{
	uint64_t token = (uint64_t)getpid();
	int fd = listen_at(token);

	open_invited();
	send_step(MROCE_SHARE_INVITE, token);
	expect_step(2, MROCE_SHARE_VISITED);
	return fd;
}

/* The connection lives, and both ways by the network. Closes it. */
static void expect_network(void)
{
	struct op received = {0};

	OK(fi_inject(bob.ep, "x", 1, script_introduce(&script)));
	script_await(&script, MROCE_FRAME_EAGER, 1);
	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
	script_send(&script, FRAME(EAGER, .credit = 0), 0);
	AWAIT(&bob, &received);
	script_close(&script);
}

CASE(share, an_invitation_gives_a_new_token_and_a_ring_size)
{
	struct mroce_frame first;

	pair_open((struct setup){0});
	open_invited();
	first = script.latest[MROCE_FRAME_SHARE];
	EXPECT_EQ(first.length, 256 * KIB);
	script_close(&script);
	open_invited();
	EXPECT(script.latest[MROCE_FRAME_SHARE].address != first.address);
	script_close(&script);
}

CASE(share, with_a_key_a_token_names_no_socket)
{
	static const uint8_t key[MROCE_JOB_KEY_SIZE] = {1};
	uint64_t token = (uint64_t)getpid();
	int fd = listen_at(token);

	pair_open((struct setup){.domain_key = key});
	open_invited();
	close(listen_at(script.latest[MROCE_FRAME_SHARE].address));
	send_step(MROCE_SHARE_INVITE, token);
	expect_step(2, MROCE_SHARE_ELSEWHERE);
	expect_network();
	close(fd);
}

CASE(share, a_peer_without_the_flag_gets_no_share_frame)
{
	pair_open((struct setup){0});
	script_open(&script, 2);
	expect_network();
	EXPECT_EQ(script.counts[MROCE_FRAME_SHARE], 0);
}

NETWORK_CASE(share, with_the_setting_off_the_hello_has_no_flag)
{
	pair_open((struct setup){0});
	script_open_with(&script, SHARING_HELLO);
	expect_network();
	EXPECT_HEX(script.hello.bytes, script.hello.length, "01 01 0400 00004000");
	EXPECT_EQ(script.counts[MROCE_FRAME_SHARE], 0);
}

CASE(share, a_refusal_for_any_reason_leaves_the_network)
{
	static const uint32_t steps[] = {MROCE_SHARE_FAILED, MROCE_SHARE_AT_LIMIT,
					 MROCE_SHARE_AT_LIMIT + 1, UINT32_MAX};

	pair_open((struct setup){0});
	for (size_t i = 0; i < MROCE_COUNT(steps); i++) {
		open_invited();
		send_step(steps[i], 0);
		expect_network();
		close(open_visited());
		send_step(steps[i], 0);
		expect_network();
		EXPECT_EQ(shared_mappings().count, 0);
	}
}

CASE(share, a_meeting_that_does_not_take_place_leaves_the_network)
{
	pair_open((struct setup){0});
	open_invited();
	send_step(MROCE_SHARE_INVITE, 0);
	expect_step(2, MROCE_SHARE_ELSEWHERE);
	expect_network();
	open_invited();
	send_step(MROCE_SHARE_VISITED, 0);
	expect_step(2, MROCE_SHARE_FAILED);
	expect_network();
}

CASE(share, a_peer_that_falls_silent_in_the_meeting_fails_what_waits)
{
	struct op sent = {0};
	fi_addr_t address;

	setenv("FI_METAROCE_TIMEOUT", "1s", 1);
	pair_open((struct setup){0});
	open_invited();
	EXPECT_EQ(fi_av_insert(bob.av, mroce_service_name(script.service), 1, &address, 0, NULL),
		  1);
	script_pause();
	OK(fi_write(bob.ep, "x", 1, NULL, address, 0, 1, &sent));
	AWAIT_ERROR(&bob, &sent, FI_ETIMEDOUT);
	script_resume();
	script_close(&script);
	node_pass(&alice, alice.peer, &bob, 100);
}

static void expect_out_of_turn(uint32_t step)
{
	send_step(step, 0);
	script_expect_dropped(&script);
}

CASE(share, a_step_out_of_turn_ends_its_connection_alone)
{
	pair_open((struct setup){0});
	for (uint32_t step = MROCE_SHARE_VISITED; step <= MROCE_SHARE_ADMITTED; step++) {
		script_open(&script, 2);
		expect_out_of_turn(step);
	}
	open_invited();
	expect_out_of_turn(MROCE_SHARE_ADMITTED);
	for (uint32_t step = MROCE_SHARE_INVITE; step <= MROCE_SHARE_VISITED; step++) {
		close(open_visited());
		expect_out_of_turn(step);
	}
	/* Alice's and bob's. */
	EXPECT_EQ(shared_mappings().count, 2);
}

CASE(share, once_memory_is_shared_no_frame_may_come_by_the_network)
{
	pair_open((struct setup){0});
	for (uint32_t step = MROCE_SHARE_INVITE; step <= MROCE_SHARE_FORBIDDEN; step++) {
		int listener = open_visited();

		send_step(MROCE_SHARE_ADMITTED, 0);
		if (step == MROCE_SHARE_FORBIDDEN)
			script_send(&script, FRAME(RECALL, .credit = 0), 0);
		else
			send_step(step, 0);
		script_expect_dropped(&script);
		close(listener);
	}
}

CASE(share, a_share_frame_on_another_lane_ends_its_connection_alone)
{
	uint8_t bytes[MROCE_FRAME_MAX];

	pair_open((struct setup){0});
	open_invited();
	script_send_bytes(&script, MROCE_LANE_ATOMIC, bytes,
			  mroce_frame_encode(&FRAME(SHARE, .amount = MROCE_SHARE_FAILED), bytes));
	script_expect_dropped(&script);
}
