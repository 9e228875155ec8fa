/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* §8.1.5: packets that the target must drop without a word, and odd ones that it must take. */
#include "tool/conform/cases/cases.h"

#define METH_FLAGS (MROCE_BASE_SIZE + 5)
#define PAD_MASK 0x0f

/* Had the first send been delivered, the second would be a duplicate and not come back. */
static void dropped(struct mroce_rig *rig, struct mroce_rig_script script, uint32_t src_qp)
{
	struct mroce_packet good = mroce_rig_send(rig, 64);
	struct mroce_packet bad = good;
	struct mroce_rig_watch watch;
	const struct mroce_heard *heard;

	bad.payload = mroce_rig_noise(rig);
	bad.src_qp = src_qp;
	rig->script = script;
	mroce_rig_try(rig, &bad);
	rig->script = (struct mroce_rig_script){0};
	watch = mroce_rig_watch(0, rig->quiet);
	while ((heard = mroce_rig_hear_ack(rig, &watch, 0)))
		mroce_rig_check(rig,
				mroce_status_cumulative(heard->packet.ack.status) &&
					mroce_seq_before(heard->packet.ack.max_fsn, bad.data.fsn) &&
					heard->packet.ack.echo_timestamp != bad.data.timestamp,
				heard, "it answered a packet that it must drop silently");
	mroce_rig_round_trip(rig, good);
}

static void dropped_mangled(struct mroce_rig *rig, size_t (*mangle)(uint8_t *, size_t))
{
	dropped(rig, (struct mroce_rig_script){.mangle = mangle}, 0);
}

static void bad_mcrc(struct mroce_rig *rig)
{
	dropped(rig, (struct mroce_rig_script){.spoil_mcrc = true}, 0);
}

static void wrong_source(struct mroce_rig *rig)
{
	dropped(rig, (struct mroce_rig_script){0}, rig->link.qp ^ 0x555555);
}

static size_t set_version(uint8_t *datagram, size_t length)
{
	datagram[2] |= 0x10;
	return length;
}

static void bad_version(struct mroce_rig *rig)
{
	dropped_mangled(rig, set_version);
}

static size_t make_rocev2(uint8_t *datagram, size_t length)
{
	datagram[0] &= 0x1f;
	return length;
}

static void foreign_transport(struct mroce_rig *rig)
{
	dropped_mangled(rig, make_rocev2);
}

static size_t cut_meth(uint8_t *datagram, size_t length)
{
	(void)datagram;
	(void)length;
	return MROCE_BASE_SIZE + 16;
}

static size_t cut_base(uint8_t *datagram, size_t length)
{
	(void)datagram;
	(void)length;
	return 4;
}

static void short_header(struct mroce_rig *rig)
{
	dropped_mangled(rig, cut_meth);
}

static void runt(struct mroce_rig *rig)
{
	dropped_mangled(rig, cut_base);
}

static size_t set_reserved(uint8_t *datagram, size_t length)
{
	datagram[1] = 0xff;
	if (datagram[0] != MROCE_ACK)
		datagram[METH_FLAGS] |= 0x10;
	return length;
}

static void reserved_ignored(struct mroce_rig *rig)
{
	rig->script.mangle = set_reserved;
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 64));
}

static void zero_checksum(struct mroce_rig *rig)
{
	rig->script.source = MROCE_RIG_NO_CHECKSUM;
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 64));
}

static size_t hide_padding(uint8_t *datagram, size_t length)
{
	for (size_t i = 1; i <= (datagram[METH_FLAGS] & PAD_MASK); i++)
		datagram[length - i] = 0xee;
	datagram[METH_FLAGS] &= (uint8_t)~PAD_MASK;
	return length;
}

static size_t add_padding(uint8_t *datagram, size_t length)
{
	datagram[METH_FLAGS] += 12;
	for (size_t i = 0; i < 12; i++)
		datagram[length++] = 0xee;
	return length;
}

static void padded_write(struct mroce_rig *rig, size_t (*mangle)(uint8_t *, size_t))
{
	struct mroce_packet write = mroce_rig_message(rig, MROCE_WRITE, 61);

	rig->script.mangle = mangle;
	mroce_rig_deliver(rig, write);
	rig->script.mangle = NULL;
	mroce_rig_expect_written(rig, write);
	mroce_rig_expect_memory(rig, write.data.address + write.payload_length, NULL, 16);
}

static void undisclosed_padding(struct mroce_rig *rig)
{
	padded_write(rig, hide_padding);
}

static void long_padding(struct mroce_rig *rig)
{
	padded_write(rig, add_padding);
}

static void stray_response(struct mroce_rig *rig)
{
	struct mroce_packet response = mroce_decoy(rig, 16);

	response.opcode = MROCE_READ_RESPONSE;
	response.data.msn = rig->qp.back_msn;
	mroce_rig_try(rig, &response);
	mroce_forbid_ack(rig, 0, &response, "it acknowledged a response to no request");
	rig->qp.flows[0].next_fsn++;
	mroce_rig_round_trip(rig, mroce_rig_send(rig, 64));
}

const struct mroce_case mroce_cases_validation[] = {
	{"valid-mcrc", "4.1", 0, bad_mcrc, "a packet with a bad mCRC is dropped"},
	{"valid-version", "8.1.2", 0, bad_version, "a packet of another version is dropped"},
	{"valid-transport", "5.5.2", 0, foreign_transport,
	 "a packet of another transport type is dropped"},
	{"valid-source-qp", "5.2.4", 0, wrong_source, "a packet from another QP is dropped"},
	{"valid-short", "8.1.5", 0, short_header, "a packet that ends within its METH is dropped"},
	{"valid-runt", "8.1.5", 0, runt, "a packet that ends within its base header is dropped"},
	{"valid-reserved", "8", 0, reserved_ignored, "reserved bits in data are ignored"},
	{"valid-zero-checksum", "4.1", 0, zero_checksum, "a zero UDP checksum is accepted"},
	{"valid-undisclosed-padding", "5.2.5", 0, undisclosed_padding,
	 "up to three undisclosed bytes past a write's end are discarded"},
	{"valid-long-padding", "8.2", 0, long_padding,
	 "the Padding field may count up to 15 bytes"},
	{"valid-stray-response", "5.4", MROCE_CASE_REQUESTER | MROCE_CASE_SHOULD, stray_response,
	 "a response to no request is dropped unacknowledged"},
	{0},
};
