/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/rules/describe.h"

#include <inttypes.h>
#include <stdio.h>

const char *mroce_opcode_text(uint8_t opcode)
{
	static const char *const names[UINT8_MAX + 1] = {
		[MROCE_SEND] = "Send",
		[MROCE_SEND_IMM_PRESENT] = "Send with Immediate Present",
		[MROCE_WRITE_IMM_PRESENT] = "Write with Immediate Present",
		[MROCE_SEND_INVALIDATE] = "Send with Invalidate",
		[MROCE_SEND_LAST] = "Send Last",
		[MROCE_WRITE] = "Write",
		[MROCE_WRITE_IMM] = "Write with Immediate",
		[MROCE_READ] = "Read",
		[MROCE_READ_IMM_PRESENT] = "Read with Immediate Present",
		[MROCE_READ_RESPONSE] = "Read Response",
		[MROCE_RNR_CANCEL] = "RNR-Cancel",
		[MROCE_ACK] = "ACK",
		[MROCE_ATOMIC_ACK] = "Atomic Ack",
		[MROCE_FETCH_ADD] = "FetchAdd",
		[MROCE_CMP_SWAP] = "CmpSwap",
		[MROCE_RELIABLE_CONTROL] = "Reliable Control",
		[MROCE_CONTROL] = "Control",
	};

	return names[opcode] ? names[opcode] : "undefined opcode";
}

const char *mroce_describe(const struct mroce_packet *packet, char text[MROCE_DESCRIPTION_SIZE])
{
	const struct mroce_control *control = &packet->control;
	const struct mroce_data *data = &packet->data;
	const struct mroce_ack *ack = &packet->ack;
	int used = snprintf(text, MROCE_DESCRIPTION_SIZE, "%s qp %u>%u flow %u",
			    mroce_opcode_text(packet->opcode), packet->src_qp, packet->dst_qp,
			    packet->flow_id);
	size_t room = MROCE_DESCRIPTION_SIZE - (size_t)used;

	if (mroce_carries_meth(packet))
		snprintf(text + used, room,
			 " fsn %u una %u tag %u msn %u csn %u posn %u %c%c%c %u bytes", data->fsn,
			 data->una, data->tag, data->msn, data->csn, data->posn,
			 data->flags & MROCE_ACK_REQUEST ? 'A' : '-',
			 data->flags & MROCE_RETRANSMIT ? 'R' : '-',
			 data->flags & MROCE_TIMEOUT ? 'T' : '-', packet->payload_length);
	else if (packet->opcode == MROCE_ACK)
		snprintf(
			text + used, room,
			" status 0x%02x cumulative %u max %u tag %u cdmsn %u cnp %u sack 0x%" PRIx64
			" rnr 0x%" PRIx64,
			ack->status, ack->cumulative_fsn, ack->max_fsn, ack->tag, ack->cdmsn,
			ack->cnp, ack->sacked[0], ack->refused[0]);
	else if (packet->opcode == MROCE_RNR_CANCEL)
		snprintf(text + used, room, " tag %u posted csn %u", packet->cancel.tag,
			 packet->cancel.posted_csn);
	else if (packet->opcode == MROCE_CONTROL)
		snprintf(text + used, room, " type %u id %u tag %u error %u %u bytes",
			 control->type, control->id, control->tag, control->error,
			 packet->payload_length);
	return text;
}
