/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "shm/reader.h"

#include <errno.h>
#include <sys/uio.h>

#include "util/iov.h"
#include "util/log.h"

/* Stands for an answer where the record breaks the rules. */
#define MALFORMED (-1)
/* Bytes count as one record more for each such part of them. */
#define RECORD_WORTH (16U << 10)

/* Our own copy of what a record says. */
struct input {
	struct mroce_shm_label label;
	uint32_t length;
	/* What is left of its body, in shared memory. */
	uint8_t *body;
	size_t body_size;
	/* The size of its piece, and where that is pulled from. */
	size_t size;
	struct iovec spans[MROCE_IOV_MAX];
	size_t span_count;
};

static bool take_bytes(struct input *input, void *to, size_t size)
{
	if (size > input->body_size)
		return false;
	memcpy(to, input->body, size);
	input->body += size;
	input->body_size -= size;
	return true;
}

/* The rest of the body is the piece, or says where that is. */
static bool find_piece(struct input *input)
{
	struct mroce_shm_span span;

	input->size = input->label.flags & MROCE_SHM_PULL ? 0 : input->body_size;
	for (input->span_count = 0; input->label.flags & MROCE_SHM_PULL && input->body_size;) {
		if (input->span_count == MROCE_IOV_MAX || !take_bytes(input, &span, sizeof(span)) ||
		    span.length > MROCE_SHM_PULL_MAX - input->size)
			return false;
		input->spans[input->span_count++] =
			(struct iovec){(void *)(uintptr_t)span.address, (size_t)span.length};
		input->size += span.length;
	}
	return input->size;
}

static bool has_left(const struct mroce_shm *shm)
{
	return atomic_load(&shm->peer->closed);
}

/*
 * Only ever reads the peer, so that neither end can write to memory that the other has freed. The
 * same call reads the peer's token, as its ID may belong to another process or program by now.
 */
static int pull(struct mroce_shm *shm, const struct input *input, const struct iovec *to,
		size_t count)
{
	uint64_t token = ~shm->token;
	struct iovec local[1 + MROCE_IOV_MAX] = {{&token, sizeof(token)}};
	struct iovec remote[1 + MROCE_IOV_MAX] = {
		{(void *)(uintptr_t)atomic_load(&shm->peer->token_address), sizeof(token)}};
	size_t size = mroce_iov_length(to, count);
	ssize_t got;

	if (has_left(shm))
		return ESRCH;
	memcpy(local + 1, to, count * sizeof(*to));
	memcpy(remote + 1, input->spans, input->span_count * sizeof(*input->spans));
	got = process_vm_readv(shm->pid, local, 1 + count, remote, 1 + input->span_count, 0);
	if (got != (ssize_t)(sizeof(token) + size))
		return got < 0 ? errno : EFAULT;
	/* If the peer has left meanwhile, its application may have changed what we read. */
	atomic_thread_fence(memory_order_acquire);
	if (token != shm->token || has_left(shm))
		return ESRCH;
	shm->info.pulled_bytes += size;
	shm->hub->counters->local_pulled_bytes += size;
	return 0;
}

/* Fills buffers that are no longer than the piece. */
static int place(struct mroce_shm *shm, const struct input *input, const struct iovec *to,
		 size_t count)
{
	int error = 0;

	if (input->span_count)
		error = pull(shm, input, to, count);
	else
		mroce_iov_write(to, count, 0, input->body, input->size);
	if (!error) {
		mroce_shm_count_received(shm, input->size);
		return MROCE_SHM_DONE;
	}
	if (!shm->reader.told_unreadable && !has_left(shm))
		mroce_info("device %s: long messages from %s take two copies, as its memory cannot "
			   "be read: %s",
			   shm->hub->name, shm->name, strerror(error));
	shm->reader.told_unreadable = true;
	return MROCE_SHM_UNREADABLE;
}

static void set_not_ready(struct mroce_shm *shm, bool not_ready)
{
	shm->hub->not_ready += (size_t)not_ready - shm->reader.not_ready;
	shm->reader.not_ready = not_ready;
	atomic_store(&shm->own->not_ready, not_ready);
}

static bool must_wait(struct mroce_shm *shm, unsigned int lane)
{
	if (lane != shm->ops->gated_lane || shm->ops->ready(shm->context))
		return false;
	set_not_ready(shm, true);
	return true;
}

void mroce_shm_review_readiness(struct mroce_shm *shm)
{
	if (!shm->ops->ready(shm->context))
		return;
	set_not_ready(shm, false);
	mroce_shm_wake(shm, MROCE_SHM_URGENT);
}

static int take_frame(struct mroce_shm *shm, struct input *input)
{
	uint8_t header[MROCE_SHM_HEADER_MAX] = {0};
	size_t header_size = input->label.header;

	if (header_size > sizeof(header) || !take_bytes(input, header, header_size) ||
	    (input->body_size && input->body_size != input->length))
		return MALFORMED;
	if (must_wait(shm, input->label.lane))
		return MROCE_SHM_NOT_READY;
	input->size = input->body_size;
	mroce_shm_count_received(shm, input->size);
	return shm->ops->frame(shm->context, input->label.lane, header, header_size,
			       input->size == input->length ? input->body : NULL, input->length)
		       ? MROCE_SHM_DONE
		       : MALFORMED;
}

static int take_payload(struct mroce_shm *shm, struct input *input)
{
	struct iovec to[MROCE_IOV_MAX];
	int count = find_piece(input) ? shm->ops->target(shm->context, input->size, to) : -1;
	int answer = count < 0 ? MALFORMED : place(shm, input, to, (size_t)count);

	if (answer == MROCE_SHM_DONE)
		shm->ops->placed(shm->context, input->size);
	return answer;
}

/*
 * Each piece is checked for the whole range: an overrun must change nothing, and the region may go
 * between two pieces. After one is denied, so is the rest.
 */
static struct mroce_region *find_region(struct mroce_shm *shm, const struct input *input,
					const struct mroce_shm_access *access, uint32_t right)
{
	unsigned int lane = input->label.lane;
	struct mroce_region *region = NULL;

	if (!access->offset || !(shm->reader.denying >> lane & 1))
		region = shm->ops->region(shm->context, lane, access->key, right, access->address,
					  input->length);
	shm->reader.denying = (shm->reader.denying & ~(1U << lane)) | !region << lane;
	return region;
}

static bool is_within(const struct input *input, const struct mroce_shm_access *access)
{
	return (uint64_t)access->offset + input->size <= input->length;
}

static bool is_last(const struct input *input, const struct mroce_shm_access *access)
{
	return access->offset + input->size == input->length;
}

static size_t offset_in(const struct mroce_region *region, const struct mroce_shm_access *access)
{
	return access->address - region->base + access->offset;
}

static int take_write(struct mroce_shm *shm, struct input *input,
		      const struct mroce_shm_access *access)
{
	bool immediate = input->label.flags & MROCE_SHM_IMMEDIATE;
	struct iovec to[MROCE_IOV_MAX];
	struct mroce_region *region;
	int answer;

	if (!find_piece(input) || !is_within(input, access))
		return MALFORMED;
	if (immediate && must_wait(shm, input->label.lane))
		return MROCE_SHM_NOT_READY;
	region = find_region(shm, input, access, MROCE_ACCESS_WRITE);
	if (!region)
		return MROCE_SHM_DENIED;
	answer = place(shm, input, to,
		       mroce_iov_slice(region->iov, region->iov_count, offset_in(region, access),
				       input->size, to));
	if (answer != MROCE_SHM_DONE || !is_last(input, access))
		return answer;
	shm->ops->accessed(shm->context, region, MROCE_OP_WRITE);
	return !immediate || shm->ops->immediate(shm->context, input->label.lane, access->immediate,
						 input->length)
		       ? MROCE_SHM_DONE
		       : MALFORMED;
}

/* As on the network, a Read of no bytes succeeds with any key. */
static int take_read(struct mroce_shm *shm, struct input *input,
		     const struct mroce_shm_access *access)
{
	struct mroce_region *region;

	input->size = input->body_size;
	if (!is_within(input, access))
		return MALFORMED;
	if (!input->length)
		return MROCE_SHM_DONE;
	region = find_region(shm, input, access, MROCE_ACCESS_READ);
	if (!region)
		return MROCE_SHM_DENIED;
	mroce_iov_read(region->iov, region->iov_count, offset_in(region, access), input->body,
		       input->size);
	mroce_shm_count_sent(shm, input->size);
	if (is_last(input, access))
		shm->ops->accessed(shm->context, region, MROCE_OP_READ);
	return MROCE_SHM_DONE;
}

static int take_atomic(struct mroce_shm *shm, struct input *input,
		       const struct mroce_shm_access *access)
{
	enum mroce_op op =
		input->label.kind == MROCE_SHM_FETCH_ADD ? MROCE_OP_FETCH_ADD : MROCE_OP_CMP_SWAP;
	struct mroce_shm_operands operands;
	uint8_t *result = input->body;
	struct mroce_region *region;
	uint64_t found;

	if (!take_bytes(input, &operands, sizeof(operands)) || access->address % sizeof(found))
		return MALFORMED;
	input->length = sizeof(found);
	region = find_region(shm, input, access, MROCE_ACCESS_ATOMIC);
	if (!region)
		return MROCE_SHM_DENIED;
	found = mroce_region_atomic(region, op, access->address, operands.swap_add,
				    operands.compare);
	memcpy(result, &found, sizeof(found));
	shm->ops->accessed(shm->context, region, op);
	return MROCE_SHM_DONE;
}

static int take_access(struct mroce_shm *shm, struct input *input,
		       const struct mroce_shm_access *access)
{
	switch (input->label.kind) {
	case MROCE_SHM_WRITE:
		return take_write(shm, input, access);
	case MROCE_SHM_READ:
		return take_read(shm, input, access);
	case MROCE_SHM_FETCH_ADD:
	case MROCE_SHM_CMP_SWAP:
		return take_atomic(shm, input, access);
	default:
		return MALFORMED;
	}
}

static int carry_out(struct mroce_shm *shm, struct input *input)
{
	unsigned int lane = 1U << input->label.lane;
	struct mroce_shm_access access;
	int answer;

	if (input->label.kind == MROCE_SHM_FRAME)
		return take_frame(shm, input);
	if (input->label.kind == MROCE_SHM_PAYLOAD)
		return take_payload(shm, input);
	if (!take_bytes(input, &access, sizeof(access)))
		return MALFORMED;
	answer = take_access(shm, input, &access);
	shm->reader.unfinished &= ~lane;
	if (answer == MROCE_SHM_UNREADABLE || (input->size && !is_last(input, &access)))
		shm->reader.unfinished |= lane;
	return answer;
}

bool mroce_shm_serving(const struct mroce_shm *shm)
{
	struct mroce_shm_label label;

	return shm->running &&
	       (shm->reader.unfinished || mroce_ring_peek(&shm->reader.ring, &label));
}

/* Whether its lane has gone back, and the writer did not know that yet. */
static bool is_void(const struct mroce_shm_reader *reader, struct mroce_shm_label label)
{
	return !(label.flags & MROCE_SHM_EPOCH) != !(reader->epochs >> label.lane & 1);
}

/* False if it breaks the rules. */
static bool take_record(struct mroce_shm *shm, struct input *input)
{
	struct mroce_shm_reader *reader = &shm->reader;
	struct mroce_shm_record *record = mroce_ring_at(&reader->ring, reader->ring.head);
	struct mroce_shm_label label = input->label;
	int answer;

	if (label.size < sizeof(*record) || label.size > mroce_ring_to_end(&reader->ring) ||
	    label.lane >= MROCE_SHM_LANES)
		return false;
	__builtin_prefetch(
		mroce_ring_at(&reader->ring, reader->ring.head + mroce_ring_padded(label.size)));
	input->size = 0;
	if (label.kind == MROCE_SHM_SKIP || is_void(reader, label))
		return true;
	input->length = atomic_load_explicit(&record->length, memory_order_relaxed);
	input->body = record->body;
	input->body_size = label.size - sizeof(*record);
	answer = carry_out(shm, input);
	if (answer == MROCE_SHM_NOT_READY || answer == MROCE_SHM_UNREADABLE)
		reader->epochs ^= 1U << label.lane;
	if (answer != MROCE_SHM_DONE)
		atomic_store_explicit(&record->answer, (uint32_t)answer, memory_order_relaxed);
	return answer != MALFORMED;
}

/* The ring's own tail stays, so that a writer that sleeps is still woken for each quarter. */
void mroce_shm_publish_tail(struct mroce_shm *shm)
{
	uint32_t head = shm->reader.ring.head;

	if (atomic_load_explicit(&shm->own->tail, memory_order_relaxed) != head)
		atomic_store_explicit(&shm->own->tail, head, memory_order_release);
}

static void acknowledge(struct mroce_shm *shm)
{
	struct mroce_ring *ring = &shm->reader.ring;

	ring->tail = ring->head;
	atomic_store_explicit(&shm->own->tail, ring->tail, memory_order_release);
	mroce_shm_wake(shm, MROCE_SHM_URGENT);
}

/*
 * Publishing the tail costs both ends a cache miss. So unless an answer is awaited, it waits for a
 * quarter of the ring; the rest has room for the longest record wherever that falls.
 */
bool mroce_shm_read(struct mroce_shm *shm, size_t count)
{
	struct mroce_ring *ring = &shm->reader.ring;
	bool awaited = false;
	struct input input;

	for (size_t work = 0; work < count && mroce_ring_peek(ring, &input.label);) {
		if (!take_record(shm, &input))
			return false;
		ring->head += mroce_ring_padded(input.label.size);
		mroce_shm_note_activity(shm);
		work += 1 + input.size / RECORD_WORTH;
		awaited |= input.label.flags & MROCE_SHM_AWAITED;
		if (ring->head - ring->tail >= ring->size / 4 ||
		    (awaited && input.size >= RECORD_WORTH))
			acknowledge(shm);
	}
	if (awaited && ring->head != ring->tail)
		acknowledge(shm);
	return true;
}
