/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Bob and peers far away. Their QPs carry nothing: the test holds the lock, plays the link and the
 * senders, and moves the device's time itself.
 */
#include "device/state.h"
#include "framing/peer.h"
#include "ofi/ep/ep.h"
#include "test/ofi/node.h"

/* The link has 1 Gbit/s, and this delay each way. A step of the test is a millisecond. */
#define DELAY 40
#define TRIP (2 * DELAY)
#define LINK_MESSAGES ((size_t)15)
#define COST mroce_credit_cost(8 * KIB)

struct sender {
	struct mroce_peer *peer;
	size_t balance;
	/* All that bob had granted at the last step; grants and messages on their way. */
	uint64_t granted;
	size_t grants[DELAY];
	size_t messages[DELAY];
	size_t arrived;
};

static struct mroce_ep *ep;
static struct sender senders[2];
static size_t sender_count;
static size_t steps;
/* Bob posts no receive. */
static bool storing;

static struct mroce_peer *open_peer(uint64_t rtt)
{
	static const struct mroce_conn_ops ops;
	struct mroce_peer *peer = mroce_peer_alloc(ep, &ep->peer->name);
	struct mroce_qp_info info;
	struct mroce_conn *conn;

	OK(mroce_conn_open(ep->service, NULL, 0, &conn));
	mroce_peer_attach(peer, conn, &ops);
	mroce_peer_put(peer);
	OK(mroce_peer_open(peer, ep->channel));
	mroce_qp_query(ep->peer->qp, &info);
	info.peer.rtt = (uint32_t)rtt;
	OK(mroce_qp_start(peer->qp, &info.peer, ep->device->manager.now));
	return peer;
}

static void open_bob(void)
{
	pair_open((struct setup){.kind = FRAMED});
	node_pass(&alice, alice.peer, &bob, 8);
	ep = mroce_fi_ep_base(bob.ep);
	mroce_device_lock(ep->device);
}

static struct sender *add_sender(void)
{
	struct sender *sender = &senders[sender_count++];

	sender->peer = open_peer((uint64_t)TRIP * MROCE_MS);
	EXPECT(mroce_credit_input(
		sender->peer, &(struct mroce_frame){.type = MROCE_FRAME_WANT, .amount = 16 * KIB}));
	return sender;
}

static void close_bob(void)
{
	mroce_device_tick(ep->device);
	for (size_t i = 0; i < sender_count; i++) {
		struct mroce_peer *peer = senders[i].peer;

		mroce_credit_release(peer, (uint32_t)peer->credit.stored);
		mroce_peer_detach(peer, MROCE_CANCELED);
	}
	mroce_device_unlock(ep->device);
	mroce_fi_ep_check(bob.ep);
}

static void step(struct sender *sender, size_t share)
{
	const struct mroce_credit *credit = &sender->peer->credit;
	size_t slot = steps % DELAY;

	for (size_t i = 0; i < sender->messages[slot]; i++, sender->arrived++) {
		EXPECT(mroce_credit_charge(sender->peer, COST));
		if (storing)
			mroce_credit_store(sender->peer, COST);
		mroce_credit_review(sender->peer);
	}
	sender->balance += sender->grants[slot];
	sender->grants[slot] = credit->spent + credit->unused - sender->granted;
	sender->granted += sender->grants[slot];
	sender->messages[slot] = MROCE_MIN(sender->balance / COST, share);
	sender->balance -= sender->messages[slot] * COST;
}

/* For so many round trips, each sender offers so many messages a step. */
static void run(size_t trips, size_t first, size_t second)
{
	senders[0].arrived = senders[1].arrived = 0;
	for (size_t end = steps + trips * (size_t)TRIP; steps < end; steps++) {
		ep->device->now += MROCE_MS;
		for (size_t i = 0; i < sender_count; i++)
			step(&senders[i], i ? second : first);
		EXPECT(ep->credit.promised + ep->credit.stored <= ep->credit.size);
	}
}

static void expect_unhindered(size_t first, size_t second)
{
	const size_t trips = 20;

	run(trips, first, second);
	run(trips, first, second);
	EXPECT_EQ(senders[0].arrived, trips * (size_t)TRIP * first);
	EXPECT_EQ(senders[1].arrived, trips * (size_t)TRIP * second);
}

NETWORK_CASE(credit, the_window_widens_to_fill_a_long_link_and_narrows_again)
{
	const struct mroce_credit *credit;

	open_bob();
	credit = &add_sender()->peer->credit;
	expect_unhindered(LINK_MESSAGES, 0);
	run(100, 1, 0);
	EXPECT_WITHIN(credit->unused, MIB, 3 * MIB);
	close_bob();
}

NETWORK_CASE(credit, two_busy_peers_share_the_pool_without_a_recall)
{
	open_bob();
	add_sender();
	expect_unhindered(LINK_MESSAGES, 0);
	add_sender();
	expect_unhindered(LINK_MESSAGES / 2, LINK_MESSAGES / 2);
	EXPECT(!senders[0].peer->credit.recalled && !senders[1].peer->credit.recalled);
	close_bob();
}

NETWORK_CASE(credit, a_wide_window_that_lies_idle_is_recalled_for_another)
{
	open_bob();
	add_sender();
	expect_unhindered(LINK_MESSAGES, 0);
	add_sender();
	run(20, 0, LINK_MESSAGES);
	EXPECT(senders[0].peer->credit.recalled && !senders[1].peer->credit.recalled);
	close_bob();
}

NETWORK_CASE(credit, messages_that_are_only_stored_earn_no_wide_window)
{
	open_bob();
	add_sender();
	storing = true;
	run(20, LINK_MESSAGES, 0);
	EXPECT(ep->credit.stored > 8 * MIB && senders[0].peer->credit.window <= 2 * MIB);
	close_bob();
}

NETWORK_CASE(credit, a_wide_window_leaves_room_for_offers_when_receives_stop)
{
	const struct mroce_credit *credit;

	open_bob();
	credit = &add_sender()->peer->credit;
	expect_unhindered(LINK_MESSAGES, 0);
	storing = true;
	for (int trips = 0; !credit->throttling; trips++) {
		EXPECT(trips < 2);
		run(1, LINK_MESSAGES, 0);
	}
	/* What was on its way as the sender heard of it. */
	run(1, 0, 0);
	EXPECT(credit->stored < ep->credit.size / 2);
	/* And this one does not obey. */
	run(20, LINK_MESSAGES, 0);
	EXPECT(credit->stored + credit->unused <= ep->credit.size / 5 * 4);
	close_bob();
}

NETWORK_CASE(credit, held_packets_borrow_only_what_is_not_promised_or_stored)
{
	const size_t limit = 64 * MIB / 8 * 6;
	struct mroce_stream *stream;

	open_bob();
	stream = &ep->stream;
	add_sender();
	expect_unhindered(LINK_MESSAGES, 0);
	EXPECT(stream->held_limit > 3 * LINK_MESSAGES * (size_t)TRIP * COST);
	stream->held = stream->held_limit;
	storing = true;
	run(20, LINK_MESSAGES, 0);
	EXPECT(stream->held + ep->credit.promised + ep->credit.stored <= limit);
	/* No receive and no message of its own would make bob think of this sender again. */
	EXPECT(senders[0].peer->credit.unused < COST);
	mroce_credit_unhold(ep);
	stream->held = 0;
	mroce_credit_unhold(ep);
	EXPECT(senders[0].peer->credit.unused > MIB);
	close_bob();
}

/* How many sends bob takes for a peer that has granted so many, and acknowledges none. */
static size_t sends_taken(uint64_t rtt, size_t granted)
{
	struct mroce_peer *connected = ep->peer;
	size_t count = 0;

	ep->peer = open_peer(rtt);
	ep->peer->credit.balance = (uint32_t)(granted * mroce_credit_cost(0));
	mroce_device_unlock(ep->device);
	while (!fi_send(bob.ep, NULL, 0, NULL, 0, NULL))
		count++;
	mroce_device_lock(ep->device);
	mroce_peer_detach(ep->peer, MROCE_CANCELED);
	ep->peer = connected;
	return count;
}

NETWORK_CASE(credit, the_send_queue_holds_a_round_trip_of_sends_that_have_credit)
{
	open_bob();
	EXPECT_EQ(sends_taken(MROCE_MS, 10000), MROCE_TX_SIZE);
	EXPECT_EQ(sends_taken(80 * MROCE_MS, 10000), 8000);
	EXPECT_EQ(sends_taken(80 * MROCE_MS, 2000), 2001);
	close_bob();
}
