/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shm/piece.h"

#include "shm/stream_copy.h"
#include "util/iov.h"

/* The reader copies one piece out while the writer copies the next in. */
#define PIECE_MAX (16U << 10)
/* From this length on, a message is written past the caches. */
#define STREAMED_MIN (8U << 10)
/* No more is offered at once, since a later record waits while the peer pulls it. */
#define PULLING_MAX (2 * MROCE_SHM_PULL_MAX)
/* The most that a record takes besides its bytes. */
#define OVERHEAD (2 * MROCE_SHM_LINE)

/* A record that is about to be written. */
struct piece {
	struct mroce_shm_label label;
	/* A frame's header, or an access. */
	const void *prefix;
	size_t prefix_size;
	uint32_t length;
	/* Its bytes are size of them from offset. Without buffers they are room for the reader. */
	const struct iovec *iov;
	size_t iov_count;
	size_t offset;
	size_t size;
};

static size_t piece_max(const struct mroce_ring *ring)
{
	return MROCE_MIN(ring->size / 4, PIECE_MAX);
}

/* Two copies on two cores beat a system call that pins pages, while the ring holds a few. */
static size_t copied_max(const struct mroce_ring *ring)
{
	return MROCE_MAX(ring->size / 4, MROCE_SHM_RING_MIN / 2);
}

static size_t list_spans(const struct piece *piece, struct mroce_shm_span spans[MROCE_IOV_MAX])
{
	struct iovec slice[MROCE_IOV_MAX];
	size_t count =
		mroce_iov_slice(piece->iov, piece->iov_count, piece->offset, piece->size, slice);

	for (size_t i = 0; i < count; i++)
		spans[i] = (struct mroce_shm_span){(uintptr_t)slice[i].iov_base, slice[i].iov_len};
	return count * sizeof(*spans);
}

static void copy_in(uint8_t *to, const struct piece *piece)
{
	struct iovec slice[MROCE_IOV_MAX];
	size_t count;

	if (piece->length < STREAMED_MIN) {
		mroce_iov_read(piece->iov, piece->iov_count, piece->offset, to, piece->size);
		return;
	}
	count = mroce_iov_slice(piece->iov, piece->iov_count, piece->offset, piece->size, slice);
	for (size_t i = 0; i < count; to += slice[i++].iov_len)
		mroce_stream_copy(to, slice[i].iov_base, slice[i].iov_len);
}

/* False if the ring is too full. */
static bool emit(struct mroce_shm *shm, struct piece *piece)
{
	struct mroce_shm_span spans[MROCE_IOV_MAX];
	bool pulled = piece->label.flags & MROCE_SHM_PULL;
	size_t size = pulled ? list_spans(piece, spans) : piece->size;
	struct mroce_shm_record *record;

	piece->label.size = (uint32_t)(sizeof(*record) + piece->prefix_size + size);
	record = mroce_ring_reserve(&shm->writer.ring, piece->label.size);
	if (!record)
		return false;
	atomic_store_explicit(&record->length, piece->length, memory_order_relaxed);
	atomic_store_explicit(&record->answer, MROCE_SHM_DONE, memory_order_relaxed);
	if (piece->prefix_size)
		memcpy(record->body, piece->prefix, piece->prefix_size);
	if (pulled)
		memcpy(record->body + piece->prefix_size, spans, size);
	else
		copy_in(record->body + piece->prefix_size, piece);
	mroce_ring_publish(&shm->writer.ring, piece->label);
	mroce_shm_note_activity(shm);
	return true;
}

/* Makes it the start of a frame, which has the payload only if one piece holds all of it. */
static void begin_frame(const struct mroce_ring *ring, struct piece *piece, const void *header,
			size_t header_size)
{
	piece->label.kind = MROCE_SHM_FRAME;
	piece->label.header = (uint8_t)header_size;
	piece->prefix = header;
	piece->prefix_size = header_size;
	piece->size = piece->length <= piece_max(ring) ? piece->length : 0;
}

/* Gives it the next of the bytes that are left, to be copied or pulled. */
static void cut(const struct mroce_shm *shm, struct piece *piece, size_t left)
{
	const struct mroce_ring *ring = &shm->writer.ring;
	bool pulled = piece->length > copied_max(ring) && !shm->info.copies;

	piece->label.flags |= pulled ? MROCE_SHM_PULL : 0;
	piece->size = MROCE_MIN(left, pulled ? MROCE_SHM_PULL_MAX : piece_max(ring));
}

static void describe_send(const struct mroce_shm *shm, const struct mroce_shm_cursor *cursor,
			  struct piece *piece)
{
	const struct mroce_wr *wr = cursor->wr;

	piece->offset += MROCE_SHM_HEADER_OF(wr);
	piece->label.kind = MROCE_SHM_PAYLOAD;
	if (cursor->framed)
		cut(shm, piece, wr->length - cursor->offset);
	else
		begin_frame(&shm->writer.ring, piece, wr->iov->iov_base, MROCE_SHM_HEADER_OF(wr));
}

/* The prefix of all but a Send. */
struct request {
	struct mroce_shm_access access;
	struct mroce_shm_operands operands;
};

static void describe_access(const struct mroce_shm *shm, const struct mroce_shm_cursor *cursor,
			    struct piece *piece, struct request *request)
{
	const struct mroce_wr *wr = cursor->wr;
	size_t left = wr->length - cursor->offset;

	request->access =
		(struct mroce_shm_access){wr->address, wr->rkey, cursor->offset, wr->immediate, 0};
	piece->prefix = request;
	piece->prefix_size = sizeof(request->access);
	if (wr->op == MROCE_OP_WRITE) {
		piece->label.kind = MROCE_SHM_WRITE;
		cut(shm, piece, left);
		if (piece->size == left && wr->flags & MROCE_WR_IMMEDIATE)
			piece->label.flags |= MROCE_SHM_IMMEDIATE;
	} else if (wr->op == MROCE_OP_READ) {
		piece->label.kind = MROCE_SHM_READ;
		piece->label.flags |= MROCE_SHM_AWAITED;
		piece->iov_count = 0;
		piece->size = MROCE_MIN(left, piece_max(&shm->writer.ring));
	} else {
		piece->label.kind =
			wr->op == MROCE_OP_FETCH_ADD ? MROCE_SHM_FETCH_ADD : MROCE_SHM_CMP_SWAP;
		request->operands = (struct mroce_shm_operands){wr->swap_add, wr->compare};
		piece->prefix_size = sizeof(*request);
	}
}

static void await(struct mroce_shm_writer *writer, const struct mroce_shm_cursor *cursor,
		  const struct piece *piece, bool last)
{
	bool pulled = piece->label.flags & MROCE_SHM_PULL;

	writer->awaited[writer->awaited_head++ % MROCE_SHM_AWAITED_MAX] =
		(struct mroce_shm_awaited){.cursor = *cursor,
					   .position = writer->ring.head -
						       mroce_ring_padded(piece->label.size),
					   .size = (uint32_t)piece->size,
					   .pulled = pulled,
					   .last = last};
	writer->pulling += pulled ? piece->size : 0;
}

bool mroce_shm_write_piece(struct mroce_shm *shm, struct mroce_shm_lane *lane)
{
	struct mroce_shm_writer *writer = &shm->writer;
	struct mroce_shm_cursor *cursor = &lane->next;
	struct mroce_wr *wr = cursor->wr;
	struct piece piece = {.label = {.flags = lane->epoch, .lane = wr->tag},
			      .length = wr->length,
			      .iov = wr->iov,
			      .iov_count = wr->iov_count,
			      .offset = cursor->offset};
	struct request request;
	bool last;

	if (wr->op == MROCE_OP_SEND)
		describe_send(shm, cursor, &piece);
	else
		describe_access(shm, cursor, &piece, &request);
	last = cursor->offset + piece.size == wr->length;
	if (last || piece.label.flags & MROCE_SHM_PULL)
		piece.label.flags |= MROCE_SHM_AWAITED;
	if (writer->awaited_head - writer->awaited_tail == MROCE_SHM_AWAITED_MAX ||
	    (piece.label.flags & MROCE_SHM_PULL && writer->pulling >= PULLING_MAX) ||
	    !emit(shm, &piece))
		return false;
	if (piece.label.flags & MROCE_SHM_AWAITED)
		await(writer, cursor, &piece, last);
	mroce_shm_wake(shm, MROCE_SHM_URGENT);
	wr->packets_sent = 1;
	if (last)
		*cursor = (struct mroce_shm_cursor){
			.wr = mroce_list_after(&lane->posted, wr, struct mroce_wr, link)};
	else
		*cursor = (struct mroce_shm_cursor){wr, cursor->offset + piece.size, true};
	return true;
}

/* At worst, a frame skips as much as one of its records takes. */
static bool fits(const struct mroce_ring *ring, size_t length)
{
	size_t piece = MROCE_MIN(length, piece_max(ring));
	size_t records = length > piece ? length / piece + 2 : 1;

	return length + piece + (records + 1) * OVERHEAD <= mroce_ring_room(ring);
}

bool mroce_shm_has_room(struct mroce_shm *shm, unsigned int lane, size_t length)
{
	struct mroce_shm_writer *writer = &shm->writer;
	uint32_t tail;

	/* A pull that fails takes its lane back, and only a request can be written again. */
	if (!shm->running || writer->lanes[lane].next.wr || writer->pulling ||
	    length > copied_max(&writer->ring))
		return false;
	if (fits(&writer->ring, length))
		return true;
	tail = atomic_load(&shm->peer->tail);
	if (!writer->posted && mroce_ring_holds(&writer->ring, tail))
		writer->ring.tail = tail;
	return fits(&writer->ring, length);
}

void mroce_shm_put(struct mroce_shm *shm, unsigned int lane, const uint8_t *header,
		   size_t header_size, const struct iovec *iov, size_t iov_count, size_t length)
{
	struct mroce_shm_writer *writer = &shm->writer;
	struct piece piece = {.label = {.flags = writer->lanes[lane].epoch, .lane = (uint8_t)lane},
			      .length = (uint32_t)length,
			      .iov = iov,
			      .iov_count = iov_count};

	begin_frame(&writer->ring, &piece, header, header_size);
	emit(shm, &piece);
	piece.label.kind = MROCE_SHM_PAYLOAD;
	piece.prefix_size = piece.label.header = 0;
	while ((piece.offset += piece.size) < length) {
		piece.size = MROCE_MIN(length - piece.offset, piece_max(&writer->ring));
		emit(shm, &piece);
	}
	mroce_shm_wake(shm, MROCE_SHM_NEWS);
	writer->put_end = writer->ring.head;
	mroce_shm_count_sent(shm, length);
}

void mroce_shm_hurry(struct mroce_shm *shm)
{
	if (shm->running)
		mroce_shm_wake(shm, MROCE_SHM_URGENT);
}

bool mroce_shm_unconfirmed(const struct mroce_shm *shm)
{
	const struct mroce_shm_writer *writer = &shm->writer;

	return writer->put_end != writer->ring.tail &&
	       mroce_ring_holds(&writer->ring, writer->put_end);
}
