/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two endpoints that share memory. The input makes libfabric calls on both, and has either write
 * any record, answer, tail or flag there, as a peer that keeps no rule would. Its first byte
 * chooses the size of the rings, who may pull, and whether CQ data takes a receive.
 */
#include <endian.h>

#include "framing/mesh.h"
#include "ofi/ep/ep.h"
#include "shm/state.h"
#include "test/fuzz/sides.h"

/* With so many more connections, a hub invites to the smallest ring. */
#define CROWD 100

/* Bits of the first byte. */
enum {
	SMALL_RINGS = 1 << 0,
	FIRST_COPIES = 1 << 1,
	SECOND_COPIES = 1 << 2,
	/* The second side then holds such Writes back while a message waits for its receive. */
	RX_CQ_DATA = 1 << 3,
};

/* NULL while the side has no memory in use. */
static struct mroce_shm *shm_of(const struct side *side)
{
	const struct mroce_peer *peer =
		mroce_list_first(&mroce_fi_ep_base(side->ep)->peers, struct mroce_peer, link);

	return peer && peer->shm && peer->shm->running ? peer->shm : NULL;
}

/* Short ones are exact, and long ones reach past a piece. */
static uint32_t some_length(void)
{
	uint8_t byte = fuzz_byte(script);

	return byte < 192 ? byte : (byte - 191U) * 256;
}

/* The body is prefix, and then size bytes of whatever the ring held. */
static void publish(struct side *side, struct mroce_shm_label label, uint32_t length,
		    struct iovec prefix, size_t size)
{
	struct mroce_shm *shm = shm_of(side);
	struct mroce_shm_record *record;

	label.size = (uint32_t)(sizeof(*record) + prefix.iov_len + size);
	record = shm ? mroce_ring_reserve(&shm->writer.ring, label.size) : NULL;
	if (!record)
		return;
	label.flags ^= shm->writer.lanes[label.lane % MROCE_SHM_LANES].epoch;
	record->length = length;
	memcpy(record->body, prefix.iov_base, prefix.iov_len);
	mroce_ring_publish(&shm->writer.ring, label);
	mroce_shm_wake(shm, MROCE_SHM_NEWS);
}

/* Any header, of the size that its type has, so that it reaches the framing. */
static void forge_frame(struct side *side, unsigned int how)
{
	uint8_t header[MROCE_FRAME_MAX] = {0};
	uint8_t byte = fuzz_byte(script);
	struct mroce_frame frame = {.type = 1 + byte % (MROCE_FRAME_TYPES - 1)};
	struct mroce_shm_label label = {.kind = MROCE_SHM_FRAME,
					.lane = mroce_frame_lane(frame.type)};
	uint32_t length = how & 1 ? some_length() : 0;

	label.header = (uint8_t)mroce_frame_encode(&frame, header);
	if (how & 4)
		label.header = byte % MROCE_FRAME_MAX + 1;
	fuzz_bytes(script, header + 1, label.header - 1U);
	publish(side, label, length, (struct iovec){header, label.header}, how & 2 ? 0 : length);
}

/* Spans name the side's region, or addresses that nothing is mapped at. */
static size_t forge_spans(const struct side *side, struct mroce_shm_span *spans, size_t most)
{
	size_t count = fuzz_byte(script) % (most + 1);

	for (size_t i = 0; i < count; i++) {
		uint8_t byte = fuzz_byte(script);

		spans[i].address = byte & 1 ? byte : (uintptr_t)side->region;
		spans[i].length = (uint64_t)some_length() << (byte & 2 ? byte >> 2 : 0);
	}
	return count * sizeof(*spans);
}

/* A payload, a Write, a Read or an atomic. Small numbers make a lawful one likely. */
static void forge_piece(struct side *side, unsigned int lane)
{
	struct {
		struct mroce_shm_access access;
		struct mroce_shm_span spans[MROCE_IOV_MAX + 1];
	} body = {0};
	uint8_t byte = fuzz_byte(script);
	struct mroce_shm_label label = {
		.kind = byte & 7, .flags = byte >> 4, .lane = (uint8_t)lane};
	struct iovec prefix = {body.spans, 0};
	uint32_t length = 0;
	size_t size = 0;

	if (label.kind != MROCE_SHM_PAYLOAD) {
		/* The peer's latest single-use key lies just below this one. */
		uint32_t keys =
			byte & 8 ? mroce_fi_ep_base(sides[side == sides].ep)->next_key - 4 : 0;

		length = some_length();
		body.access.address = some_length();
		body.access.key = keys + fuzz_byte(script) % 4;
		body.access.offset = some_length();
		body.access.immediate = htobe32(body.access.key);
		prefix = (struct iovec){&body, sizeof(body.access)};
	}
	if (label.flags & MROCE_SHM_PULL)
		prefix.iov_len += forge_spans(side, body.spans, MROCE_COUNT(body.spans));
	else
		size = some_length();
	publish(side, label, length, prefix, size);
}

/* Flips bits near the start of one of the last lines that the side has written, or of the next. */
static void edit_ring(struct side *side, unsigned int back)
{
	struct mroce_shm *shm = shm_of(side);
	size_t at = fuzz_byte(script) % MROCE_SHM_LINE;
	uint8_t bits = fuzz_byte(script);

	if (shm)
		((uint8_t *)mroce_ring_at(&shm->writer.ring,
					  shm->writer.ring.head - back * MROCE_SHM_LINE))[at] ^=
			bits;
}

/* Gives any answer to a record that the side awaits. Its peer may have passed that, or not. */
static void forge_answer(struct side *side, unsigned int index)
{
	struct mroce_shm *shm = shm_of(side);
	uint8_t answer = fuzz_byte(script);
	const struct mroce_shm_writer *writer = shm ? &shm->writer : NULL;

	if (writer && index < writer->awaited_head - writer->awaited_tail)
		mroce_ring_at(
			&writer->ring,
			writer->awaited[(writer->awaited_tail + index) % MROCE_SHM_AWAITED_MAX]
				.position)
			->answer = answer % 8;
}

/* What the side tells its peer besides records. */
static void forge_state(struct side *side, unsigned int how)
{
	struct mroce_shm *shm = shm_of(side);
	uint8_t byte = fuzz_byte(script);

	if (!shm)
		return;
	if (how < 4)
		shm->own->tail += (uint32_t)(int8_t)byte * (how ? MROCE_SHM_LINE : 1);
	else if (how == 4)
		shm->own->asleep = byte;
	else if (how == 5)
		shm->own->not_ready = byte;
	else if (how == 6)
		shm->own->closed = byte;
	else
		shutdown(shm->fd, SHUT_WR);
	mroce_shm_wake(shm, MROCE_SHM_NEWS);
}

/* It may then ask for bells, as the thread would. */
static void reap_alone(struct side *side, unsigned int how)
{
	side_reap(side);
	if (how & 4)
		mroce_shm_hub_arm(mroce_device_shm(mroce_fi_ep_base(side->ep)->device), false);
}

static void meet(uint8_t mode)
{
	struct mroce_ep *ep = mroce_fi_ep_base(sides[0].ep);
	struct mroce_shm_hub *hub = mroce_device_shm(ep->device);
	size_t crowd = mode & SMALL_RINGS ? CROWD : 0;
	struct mroce_peer *peer;

	hub->count += crowd;
	mroce_device_lock(ep->device);
	FUZZ_CHECK(!mroce_mesh_connect(ep, 0, &peer));
	mroce_device_unlock(ep->device);
	side_run(sides, 7);
	hub->count -= crowd;
	FUZZ_CHECK(shm_of(&sides[0]) && shm_of(&sides[1]));
	if (mode & FIRST_COPIES)
		shm_of(&sides[0])->pid = 0;
	if (mode & SECOND_COPIES)
		shm_of(&sides[1])->pid = 0;
}

void fuzz_local(struct fuzz_input *input)
{
	static side_move *const moves[16] = {
		side_transmit, side_transmit,	   side_receive, side_receive,
		side_cancel,   side_access_memory, side_atomic,	 forge_frame,
		forge_piece,   forge_piece,	   edit_ring,	 forge_answer,
		forge_state,   reap_alone,	   reap_alone,	 side_run};
	uint8_t mode = fuzz_byte(input);

	sides_open(input);
	mroce_fi_ep_base(sides[1].ep)->rx_cq_data = mode & RX_CQ_DATA;
	meet(mode);
	sides_play(moves);
}
