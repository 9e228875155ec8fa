/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a peer that keeps no rule may leave in the memory. */
#include "test/shm/ends.h"

#define HEAD sizeof(struct mroce_shm_record)
#define ACCESS (HEAD + sizeof(struct mroce_shm_access))
#define SPAN sizeof(struct mroce_shm_span)

struct forgery {
	const char *what;
	uint32_t size;
	uint8_t kind;
	uint8_t flags;
	uint8_t lane;
	uint8_t header;
	uint32_t length;
	/* These go into its access, and into each span that follows that. */
	uint32_t offset;
	uint32_t misalignment;
	uint64_t span;
};

TestSuite(malformed, .fini = ends_close);

static void forge(const struct forgery *forgery)
{
	struct mroce_ring *ring = &near.shm->writer.ring;
	struct mroce_shm_record *record = mroce_ring_at(ring, ring->head);
	struct mroce_shm_access access = {BASE + forgery->misalignment, KEY,
					  .offset = forgery->offset};
	struct mroce_shm_span span = {(uintptr_t)pattern(0), forgery->span};
	struct mroce_shm_label label = {forgery->size, forgery->kind, forgery->flags, forgery->lane,
					forgery->header};
	uint64_t word;

	record->length = forgery->length;
	memcpy(record->body, &access, sizeof(access));
	for (size_t i = 0; i <= MROCE_IOV_MAX; i++)
		memcpy(record->body + sizeof(access) + i * SPAN, &span, SPAN);
	memcpy(&word, &label, sizeof(word));
	record->label = word;
}

/* The end that finds the fault leaves, and its peer hears of a failure. */
static void expect_breach(const struct end *finder, const struct end *peer, const char *what)
{
	ends_settle();
	cr_assert(finder->ended == MROCE_BAD_REQUEST && peer->ended == MROCE_PEER_RESTARTED, "%s",
		  what);
}

Test(malformed, each_kind_of_record_ends_the_connection_and_changes_nothing)
{
	static const struct forgery forgeries[] = {
		{"no size", 0, .kind = MROCE_SHM_SKIP},
		{"shorter than its head", HEAD - 1, .kind = MROCE_SHM_SKIP},
		{"past the ring's end", MROCE_SHM_RING_MIN - MROCE_SHM_LINE + 1,
		 .kind = MROCE_SHM_SKIP},
		{"a size that wraps when padded", UINT32_MAX, .kind = MROCE_SHM_SKIP},
		{"no such lane", HEAD, .kind = MROCE_SHM_SKIP, .lane = MROCE_SHM_LANES},
		{"no kind", ACCESS, .kind = 0},
		{"no such kind", ACCESS + 16, .kind = MROCE_SHM_CMP_SWAP + 1},
		{"too long a header", HEAD + 33, .kind = MROCE_SHM_FRAME, .header = 33},
		{"a header past the record", HEAD + 4, .kind = MROCE_SHM_FRAME, .header = 5},
		{"part of a payload", HEAD + 12, .kind = MROCE_SHM_FRAME, .header = 4, .length = 9},
		{"more than the payload", HEAD + 12, .kind = MROCE_SHM_FRAME, .header = 4,
		 .length = 7},
		{"a payload with no frame", HEAD + 8, .kind = MROCE_SHM_PAYLOAD, .length = 8},
		{"half an access", ACCESS - 1, .kind = MROCE_SHM_READ},
		{"a Write of nothing", ACCESS, .kind = MROCE_SHM_WRITE},
		{"a piece past its Write", ACCESS + 8, .kind = MROCE_SHM_WRITE, .length = 8,
		 .offset = 1},
		{"an offset that wraps", ACCESS + 8, .kind = MROCE_SHM_WRITE, .length = 8,
		 .offset = UINT32_MAX},
		{"a piece past its Read", ACCESS + 8, .kind = MROCE_SHM_READ, .length = 7},
		{"half a span", ACCESS + SPAN + 8, .kind = MROCE_SHM_WRITE, .flags = MROCE_SHM_PULL,
		 .length = 16, .span = 8},
		{"too many spans", ACCESS + 6 * SPAN, .kind = MROCE_SHM_WRITE,
		 .flags = MROCE_SHM_PULL, .length = 48, .span = 8},
		{"too long a pull", ACCESS + SPAN, .kind = MROCE_SHM_WRITE, .flags = MROCE_SHM_PULL,
		 .length = LONGEST, .span = MROCE_SHM_PULL_MAX + 1},
		{"spans whose sum wraps", ACCESS + 2 * SPAN, .kind = MROCE_SHM_WRITE,
		 .flags = MROCE_SHM_PULL, .length = 8, .span = (1ULL << 63) + 4},
		{"half the operands", ACCESS + 8, .kind = MROCE_SHM_FETCH_ADD},
		{"an unaligned atomic", ACCESS + 16, .kind = MROCE_SHM_FETCH_ADD,
		 .misalignment = 4},
	};

	for (size_t i = 0; i < MROCE_COUNT(forgeries); i++) {
		ends_open(MROCE_SHM_RING_MIN);
		put_frame(&near, FRAME_LANE, 0);
		forge(&forgeries[i]);
		expect_breach(&far, &near, forgeries[i].what);
		EXPECT(far.taken[FRAME_LANE] == 1 && !far.counters.local_rx_bytes);
		EXPECT_HEX(far.memory, 16, "0000000000000000 0000000000000000");
		ends_close();
	}
}

Test(malformed, a_forged_record_that_keeps_the_rules_is_carried_out)
{
	ends_open(MROCE_SHM_RING_MIN);
	forge(&(struct forgery){.size = ACCESS + 8, .kind = MROCE_SHM_WRITE, .length = 8});
	ends_settle();
	EXPECT(!far.ended && far.accesses[MROCE_OP_WRITE] == 1);
}

Test(malformed, what_the_owner_refuses_ends_the_connection_and_is_not_acknowledged)
{
	for (int immediate = 0; immediate < 2; immediate++) {
		struct request *request;

		ends_open(MROCE_SHM_RING_MIN);
		far.refuses = true;
		request = (immediate ? post_immediate : post_frame)(&near, FRAME_LANE, 8);
		expect_breach(&far, &near, "refused");
		EXPECT(request->pending);
		ends_close();
	}
}

Test(malformed, a_tail_that_is_behind_ahead_or_within_a_line_completes_nothing)
{
	static const uint32_t tails[] = {-MROCE_SHM_LINE, 2 * MROCE_SHM_LINE, 1, 1U << 31};

	for (size_t i = 0; i < MROCE_COUNT(tails); i++) {
		struct request *request;

		ends_open(MROCE_SHM_RING_MIN);
		request = post_frame(&near, FRAME_LANE, 8);
		far.shm->own->tail = tails[i];
		end_step(&near);
		expect_breach(&near, &far, "tail");
		EXPECT(request->pending);
		ends_close();
	}
}

Test(malformed, an_impossible_tail_makes_no_room_for_a_put)
{
	ends_open(MROCE_SHM_RING_MIN);
	while (mroce_shm_has_room(near.shm, FRAME_LANE, 8))
		put_frame(&near, FRAME_LANE, 8);
	far.shm->own->tail = near.shm->writer.ring.head + MROCE_SHM_LINE;
	EXPECT(!mroce_shm_has_room(near.shm, FRAME_LANE, 8));
}

/* The peer has passed the first record, and gives it this answer instead. */
static void answer_first(uint32_t answer)
{
	end_step(&far);
	mroce_ring_at(&far.shm->reader.ring, 0)->answer = answer;
}

Test(malformed, an_answer_that_its_record_cannot_have_ends_the_connection)
{
	static const uint32_t answers[] = {MROCE_SHM_DENIED, MROCE_SHM_NOT_READY,
					   MROCE_SHM_UNREADABLE, MROCE_SHM_UNREADABLE + 1,
					   UINT32_MAX};

	for (size_t i = 0; i < MROCE_COUNT(answers); i++) {
		struct request *request;

		ends_open(MROCE_SHM_RING_MIN);
		request = post_frame(&near, FRAME_LANE, 8);
		answer_first(answers[i]);
		expect_breach(&near, &far, "answer");
		EXPECT(request->pending);
		ends_close();
	}
}

Test(malformed, a_read_fails_if_only_its_first_piece_is_denied)
{
	struct request *request;

	ends_open(MROCE_SHM_RING_MIN);
	request = post(prepare(&near, MROCE_OP_READ, GATED_LANE, 8000));
	answer_first(MROCE_SHM_DENIED);
	expect_status(request, MROCE_REMOTE_ACCESS);
}

Test(malformed, an_answer_cannot_change_how_much_a_read_takes)
{
	struct mroce_shm_record *record;
	struct request *request;

	ends_open(MROCE_SHM_RING_MIN);
	memcpy(far.memory, pattern(0), 8);
	request = post(prepare(&near, MROCE_OP_READ, GATED_LANE, 8));
	end_step(&far);
	record = mroce_ring_at(&far.shm->reader.ring, 0);
	record->label = UINT64_MAX;
	record->length = UINT32_MAX;
	memset(record->body, 0xff, sizeof(struct mroce_shm_access));
	expect_status(request, MROCE_OK);
	EXPECT_EQ(request->wr.length, 8);
}

Test(malformed, a_ring_that_never_runs_dry_does_not_hold_a_poll_or_a_drain)
{
	ends_open(MROCE_SHM_RING_MIN);
	forge(&(struct forgery){.size = MROCE_SHM_RING_MIN, .kind = MROCE_SHM_SKIP});
	EXPECT(mroce_shm_hub_poll(&far.hub));
	mroce_shm_drain(far.shm);
	EXPECT(!far.ended);
}
