/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An endpoint against a scripted peer: the rules of docs/framing.md, and what breaking them costs.
 */
#include "framing/receive.h"
#include "framing/rendezvous.h"
#include "ofi/ep/ep.h"
#include "test/framing/script.h"

/* Declares a case for each version of the framing. Other cases speak the latest. */
#define VERSION_CASES(name)                                                                        \
	CASE_BODY(name);                                                                           \
	CASE(rules, name##_v1)                                                                     \
	{                                                                                          \
		version = 1;                                                                       \
		name(kind);                                                                        \
	}                                                                                          \
	CASE_OF(rules, name##_v2, name, RDM)                                                       \
	CASE_BODY(name)

static struct script script;
static uint8_t version = 2;

static void open_with_limit(const char *limit)
{
	setenv("FI_METAROCE_UNEXPECTED_LIMIT", limit, 1);
	pair_open((struct setup){0});
}

/* Returns its address, for bob. */
static fi_addr_t open_known_script(void)
{
	script_open(&script, version);
	return script_introduce(&script);
}

VERSION_CASES(a_frame_against_the_rules_ends_its_connection_alone)
{
	static const struct {
		unsigned int lane;
		const char *hex;
	} faults[] = {
		{MROCE_LANE_MESSAGE, "11"},
		{MROCE_LANE_MESSAGE, "21 00 0000"},
		{MROCE_LANE_CONTROL, "11 00 0000"},
		/* Answers that nothing awaits. */
		{MROCE_LANE_CONTROL, "13 00 0000 00000000 00000001 0000000000000001"},
		{MROCE_LANE_CONTROL, "14 00 0000 00000000"},
		{MROCE_LANE_MESSAGE, "1d 00 0000 00000000"},
		{MROCE_LANE_CONTROL, "1a 00 0000 03 00000000"},
		/* More credit than it has; a lane that never recovers. */
		{MROCE_LANE_CONTROL, "18 00 0000 00001040"},
		{MROCE_LANE_CONTROL, "19 00 0000 00 00000000"},
		/* Atomics: too few operands, no such datatype, too many elements. */
		{MROCE_LANE_ATOMIC, "1c 00 0000 00000000 00000001 0000000000000000 02 01 0002 01"},
		{MROCE_LANE_ATOMIC, "1c 00 0000 00000000 00000001 0000000000000000 02 ff 0001 01"},
		{MROCE_LANE_ATOMIC, "1c 20 0000 00000000 00000001 0000000000000000 0a 01 0401"},
	};

	pair_open((struct setup){0});
	for (size_t i = 0; i < MROCE_COUNT(faults); i++) {
		bool record = version == 2 && faults[i].lane == MROCE_LANE_MESSAGE;
		size_t start = record ? MROCE_RECORD_SIZE : 0;
		uint8_t bytes[64] = {0};
		size_t size = from_hex(bytes + start, faults[i].hex);

		script_open(&script, version);
		script_settle(&script);
		if (record)
			mroce_record_encode((struct mroce_record){.header = (uint8_t)size}, bytes);
		script_send_bytes(&script, faults[i].lane, bytes, start + size);
		script_expect_dropped(&script);
	}
}

CASE(rules, another_version_is_turned_away)
{
	pair_open((struct setup){0});
	script_open_with(&script, "02 01 0100 00001000");
	script_expect_dropped(&script);
}

VERSION_CASES(a_message_must_be_paid_for)
{
	pair_open((struct setup){0});
	script_open(&script, version);
	script_send(&script, FRAME(EAGER, TAGGED(1)), MROCE_CREDIT_FLOOR);
	script_expect_dropped(&script);
}

VERSION_CASES(no_message_follows_one_that_was_refused)
{
	struct op received = {0};

	host_lose(0);
	pair_open((struct setup){0});
	open_known_script();
	OK(fi_trecv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 2, 0, &received));
	/* The first is held up, so that both complete together. */
	host_run("nft 'add rule inet test faults meta l4proto udp meta length > 900 drop'");
	script_send(&script, FRAME(EAGER, TAGGED(1)), MROCE_CREDIT_FLOOR);
	EXPECT(node_pending(&bob, &received));
	script_send(&script, FRAME(EAGER, TAGGED(2)), 0);
	EXPECT(node_pending(&bob, &received));
	host_lose(0);
	script_expect_dropped(&script);
	EXPECT(!received.done);
}

VERSION_CASES(an_accept_cannot_reach_past_the_message)
{
	uint8_t *bytes = pattern_new(MIB, 1);
	struct op sent = {0};
	fi_addr_t address;

	pair_open((struct setup){0});
	address = open_known_script();
	OK(fi_send(bob.ep, bytes, MIB, NULL, address, &sent));
	script_await(&script, MROCE_FRAME_OFFER, 1);
	script_send(&script,
		    FRAME(ACCEPT, .id = script.latest[MROCE_FRAME_OFFER].id, .length = MIB + 1), 0);
	AWAIT_ERROR(&bob, &sent, ANY_ERROR);
	script_expect_dropped(&script);
	free(bytes);
}

VERSION_CASES(a_ping_pong_needs_no_control_frame)
{
	struct op received = {0};
	fi_addr_t address;

	pair_open((struct setup){0});
	address = open_known_script();
	for (int i = 0; i < 100; i++) {
		OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
		script_send(&script, FRAME(EAGER, .credit = i ? 2 : 0), 0);
		AWAIT(&bob, &received);
		OK(fi_inject(bob.ep, NULL, 0, address));
	}
	script_settle(&script);
	EXPECT_EQ(script.counts[MROCE_FRAME_CREDIT], 0);
	script_close(&script);
}

/* Sends what its credit allows, and returns how many messages that was. */
static size_t flood(struct script *sender, size_t length, bool while_throttled)
{
	size_t count = 0;

	for (;;) {
		uint64_t affordable;

		script_settle(sender);
		affordable = sender->balance / mroce_credit_cost(length);
		if (!affordable || (sender->throttled && !while_throttled))
			return count;
		for (; affordable; affordable--, count++)
			script_send(sender, FRAME(EAGER, TAGGED(count)), length);
	}
}

VERSION_CASES(data_stops_before_headers_and_a_flood_leaves_room_for_others)
{
	const size_t budget = MIB / 8 * 5;
	struct script second;
	size_t data;
	size_t headers;

	open_with_limit("1m");
	script_open(&script, version);
	data = flood(&script, 904, false) * mroce_credit_cost(904);
	EXPECT(script.throttled);
	EXPECT_WITHIN(data, budget / 5, budget / 2);
	headers = flood(&script, 0, true) * mroce_credit_cost(0);
	EXPECT_WITHIN(data + headers, budget * 3 / 4, budget * 4 / 5);
	script_open(&second, version);
	EXPECT_WITHIN(flood(&second, 0, true) * mroce_credit_cost(0), budget / 8, budget / 5);
	node_pass(&alice, alice.peer, &bob, 10 * KIB);
	script_close(&second);
	script_close(&script);
}

VERSION_CASES(idle_peers_are_asked_to_return_their_credit)
{
	struct script idle[12];
	uint64_t promised = 0;

	open_with_limit("1m");
	for (size_t i = 0; i < MROCE_COUNT(idle); i++) {
		script_open(&idle[i], version);
		script_send(&idle[i], FRAME(WANT, .amount = 16 * KIB), 0);
		script_settle(&idle[i]);
		EXPECT(idle[i].balance >= 16 * KIB && !idle[i].throttled);
		promised = 0;
		for (size_t j = 0; j <= i; j++) {
			script_settle(&idle[j]);
			if (idle[j].counts[MROCE_FRAME_RECALL] &&
			    idle[j].balance > MROCE_CREDIT_FLOOR)
				script_send(&idle[j],
					    FRAME(RETURN,
						  .amount = idle[j].balance - MROCE_CREDIT_FLOOR),
					    0);
			script_settle(&idle[j]);
			promised += idle[j].balance;
		}
	}
	EXPECT_EQ(idle[0].balance, MROCE_CREDIT_FLOOR);
	EXPECT_WITHIN(promised, 0, MIB / 2);
	for (size_t i = 0; i < MROCE_COUNT(idle); i++)
		script_close(&idle[i]);
}

VERSION_CASES(room_from_a_return_or_a_close_reaches_a_starved_sender)
{
	struct script holders[2];

	open_with_limit("1m");
	for (size_t i = 0; i < MROCE_COUNT(holders); i++) {
		script_open(&holders[i], version);
		script_send(&holders[i], FRAME(WANT, .amount = 16 * KIB), 0);
		script_settle(&holders[i]);
	}
	script_open(&script, version);
	for (size_t i = 0; i < MROCE_COUNT(holders); i++) {
		unsigned int credits;

		flood(&script, 0, true);
		credits = script.counts[MROCE_FRAME_CREDIT];
		if (i)
			script_close(&holders[i]);
		else
			script_send(
				&holders[i],
				FRAME(RETURN, .amount = holders[i].balance - MROCE_CREDIT_FLOOR),
				0);
		script_await(&script, MROCE_FRAME_CREDIT, credits + 1);
	}
	script_close(&holders[0]);
	script_close(&script);
}

VERSION_CASES(a_sender_asks_once_obeys_throttle_and_returns_its_surplus)
{
	static uint8_t bytes[4000];
	struct op sent[3] = {0};
	fi_addr_t address;

	pair_open((struct setup){0});
	address = open_known_script();
	for (size_t i = 0; i < MROCE_COUNT(sent); i++)
		OK(fi_send(bob.ep, bytes, sizeof(bytes), NULL, address, &sent[i]));
	EXPECT_EQ(fi_inject(bob.ep, NULL, 0, address), -FI_EAGAIN);
	EXPECT(node_pending(&bob, &sent[0]));
	script_await(&script, MROCE_FRAME_WANT, 1);
	EXPECT_EQ(script.latest[MROCE_FRAME_WANT].amount, 8192);
	script_send(&script, FRAME(CREDIT, .credit = 5), 0);
	AWAIT(&bob, &sent[0]);
	script_send(&script, FRAME(CREDIT, .flags = MROCE_FRAME_THROTTLE, .credit = 100), 0);
	script_await(&script, MROCE_FRAME_OFFER, 2);
	script_settle(&script);
	EXPECT_EQ(script.counts[MROCE_FRAME_WANT], 1);
	EXPECT_EQ(script.latest[MROCE_FRAME_RETURN].amount, 105 * 64 - 4160 - 2 * 128);
	script_close(&script);
}

static void receive_tag(uint64_t tag, struct op *op)
{
	static uint8_t sink[8];

	OK(fi_trecv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, tag, 0, op));
}

VERSION_CASES(a_lost_offer_fails_its_receive_only_where_it_leaves_a_gap)
{
	struct op ops[4] = {0};

	pair_open((struct setup){0});
	script_open(&script, version);
	script_send(&script, FRAME(OFFER, TAGGED(0), .id = 0, .length = 8), 0);
	script_send(&script, FRAME(EAGER, TAGGED(1)), 8);
	script_send(&script, FRAME(OFFER, TAGGED(2), .id = 2, .length = 8), 0);
	script_send(&script, FRAME(OFFER, TAGGED(3), .id = 3, .length = 8), 0);
	script_settle(&script);
	receive_tag(3, &ops[3]);
	script_close(&script);
	AWAIT_ERROR(&bob, &ops[3], ANY_ERROR);
	for (uint64_t tag = 0; tag < 3; tag++)
		receive_tag(tag, &ops[tag]);
	AWAIT_ERROR(&bob, &ops[0], ANY_ERROR);
	AWAIT(&bob, &ops[1]);
	EXPECT(node_pending(&bob, &ops[2]));
}

CASE(rules, a_multi_receive_buffer_awaits_only_so_many_offers)
{
	enum {
		PARTS = 16384
	};
	static uint8_t sink[2 * PARTS];
	struct fi_msg message = {.msg_iov = &(struct iovec){sink, sizeof(sink)}, .iov_count = 1};
	struct op next = {0};

	host_keep_windows_open();
	pair_open((struct setup){0});
	OK(fi_recvmsg(bob.ep, &message, FI_MULTI_RECV));
	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &next));
	script_open(&script, version);
	for (uint32_t id = 0; id <= PARTS; id++) {
		if (id % 16 == 0)
			script_await(&script, MROCE_FRAME_ACCEPT, id);
		script_send(&script, FRAME(OFFER, .id = id, .length = 1), 0);
	}
	AWAIT_ERROR(&bob, &next, FI_ETRUNC);
	script_close(&script);
}

static size_t connections(void)
{
	struct mroce_ep *ep = mroce_fi_ep_base(bob.ep);
	size_t count;

	mroce_device_lock(ep->device);
	count = ep->connections;
	mroce_device_unlock(ep->device);
	return count;
}

CASE(rules, new_peers_drive_out_an_idle_one_that_has_fallen_silent)
{
	static struct script others[44];
	struct metaroce_addr addr;

	setenv("FI_METAROCE_TIMEOUT", "1s", 1);
	open_with_limit("1m");
	/* It comes first in turn, so its probe would have failed first too. */
	script_open(&others[0], version);
	script_settle(&others[0]);
	/* Bob sends this one no frame, whose ACK he could then miss. */
	script_open(&script, version);
	for (uint64_t end = now_ms() + PATIENCE; connections() < 2; sleep_ms(1))
		EXPECT(now_ms() < end);
	mroce_name_addr(mroce_service_name(script.service), 0, &addr);
	host_run("nft add rule inet test faults udp dport %u drop", addr.udp_port);
	for (size_t i = 1; i < MROCE_COUNT(others); i++) {
		script_open(&others[i], version);
		script_settle(&others[i]);
	}
	for (uint64_t end = now_ms() + PATIENCE; connections() > MROCE_COUNT(others); sleep_ms(5))
		EXPECT(now_ms() < end);
	for (size_t i = 0; i < MROCE_COUNT(others); i++) {
		script_settle(&others[i]);
		script_close(&others[i]);
	}
	script_close(&script);
}

static void pretend_connections(ssize_t more)
{
	struct mroce_ep *ep = mroce_fi_ep_base(bob.ep);

	mroce_device_lock(ep->device);
	ep->connections += (size_t)more;
	mroce_device_unlock(ep->device);
}

CASE(rules, a_peer_past_the_limit_waits_for_a_place)
{
	struct op received = {0};

	pair_open((struct setup){0});
	script_open(&script, version);
	script_settle(&script);
	pretend_connections(MROCE_CONNECTIONS_MAX - 1);
	OK(fi_recv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, &received));
	OK(fi_inject(alice.ep, NULL, 0, alice.peer));
	EXPECT(node_pending(&bob, &received));
	pretend_connections(-1);
	AWAIT(&bob, &received);
	pretend_connections(2 - (ssize_t)MROCE_CONNECTIONS_MAX);
	script_close(&script);
}

/* A peer whose QP has this number and never starts. */
static struct mroce_peer *open_peer(struct mroce_ep *ep, uint32_t qp_number)
{
	static const struct mroce_conn_ops ops;
	struct mroce_peer *peer = mroce_peer_alloc(ep, &ep->peer->name);
	struct mroce_conn *conn;

	OK(mroce_conn_open(ep->service, NULL, qp_number, &conn));
	mroce_peer_attach(peer, conn, &ops);
	mroce_peer_put(peer);
	OK(mroce_peer_open(peer, ep->channel));
	return peer;
}

CASE(rules, a_single_use_key_serves_one_peer_whatever_their_qp_numbers)
{
	struct mroce_peer *sender, *other;
	struct op received = {0};
	struct mroce_ep *ep;
	uint32_t key;

	pair_open((struct setup){.kind = FRAMED});
	receive_tag(1, &received);
	ep = mroce_fi_ep_base(bob.ep);
	mroce_device_lock(ep->device);
	sender = open_peer(ep, 7);
	other = open_peer(ep, 7 | 1U << 31);
	key = ep->next_key;
	EXPECT(mroce_receive_input(sender, &FRAME(OFFER, TAGGED(1), .length = 8), (uint8_t[1]){0},
				   0));
	EXPECT(!mroce_rendezvous_input(other, key));
	EXPECT(mroce_rendezvous_input(sender, key));
	mroce_peer_detach(sender, MROCE_CANCELED);
	mroce_peer_detach(other, MROCE_CANCELED);
	mroce_device_unlock(ep->device);
	AWAIT(&bob, &received);
}
