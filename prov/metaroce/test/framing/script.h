/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer whose frames a test writes itself, on a device of the test's own, and which talks to bob.
 */
#ifndef MROCE_TEST_FRAMING_SCRIPT_H
#define MROCE_TEST_FRAMING_SCRIPT_H

#include "conn/conn.h"
#include "device/device.h"
#include "framing/record.h"
#include "test/ofi/node.h"

#define FRAME(kind, ...) ((struct mroce_frame){.type = MROCE_FRAME_##kind, __VA_ARGS__})
#define TAGGED(value) .flags = MROCE_FRAME_TAGGED, .tag = (value)

struct script {
	struct mroce_service *service;
	struct mroce_conn *conn;
	/* Of the framing. */
	uint8_t version;
	/* Bob's. */
	struct mroce_private hello;
	bool ended;
	/* Credit that bob has granted and that script_send has not spent. */
	uint64_t balance;
	bool throttled;
	/* The latest frame of each type from bob, and how many have come. */
	struct mroce_frame latest[MROCE_FRAME_TYPES];
	unsigned int counts[MROCE_FRAME_TYPES];
	size_t sending;
	/* Bob's Sends on the message lane: their bytes, and the sizes of the first ones. */
	uint8_t *stream;
	size_t stream_size;
	size_t send_sizes[64];
	size_t sends;
	/* How far its records are whole, and the bytes of deferred payloads among them. */
	size_t parsed;
	size_t deferred;
};

/*
 * bob must be open. All scripts share one device, which the last close ends.
 * Its copy limit is 4 KiB, and in version 2 its eager limit 256 KiB.
 */
void script_open(struct script *script, uint8_t version);
/* The same with any hello, in hexadecimal. */
void script_open_with(struct script *script, const char *hello);
void script_close(struct script *script);
/* Returns its address for bob, once they are connected. */
fi_addr_t script_introduce(struct script *script);
/* In between, no script acknowledges anything, and none may be used. */
void script_pause(void);
void script_resume(void);

/* They go as one Send, with no record around them. */
void script_send_bytes(struct script *script, unsigned int lane, const void *bytes, size_t size);
/* Sends a frame with so many zeros as its payload, and pays for it. */
void script_send(struct script *script, struct mroce_frame frame, size_t payload);
/* Waits for the credit that a payload of this length costs, and spends it. */
void script_pay(struct script *script, size_t length);
/* Pays for an EAGER frame and sends it, with its payload deferred. */
void script_defer(struct script *script, struct mroce_frame frame, size_t length);
/* Sends the next bytes of the oldest deferred payload. */
void script_continue(struct script *script, const void *bytes, size_t size);

/* Returns once bob has acted on all that was sent. */
void script_flush(struct script *script);
/* The same, and his answers have come. He is left with no more than his initial credit. */
void script_settle(struct script *script);
/* Waits until so many frames of a type have come in all. */
void script_await(struct script *script, enum mroce_frame_type type, unsigned int count);
/* Waits until so many bytes of deferred payloads have come in all. */
void script_await_deferred(struct script *script, size_t size);
void script_await_end(struct script *script);
/* Its connection ends, and alice's does not. Closes it. */
void script_expect_dropped(struct script *script);

#endif
