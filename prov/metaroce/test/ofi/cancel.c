/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_cancel of operations that wait, that have left, and that a message has matched. */
#include "test/ofi/node.h"

static void cancel(struct node *node, struct op *op)
{
	OK(fi_cancel(&node->ep->fid, op));
}

static void expect_canceled(struct op *op)
{
	cancel(&alice, op);
	AWAIT_ERROR(&alice, op, FI_ECANCELED);
}

static void send_bytes(const void *bytes, size_t length, uint64_t flags, struct op *op)
{
	struct fi_msg message = {.msg_iov = &(struct iovec){(void *)bytes, length},
				 .iov_count = 1,
				 .addr = alice.peer,
				 .context = op};

	OK(fi_sendmsg(alice.ep, &message, flags));
}

/* The next message that bob receives must be this one. */
static void expect_message(const void *bytes, size_t length)
{
	uint8_t *sink = blank_new(length);
	struct op received = {0};

	OK(fi_recv(bob.ep, sink, length, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT(&bob, &received);
	EXPECT_EQ(received.entry.len, length);
	EXPECT(!memcmp(sink, bytes, length));
	free(sink);
}

RDM_CASES(cancel, a_send_that_waits_for_its_connection)
{
	static char large[MIB];
	struct op ops[3] = {0};

	pair_open((struct setup){0});
	host_lose(100);
	send_bytes("a", 1, 0, &ops[0]);
	send_bytes(large, sizeof(large), 0, &ops[1]);
	send_bytes("c", 1, 0, &ops[2]);
	expect_canceled(&ops[1]);
	expect_canceled(&ops[0]);
	EXPECT_EQ(ops[0].entry.flags, FI_MSG | FI_SEND);
	host_lose(0);
	expect_message("c", 1);
	AWAIT(&alice, &ops[2]);
}

RDM_CASES(cancel, credit_comes_back_with_each_send)
{
	static char bytes[KIB];
	struct op op = {0};

	pair_open((struct setup){0});
	host_lose(100);
	for (int i = 0; i < 100; i++) {
		send_bytes(bytes, sizeof(bytes), 0, &op);
		expect_canceled(&op);
	}
	/* It is refused without credit in hand. */
	OK(fi_inject(alice.ep, "z", 1, alice.peer));
	host_lose(0);
	expect_message("z", 1);
}

FRAMED_NETWORK_CASES(cancel, a_send_that_waits_for_credit_lets_the_next_go)
{
	static char bytes[8 * KIB];
	struct op dear = {0}, cheap = {0};

	pair_open((struct setup){.kind = kind});
	host_lose(100);
	send_bytes(bytes, sizeof(bytes), 0, &dear);
	send_bytes("b", 1, 0, &cheap);
	expect_canceled(&dear);
	host_lose(0);
	expect_message("b", 1);
	AWAIT(&alice, &cheap);
}

static uint64_t new_packets(void)
{
	return node_counter(&alice, "tx_data") - node_counter(&alice, "retransmits");
}

/* A worker may be slow to fill it. It has done so once it sends only retransmissions. */
static void await_full_window(struct op *filler)
{
	uint64_t resent;
	uint64_t sent;

	do {
		sent = new_packets();
		resent = node_counter(&alice, "retransmits");
		while (node_counter(&alice, "retransmits") < resent + 2)
			EXPECT(node_pending(&alice, filler));
	} while (new_packets() != sent);
}

ALL_NETWORK_CASES(cancel, operations_behind_a_full_window_leave_no_hole)
{
	const size_t length = 16 * MIB;
	uint8_t *source = pattern_new(length, 1);
	struct op filler = {0}, write = {0}, read = {0}, sends[3] = {0}, kept = {0};
	struct target large, small;
	char found = '-';

	pair_open((struct setup){.kind = kind});
	large = target_open(&bob, length, 0);
	small = target_open(&bob, 2, 0);
	node_pass(&alice, alice.peer, &bob, 8);
	host_lose(100);
	OK(fi_write(alice.ep, source, length, NULL, alice.peer, 0, large.key, &filler));
	await_full_window(&filler);
	OK(fi_write(alice.ep, "w", 1, NULL, alice.peer, 1, small.key, &write));
	OK(fi_read(alice.ep, &found, 1, NULL, alice.peer, 0, small.key, &read));
	for (size_t i = 0; i < 3; i++)
		send_bytes(&"abc"[i], 1, FI_TRANSMIT_COMPLETE, &sends[i]);
	OK(fi_write(alice.ep, "k", 1, NULL, alice.peer, 0, small.key, &kept));
	expect_canceled(&sends[1]);
	expect_canceled(&read);
	expect_canceled(&write);
	cancel(&alice, &filler);
	host_lose(0);
	expect_message("a", 1);
	expect_message("c", 1);
	AWAIT(&alice, &filler);
	AWAIT(&alice, &kept);
	EXPECT(pattern_intact(large.bytes, length, 1));
	EXPECT(small.bytes[0] == 'k' && blank_intact(small.bytes + 1, 1) && found == '-');
	node_pass(&alice, alice.peer, &bob, MIB);
	target_close(&large);
	target_close(&small);
	free(source);
}

RDM_CASES(cancel, an_atomic_that_has_not_left_changes_nothing)
{
	const uint64_t one = 1;
	struct op native = {0}, framed = {0}, last = {0};
	struct target target;
	uint64_t found;

	pair_open((struct setup){0});
	target = target_open(&bob, sizeof(one), 0);
	memset(target.bytes, 0, sizeof(one));
	host_lose(100);
	OK(fi_fetch_atomic(alice.ep, &one, 1, NULL, &found, NULL, alice.peer, 0, target.key,
			   FI_UINT64, FI_SUM, &native));
	OK(fi_atomic(alice.ep, &one, 1, NULL, alice.peer, 0, target.key, FI_UINT64, FI_BOR,
		     &framed));
	OK(fi_fetch_atomic(alice.ep, &one, 1, NULL, &found, NULL, alice.peer, 0, target.key,
			   FI_UINT64, FI_SUM, &last));
	expect_canceled(&native);
	expect_canceled(&framed);
	host_lose(0);
	AWAIT(&alice, &last);
	EXPECT_EQ(found, 0);
	target_close(&target);
}

ALL_CASES(cancel, a_send_behind_a_fence)
{
	static char large[MIB];
	struct op first = {0}, fenced = {0}, last = {0};

	pair_open((struct setup){.kind = kind});
	send_bytes(large, sizeof(large), 0, &first);
	send_bytes("b", 1, FI_FENCE, &fenced);
	send_bytes("c", 1, 0, &last);
	expect_canceled(&fenced);
	expect_message(large, sizeof(large));
	expect_message("c", 1);
	AWAIT(&alice, &first);
	AWAIT(&alice, &last);
}

ALL_NETWORK_CASES(cancel, too_late_turns_only_its_own_failure_into_a_cancel)
{
	struct op canceled = {0}, other = {0};

	setenv("FI_METAROCE_TIMEOUT", "1500ms", 1);
	pair_open((struct setup){.kind = kind});
	node_pass(&alice, alice.peer, &bob, 8);
	host_lose(100);
	send_bytes("a", 1, FI_TRANSMIT_COMPLETE, &canceled);
	send_bytes("b", 1, FI_TRANSMIT_COMPLETE, &other);
	node_poll(&alice, 0);
	expect_canceled(&canceled);
	AWAIT_ERROR(&alice, &other, FI_ETIMEDOUT);
}

/* Returns once bob stores the offer of a message with this tag. */
static void offer(const void *bytes, uint64_t tag, uint64_t flags, struct op *sent)
{
	struct op peeked = {.err = FI_ENOMSG};
	struct fi_msg_tagged message = {.msg_iov = &(struct iovec){(void *)bytes, MIB},
					.iov_count = 1,
					.addr = alice.peer,
					.tag = tag,
					.context = sent};

	OK(fi_tsendmsg(alice.ep, &message, flags));
	message = (struct fi_msg_tagged){.tag = tag, .context = &peeked};
	while (peeked.err) {
		OK(fi_trecvmsg(bob.ep, &message, FI_PEEK));
		node_poll(&bob, 0);
	}
}

FRAMED_CASES(cancel, an_unmatched_offer_gives_its_buffer_back_and_is_still_delivered)
{
	uint8_t *source = pattern_new(MIB, 1);
	uint8_t *sink = blank_new(MIB);
	struct op sent = {0}, strict = {0}, received = {0};

	pair_open((struct setup){.kind = kind});
	offer(sink, 2, FI_DELIVERY_COMPLETE, &strict);
	offer(source, 1, 0, &sent);
	cancel(&alice, &strict);
	cancel(&alice, &sent);
	AWAIT(&alice, &sent);
	EXPECT(!strict.done);
	memset(source, 0, MIB);
	OK(fi_trecv(bob.ep, sink, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, &received));
	AWAIT(&bob, &received);
	EXPECT(pattern_intact(sink, MIB, 1));
	CLOSE(bob.ep);
	AWAIT_ERROR(&alice, &strict, FI_ECANCELED);
	EXPECT(!sent.done && !alice.unasked.done);
	free(source);
	free(sink);
}

FRAMED_NETWORK_CASES(cancel, both_ends_of_a_rendezvous_that_is_cut_off)
{
	static char source[MIB], sink[MIB];
	struct op sent = {0}, received = {0};

	setenv("FI_METAROCE_TIMEOUT", "1500ms", 1);
	pair_open((struct setup){.kind = kind});
	offer(source, 1, 0, &sent);
	host_lose(100);
	OK(fi_trecv(bob.ep, sink, MIB, NULL, FI_ADDR_UNSPEC, 1, 0, &received));
	cancel(&bob, &received);
	expect_canceled(&sent);
	AWAIT_ERROR(&bob, &received, FI_ECANCELED);
}

#define STREAM 300

/* Sends from one node, and cancels about half of them a little later. */
struct stream {
	struct node *from;
	struct node *to;
	struct op ops[STREAM];
	size_t lengths[STREAM];
};

static void extend(struct stream *stream, const uint8_t *source, size_t i, uint64_t *random)
{
	struct node *from = stream->from;
	size_t victim = i - mroce_random(random) % MROCE_MIN(i + 1, 8);

	stream->lengths[i] = (size_t)1 << mroce_random(random) % 17;
	POST(from,
	     fi_send(from->ep, source + i, stream->lengths[i], NULL, from->peer, &stream->ops[i]));
	if (mroce_random(random) % 2)
		cancel(from, &stream->ops[victim]);
}

/* Returns how many were canceled. */
static size_t expect_survivors(struct stream *stream, const uint8_t *source)
{
	static uint8_t sink[64 * KIB];
	size_t canceled = 0;

	/* Whatever was taken back is in the CQ by now, and a poll takes at least one entry. */
	for (size_t i = 0; i < STREAM; i++)
		node_poll(stream->from, 0);
	for (size_t i = 0; i < STREAM; i++) {
		struct op received = {0};

		if (stream->ops[i].err == FI_ECANCELED) {
			canceled++;
			continue;
		}
		OK(fi_recv(stream->to->ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(stream->to, &received);
		AWAIT(stream->from, &stream->ops[i]);
		EXPECT_EQ(received.entry.len, stream->lengths[i]);
		EXPECT(!memcmp(sink, source + i, stream->lengths[i]));
	}
	return canceled;
}

/* Posts both streams under this loss. Returns the cancels of the one in which fewer succeeded. */
static size_t run_streams(struct setup setup, unsigned int loss)
{
	static struct stream streams[] = {{.from = &alice, .to = &bob},
					  {.from = &bob, .to = &alice}};
	uint8_t *source = pattern_new(STREAM + 64 * KIB, 1);
	uint64_t random = 1;
	size_t canceled[2];

	setenv("FI_METAROCE_UNEXPECTED_LIMIT", "1m", 1);
	pair_open(setup);
	node_pass(&alice, alice.peer, &bob, 8);
	host_lose(loss);
	for (size_t i = 0; i < STREAM; i++) {
		extend(&streams[0], source, i, &random);
		extend(&streams[1], source, i, &random);
	}
	host_lose(2);
	for (size_t i = 0; i < 2; i++)
		canceled[i] = expect_survivors(&streams[i], source);
	free(source);
	return MROCE_MIN(canceled[0], canceled[1]);
}

/* Each cancel races with its send, and all of them may lose. */
ALL_CASES(cancel, under_loss_exactly_the_others_arrive_and_in_order)
{
	run_streams((struct setup){.kind = kind}, 2);
}

/* With no ACK and no credit coming, most sends cannot have left. */
ALL_NETWORK_CASES(cancel, after_an_outage_exactly_the_others_arrive_and_in_order)
{
	EXPECT_WITHIN(run_streams((struct setup){.kind = kind}, 100), STREAM / 10, STREAM);
}
