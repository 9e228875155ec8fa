/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "framing/frame.h"

#include "wire/bytes.h"

#define COMMON_SIZE 4

/* The optional fields, in the order in which they follow the common bytes. */
enum {
	TAG = 1 << 0,
	DATA = 1 << 1,
	ID = 1 << 2,
	KEY = 1 << 3,
	LENGTH = 1 << 4,
	ADDRESS = 1 << 5,
	/* An operation, a datatype and a count. */
	FORMULA = 1 << 6,
	AMOUNT = 1 << 7,
	/* A lane and a PSN. */
	RESTART = 1 << 8,
};

#define ENVELOPE (MROCE_FRAME_TAGGED | MROCE_FRAME_DATA)
#define RECEIPTS (MROCE_FRAME_ON_DELIVERY | MROCE_FRAME_ON_MATCH)
#define TARGET (KEY | ADDRESS)

static const struct layout {
	uint8_t lane;
	uint8_t flags;
	uint16_t fields;
	/* Of the common bytes and those fields. */
	uint8_t size;
	bool payload;
} layouts[MROCE_FRAME_TYPES] = {
	[MROCE_FRAME_EAGER] = {MROCE_LANE_MESSAGE, ENVELOPE | RECEIPTS, 0, 4, true},
	[MROCE_FRAME_OFFER] = {MROCE_LANE_MESSAGE, ENVELOPE, ID | LENGTH, 16, false},
	[MROCE_FRAME_ACCEPT] = {MROCE_LANE_CONTROL, 0, ID | KEY | LENGTH, 20, false},
	[MROCE_FRAME_RECEIPT] = {MROCE_LANE_CONTROL, 0, ID, 8, false},
	[MROCE_FRAME_CREDIT] = {MROCE_LANE_CONTROL, MROCE_FRAME_THROTTLE, 0, 4, false},
	[MROCE_FRAME_WANT] = {MROCE_LANE_CONTROL, 0, AMOUNT, 8, false},
	[MROCE_FRAME_RECALL] = {MROCE_LANE_CONTROL, 0, 0, 4, false},
	[MROCE_FRAME_RETURN] = {MROCE_LANE_CONTROL, 0, AMOUNT, 8, false},
	[MROCE_FRAME_RESET] = {MROCE_LANE_CONTROL, 0, RESTART, 9, false},
	[MROCE_FRAME_RESUME] = {MROCE_LANE_CONTROL, 0, RESTART, 9, false},
	[MROCE_FRAME_NOTICE] = {MROCE_LANE_RMA, MROCE_FRAME_DATA, TARGET | LENGTH, 24, false},
	[MROCE_FRAME_ATOMIC] = {MROCE_LANE_ATOMIC, MROCE_FRAME_FETCH, ID | TARGET | FORMULA, 24,
				true},
	[MROCE_FRAME_RESULT] = {MROCE_LANE_MESSAGE, MROCE_FRAME_REFUSED, ID, 8, true},
	[MROCE_FRAME_SHARE] = {MROCE_LANE_CONTROL, 0, LENGTH | ADDRESS | AMOUNT, 24, false},
};

static unsigned int fields_of(const struct mroce_frame *frame)
{
	return layouts[frame->type].fields | (frame->flags & MROCE_FRAME_TAGGED ? TAG : 0) |
	       (frame->flags & MROCE_FRAME_DATA ? DATA : 0) | (frame->flags & RECEIPTS ? ID : 0);
}

static size_t size_of(const struct mroce_frame *frame)
{
	return layouts[frame->type].size + (frame->flags & MROCE_FRAME_TAGGED ? 8U : 0) +
	       (frame->flags & MROCE_FRAME_DATA ? 8U : 0) + (frame->flags & RECEIPTS ? 4U : 0);
}

enum mroce_lane mroce_frame_lane(enum mroce_frame_type type)
{
	return layouts[type].lane;
}

size_t mroce_frame_encode(const struct mroce_frame *frame, uint8_t *bytes)
{
	unsigned int fields = fields_of(frame);
	uint8_t *cursor = bytes;

	mroce_put8(&cursor, MROCE_FRAME_VERSION << 4 | frame->type);
	mroce_put8(&cursor, frame->flags);
	mroce_put16(&cursor, frame->credit);
	if (fields & TAG)
		mroce_put64(&cursor, frame->tag);
	if (fields & DATA)
		mroce_put64(&cursor, frame->data);
	if (fields & ID)
		mroce_put32(&cursor, frame->id);
	if (fields & KEY)
		mroce_put32(&cursor, frame->key);
	if (fields & LENGTH)
		mroce_put64(&cursor, frame->length);
	if (fields & ADDRESS)
		mroce_put64(&cursor, frame->address);
	if (fields & FORMULA) {
		mroce_put8(&cursor, frame->op);
		mroce_put8(&cursor, frame->datatype);
		mroce_put16(&cursor, frame->count);
	}
	if (fields & AMOUNT)
		mroce_put32(&cursor, frame->amount);
	if (fields & RESTART) {
		mroce_put8(&cursor, frame->lane);
		mroce_put32(&cursor, frame->psn);
	}
	return (size_t)(cursor - bytes);
}

static void decode_fields(const uint8_t *cursor, struct mroce_frame *frame)
{
	unsigned int fields = fields_of(frame);

	if (fields & TAG)
		frame->tag = mroce_get64(&cursor);
	if (fields & DATA)
		frame->data = mroce_get64(&cursor);
	if (fields & ID)
		frame->id = mroce_get32(&cursor);
	if (fields & KEY)
		frame->key = mroce_get32(&cursor);
	if (fields & LENGTH)
		frame->length = mroce_get64(&cursor);
	if (fields & ADDRESS)
		frame->address = mroce_get64(&cursor);
	if (fields & FORMULA) {
		frame->op = mroce_get8(&cursor);
		frame->datatype = mroce_get8(&cursor);
		frame->count = mroce_get16(&cursor);
	}
	if (fields & AMOUNT)
		frame->amount = mroce_get32(&cursor);
	if (fields & RESTART) {
		frame->lane = mroce_get8(&cursor);
		frame->psn = mroce_get32(&cursor);
	}
}

size_t mroce_frame_decode(const uint8_t *bytes, size_t size, struct mroce_frame *frame)
{
	const struct layout *layout;
	size_t header;

	if (size < COMMON_SIZE || bytes[0] >> 4 != MROCE_FRAME_VERSION)
		return 0;
	*frame = (struct mroce_frame){.type = mroce_get8(&bytes) & 0xf};
	if (!frame->type || frame->type >= MROCE_FRAME_TYPES)
		return 0;
	layout = &layouts[frame->type];
	frame->flags = mroce_get8(&bytes);
	frame->credit = mroce_get16(&bytes);
	if (frame->flags & ~layout->flags || (frame->flags & RECEIPTS) == RECEIPTS)
		return 0;
	header = size_of(frame);
	if (size < header || (size > header && !layout->payload))
		return 0;
	decode_fields(bytes, frame);
	return header;
}
