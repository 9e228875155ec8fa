/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/handshake_codec.h"

#include <errno.h>

#include "wire/bytes.h"

#define COMMON_SIZE 8
#define FIXED_SIZE 28

static void put_offer(uint8_t **at, const struct mroce_offer *offer)
{
	size_t ip_size = offer->port_count && !mroce_ip_is_v4(offer->ips[0]) ? 16 : 4;

	mroce_put32(at, offer->psn);
	mroce_put32(at, (uint32_t)MROCE_MIN(offer->rx_buffer_bytes / 1024, UINT32_MAX));
	mroce_put16(at, (uint16_t)offer->mtu);
	mroce_put16(at, (uint16_t)offer->rx_flows);
	mroce_put8(at, ip_size == 4 ? 4 : 6);
	mroce_put8(at, (uint8_t)offer->port_count);
	mroce_put16(at, offer->private_data.length);
	for (unsigned int i = 0; i < offer->port_count; i++)
		mroce_put_bytes(at, offer->ips[i] + 16 - ip_size, ip_size);
	mroce_put_bytes(at, offer->private_data.bytes, offer->private_data.length);
}

void mroce_handshake_encode(const struct mroce_handshake *message, struct mroce_packet *packet,
			    uint8_t buffer[MROCE_HANDSHAKE_MAX])
{
	uint8_t *at = buffer;

	mroce_put8(&at, MROCE_HANDSHAKE_VERSION);
	mroce_put8(&at, message->kind);
	mroce_put8(&at, message->flags);
	mroce_put8(&at, 0);
	mroce_put16(&at, message->udp_port);
	mroce_put16(&at, 0);
	mroce_put32(&at, message->echo);
	put_offer(&at, &message->offer);
	*packet = (struct mroce_packet){
		.opcode = MROCE_CONTROL,
		.dst_qp = message->dst_qp,
		.src_qp = message->src_qp,
		.control = {.type = MROCE_CONTROL_HANDSHAKE, .timestamp = message->timestamp},
		.payload = buffer,
		.payload_length = (uint32_t)(at - buffer)};
}

static void get_addresses(const uint8_t **at, size_t ip_size, uint16_t udp_port,
			  struct mroce_offer *offer)
{
	for (unsigned int i = 0; i < offer->port_count; i++, *at += ip_size) {
		struct metaroce_addr addr = {.udp_port = udp_port};

		if (ip_size == 4)
			mroce_ip_from_v4(addr.ip, *at);
		else
			memcpy(addr.ip, *at, sizeof(addr.ip));
		memcpy(offer->ips[i], addr.ip, sizeof(addr.ip));
		if (i)
			mroce_name_add(&offer->name, addr.ip);
		else
			mroce_name_init(&offer->name, &addr);
	}
}

static bool offer_valid(const struct mroce_offer *offer)
{
	for (unsigned int i = 1; i < offer->port_count; i++) {
		if (mroce_ip_is_v4(offer->ips[i]) != mroce_ip_is_v4(offer->ips[0]))
			return false;
	}
	return offer->qp_number && offer->port_count && offer->rx_flows &&
	       mroce_mtu_valid(offer->mtu);
}

static int get_offer(const uint8_t *at, size_t length, struct mroce_handshake *message)
{
	struct mroce_offer *offer = &message->offer;
	size_t ip_size;
	uint8_t ip_version;

	offer->qp_number = message->src_qp;
	offer->psn = mroce_get32(&at);
	offer->rx_buffer_bytes = mroce_get32(&at) * 1024ULL;
	offer->mtu = mroce_get16(&at);
	offer->rx_flows = mroce_get16(&at);
	ip_version = mroce_get8(&at);
	ip_size = ip_version == 4 ? 4 : 16;
	offer->port_count = mroce_get8(&at);
	offer->private_data.length = mroce_get16(&at);
	if ((ip_version != 4 && ip_version != 6) || offer->port_count > METAROCE_MAX_PORTS ||
	    offer->private_data.length > MROCE_PRIVATE_MAX ||
	    length < FIXED_SIZE + offer->port_count * ip_size + offer->private_data.length)
		return -EBADMSG;
	get_addresses(&at, ip_size, message->udp_port, offer);
	mroce_get_bytes(&at, offer->private_data.bytes, offer->private_data.length);
	return message->kind != MROCE_HANDSHAKE_HELLO || offer_valid(offer) ? 0 : -EBADMSG;
}

int mroce_handshake_decode(struct mroce_handshake *message, const struct mroce_packet *packet)
{
	const uint8_t *at = packet->payload;

	*message = (struct mroce_handshake){.dst_qp = packet->dst_qp,
					    .src_qp = packet->src_qp,
					    .timestamp = packet->control.timestamp};
	if (packet->control.type != MROCE_CONTROL_HANDSHAKE || packet->payload_length < COMMON_SIZE)
		return -EBADMSG;
	message->version = mroce_get8(&at);
	message->kind = mroce_get8(&at);
	message->flags = mroce_get8(&at);
	at += 1;
	message->udp_port = mroce_get16(&at);
	at += 2;
	if (!message->udp_port)
		return -EBADMSG;
	if (message->version != MROCE_HANDSHAKE_VERSION)
		return -EPROTONOSUPPORT;
	if (packet->payload_length < FIXED_SIZE || message->kind < MROCE_HANDSHAKE_HELLO ||
	    message->kind > MROCE_HANDSHAKE_PING)
		return -EBADMSG;
	message->echo = mroce_get32(&at);
	return get_offer(at, packet->payload_length, message);
}
