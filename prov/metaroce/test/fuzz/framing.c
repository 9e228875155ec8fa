/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The input makes libfabric calls on two endpoints, has either send any bytes on any lane, and
 * edits frames in flight. Its first byte chooses the version of the framing, the copy limit, and
 * which of them would share memory.
 */
#include <stdlib.h>
#include <string.h>

#include "framing/mesh.h"
#include "framing/outbox.h"
#include "ofi/ep/ep.h"
#include "test/conn/network.h"
#include "test/fuzz/sides.h"

/* The base header and the METH. */
#define FRAME_AT 32

/* Bits of the first byte. */
enum {
	VERSION_1 = 1 << 0,
	/* So little room makes both limits 16 KiB, and no payload would be deferred. */
	LOW_COPY_LIMIT = 1 << 1,
	FIRST_SHARES = 1 << 2,
	SECOND_SHARES = 1 << 3,
};

static uint8_t mode;

/* Each side takes the smaller of its own limit and its peer's, so the hellos may say more. */
static void configure(struct mroce_ep *ep, bool shares)
{
	ep->shm_permitted = shares;
	if (mode & VERSION_1)
		ep->eager_limit = 0;
	if (mode & LOW_COPY_LIMIT)
		ep->copy_limit = MROCE_EAGER_MIN;
}

static void free_request(struct mroce_wr *wr)
{
	free(wr);
}

/*
 * Only the packer can send on a stream, so the bytes go straight to the side's unpacker, as one
 * packet. A long packet has zeros for its payload, which keeps the input short.
 */
static void feed_stream(struct side *side)
{
	struct mroce_ep *ep = mroce_fi_ep_base(side->ep);
	uint8_t byte = fuzz_byte(script);
	size_t size = byte < 192 ? byte : (byte - 191U) * 128;
	uint8_t *bytes = calloc(1, MROCE_MAX(size, 1));
	struct mroce_peer *peer;

	FUZZ_CHECK(bytes);
	if (byte < 192)
		fuzz_bytes(script, bytes, size);
	mroce_device_lock(ep->device);
	if (!mroce_mesh_connect(ep, 0, &peer) && peer->packer.version) {
		FUZZ_CHECK(peer->packer.version == 2);
		ep->stream.receive(peer->qp, bytes, size);
	}
	mroce_device_unlock(ep->device);
	free(bytes);
}

/* Goes under the side's own framing, as a peer that keeps no rule would. */
static void post_raw(struct side *side, unsigned int lane)
{
	struct mroce_ep *ep = mroce_fi_ep_base(side->ep);
	uint8_t length = fuzz_byte(script);
	struct mroce_wr *wr = calloc(1, sizeof(*wr) + length);
	struct mroce_peer *peer;

	FUZZ_CHECK(wr);
	*wr = (struct mroce_wr){.done = free_request,
				.iov = {{wr + 1, fuzz_bytes(script, wr + 1, length)}},
				.iov_count = 1,
				.tag = (uint8_t)(lane < MROCE_LANES ? lane : lane - 4)};
	if (lane >= MROCE_LANES) {
		wr->op = MROCE_OP_WRITE;
		wr->flags = MROCE_WR_IMMEDIATE;
		wr->rkey = fuzz_byte(script);
		wr->immediate = (uint32_t)fuzz_byte(script) << 24;
	}
	mroce_device_lock(ep->device);
	if (mroce_mesh_connect(ep, 0, &peer) || mroce_qp_post_send(peer->qp, wr))
		free(wr);
	mroce_device_unlock(ep->device);
}

/* Its token is the side's own, that of its peer, or any; as chance would find neither. */
static void send_share(struct side *side)
{
	struct mroce_ep *ep = mroce_fi_ep_base(side->ep);
	uint8_t byte = fuzz_byte(script);
	const struct mroce_peer *named = mroce_list_first(
		&mroce_fi_ep_base(sides[byte & 1].ep)->peers, struct mroce_peer, link);
	struct mroce_frame frame = {.type = MROCE_FRAME_SHARE, .amount = byte >> 4};
	struct mroce_peer *peer;

	frame.length = (uint64_t)fuzz_byte(script) << 12;
	if (named && byte & 2)
		frame.address = named->token;
	else
		fuzz_bytes(script, &frame.address, sizeof(frame.address));
	mroce_device_lock(ep->device);
	if (!mroce_mesh_connect(ep, 0, &peer))
		mroce_outbox_send(peer, &frame);
	mroce_device_unlock(ep->device);
}

static void send_raw(struct side *side, unsigned int lane)
{
	if (lane == MROCE_LANE_MESSAGE && !(mode & VERSION_1))
		feed_stream(side);
	else if (lane == MROCE_LANE_CONTROL && mode & (FIRST_SHARES | SECOND_SHARES) &&
		 fuzz_byte(script) & 1)
		send_share(side);
	else
		post_raw(side, lane);
}

static void edit_frame(struct side *side, unsigned int index)
{
	struct network_packet *packet = network_peek(index);
	size_t at = FRAME_AT + fuzz_byte(script) % (2 * MROCE_FRAME_MAX);
	uint8_t bits = fuzz_byte(script);

	(void)side;
	if (!packet || at >= packet->arrival.length)
		return;
	packet->bytes[at] ^= bits;
	fuzz_seal(packet->bytes, packet->arrival.length);
}

static void lose(struct side *side, unsigned int shift)
{
	if (network_peek(0))
		network_drop(network_peek(0));
	network.now += MROCE_US << 3 * shift;
	side_reap(side);
}

static void check_codec(const struct fuzz_input *input)
{
	uint8_t again[MROCE_FRAME_MAX];
	struct mroce_frame frame;
	struct mroce_hello hello;
	struct mroce_private data = {.length = (uint16_t)MROCE_MIN(input->left, MROCE_PRIVATE_MAX)};
	size_t header = mroce_frame_decode(input->at, input->left, &frame);

	if (data.length)
		memcpy(data.bytes, input->at, data.length);
	mroce_hello_decode(&data, &hello);
	FUZZ_CHECK(!header || (mroce_frame_encode(&frame, again) == header &&
			       !memcmp(again, input->at, header)));
}

void fuzz_framing(struct fuzz_input *input)
{
	static side_move *const moves[16] = {
		side_transmit, side_transmit, side_transmit, side_receive,
		side_receive,  side_receive,  side_cancel,   side_access_memory,
		side_atomic,   send_raw,      send_raw,	     edit_frame,
		lose,	       side_run,      side_run,	     side_run};

	check_codec(input);
	mode = fuzz_byte(input);
	sides_open(input);
	configure(mroce_fi_ep_base(sides[0].ep), mode & FIRST_SHARES);
	configure(mroce_fi_ep_base(sides[1].ep), mode & SECOND_SHARES);
	sides_play(moves);
}
