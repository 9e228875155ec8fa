/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shm/writer.h"

#include <assert.h>
#include <errno.h>

#include "shm/piece.h"
#include "util/iov.h"

void mroce_shm_writer_init(struct mroce_shm_writer *writer)
{
	for (unsigned int lane = 0; lane < MROCE_SHM_LANES; lane++)
		mroce_list_init(&writer->lanes[lane].posted);
}

static bool is_held(const struct mroce_shm *shm, const struct mroce_shm_lane *lane)
{
	return lane->held && atomic_load(&shm->peer->not_ready);
}

/* The lanes take turns, record by record, so that a long transfer holds up no other lane. */
void mroce_shm_write(struct mroce_shm *shm)
{
	struct mroce_shm_writer *writer = &shm->writer;
	unsigned int waiting = writer->unwritten;

	for (unsigned int id = writer->turn; waiting; id = (id + 1) % MROCE_SHM_LANES) {
		struct mroce_shm_lane *lane = &writer->lanes[id];

		if (!(waiting >> id & 1))
			continue;
		lane->held = is_held(shm, lane);
		if (lane->next.wr && !lane->held && mroce_shm_write_piece(shm, lane))
			writer->turn = (id + 1) % MROCE_SHM_LANES;
		else
			waiting &= ~(1U << id);
		if (!lane->next.wr)
			writer->unwritten &= ~(1U << id);
	}
}

void mroce_shm_post(struct mroce_shm *shm, struct mroce_wr *wr, size_t header_size)
{
	struct mroce_shm_writer *writer = &shm->writer;
	struct mroce_shm_lane *lane = &writer->lanes[wr->tag];
	bool first = !lane->next.wr;

	assert(wr->tag != shm->ops->gated_lane || !header_size || wr->iov->iov_len == header_size);
	wr->status = MROCE_OK;
	MROCE_SHM_HEADER_OF(wr) = (uint32_t)header_size;
	wr->length = (uint32_t)(mroce_iov_length(wr->iov, wr->iov_count) - header_size);
	wr->packets_sent = 0;
	mroce_list_append(&lane->posted, &wr->link);
	if (!writer->posted++)
		shm->ops->busy(shm->context, true);
	if (!first)
		return;
	lane->next.wr = wr;
	writer->unwritten |= 1U << wr->tag;
	if (!shm->running)
		return;
	mroce_shm_note_activity(shm);
	mroce_shm_write(shm);
	if (lane->next.wr)
		mroce_shm_hurry(shm);
}

bool mroce_shm_busy(const struct mroce_shm *shm)
{
	return shm->writer.posted;
}

static void unlink_request(struct mroce_shm *shm, struct mroce_wr *wr)
{
	struct mroce_shm_lane *lane = &shm->writer.lanes[wr->tag];

	if (lane->next.wr == wr)
		lane->next = (struct mroce_shm_cursor){
			.wr = mroce_list_after(&lane->posted, wr, struct mroce_wr, link)};
	mroce_list_remove(&wr->link);
	if (!--shm->writer.posted)
		shm->ops->busy(shm->context, false);
}

int mroce_shm_withdraw(struct mroce_shm *shm, struct mroce_wr *wr)
{
	if (wr->packets_sent)
		return -EBUSY;
	unlink_request(shm, wr);
	return 0;
}

static void complete(struct mroce_shm *shm, struct mroce_wr *wr, enum mroce_status status)
{
	unlink_request(shm, wr);
	wr->status = status;
	wr->done(wr);
}

void mroce_shm_cancel_all(struct mroce_shm *shm)
{
	for (unsigned int lane = 0; lane < MROCE_SHM_LANES; lane++) {
		struct mroce_list *posted = &shm->writer.lanes[lane].posted;

		while (!mroce_list_empty(posted))
			complete(shm, mroce_list_first(posted, struct mroce_wr, link),
				 MROCE_CANCELED);
	}
}

/* The peer ignores what followed this record on its lane, so all of that is written again. */
static void go_back(struct mroce_shm_writer *writer, const struct mroce_shm_cursor *cursor)
{
	unsigned int id = cursor->wr->tag;

	for (uint32_t i = writer->awaited_tail; i != writer->awaited_head; i++) {
		struct mroce_shm_cursor *later = &writer->awaited[i % MROCE_SHM_AWAITED_MAX].cursor;

		if (later->wr && later->wr->tag == id)
			later->wr = NULL;
	}
	writer->lanes[id].next = *cursor;
	writer->lanes[id].epoch ^= MROCE_SHM_EPOCH;
	writer->unwritten |= 1U << id;
}

static void take_results(const struct mroce_shm_awaited *awaited,
			 const struct mroce_shm_record *record)
{
	const uint8_t *results = record->body + sizeof(struct mroce_shm_access);
	struct mroce_wr *wr = awaited->cursor.wr;

	if (wr->op == MROCE_OP_READ)
		mroce_iov_write(wr->iov, wr->iov_count, awaited->cursor.offset, results,
				awaited->size);
	else if (wr->op == MROCE_OP_FETCH_ADD || wr->op == MROCE_OP_CMP_SWAP)
		memcpy(&wr->original, results, sizeof(wr->original));
}

static bool is_possible(const struct mroce_shm *shm, const struct mroce_shm_awaited *awaited,
			uint32_t answer)
{
	const struct mroce_wr *wr = awaited->cursor.wr;

	return answer == MROCE_SHM_DONE ||
	       (answer == MROCE_SHM_DENIED && wr->op != MROCE_OP_SEND) ||
	       (answer == MROCE_SHM_NOT_READY && wr->tag == shm->ops->gated_lane) ||
	       (answer == MROCE_SHM_UNREADABLE && awaited->pulled);
}

/* False if it breaks the rules. */
static bool take_answer(struct mroce_shm *shm, const struct mroce_shm_awaited *awaited)
{
	struct mroce_shm_writer *writer = &shm->writer;
	const struct mroce_shm_record *record = mroce_ring_at(&writer->ring, awaited->position);
	uint32_t answer = atomic_load_explicit(&record->answer, memory_order_relaxed);
	struct mroce_wr *wr = awaited->cursor.wr;

	if (!is_possible(shm, awaited, answer))
		return false;
	if (answer == MROCE_SHM_NOT_READY || answer == MROCE_SHM_UNREADABLE) {
		writer->lanes[wr->tag].held = answer == MROCE_SHM_NOT_READY;
		shm->info.copies |= answer == MROCE_SHM_UNREADABLE;
		go_back(writer, &awaited->cursor);
		return true;
	}
	if (answer == MROCE_SHM_DONE)
		take_results(awaited, record);
	else
		wr->status = MROCE_REMOTE_ACCESS;
	if (!awaited->last)
		return true;
	if (!wr->status && wr->op == MROCE_OP_READ)
		mroce_shm_count_received(shm, wr->length);
	else if (!wr->status)
		mroce_shm_count_sent(shm, wr->length);
	complete(shm, wr, wr->status);
	return true;
}

bool mroce_shm_take_answers(struct mroce_shm *shm)
{
	struct mroce_shm_writer *writer = &shm->writer;
	uint32_t tail = atomic_load(&shm->peer->tail);

	if (tail == writer->ring.tail)
		return true;
	if (!mroce_ring_holds(&writer->ring, tail))
		return false;
	/* The ring's own tail stays meanwhile, so that no callback's record overwrites an answer.
	 */
	while (writer->awaited_tail != writer->awaited_head) {
		struct mroce_shm_awaited awaited =
			writer->awaited[writer->awaited_tail % MROCE_SHM_AWAITED_MAX];

		if (awaited.position - writer->ring.tail >= tail - writer->ring.tail)
			break;
		writer->awaited_tail++;
		writer->pulling -= awaited.pulled ? awaited.size : 0;
		if (awaited.cursor.wr && !take_answer(shm, &awaited))
			return false;
	}
	writer->ring.tail = tail;
	mroce_shm_note_activity(shm);
	return true;
}

bool mroce_shm_writer_has_news(const struct mroce_shm *shm)
{
	const struct mroce_shm_writer *writer = &shm->writer;

	if (!writer->posted)
		return false;
	for (unsigned int id = 0; id < MROCE_SHM_LANES; id++) {
		if (writer->lanes[id].held && !is_held(shm, &writer->lanes[id]))
			return true;
	}
	return atomic_load(&shm->peer->tail) != writer->ring.tail;
}
