/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The conformance cases. */
#ifndef MROCE_CASES_H
#define MROCE_CASES_H

#include "tool/conform/rig/rig.h"

/* Unless its flags say otherwise, a case tests a MUST of the responder, and leaves the QP well. */
enum {
	/* The level in §9.1. */
	MROCE_CASE_SHOULD = 1 << 0,
	MROCE_CASE_MAY = 1 << 1,
	MROCE_CASE_REQUESTER = 1 << 2,
	/* It needs a target that has seen no packet. */
	MROCE_CASE_FRESH = 1 << 3,
	/* It needs a target that starts just before the MSN and CSN wrap. */
	MROCE_CASE_WRAP = 1 << 4,
	/* It leaves a Tag or the QP in error. */
	MROCE_CASE_FATAL = 1 << 5,
};

struct mroce_case {
	const char *name;
	const char *section;
	unsigned int flags;
	void (*run)(struct mroce_rig *rig);
	const char *summary;
};

/* Each ends in a case without a name. */
extern const struct mroce_case mroce_cases_operations[];
extern const struct mroce_case mroce_cases_sequence[];
extern const struct mroce_case mroce_cases_ordering[];
extern const struct mroce_case mroce_cases_acks[];
extern const struct mroce_case mroce_cases_rnr[];
extern const struct mroce_case mroce_cases_validation[];
extern const struct mroce_case mroce_cases_echo[];
extern const struct mroce_case mroce_cases_sender[];
extern const struct mroce_case mroce_cases_recovery[];
extern const struct mroce_case mroce_cases_held[];
extern const struct mroce_case mroce_cases_errors[];

/* Steps that several groups share. */

/* Fates. */
enum mroce_fate mroce_lose_all(struct mroce_rig *rig, const struct mroce_heard *heard);
/* Delivers a send with the given fate in force, and returns the first packet that comes back. */
const struct mroce_heard *mroce_provoke(struct mroce_rig *rig, struct mroce_packet send,
					enum mroce_fate (*fate)(struct mroce_rig *rig,
								const struct mroce_heard *heard));
/* Drops the script, and expects the send back. */
void mroce_relent(struct mroce_rig *rig, struct mroce_packet send);
/* Waits for a packet to come again under its flow and FSN, after mark; else fails with fault. */
const struct mroce_heard *mroce_await_repeat(struct mroce_rig *rig, const struct mroce_heard *first,
					     size_t mark, const char *fault);
/* Fails with fault if the target sends data for a while. */
void mroce_forbid_data(struct mroce_rig *rig, size_t mark, const char *fault);
/* Fails with fault if, for a while, any ACK since mark acknowledges the packet. */
void mroce_forbid_ack(struct mroce_rig *rig, size_t mark, const struct mroce_packet *packet,
		      const char *fault);
/* Tries a packet until it draws an RNR or NAK, as those may be rate-limited; or returns NULL. */
const struct mroce_heard *mroce_draw_refusal(struct mroce_rig *rig, struct mroce_packet *packet);
/* A write, under the next MSN, that is not meant to be delivered. */
struct mroce_packet mroce_decoy(struct mroce_rig *rig, uint32_t length);

static inline size_t mroce_mark_after(const struct mroce_rig *rig, const struct mroce_heard *heard)
{
	return (size_t)(heard - rig->heard) + 1;
}

static inline bool mroce_same_fsn(const struct mroce_heard *a, const struct mroce_heard *b)
{
	return a->packet.flow_id == b->packet.flow_id && a->packet.data.fsn == b->packet.data.fsn;
}

static inline bool mroce_is_rnr(const struct mroce_heard *heard)
{
	uint8_t kind = mroce_ack_kind(heard->packet.ack.status);

	return kind == MROCE_ACK_HRNR || kind == MROCE_ACK_BRNR;
}

#endif
