/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The rules on a data packet's place in its message. A capture does not state the MTU, so each
 * packet gives the set of MTUs under which it is valid: powers of two, as the bits of a word.
 */
#include "tool/conform/rules/history.h"

#define SMALLEST_MTU 256
#define ALL_MTUS (2 * MROCE_MTU_MAX - SMALLEST_MTU)
/* Keeps the keys of a sender's responses apart from those of its requests. */
#define RESPONSE_KEY 0x10000

struct fit {
	uint32_t as_last;
	uint32_t as_earlier;
};

static uint32_t mtus_equal(uint32_t length)
{
	return length & (length - 1) ? 0 : length & ALL_MTUS;
}

static uint32_t mtus_holding(uint32_t length)
{
	uint32_t mtus = 0;

	for (uint32_t mtu = MROCE_MTU_MAX; mtu >= MROCE_MAX(length, SMALLEST_MTU); mtu /= 2)
		mtus |= mtu;
	return mtus;
}

/* Up to three bytes of padding may be undisclosed (§5.2.5). */
static struct fit fit_into(const struct mroce_packet *packet, uint32_t message_length)
{
	uint32_t length = packet->payload_length;
	uint32_t slack = packet->pad ? 0 : MROCE_MIN(length, 3);
	struct fit fit = {0};

	for (uint32_t mtu = SMALLEST_MTU; mtu <= MROCE_MTU_MAX; mtu *= 2) {
		uint64_t end = (uint64_t)packet->data.posn * mtu + length;

		if (length <= mtu && end >= message_length && end - slack <= message_length)
			fit.as_last |= mtu;
		else if (length == mtu && end < message_length)
			fit.as_earlier |= mtu;
	}
	return fit;
}

/* Requires one of mtus to be possible still, and rules out the others. */
static bool narrow(struct mroce_rules *rules, struct mroce_past_sender *sender,
		   enum mroce_rule rule, uint32_t mtus)
{
	uint32_t possible = (rules->attr.mtu ? rules->attr.mtu : ALL_MTUS) & ~sender->wrong_mtus;

	if (!mroce_rules_require(rules, rule, mtus & possible))
		return false;
	sender->wrong_mtus |= ALL_MTUS & ~mtus;
	return true;
}

static void check_write(struct mroce_rules *rules, struct mroce_past_sender *sender)
{
	const struct mroce_packet *packet = &rules->packet;
	struct fit fit = fit_into(packet, packet->data.message_length);
	bool present = packet->opcode == MROCE_WRITE_IMM_PRESENT;

	if (mroce_rules_require(rules, MROCE_RULE_EMPTY_WRITE, present || packet->payload_length) &&
	    narrow(rules, sender, MROCE_RULE_MESSAGE_LENGTH, fit.as_last | fit.as_earlier) &&
	    packet->opcode != MROCE_WRITE)
		narrow(rules, sender, MROCE_RULE_IMMEDIATE, present ? fit.as_last : fit.as_earlier);
}

/* Of two packets of a message, the one with the lower POSN is full and not marked as the last. */
static void check_order(struct mroce_rules *rules, struct mroce_past_sender *sender,
			const struct mroce_past_message *message)
{
	const struct mroce_packet *packet = &rules->packet;
	bool lower = packet->data.posn < message->top_posn;

	if (packet->data.posn != message->top_posn &&
	    mroce_rules_require(rules, MROCE_RULE_LAST_OPCODE,
				lower ? !mroce_ends_send(packet->opcode) : !message->ended))
		narrow(rules, sender, MROCE_RULE_FULL_SIZE,
		       mtus_equal(lower ? packet->payload_length : message->top_length));
}

static void check_against_first(struct mroce_rules *rules, struct mroce_past_sender *sender,
				const struct mroce_past_message *message)
{
	const struct mroce_data *data = &rules->packet.data;
	uint8_t operation = mroce_leading_opcode(rules->packet.opcode);
	bool has_csn = operation == MROCE_SEND || operation == MROCE_WRITE_IMM;

	if (!mroce_rules_require(rules, MROCE_RULE_ONE_OPERATION,
				 operation == message->operation &&
					 (!has_csn || data->csn == message->csn)))
		return;
	if (mroce_opcode_headers(operation) & MROCE_HAS_RETH)
		mroce_rules_require(rules, MROCE_RULE_SAME_RETH,
				    data->address == message->address &&
					    data->rkey == message->rkey &&
					    data->message_length == message->length);
	else
		check_order(rules, sender, message);
}

/* Only a capture that shows the ACKs can show that nothing was refused. */
static void check_one_fsn(struct mroce_rules *rules, const struct mroce_past_sender *sender,
			  uint64_t message_key)
{
	const struct mroce_packet *packet = &rules->packet;
	struct mroce_past_packet *earlier = mroce_past_get(
		rules, MROCE_PAST_PACKET, mroce_past_key(message_key, packet->data.posn));

	if (!earlier)
		return;
	if (earlier->opcode && sender->acknowledged && !sender->got_refusal &&
	    mroce_past_complete(rules, MROCE_PAST_SENDER))
		mroce_rules_require(rules, MROCE_RULE_ONE_FSN,
				    earlier->flow_id == packet->flow_id &&
					    earlier->fsn == packet->data.fsn);
	earlier->opcode = packet->opcode;
	earlier->flow_id = packet->flow_id;
	earlier->fsn = packet->data.fsn;
}

static void check_member(struct mroce_rules *rules, struct mroce_past_sender *sender, uint64_t key)
{
	struct mroce_past_message *message = mroce_past_get(rules, MROCE_PAST_MESSAGE, key);
	const struct mroce_packet *packet = &rules->packet;
	const struct mroce_data *data = &packet->data;

	if (!message)
		return;
	/* A script may give the MSN of a message that it knows was dropped to another. */
	if (rules->judged ? message->operation
			  : message->operation == mroce_leading_opcode(packet->opcode))
		check_against_first(rules, sender, message);
	else
		*message = (struct mroce_past_message){
			.operation = mroce_leading_opcode(packet->opcode),
			.csn = data->csn,
			.rkey = data->rkey,
			.length = data->message_length,
			.address = data->address,
		};
	message->una = data->una;
	if (data->posn >= message->top_posn) {
		message->top_posn = data->posn;
		message->top_length = packet->payload_length;
		message->ended = mroce_ends_send(packet->opcode);
	}
	if (rules->judged)
		check_one_fsn(rules, sender, key);
}

static bool answers(uint8_t response, uint8_t request)
{
	if (response == MROCE_ATOMIC_ACK)
		return mroce_opcode_headers(request) & MROCE_HAS_ATOMIC;
	return request == MROCE_READ || request == MROCE_READ_IMM_PRESENT;
}

static void check_response(struct mroce_rules *rules, struct mroce_past_sender *sender)
{
	const struct mroce_packet *packet = &rules->packet;
	const struct mroce_data *data = &packet->data;
	const struct mroce_past_tag *tag =
		mroce_past_find(rules, MROCE_PAST_TAG, mroce_past_key(rules->peer, data->tag));
	const struct mroce_past_message *request =
		mroce_past_request(rules, rules->peer, data->tag, data->msn);
	uint64_t msn;

	if (!tag || !tag->first_msn)
		return;
	msn = mroce_past_extend(&tag->msn, data->msn);
	if (!request) {
		/* An earlier request may have gone before the capture began. */
		mroce_rules_require(rules, MROCE_RULE_RESPONSE_MSN,
				    msn < tag->first_msn ||
					    !mroce_past_complete(rules, MROCE_PAST_MESSAGE));
		return;
	}
	if (!mroce_rules_require(rules, MROCE_RULE_RESPONSE_MSN,
				 answers(packet->opcode, request->operation)))
		return;
	if (packet->opcode == MROCE_READ_RESPONSE) {
		struct fit fit = fit_into(packet, request->length);

		narrow(rules, sender, MROCE_RULE_MESSAGE_LENGTH, fit.as_last | fit.as_earlier);
	}
	check_one_fsn(rules, sender,
		      mroce_past_key(mroce_past_key(rules->sender, RESPONSE_KEY + data->tag), msn));
}

static void check_request(struct mroce_rules *rules, struct mroce_past_sender *sender)
{
	const struct mroce_data *data = &rules->packet.data;
	uint64_t key = mroce_past_key(rules->sender, data->tag);
	struct mroce_past_tag *tag = mroce_past_get(rules, MROCE_PAST_TAG, key);
	uint8_t operation = mroce_leading_opcode(rules->packet.opcode);
	uint64_t msn;

	if (operation == MROCE_WRITE || operation == MROCE_WRITE_IMM)
		check_write(rules, sender);
	if (!tag)
		return;
	msn = mroce_past_advance(&tag->msn, data->msn);
	if (!tag->first_msn && !(data->flags & MROCE_RETRANSMIT))
		tag->first_msn = msn;
	check_member(rules, sender, mroce_past_key(key, msn));
}

void mroce_rules_message(struct mroce_rules *rules, struct mroce_past_sender *sender)
{
	const struct mroce_packet *packet = &rules->packet;

	narrow(rules, sender, MROCE_RULE_FULL_SIZE, mtus_holding(packet->payload_length));
	if (mroce_opcode_headers(packet->opcode) & (MROCE_HAS_ATOMIC | MROCE_HAS_ATOMIC_ACK))
		mroce_rules_require(rules, MROCE_RULE_ATOMIC_POSN, !packet->data.posn);
	if (packet->opcode == MROCE_FETCH_ADD)
		mroce_rules_require(rules, MROCE_RULE_COMPARE, !packet->data.compare);
	if (mroce_carries_response(packet))
		check_response(rules, sender);
	else
		check_request(rules, sender);
}
