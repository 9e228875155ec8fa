/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The scripted peer's life, its verdicts, and its ways to wait. */
#include "tool/conform/rig/rig.h"
#include "util/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In multiples of quiet: by default longer than the largest RTO that §4.5.2 asks for. */
#define SILENCE 5

static void rule_broken(void *context, enum mroce_rule rule, uint64_t frame, const char *packet)
{
	const struct mroce_rule_text *text = &mroce_rule_texts[rule];
	struct mroce_rig *rig = context;

	(void)frame;
	if (!rig->broken_rule[0])
		snprintf(rig->broken_rule, sizeof(rig->broken_rule),
			 "broke rule %s (section %s: %s): %s", text->name, text->section,
			 text->summary, packet);
}

void mroce_rig_forget(struct mroce_rig *rig)
{
	for (size_t i = 0; i < rig->heard_count; i++)
		free((void *)rig->heard[i].packet.payload);
	rig->heard_count = 0;
	rig->sent_count = 0;
	rig->nak = NULL;
}

bool mroce_rig_reset(struct mroce_rig *rig)
{
	struct mroce_rules_attr attr = {
		.mtu = rig->link.mtu, .broken = rule_broken, .context = rig};
	struct mroce_rig_qp *qp = &rig->qp;

	mroce_rig_forget(rig);
	memset(qp, 0, sizeof(*qp));
	qp->msn = (uint16_t)rig->link.psn;
	qp->csn = (uint16_t)(rig->link.psn >> 16);
	qp->back_msn = (uint16_t)rig->link.peer_psn;
	qp->back_csn = (uint16_t)(rig->link.peer_psn >> 16);
	qp->cdmsn = (uint16_t)(qp->back_msn - 1);
	mroce_rules_close(rig->rules);
	rig->rules = mroce_rules_open(&attr);
	return rig->rules;
}

void mroce_rig_end(struct mroce_rig *rig, enum mroce_verdict verdict, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(rig->detail, sizeof(rig->detail), format, arguments);
	va_end(arguments);
	rig->verdict =
		verdict == MROCE_VERDICT_FAIL && rig->recommended ? MROCE_VERDICT_WARN : verdict;
	longjmp(rig->escape, 1);
}

void mroce_rig_check(struct mroce_rig *rig, bool holds, const struct mroce_heard *heard,
		     const char *fault)
{
	char text[MROCE_DESCRIPTION_SIZE];

	if (!holds)
		mroce_rig_fail(rig, "%s: %s", fault, mroce_describe(&heard->packet, text));
}

struct mroce_rig_watch mroce_rig_watch(size_t mark, uint64_t duration)
{
	return (struct mroce_rig_watch){mark, mroce_monotonic() + duration};
}

/* Time is up only after a look at the sockets that began past the deadline. */
const struct mroce_heard *mroce_rig_hear(struct mroce_rig *rig, struct mroce_rig_watch *watch)
{
	while (watch->mark == rig->heard_count) {
		if (rig->polled_at >= watch->deadline)
			return NULL;
		mroce_rig_pump(rig, watch->deadline);
	}
	return &rig->heard[watch->mark++];
}

const struct mroce_heard *mroce_rig_hear_data(struct mroce_rig *rig, struct mroce_rig_watch *watch)
{
	const struct mroce_heard *heard = mroce_rig_hear(rig, watch);

	while (heard && !mroce_carries_meth(&heard->packet))
		heard = mroce_rig_hear(rig, watch);
	return heard;
}

const struct mroce_heard *mroce_rig_hear_ack(struct mroce_rig *rig, struct mroce_rig_watch *watch,
					     uint16_t flow_id)
{
	const struct mroce_heard *heard = mroce_rig_hear(rig, watch);

	while (heard && (heard->packet.opcode != MROCE_ACK || heard->packet.flow_id != flow_id))
		heard = mroce_rig_hear(rig, watch);
	return heard;
}

void mroce_rig_linger(struct mroce_rig *rig, uint64_t duration)
{
	uint64_t deadline = mroce_monotonic() + duration;

	while (rig->polled_at < deadline)
		mroce_rig_pump(rig, deadline);
}

const struct mroce_heard *mroce_rig_await_data(struct mroce_rig *rig, size_t mark)
{
	struct mroce_rig_watch watch = mroce_rig_watch(mark, rig->patience);
	const struct mroce_heard *heard = mroce_rig_hear_data(rig, &watch);

	if (!heard)
		mroce_rig_fail(rig, "the target sent no data");
	return heard;
}

const struct mroce_heard *mroce_rig_await_ack(struct mroce_rig *rig, size_t mark, uint16_t flow_id)
{
	struct mroce_rig_watch watch = mroce_rig_watch(mark, rig->patience);
	const struct mroce_heard *heard = mroce_rig_hear_ack(rig, &watch, flow_id);

	if (!heard)
		mroce_rig_fail(rig, "no ACK or NAK came on flow %u", flow_id);
	return heard;
}

void mroce_rig_await_silence(struct mroce_rig *rig, const char *fault)
{
	uint64_t deadline = mroce_monotonic() + rig->patience;

	for (;;) {
		struct mroce_rig_watch watch =
			mroce_rig_watch(rig->heard_count, SILENCE * rig->quiet);
		const struct mroce_heard *heard = mroce_rig_hear_data(rig, &watch);

		if (!heard)
			return;
		mroce_rig_check(rig, heard->at < deadline, heard, fault);
	}
}
