/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The records into which version 2 divides the message lane's stream. See docs/framing.md. */
#ifndef MROCE_RECORD_H
#define MROCE_RECORD_H

#include "framing/frame.h"
#include "wire/bytes.h"

/* Its own header, which the frame's follows. */
#define MROCE_RECORD_SIZE 4
/* A payload this long is placed as it comes. A shorter one is taken whole, with its frame. */
#define MROCE_RECORD_LONG 2048U
/* The longest that is taken whole. */
#define MROCE_RECORD_WHOLE_MAX (MROCE_RECORD_SIZE + MROCE_FRAME_MAX + MROCE_RECORD_LONG)
#define MROCE_RECORD_DEFERRED 0x80

struct mroce_record {
	/* The size of its frame's header; 0 if it continues the oldest deferred payload. */
	uint8_t header;
	/* The frame's payload does not follow, but comes in later records. */
	bool deferred;
	/* Of the payload, in 24 bits. */
	uint32_t length;
};

static inline void mroce_record_encode(struct mroce_record record, uint8_t *bytes)
{
	uint32_t first = record.header | (record.deferred ? MROCE_RECORD_DEFERRED : 0);

	mroce_put32(&bytes, first << 24 | record.length);
}

static inline struct mroce_record mroce_record_decode(const uint8_t *bytes)
{
	uint32_t word = mroce_get32(&bytes);

	return (struct mroce_record){.header = word >> 24 & ~MROCE_RECORD_DEFERRED,
				     .deferred = word >> 24 & MROCE_RECORD_DEFERRED,
				     .length = word & 0xffffff};
}

static inline bool mroce_record_valid(struct mroce_record record)
{
	if (!record.header)
		return record.length && !record.deferred;
	return record.header <= MROCE_FRAME_MAX &&
	       (!record.deferred || record.length >= MROCE_RECORD_LONG);
}

static inline bool mroce_record_whole(struct mroce_record record)
{
	return record.header && record.length < MROCE_RECORD_LONG;
}

#endif
