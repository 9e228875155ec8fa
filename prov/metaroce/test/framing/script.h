/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A peer whose frames a test writes itself, on a device of the test's own, and which talks to bob.
 */
#ifndef MROCE_TEST_FRAMING_SCRIPT_H
#define MROCE_TEST_FRAMING_SCRIPT_H

#include "conn/conn.h"
#include "device/device.h"
#include "framing/frame.h"
#include "test/ofi/node.h"

struct script {
	struct mroce_service *service;
	struct mroce_conn *conn;
	bool ended;
	/* Credit that bob has granted and that script_send has not spent. */
	uint64_t balance;
	bool throttled;
	/* The latest frame of each type from bob, and how many have come. */
	struct mroce_frame latest[MROCE_FRAME_TYPES];
	unsigned int counts[MROCE_FRAME_TYPES];
	size_t sending;
};

/* bob must be open. All scripts share one device, which the last close ends. */
void script_open(struct script *script, uint8_t version);
void script_close(struct script *script);

void script_send_bytes(struct script *script, unsigned int lane, const void *bytes, size_t size);
/* Sends a frame with so many zeros as its payload, and pays for it. */
void script_send(struct script *script, struct mroce_frame frame, size_t payload);
/* Returns once bob has acted on all that was sent, and his answers have come. */
void script_settle(struct script *script);
/* Waits until so many frames of a type have come in all. */
void script_await(struct script *script, enum mroce_frame_type type, unsigned int count);
void script_await_end(struct script *script);

#endif
