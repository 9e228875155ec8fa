/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Matching, as fi_tagged(3) defines it. */
#include "test/ofi/node.h"

static const size_t sizes[] = {100, 300 * KIB};

/* Returns once all that alice has sent lies with bob. */
static void flush(void)
{
	struct op op = {0};

	OK(fi_trecv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 0xf1a5, 0, &op));
	POST(&alice, fi_tinject(alice.ep, NULL, 0, alice.peer, 0xf1a5));
	AWAIT(&bob, &op);
}

static void send_letter(struct node *from, char letter, uint64_t tag)
{
	POST(from, fi_tinject(from->ep, &letter, 1, from->peer, tag));
}

static char receive_letter(fi_addr_t source, uint64_t tag, uint64_t ignore)
{
	struct op op = {0};
	char letter = 0;

	OK(fi_trecv(bob.ep, &letter, 1, NULL, source, tag, ignore, &op));
	AWAIT(&bob, &op);
	EXPECT_EQ(op.entry.flags, FI_TAGGED | FI_RECV);
	EXPECT_EQ(op.entry.tag & ~ignore, tag & ~ignore);
	return letter;
}

/* A claim needs a real fi_context. */
struct probe {
	struct fi_context2 context;
	struct fi_cq_err_entry result;
};

/* Posts a receive with flags, and returns the error number of its completion. */
static int probe(struct probe *probe, uint64_t tag, struct iovec iov, uint64_t flags)
{
	struct fi_msg_tagged message = {.msg_iov = &iov,
					.iov_count = iov.iov_len > 0,
					.addr = flags & FI_PEEK ? FI_ADDR_UNSPEC : 0,
					.tag = tag,
					.context = probe};

	probe->result = (struct fi_cq_err_entry){0};
	OK(fi_trecvmsg(bob.ep, &message, flags | FI_COMPLETION));
	if (fi_cq_sread(bob.cq, &probe->result, 1, NULL, PATIENCE) != 1)
		EXPECT_EQ(fi_cq_readerr(bob.cq, &probe->result, 0), 1);
	EXPECT(probe->result.op_context == probe);
	return probe->result.err;
}

FRAMED_CASES(tagged, a_receive_takes_the_oldest_message_that_matches)
{
	pair_open((struct setup){.kind = kind});
	send_letter(&alice, 'a', 0x11);
	send_letter(&alice, 'b', 0x22);
	send_letter(&alice, 'c', 0x21);
	send_letter(&alice, 'd', 0x22);
	send_letter(&alice, 'e', 1ULL << 63 | 0x22);
	flush();
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 1ULL << 63 | 0x22, 0), 'e');
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0x2f, 0x0f), 'b');
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0x22, 0), 'd');
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0, UINT64_MAX), 'a');
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0x01, 0xf0), 'c');
}

FRAMED_CASES(tagged, a_message_takes_the_oldest_receive_that_matches)
{
	static const uint64_t tags[] = {2, 1, 0, 1, 0};
	static const uint64_t ignores[] = {0, 0, 3, 0, 1};
	struct op ops[5] = {0};
	char letters[6] = "";

	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < 5; i++)
		OK(fi_trecv(bob.ep, &letters[i], 1, NULL, FI_ADDR_UNSPEC, tags[i], ignores[i],
			    &ops[i]));
	for (size_t i = 0; i < 5; i++)
		send_letter(&alice, (char)('a' + i), i < 4 ? 1 : 2);
	for (size_t i = 0; i < 5; i++)
		AWAIT(&bob, &ops[i]);
	EXPECT_TEXT(letters, "eabcd");
}

FRAMED_CASES(tagged, tagged_and_untagged_messages_do_not_mix)
{
	pair_open((struct setup){.kind = kind});
	send_letter(&alice, 't', 0);
	node_pass(&alice, alice.peer, &bob, 1);
	OK(fi_inject(alice.ep, "u", 1, alice.peer));
	send_letter(&alice, 'v', 0);
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0, UINT64_MAX), 't');
	EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, 0, UINT64_MAX), 'v');
}

RDM_CASES(tagged, a_directed_receive_waits_for_its_source)
{
	struct node carol;

	pair_open((struct setup){.caps = FI_DIRECTED_RECV});
	OK(node_open(&carol, (struct setup){0}));
	carol.peer = node_insert(&carol, &bob);
	send_letter(&alice, 'a', 1);
	flush();
	/* Before bob knows her. */
	send_letter(&carol, 'c', 1);
	EXPECT(node_pending(&bob, &bob.unasked));
	EXPECT_EQ(receive_letter(node_insert(&bob, &carol), 1, 0), 'c');
	EXPECT_EQ(receive_letter(bob.peer, 1, 0), 'a');
	node_close(&carol);
}

CASE(tagged, the_source_is_ignored_without_directed_receives)
{
	pair_open((struct setup){0});
	send_letter(&alice, 'a', 1);
	EXPECT_EQ(receive_letter(node_insert(&bob, &bob), 1, 0), 'a');
}

FRAMED_CASES(tagged, a_claimed_message_is_kept_for_its_context)
{
	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < MROCE_COUNT(sizes); i++) {
		struct iovec sink = {blank_new(sizes[i]), sizes[i]}, none = {0};
		uint8_t *source = pattern_new(sizes[i], i);
		struct probe claim, other;
		struct op sent = {0};

		EXPECT_EQ(probe(&other, 7, none, FI_PEEK), FI_ENOMSG);
		OK(fi_tsenddata(alice.ep, source, sizes[i], NULL, 42, alice.peer, 7, &sent));
		flush();
		OK(probe(&other, 7, none, FI_PEEK));
		EXPECT(other.result.len == sizes[i] && other.result.tag == 7);
		EXPECT(other.result.data == 42 && (other.result.flags & FI_REMOTE_CQ_DATA));
		OK(probe(&claim, 7, none, FI_PEEK | FI_CLAIM));
		EXPECT_EQ(probe(&other, 7, none, FI_PEEK), FI_ENOMSG);
		OK(probe(&claim, 0, sink, FI_CLAIM));
		EXPECT(claim.result.len == sizes[i] && claim.result.tag == 7);
		EXPECT(pattern_intact(sink.iov_base, sizes[i], i));
		AWAIT(&alice, &sent);
		free(sink.iov_base);
		free(source);
	}
}

FRAMED_CASES(tagged, a_discarded_message_is_gone_and_its_send_completes)
{
	uint8_t *source = blank_new(sizes[1]);

	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < 2 * MROCE_COUNT(sizes); i++) {
		struct iovec none = {0};
		struct op sent = {0};
		struct probe claim;

		OK(fi_tsend(alice.ep, source, sizes[i / 2], NULL, alice.peer, 7, &sent));
		flush();
		OK(probe(&claim, 7, none, FI_PEEK | (i % 2 ? FI_CLAIM : FI_DISCARD)));
		if (i % 2)
			OK(probe(&claim, 7, none, FI_CLAIM | FI_DISCARD));
		AWAIT(&alice, &sent);
		EXPECT_EQ(probe(&claim, 7, none, FI_PEEK), FI_ENOMSG);
	}
	free(source);
}

FRAMED_CASES(tagged, cancel_removes_only_its_own_receive)
{
	struct op first = {0}, second = {0};
	char letters[3] = "--";

	pair_open((struct setup){.kind = kind});
	OK(fi_trecv(bob.ep, &letters[0], 1, NULL, FI_ADDR_UNSPEC, 1, 0, &first));
	OK(fi_trecv(bob.ep, &letters[1], 1, NULL, FI_ADDR_UNSPEC, 1, 0, &second));
	OK(fi_cancel(&bob.ep->fid, &first));
	AWAIT_ERROR(&bob, &first, FI_ECANCELED);
	EXPECT(first.entry.flags & FI_TAGGED);
	send_letter(&alice, 'a', 1);
	AWAIT(&bob, &second);
	EXPECT_TEXT(letters, "-a");
	fi_cancel(&bob.ep->fid, &second);
	EXPECT(node_pending(&bob, &second));
}

CASE(tagged, a_cancel_writes_nothing_through_an_entry_that_was_never_set)
{
	struct fi_cq_err_entry error;
	struct op op = {0};

	pair_open((struct setup){0});
	OK(fi_trecv(bob.ep, NULL, 0, NULL, FI_ADDR_UNSPEC, 1, 0, &op));
	OK(fi_cancel(&bob.ep->fid, &op));
	memset(&error, 0x5a, sizeof(error));
	EXPECT_EQ(fi_cq_readerr(bob.cq, &error, 0), 1);
	EXPECT(error.err == FI_ECANCELED && !error.err_data_size);
}

RDM_CASES(tagged, ten_thousand_messages_match_in_reverse)
{
	pair_open((struct setup){0});
	for (uint64_t i = 0; i < 10000; i++)
		send_letter(&alice, (char)i, i << 16);
	for (uint64_t i = 10000; i-- > 0;)
		EXPECT_EQ(receive_letter(FI_ADDR_UNSPEC, i << 16, 0), (char)i);
}
