/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "wire/fragment.h"

#include "util/iov.h"
#include "wire/bytes.h"

static uint32_t share_of(uint32_t length, uint32_t count)
{
	uint32_t share = (length + count - 1) / count;

	return share + mroce_padding(share);
}

void mroce_fragmenter_init(struct mroce_fragmenter *fragmenter, const struct mroce_packet *packet,
			   const struct iovec *payload, size_t count, uint16_t id,
			   uint32_t datagram_limit)
{
	/* The packet's padding, and what rounding adds to each share. */
	static const uint8_t zeroes[4 * (MROCE_FRAGMENTS_MAX + 1)];
	size_t head = mroce_packet_encode_headers(packet, fragmenter->headers);
	uint32_t length =
		(uint32_t)head + packet->payload_length + mroce_padding(packet->payload_length);
	uint32_t largest_share = (datagram_limit - MROCE_FRAGMENT_OVERHEAD) & ~3U;

	fragmenter->whole[0] = (struct iovec){fragmenter->headers, head};
	memcpy(&fragmenter->whole[1], payload, count * sizeof(*payload));
	fragmenter->whole[count + 1] = (struct iovec){(void *)zeroes, sizeof(zeroes)};
	fragmenter->whole_count = count + 2;
	fragmenter->length = (uint16_t)length;
	fragmenter->count = (uint8_t)((length + largest_share - 1) / largest_share);
	fragmenter->next = 0;
	fragmenter->fragment = (struct mroce_packet){
		.opcode = MROCE_CONTROL,
		.dst_qp = packet->dst_qp,
		.src_qp = packet->src_qp,
		.control = {.type = MROCE_CONTROL_FRAGMENT,
			    .id = id,
			    .timestamp = packet->data.timestamp},
		.payload_length = MROCE_FRAGMENT_HEADER + share_of(length, fragmenter->count)};
}

size_t mroce_fragmenter_next(struct mroce_fragmenter *fragmenter,
			     struct iovec payload[MROCE_FRAGMENT_IOVS])
{
	size_t share = fragmenter->fragment.payload_length - MROCE_FRAGMENT_HEADER;
	uint8_t index = fragmenter->next;
	uint8_t *at = fragmenter->prefix;

	if (index == fragmenter->count)
		return 0;
	fragmenter->next++;
	mroce_put8(&at, index);
	mroce_put8(&at, fragmenter->count);
	mroce_put16(&at, fragmenter->length);
	payload[0] = (struct iovec){fragmenter->prefix, MROCE_FRAGMENT_HEADER};
	return 1 + mroce_iov_slice(fragmenter->whole, fragmenter->whole_count, index * share, share,
				   payload + 1);
}

bool mroce_fragment_decode(struct mroce_fragment *fragment, const struct mroce_packet *packet)
{
	const uint8_t *at = packet->payload;
	uint32_t share;

	if (packet->payload_length < MROCE_FRAGMENT_HEADER)
		return false;
	fragment->index = mroce_get8(&at);
	fragment->count = mroce_get8(&at);
	fragment->length = mroce_get16(&at);
	if (fragment->index >= fragment->count || fragment->count > MROCE_FRAGMENTS_MAX ||
	    fragment->length > MROCE_FRAGMENTED_MAX)
		return false;
	share = share_of(fragment->length, fragment->count);
	fragment->data = at;
	fragment->offset = fragment->index * share;
	if (fragment->offset >= fragment->length ||
	    packet->payload_length < MROCE_FRAGMENT_HEADER + share)
		return false;
	fragment->size = MROCE_MIN(share, fragment->length - fragment->offset);
	return true;
}
