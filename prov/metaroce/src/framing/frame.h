/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The bytes of our framing, which travels in Send payloads. docs/framing.md gives the formats. */
#ifndef MROCE_FRAMING_FRAME_H
#define MROCE_FRAMING_FRAME_H

#include "util/base.h"

#define MROCE_FRAME_VERSION 1
/* The longest header. */
#define MROCE_FRAME_MAX 32
/* Credit travels in units of this many bytes. */
#define MROCE_CREDIT_UNIT 64U

/* The MetaRoCE Tags of a framed QP. They are called lanes here, as "tag" means libfabric's. */
enum mroce_lane {
	MROCE_LANE_MESSAGE,
	MROCE_LANE_CONTROL,
	MROCE_LANE_BULK,
	MROCE_LANE_RMA,
	MROCE_LANE_ATOMIC,
	MROCE_LANES,
};

enum mroce_frame_type {
	MROCE_FRAME_EAGER = 1,
	MROCE_FRAME_OFFER,
	MROCE_FRAME_ACCEPT,
	MROCE_FRAME_RECEIPT,
	MROCE_FRAME_CREDIT,
	MROCE_FRAME_WANT,
	MROCE_FRAME_RECALL,
	MROCE_FRAME_RETURN,
	MROCE_FRAME_RESET,
	MROCE_FRAME_RESUME,
	MROCE_FRAME_NOTICE,
	MROCE_FRAME_ATOMIC,
	MROCE_FRAME_RESULT,
	MROCE_FRAME_SHARE,
	MROCE_FRAME_TYPES,
};

enum {
	/* Each of the first four adds a field: tag, data, or id. */
	MROCE_FRAME_TAGGED = 1 << 0,
	MROCE_FRAME_DATA = 1 << 1,
	MROCE_FRAME_ON_DELIVERY = 1 << 2,
	MROCE_FRAME_ON_MATCH = 1 << 3,
	/* The receiver is short of room, and throttles the sender to offers. */
	MROCE_FRAME_THROTTLE = 1 << 4,
	MROCE_FRAME_FETCH = 1 << 5,
	MROCE_FRAME_REFUSED = 1 << 6,
};

/* A header. Decoding zeroes the fields that it lacks. */
struct mroce_frame {
	uint8_t type;
	uint8_t flags;
	uint16_t credit;
	uint32_t id;
	uint64_t tag;
	uint64_t data;
	uint64_t length;
	uint64_t address;
	uint32_t key;
	uint32_t amount;
	uint32_t psn;
	uint8_t lane;
	uint8_t op;
	uint8_t datatype;
	uint16_t count;
};

/* Writes at most MROCE_FRAME_MAX bytes, and returns how many. */
size_t mroce_frame_encode(const struct mroce_frame *frame, uint8_t *bytes);
/* Returns the length of the header, which any payload follows; 0 if the bytes are no frame. */
size_t mroce_frame_decode(const uint8_t *bytes, size_t size, struct mroce_frame *frame);
/* The one lane on which a type travels. */
enum mroce_lane mroce_frame_lane(enum mroce_frame_type type);

#endif
