/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The sending side of the message lane. Frames wait here until the QP can send, and are then packed
 * into Sends of full packets. Deferred payloads fill what room the frames leave, so they hold up
 * none for long. A peer of version 1 gets each frame as a Send of its own.
 */
#ifndef MROCE_PACKER_H
#define MROCE_PACKER_H

#include "engine/wr.h"
#include "framing/record.h"

struct mroce_ep;
struct mroce_peer;

struct mroce_packer {
	/* Work requests of frames, and of deferred payloads. Only a first can be partly packed. */
	struct mroce_list frames;
	struct mroce_list payloads;
	/* The Sends that are filled and not complete. */
	struct mroce_list packs;
	size_t waiting;
	uint32_t frame_offset;
	uint32_t payload_offset;
	/* What is left of the record that continues the first payload. */
	uint32_t record_left;
	/* Bytes of frames packed since a payload last had a turn. */
	uint32_t frames_run;
	/* The peer's version of the framing; 0 until its hello has come. */
	uint8_t version;
	/* A Send is posted that the engine has yet to fill. */
	bool posted;
};

/* Prepares what the packers of an endpoint share. */
void mroce_packer_init(struct mroce_ep *ep);
/* The peer's version is known, so frames may be posted. */
void mroce_packer_start(struct mroce_peer *peer, uint8_t version);
/* The connection has closed: what still waits completes as MROCE_CANCELED. */
void mroce_packer_stop(struct mroce_peer *peer);

/*
 * As mroce_qp_post_send, for the Send of a frame on any lane. Its first buffer starts with the
 * frame's header, and has MROCE_RECORD_SIZE free bytes before it. To be deferred, the payload must
 * lie in the other buffers, and the peer must be of version 2.
 */
int mroce_packer_post(struct mroce_peer *peer, struct mroce_wr *wr, struct mroce_record record);
/* As mroce_qp_withdraw_send, for what mroce_packer_post took. */
int mroce_packer_withdraw(struct mroce_peer *peer, struct mroce_wr *wr);
/* The only buffer of a deferred payload has been copied to here, and may not be read again. */
void mroce_packer_move(struct mroce_packer *packer, struct mroce_wr *wr, uint8_t *copy);

#ifndef NDEBUG
/* Asserts the count of waiting bytes. */
void mroce_packer_check(const struct mroce_packer *packer);
#endif

#endif
