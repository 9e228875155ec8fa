/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* §8.7: control packets, which as a whole are only recommended. */
#include <string.h>

#include "tool/conform/cases/cases.h"

static struct mroce_packet request(struct mroce_rig *rig, uint32_t length)
{
	return (struct mroce_packet){
		.opcode = MROCE_CONTROL,
		.control = {.type = MROCE_ECHO_REQUEST,
			    .id = (uint16_t)mroce_random(&rig->random),
			    .flow_count = MROCE_RIG_FLOWS},
		.payload = mroce_rig_noise(rig),
		.payload_length = length,
	};
}

static bool is_response(const struct mroce_heard *heard)
{
	return heard->packet.opcode == MROCE_CONTROL &&
	       heard->packet.control.type == MROCE_ECHO_RESPONSE;
}

static const struct mroce_heard *ask(struct mroce_rig *rig, struct mroce_packet echo)
{
	struct mroce_rig_watch watch = mroce_rig_watch(rig->heard_count, rig->patience);
	const struct mroce_heard *heard;
	const struct mroce_packet *got;

	mroce_rig_emit(rig, &echo);
	do {
		heard = mroce_rig_hear(rig, &watch);
	} while (heard && !is_response(heard));
	if (!heard)
		mroce_rig_fail(rig, "no echo response came");
	got = &heard->packet;
	mroce_rig_check(rig, got->src_qp == echo.dst_qp && got->dst_qp == echo.src_qp, heard,
			"the response does not swap the QP fields");
	mroce_rig_check(rig,
			got->control.id == echo.control.id &&
				got->control.timestamp == echo.control.timestamp,
			heard, "the response does not repeat the ID and timestamp");
	mroce_rig_check(rig,
			got->payload_length == echo.payload_length &&
				!memcmp(got->payload, echo.payload, echo.payload_length),
			heard, "the response does not repeat the payload");
	return heard;
}

static void answered(struct mroce_rig *rig)
{
	const struct mroce_heard *heard = ask(rig, request(rig, 0));

	mroce_rig_check(rig, !heard->packet.control.error, heard, "a sound QP reports an error");
	mroce_rig_check(rig, heard->packet.control.flow_count, heard, "it reports no flows");
}

static void payload(struct mroce_rig *rig)
{
	ask(rig, request(rig, 4));
	ask(rig, request(rig, rig->link.mtu));
}

static void unknown_qp(struct mroce_rig *rig)
{
	struct mroce_packet echo = request(rig, 16);
	const struct mroce_heard *heard;

	echo.dst_qp = rig->link.peer_qp ^ 0x555555;
	heard = ask(rig, echo);
	mroce_rig_check(rig, heard->packet.control.error == MROCE_ECHO_UNKNOWN_QP, heard,
			"the Error State is not 1");
}

static void unknown_tag(struct mroce_rig *rig)
{
	struct mroce_packet echo = request(rig, 16);
	const struct mroce_heard *heard;

	echo.control.tag = 200;
	heard = ask(rig, echo);
	mroce_rig_check(rig, heard->packet.control.error == MROCE_ECHO_UNKNOWN_TAG, heard,
			"the Error State is not 3");
}

static void unknown_flow(struct mroce_rig *rig)
{
	struct mroce_packet echo = request(rig, 16);
	const struct mroce_heard *heard = ask(rig, echo);

	if (heard->packet.control.flow_count >= MROCE_RIG_FLOWS)
		mroce_rig_skip(rig, "the target accepts every flow");
	echo = request(rig, 16);
	echo.flow_id = heard->packet.control.flow_count;
	heard = ask(rig, echo);
	mroce_rig_check(rig, heard->packet.control.error == MROCE_ECHO_UNKNOWN_FLOW, heard,
			"the Error State is not 6");
}

/* Two ends that answered responses would never stop. */
static void response_unanswered(struct mroce_rig *rig)
{
	struct mroce_packet echo = request(rig, 16);
	struct mroce_rig_watch watch = mroce_rig_watch(0, rig->quiet);
	const struct mroce_heard *heard;

	echo.control.type = MROCE_ECHO_RESPONSE;
	mroce_rig_emit(rig, &echo);
	while ((heard = mroce_rig_hear(rig, &watch)))
		mroce_rig_check(rig, !is_response(heard), heard, "it answered an echo response");
}

const struct mroce_case mroce_cases_echo[] = {
	{"echo", "8.7.1", MROCE_CASE_SHOULD, answered, "an echo is answered, with the flow count"},
	{"echo-payload", "8.7.1", MROCE_CASE_SHOULD, payload, "the response repeats the payload"},
	{"echo-unknown-qp", "8.7.1", MROCE_CASE_SHOULD, unknown_qp, "an unknown QP gives error 1"},
	{"echo-unknown-tag", "8.7.1", MROCE_CASE_SHOULD, unknown_tag,
	 "an unknown Tag gives error 3"},
	{"echo-unknown-flow", "8.7.1", MROCE_CASE_SHOULD, unknown_flow,
	 "a flow past the supported count gives error 6"},
	{"echo-response", "8.7.1", MROCE_CASE_SHOULD, response_unanswered,
	 "an echo response draws no answer"},
	{0},
};
