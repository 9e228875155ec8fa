/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <stdlib.h>
#include <string.h>

#include "test/sim/pair.h"

#define DEPTH 16
#define GUARD 8
#define UNTOUCHED 0xa5
#define REGION_BASE 0x7f0000000000ULL
#define TIME_LIMIT (60 * MROCE_SIM_S)

/* Criterion's assertions cost a message to the runner even when they hold. */
#define CHECK(condition, ...)                                                                      \
	do {                                                                                       \
		if (!(condition))                                                                  \
			cr_assert_fail(__VA_ARGS__);                                               \
	} while (0)

struct stream;

/* One operation under way. Its slot is used again only when both ends are done with it. */
struct slot {
	struct mroce_wr request;
	struct stream *stream;
	uint32_t number;
	enum stream_op op;
	uint32_t size;
	uint64_t original;
	bool awaits_completion;
	bool awaits_receive;
	uint8_t *local;
	uint8_t *remote;
};

/* With a shared queue, any stream of the same side may draw it. */
struct receive {
	struct mroce_wr wr;
	struct stream *owner;
	uint8_t bytes[];
};

struct stream {
	struct stream_attr attr;
	struct pair *pair;
	/* Those of its side, by Tag. */
	struct stream **siblings;
	uint64_t random;
	uint32_t posted;
	uint32_t completed;
	uint32_t retired;
	/* No operation before this one still awaits a receive. */
	uint32_t next_receive;
	uint32_t accesses_due;
	uint32_t accesses;
	/* The value of the remote word once the atomics posted so far have acted. */
	uint64_t word;
	/* The word, then each slot's remote buffer. */
	struct iovec memory;
	struct mroce_region region;
	struct slot slots[DEPTH];
};

static void fill(struct stream *stream);

static uint64_t content_seed(const struct slot *slot)
{
	const struct stream_attr *attr = &slot->stream->attr;

	return mroce_hash((uint64_t)slot->number << 16 | attr->tag << 1 | attr->side);
}

static void write_content(const struct slot *slot, uint8_t *to)
{
	uint64_t random = content_seed(slot);

	for (uint32_t i = 0; i < slot->size; i += 8) {
		uint64_t word = mroce_random(&random);

		memcpy(to + i, &word, MROCE_MIN(8, slot->size - i));
	}
}

static void check_content(const struct slot *slot, const uint8_t *bytes)
{
	uint64_t random = content_seed(slot);

	for (uint32_t i = 0; i < slot->size; i += 8) {
		uint64_t word = mroce_random(&random);

		CHECK(!memcmp(bytes + i, &word, MROCE_MIN(8, slot->size - i)),
		      "operation %u of kind %d differs at byte %u of %u", slot->number, slot->op, i,
		      slot->size);
	}
	for (uint32_t i = 0; i < GUARD; i++)
		CHECK(bytes[slot->size + i] == UNTOUCHED, "operation %u overran", slot->number);
}

static void retire(struct stream *stream)
{
	for (; stream->retired < stream->posted; stream->retired++) {
		const struct slot *slot = &stream->slots[stream->retired % DEPTH];

		if (slot->awaits_completion || slot->awaits_receive)
			break;
	}
	fill(stream);
}

static void request_done(struct mroce_wr *wr)
{
	struct slot *slot = MROCE_CONTAINER(wr, struct slot, request);
	struct stream *stream = slot->stream;

	CHECK(wr->status == MROCE_OK, "operation %u: %s", slot->number,
	      mroce_status_text(wr->status));
	CHECK(slot->awaits_completion && slot->number == stream->completed,
	      "operation %u completed in place of %u", slot->number, stream->completed);
	if (slot->op == STREAM_READ)
		check_content(slot, slot->local);
	if (slot->op == STREAM_WRITE || slot->op == STREAM_WRITE_IMMEDIATE)
		check_content(slot, slot->remote);
	if (slot->op >= STREAM_FETCH_ADD)
		CHECK(wr->original == slot->original, "atomic %u found the wrong value",
		      slot->number);
	stream->completed++;
	slot->awaits_completion = false;
	retire(stream);
}

static struct slot *next_to_receive(struct stream *stream)
{
	for (uint32_t i = MROCE_MAX(stream->next_receive, stream->retired); i < stream->posted;
	     i++) {
		if (stream->slots[i % DEPTH].awaits_receive) {
			stream->next_receive = i + 1;
			return &stream->slots[i % DEPTH];
		}
	}
	cr_assert_fail("a receive completed that nothing was sent for");
	abort();
}

static void receive_done(struct mroce_wr *wr)
{
	struct receive *receive = MROCE_CONTAINER(wr, struct receive, wr);
	struct stream *stream = receive->owner->siblings[wr->tag];
	struct slot *slot = next_to_receive(stream);
	bool write = slot->op == STREAM_WRITE_IMMEDIATE;

	CHECK(wr->status == MROCE_OK, "receive %u: %s", slot->number,
	      mroce_status_text(wr->status));
	CHECK(wr->length == slot->size, "receive %u has %u bytes, not %u", slot->number, wr->length,
	      slot->size);
	CHECK(wr->op == (write ? MROCE_OP_WRITE : MROCE_OP_SEND), "receive %u is of the wrong kind",
	      slot->number);
	CHECK(!(wr->flags & MROCE_WR_IMMEDIATE) == (slot->op == STREAM_SEND) &&
		      (slot->op == STREAM_SEND || wr->immediate == slot->number),
	      "receive %u has the wrong immediate", slot->number);
	check_content(slot, write ? slot->remote : receive->bytes);
	/* The writes before it on its Tag are in place too. */
	for (uint32_t i = stream->completed; i < slot->number; i++) {
		if (stream->slots[i % DEPTH].op == STREAM_WRITE)
			check_content(&stream->slots[i % DEPTH], stream->slots[i % DEPTH].remote);
	}
	free(receive);
	slot->awaits_receive = false;
	retire(stream);
}

static void post_receive(void *object)
{
	struct stream *stream = object;
	unsigned int side = !stream->attr.side;
	size_t size = stream->attr.max_size;
	struct receive *receive = calloc(1, sizeof(*receive) + size + GUARD);

	if (!receive)
		abort();
	memset(receive->bytes, UNTOUCHED, size + GUARD);
	receive->owner = stream;
	receive->wr = (struct mroce_wr){
		.done = receive_done,
		.iov = {{receive->bytes, size / 3}, {receive->bytes + size / 3, size - size / 3}},
		.iov_count = 2,
		.tag = (uint8_t)stream->attr.tag};
	if (stream->pair->srqs[side])
		mroce_srq_post(stream->pair->srqs[side], &receive->wr);
	else
		CHECK(!mroce_qp_post_recv(stream->pair->ends[side].qp, &receive->wr), "post_recv");
	mroce_sim_nic_wake(stream->pair->ends[side].nic);
}

static uint32_t draw_size(struct stream *stream, enum stream_op op)
{
	const struct stream_attr *attr = &stream->attr;
	uint32_t mtu = stream->pair->network->fabric.mtu;
	uint64_t random = mroce_random(&stream->random);
	int64_t size = (int64_t)((random >> 8) % (attr->max_size + 1));
	/* A Write of no bytes is forbidden (§8.2.3). */
	int64_t least = MROCE_MAX(attr->min_size, op == STREAM_WRITE);

	if (random % 3 == 0)
		size = size / mtu * mtu + (int64_t)(random >> 4 & 3) - 1;
	return (uint32_t)MROCE_CLAMP(size, least, (int64_t)attr->max_size);
}

static void prepare_atomic(struct stream *stream, struct slot *slot)
{
	struct mroce_wr *wr = &slot->request;
	uint64_t random = mroce_random(&stream->random);

	slot->original = stream->word;
	wr->address = REGION_BASE;
	wr->swap_add = random;
	wr->compare = stream->word + (random % 4 == 0);
	if (slot->op == STREAM_FETCH_ADD)
		stream->word += random;
	else if (wr->compare == stream->word)
		stream->word = random;
}

static void prepare_transfer(struct stream *stream, struct slot *slot)
{
	struct mroce_wr *wr = &slot->request;
	uint32_t split;

	slot->size = draw_size(stream, slot->op);
	split = (uint32_t)(mroce_random(&stream->random) % (slot->size + 1));
	memset(slot->local, UNTOUCHED, slot->size + GUARD);
	memset(slot->remote, UNTOUCHED, slot->size + GUARD);
	write_content(slot, slot->op == STREAM_READ ? slot->remote : slot->local);
	wr->iov[0] = (struct iovec){slot->local, split};
	wr->iov[1] = (struct iovec){slot->local + split, slot->size - split};
	wr->iov_count = 2;
	wr->address = REGION_BASE + (uint64_t)(slot->remote - (uint8_t *)stream->memory.iov_base);
}

static void post(struct stream *stream, struct slot *slot)
{
	static const uint8_t engine_ops[STREAM_OPS] = {
		MROCE_OP_SEND, MROCE_OP_SEND,	   MROCE_OP_WRITE,   MROCE_OP_WRITE,
		MROCE_OP_READ, MROCE_OP_FETCH_ADD, MROCE_OP_CMP_SWAP};
	struct mroce_sim_end *end = &stream->pair->ends[stream->attr.side];
	struct mroce_sim_clock *clock = &stream->pair->network->clock;
	bool immediate;

	do
		slot->op = (enum stream_op)(mroce_random(&stream->random) % STREAM_OPS);
	while (!(stream->attr.ops >> slot->op & 1));
	immediate = slot->op == STREAM_SEND_IMMEDIATE || slot->op == STREAM_WRITE_IMMEDIATE;
	slot->number = stream->posted++;
	slot->awaits_completion = true;
	slot->awaits_receive = immediate || slot->op == STREAM_SEND;
	slot->request = (struct mroce_wr){.done = request_done,
					  .op = engine_ops[slot->op],
					  .flags = immediate ? MROCE_WR_IMMEDIATE : 0,
					  .tag = (uint8_t)stream->attr.tag,
					  .immediate = slot->number,
					  .rkey = stream->attr.tag + 1};
	if (slot->op >= STREAM_FETCH_ADD)
		prepare_atomic(stream, slot);
	else
		prepare_transfer(stream, slot);
	stream->accesses_due +=
		slot->op >= STREAM_FETCH_ADD || (slot->op >= STREAM_WRITE && slot->size);
	if (slot->awaits_receive)
		mroce_sim_clock_schedule(clock, clock->now + stream->attr.receive_delay,
					 post_receive, stream);
	CHECK(!mroce_qp_post_send(end->qp, &slot->request), "operation %u of kind %d was refused",
	      slot->number, slot->op);
	mroce_sim_nic_wake(end->nic);
}

static void fill(struct stream *stream)
{
	while (stream->posted < stream->attr.count && stream->posted - stream->retired < DEPTH)
		post(stream, &stream->slots[stream->posted % DEPTH]);
}

static void accessed(struct mroce_region *region, struct mroce_qp *qp, enum mroce_op op)
{
	(void)qp;
	(void)op;
	MROCE_CONTAINER(region, struct stream, region)->accesses++;
}

static struct mroce_engine *target_engine(const struct stream *stream)
{
	return stream->pair->ends[!stream->attr.side].nic->engine;
}

static void stream_open(struct stream *stream)
{
	size_t stride = stream->attr.max_size + GUARD;
	uint8_t *memory = calloc(1, sizeof(uint64_t) + stride * 2 * DEPTH);

	if (!memory)
		abort();
	stream->random = mroce_random(&stream->pair->network->random);
	stream->memory = (struct iovec){memory, sizeof(uint64_t) + DEPTH * stride};
	stream->region = (struct mroce_region){.iov = &stream->memory,
					       .iov_count = 1,
					       .base = REGION_BASE,
					       .access = MROCE_ACCESS_READ | MROCE_ACCESS_WRITE |
							 MROCE_ACCESS_ATOMIC,
					       .accessed = accessed};
	cr_assert_eq(mroce_region_register(target_engine(stream), &stream->region, 0,
					   stream->attr.tag + 1),
		     0);
	for (size_t i = 0; i < DEPTH; i++) {
		stream->slots[i].stream = stream;
		stream->slots[i].remote = memory + sizeof(uint64_t) + i * stride;
		stream->slots[i].local = stream->slots[i].remote + DEPTH * stride;
	}
	fill(stream);
}

static void stream_close(struct stream *stream)
{
	cr_assert_eq(stream->retired, stream->attr.count,
		     "side %u, Tag %u stalled at operation %u of kind %d, with %u completed",
		     stream->attr.side, stream->attr.tag, stream->retired,
		     stream->slots[stream->retired % DEPTH].op, stream->completed);
	cr_assert(!memcmp(stream->memory.iov_base, &stream->word, sizeof(stream->word)));
	cr_assert_geq(stream->accesses, stream->accesses_due);
	cr_assert_leq(stream->accesses, stream->attr.count);
	mroce_region_deregister(target_engine(stream), &stream->region);
	free(stream->memory.iov_base);
}

void streams_run(struct pair *pair, const struct stream_attr *attrs, size_t count)
{
	struct stream *by_tag[2][PAIR_TAGS] = {0};
	struct stream *streams = calloc(count, sizeof(*streams));

	if (!streams)
		abort();
	for (size_t i = 0; i < count; i++) {
		streams[i].attr = attrs[i];
		streams[i].pair = pair;
		streams[i].siblings = by_tag[attrs[i].side];
		by_tag[attrs[i].side][attrs[i].tag] = &streams[i];
		stream_open(&streams[i]);
	}
	for (size_t i = 0; i < count; i++) {
		while (streams[i].retired < attrs[i].count && pair_step(pair, TIME_LIMIT))
			;
	}
	/* Late duplicates arrive, and must change nothing. */
	pair_run_for(pair, 10 * MROCE_SIM_MS);
	for (size_t i = 0; i < count; i++)
		stream_close(&streams[i]);
	free(streams);
}

void streams_run_everywhere(struct pair *pair, const struct stream_attr *attr)
{
	struct stream_attr attrs[2 * PAIR_TAGS];

	for (unsigned int i = 0; i < MROCE_COUNT(attrs); i++) {
		attrs[i] = *attr;
		attrs[i].side = i % 2;
		attrs[i].tag = i / 2;
	}
	streams_run(pair, attrs, MROCE_COUNT(attrs));
}
