/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/packer.h"

#include <string.h>

#include "framing/peer.h"
#include "util/iov.h"

/* A Send holds this much, rounded up to whole packets. No new frame waits for more to leave. */
#define SEND_SIZE (32U << 10)
/* A Send's last buffer is for the copies that fill its last packet; the others are gathered. */
#define GATHERED (MROCE_IOV_MAX - 1)
#define SPARE_PACKS 64

/* One Send of the stream. */
struct pack {
	struct mroce_wr wr;
	struct mroce_peer *peer;
	struct mroce_list link;
	/* The work requests whose last byte it carries. */
	struct mroce_list ended;
	uint8_t *copies;
	uint32_t mtu;
	uint32_t room;
	/* The headers of records that continue a payload, by their place in wr.iov. */
	uint8_t headers[MROCE_IOV_MAX][MROCE_RECORD_SIZE];
};

static struct mroce_wr *first(const struct mroce_list *list)
{
	return mroce_list_first(list, struct mroce_wr, link);
}

static size_t gather(struct pack *pack, void *bytes, size_t size)
{
	pack->wr.iov[pack->wr.iov_count++] = (struct iovec){bytes, size};
	pack->room -= size;
	if (pack->wr.iov_count == GATHERED)
		pack->room %= pack->mtu;
	return size;
}

static size_t copy(struct pack *pack, const void *bytes, size_t size)
{
	struct iovec *copies = &pack->wr.iov[GATHERED];

	memcpy(pack->copies + copies->iov_len, bytes, size);
	copies->iov_len += size;
	pack->room -= size;
	return size;
}

/* Without memory for copies, the Send ends with a short packet. */
static bool has_room(struct pack *pack)
{
	if (!pack->room || pack->wr.iov_count != GATHERED)
		return pack->room;
	pack->copies = mroce_pool_get(&pack->peer->ep->pack_copies);
	if (pack->copies)
		pack->wr.iov[pack->wr.iov_count++] = (struct iovec){pack->copies, 0};
	return pack->copies;
}

/* Returns how many of the bytes it took. */
static size_t add(struct pack *pack, void *bytes, size_t size)
{
	size = MROCE_MIN(size, pack->room);
	return pack->copies ? copy(pack, bytes, size) : gather(pack, bytes, size);
}

/* Adds up to size bytes of wr, from one of its buffers. */
static uint32_t add_from(struct pack *pack, struct mroce_wr *wr, size_t offset, size_t size)
{
	const struct iovec *iov = wr->iov;

	for (; offset >= iov->iov_len; iov++)
		offset -= iov->iov_len;
	size = add(pack, (char *)iov->iov_base + offset, MROCE_MIN(size, iov->iov_len - offset));
	pack->peer->packer.waiting -= size;
	return (uint32_t)size;
}

static void end(struct pack *pack, struct mroce_wr *wr)
{
	mroce_list_rotate(&pack->ended, &wr->link);
	pack->wr.flags &= wr->flags;
}

static void pack_frame(struct pack *pack, struct mroce_packer *packer, struct mroce_wr *wr)
{
	bool deferred = mroce_record_decode(wr->iov->iov_base).deferred;
	size_t size = deferred ? wr->iov->iov_len : wr->length;

	wr->packets_sent = 1;
	packer->frame_offset += add_from(pack, wr, packer->frame_offset, size);
	if (packer->frame_offset < size)
		return;
	packer->frame_offset = 0;
	packer->frames_run = mroce_list_empty(&packer->payloads) ? 0 : packer->frames_run + size;
	if (deferred)
		mroce_list_rotate(&packer->payloads, &wr->link);
	else
		end(pack, wr);
}

static size_t payload_left(const struct mroce_packer *packer, const struct mroce_wr *wr)
{
	return wr->length - wr->iov->iov_len - packer->payload_offset;
}

/* Frames go first, but not for more than a Send at a time. */
static bool frames_turn(const struct mroce_packer *packer)
{
	return !mroce_list_empty(&packer->frames) && packer->frames_run < SEND_SIZE;
}

/* Begins a record that takes the rest of the Send, and as much as the frames before it took. */
static void begin_record(struct pack *pack, struct mroce_packer *packer)
{
	uint8_t *header = pack->headers[MROCE_MIN(pack->wr.iov_count, GATHERED)];
	size_t turn = MROCE_MAX(pack->room - MROCE_RECORD_SIZE, packer->frames_run);

	packer->record_left =
		(uint32_t)MROCE_MIN(payload_left(packer, first(&packer->payloads)), turn);
	packer->frames_run = 0;
	mroce_record_encode((struct mroce_record){.length = packer->record_left}, header);
	add(pack, header, MROCE_RECORD_SIZE);
}

static void pack_payload(struct pack *pack, struct mroce_packer *packer, struct mroce_wr *wr)
{
	uint32_t size =
		add_from(pack, wr, wr->iov->iov_len + packer->payload_offset, packer->record_left);

	packer->payload_offset += size;
	packer->record_left -= size;
	if (payload_left(packer, wr))
		return;
	packer->payload_offset = 0;
	end(pack, wr);
}

static void done(struct mroce_wr *wr);

/* Sees to it that the engine comes for what waits. False if memory has run out. */
static bool post_pack(struct mroce_peer *peer)
{
	struct pack *pack;

	if (peer->packer.posted || !peer->packer.waiting)
		return true;
	pack = mroce_pool_get(&peer->ep->packs);
	if (!pack)
		return false;
	pack->peer = peer;
	pack->copies = NULL;
	mroce_list_init(&pack->link);
	mroce_list_init(&pack->ended);
	mroce_prepare_wr(&pack->wr, done, MROCE_OP_SEND, MROCE_LANE_MESSAGE);
	mroce_qp_post_send(peer->qp, &pack->wr);
	peer->packer.posted = true;
	return true;
}

static size_t fill(struct mroce_wr *wr, uint32_t mtu)
{
	struct pack *pack = MROCE_CONTAINER(wr, struct pack, wr);
	struct mroce_packer *packer = &pack->peer->packer;

	mroce_list_append(&packer->packs, &pack->link);
	pack->mtu = mtu;
	pack->room = (SEND_SIZE + mtu - 1) / mtu * mtu;
	wr->flags = MROCE_WR_UNAWAITED;
	while (packer->waiting && has_room(pack)) {
		if (packer->record_left)
			pack_payload(pack, packer, first(&packer->payloads));
		else if (frames_turn(packer))
			pack_frame(pack, packer, first(&packer->frames));
		else if (pack->room > MROCE_RECORD_SIZE)
			begin_record(pack, packer);
		else
			break;
	}
	packer->posted = false;
	/* If this fails, it is tried again when this Send completes and its memory is free. */
	post_pack(pack->peer);
	return packer->waiting;
}

static void complete_all(struct mroce_list *list, enum mroce_status status)
{
	struct mroce_wr *wr;

	while ((wr = first(list))) {
		mroce_list_remove(&wr->link);
		wr->status = status;
		wr->done(wr);
	}
}

static void done(struct mroce_wr *wr)
{
	struct pack *pack = MROCE_CONTAINER(wr, struct pack, wr);
	struct mroce_peer *peer = pack->peer;
	enum mroce_status status = wr->status;

	mroce_list_remove(&pack->link);
	complete_all(&pack->ended, status);
	if (pack->copies)
		mroce_pool_put(&peer->ep->pack_copies, pack->copies);
	mroce_pool_put(&peer->ep->packs, pack);
	if (!peer->conn)
		return;
	/* A stream cannot go on past a gap. */
	if (status || !post_pack(peer))
		mroce_qp_fail(peer->qp, status ? status : MROCE_NO_MEMORY);
}

void mroce_packer_init(struct mroce_ep *ep)
{
	ep->stream.fill = fill;
	mroce_pool_init(&ep->packs, sizeof(struct pack), SPARE_PACKS);
	mroce_pool_init(&ep->pack_copies, MROCE_PAYLOAD_MAX, SPARE_PACKS);
}

/* Moves the start of its first buffer, to take in the record's header or to leave it out. */
static void extend(struct mroce_wr *wr, int bytes)
{
	wr->iov[0] = (struct iovec){(char *)wr->iov->iov_base - bytes, wr->iov->iov_len + bytes};
}

void mroce_packer_start(struct mroce_peer *peer, uint8_t version)
{
	peer->packer.version = version;
	if (version > 1)
		mroce_qp_set_stream(peer->qp, MROCE_LANE_MESSAGE, &peer->ep->stream);
}

void mroce_packer_stop(struct mroce_peer *peer)
{
	struct mroce_packer *packer = &peer->packer;

	complete_all(&packer->payloads, MROCE_CANCELED);
	complete_all(&packer->frames, MROCE_CANCELED);
	memset(&packer->waiting, 0, sizeof(*packer) - offsetof(struct mroce_packer, waiting));
}

static bool packs(const struct mroce_peer *peer, const struct mroce_wr *wr)
{
	return wr->tag == MROCE_LANE_MESSAGE && peer->packer.version > 1;
}

int mroce_packer_post(struct mroce_peer *peer, struct mroce_wr *wr, struct mroce_record record)
{
	struct mroce_packer *packer = &peer->packer;

	if (!packs(peer, wr))
		return mroce_qp_post_send(peer->qp, wr);
	extend(wr, MROCE_RECORD_SIZE);
	mroce_record_encode(record, wr->iov->iov_base);
	wr->length = MROCE_RECORD_SIZE + record.header + record.length;
	wr->packets_sent = 0;
	mroce_list_append(&packer->frames, &wr->link);
	packer->waiting += wr->length;
	if (!post_pack(peer))
		mroce_qp_fail(peer->qp, MROCE_NO_MEMORY);
	return 0;
}

int mroce_packer_withdraw(struct mroce_peer *peer, struct mroce_wr *wr)
{
	if (!packs(peer, wr))
		return mroce_qp_withdraw_send(peer->qp, wr);
	if (wr->packets_sent)
		return -EBUSY;
	mroce_list_remove(&wr->link);
	peer->packer.waiting -= wr->length;
	extend(wr, -MROCE_RECORD_SIZE);
	return 0;
}

void mroce_packer_move(struct mroce_packer *packer, struct mroce_wr *wr, uint8_t *copy)
{
	struct iovec *payload = &wr->iov[1];

	/* An earlier message from the same memory may move too, as it completes before this one. */
	mroce_list_for_each (&packer->packs, pack, struct pack, link) {
		for (size_t i = 0; wr->packets_sent && i < pack->wr.iov_count; i++) {
			struct iovec *iov = &pack->wr.iov[i];
			uintptr_t offset = (uintptr_t)iov->iov_base - (uintptr_t)payload->iov_base;

			if (offset < payload->iov_len && iov->iov_len <= payload->iov_len - offset)
				iov->iov_base = copy + offset;
		}
	}
	payload->iov_base = copy;
}

#ifndef NDEBUG
void mroce_packer_check(const struct mroce_packer *packer)
{
	size_t waiting = 0;

	mroce_list_for_each (&packer->frames, wr, struct mroce_wr, link)
		waiting += wr->length;
	mroce_list_for_each (&packer->payloads, wr, struct mroce_wr, link)
		waiting += wr->length - wr->iov->iov_len;
	assert(packer->waiting == waiting - packer->frame_offset - packer->payload_offset);
}
#endif
