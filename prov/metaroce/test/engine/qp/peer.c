/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/qp/peer.h"

#include "wire/mcrc.h"

static struct mroce_packet base(uint8_t opcode, uint16_t flow)
{
	return (struct mroce_packet){
		.opcode = opcode, .flow_id = flow, .dst_qp = OUR_QP, .src_qp = PEER_QP};
}

struct mroce_packet data_packet(const struct data_fields *fields)
{
	struct mroce_packet packet = base(fields->opcode, fields->flow);
	uint32_t offset = fields->posn * rig.peer.mtu;

	packet.data = (struct mroce_data){
		.fsn = fields->fsn,
		.una = fields->una,
		.tag = fields->tag,
		.flags = fields->flags | (fields->quiet ? 0 : MROCE_ACK_REQUEST),
		.posn = fields->posn,
		.csn = fields->csn,
		.msn = fields->msn,
		.rate_hint = 10,
		.timestamp = 0x70000000U + fields->fsn,
		.address = ADDRESS + fields->offset,
		.rkey = KEY + fields->other_key,
		.message_length = fields->total ? fields->total : offset + fields->length,
		.immediate = IMMEDIATE,
		.swap_add = fields->swap_add,
		.compare = fields->compare};
	packet.payload = pattern(fields->msn) + offset % (PATTERN_SIZE / 2);
	packet.payload_length = fields->length;
	return packet;
}

struct mroce_packet ack_packet(const struct ack_fields *fields)
{
	struct mroce_packet packet = base(MROCE_ACK, fields->flow);
	uint64_t named = fields->sacked | fields->refused;
	uint16_t highest = fields->cumulative + (named ? 64 - __builtin_clzll(named) : 0);
	uint8_t status = fields->refused ? MROCE_ACK_BRNR | BACKOFF_CODE : fields->sacked != 0;

	packet.ack = (struct mroce_ack){
		.cnp = fields->cnp,
		.tag = fields->tag,
		.status = fields->status ? fields->status : status,
		.cumulative_fsn = fields->cumulative,
		.max_fsn = fields->max ? fields->max : highest,
		.cdmsn = (uint16_t)(rig.peer.tx_psn - 1 + fields->delivered),
		.active_ports = fields->ports,
		.rate_hint = fields->gbps,
		.echo_timestamp = (uint32_t)(rig.now - (fields->rtt ? fields->rtt : RTT)),
		.sacked = {fields->sacked},
		.refused = {fields->refused}};
	return packet;
}

struct mroce_packet small_send(uint16_t n)
{
	return DATA(MROCE_SEND_LAST, .fsn = n, .msn = n, .csn = n, .length = 8);
}

struct mroce_packet small_write(uint16_t n)
{
	return DATA(MROCE_WRITE, .fsn = n, .msn = n, .length = 8);
}

struct mroce_packet nak_of(const struct mroce_packet *packet, uint8_t status)
{
	struct mroce_packet nak = base(MROCE_ACK, packet->flow_id);

	nak.ack = (struct mroce_ack){.tag = packet->data.tag,
				     .status = status,
				     .cumulative_fsn = packet->data.fsn,
				     .max_fsn = packet->data.fsn,
				     .cdmsn = packet->data.msn,
				     .echo_timestamp = packet->data.timestamp};
	return nak;
}

struct mroce_packet rnr_cancel(uint8_t tag, uint16_t posted_csn)
{
	struct mroce_packet packet = base(MROCE_RNR_CANCEL, 0);

	packet.cancel = (struct mroce_rnr_cancel){
		.flows_available = RIG_FLOWS, .tag = tag, .posted_csn = posted_csn};
	return packet;
}

struct mroce_packet echo_request(void)
{
	struct mroce_packet packet = base(MROCE_CONTROL, 0);

	packet.control = (struct mroce_control){
		.type = MROCE_ECHO_REQUEST, .id = 77, .timestamp = 0x12345678, .flow_count = 8};
	return packet;
}

struct mroce_packet echo_response(const struct mroce_packet *request, enum mroce_echo_error error)
{
	struct mroce_packet response = *request;

	response.dst_qp = OUR_QP;
	response.src_qp = PEER_QP;
	response.control.type = MROCE_ECHO_RESPONSE;
	response.control.error = error;
	return response;
}

const struct mroce_ack *last_ack(void)
{
	size_t i = rig.count;

	EXPECT(count_of(MROCE_ACK));
	while (OUT(--i).opcode != MROCE_ACK)
		continue;
	return &OUT(i).ack;
}

void expect_nak(const char *file, int line, struct mroce_packet packet, uint8_t status)
{
	const struct mroce_packet *nak = NULL;

	exchange(packet);
	for (size_t i = 0; i < rig.count; i++) {
		if (OUT(i).opcode == MROCE_ACK && (!nak || OUT(i).ack.status == status))
			nak = &OUT(i);
	}
	if (!nak)
		expect_failed(file, line, "no answer");
	expect_equal(file, line, "status", nak->ack.status, status);
	expect_equal(file, line, "Flow ID", nak->flow_id, packet.flow_id);
	expect_equal(file, line, "destination QP", nak->dst_qp, packet.src_qp);
	expect_equal(file, line, "source QP", nak->src_qp, packet.dst_qp);
	expect_equal(file, line, "Tag", nak->ack.tag, packet.data.tag);
	expect_equal(file, line, "Cumulative FSN", nak->ack.cumulative_fsn, packet.data.fsn);
	expect_equal(file, line, "Max FSN", nak->ack.max_fsn, packet.data.fsn);
	expect_equal(file, line, "CDMSN", nak->ack.cdmsn, packet.data.msn);
	expect_equal(file, line, "timestamp", nak->ack.echo_timestamp, packet.data.timestamp);
	if (status != MROCE_NAK_FLOW_ID)
		expect_equal(file, line, "rate hint", nak->ack.rate_hint, 0);
}

size_t exchange_edited(struct mroce_packet packet, size_t (*edit)(uint8_t *bytes, size_t length))
{
	static uint8_t bytes[sizeof(rig.out[0].bytes)];
	size_t length = edit(bytes, mroce_packet_encode(&packet, bytes) - MROCE_MCRC_SIZE);

	mroce_mcrc_store(bytes + length, mroce_mcrc(0, bytes, length));
	inject_bytes(bytes, length + MROCE_MCRC_SIZE);
	return collect();
}

static uint8_t edit_at;
static uint8_t edit_value;

static size_t set_byte(uint8_t *bytes, size_t length)
{
	bytes[edit_at] = edit_value;
	return length;
}

size_t exchange_with_byte(struct mroce_packet packet, uint8_t at, uint8_t value)
{
	edit_at = at;
	edit_value = value;
	return exchange_edited(packet, set_byte);
}

size_t ack_all(struct ack_fields fields)
{
	for (fields.flow = 0; fields.flow < RIG_FLOWS; fields.flow++) {
		fields.cumulative = rig.next_fsn[fields.flow] - 1;
		if (flow_info(fields.flow).in_flight)
			inject(ack_packet(&fields));
	}
	return collect();
}

void fill_window(unsigned int packets)
{
	set_number("initial_window", packets * rig.peer.mtu);
	start();
	POST(MROCE_OP_WRITE, .length = PATTERN_SIZE);
	EXPECT_EQ(collect(), packets);
	rig.now += RTT;
}

void fill_flow(unsigned int packets)
{
	set("tx_flows", "1");
	fill_window(packets);
}

size_t ack_singly(uint16_t flow, unsigned int packets, struct ack_fields fields)
{
	size_t sent = 0;

	fields.flow = flow;
	while (packets--) {
		fields.cumulative = rig.next_fsn[flow] - flow_info(flow).in_flight;
		sent += exchange(ack_packet(&fields));
	}
	return sent;
}

struct mroce_qp *second_qp(void)
{
	struct mroce_qp *qp;

	EXPECT_EQ(mroce_qp_open(rig.engine, &(struct mroce_qp_attr){.number = OUR_QP + 1}, &qp), 0);
	EXPECT_EQ(mroce_qp_add_tag(qp, 0, &(struct mroce_tag_attr){0}), 0);
	EXPECT_EQ(mroce_qp_start(qp, &rig.peer, rig.now), 0);
	return qp;
}

unsigned int ack_requests_of_eight_sends(uint32_t length, uint8_t flags)
{
	size_t packets = (length + MTU - 1) / MTU;
	unsigned int requests = 0;

	start();
	for (int i = 0; i < 8; i++) {
		POST(MROCE_OP_SEND, .length = length, .flags = flags);
		EXPECT_EQ(collect(), packets);
		if (!(OUT(packets - 1).data.flags & MROCE_ACK_REQUEST))
			continue;
		requests++;
		ACK_ALL(.delivered = i + 1);
	}
	return requests;
}
