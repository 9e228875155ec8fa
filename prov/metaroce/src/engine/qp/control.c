/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/qp/control.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "engine/qp/output.h"

#define QUEUE_BYTES (1 << 20)

struct queued {
	struct mroce_list link;
	struct mroce_route route;
	struct mroce_packet packet;
	uint8_t payload[];
};

struct reply_port {
	struct mroce_list link;
	uint16_t udp_port;
	uint16_t reply_port;
};

void mroce_engine_send_control(struct mroce_engine *engine, const struct mroce_route *route,
			       const struct mroce_packet *packet)
{
	size_t size = sizeof(struct queued) + packet->payload_length;
	struct queued *queued = NULL;

	if (packet->payload_length <= MROCE_PAYLOAD_MAX &&
	    engine->control_bytes + size <= QUEUE_BYTES)
		queued = malloc(size);
	if (!queued) {
		engine->counters.replies_suppressed++;
		return;
	}
	queued->route = *route;
	queued->packet = *packet;
	if (packet->payload_length)
		memcpy(queued->payload, packet->payload, packet->payload_length);
	engine->control_bytes += size;
	mroce_list_append(&engine->control, &queued->link);
}

static void dequeue(struct mroce_engine *engine, struct queued *queued)
{
	engine->control_bytes -= sizeof(*queued) + queued->packet.payload_length;
	mroce_list_remove(&queued->link);
	free(queued);
}

void mroce_control_output(struct mroce_engine *engine, struct mroce_batch *batch)
{
	mroce_list_for_each (&engine->control, queued, struct queued, link) {
		struct iovec payload = {queued->payload, queued->packet.payload_length};

		if (mroce_batch_full(batch))
			return;
		mroce_output_packet(engine, batch, &queued->route, &queued->packet, &payload, 1);
		dequeue(engine, queued);
	}
}

static struct reply_port *find_reply_port(const struct mroce_engine *engine, uint16_t udp_port)
{
	mroce_list_for_each (&engine->reply_ports, entry, struct reply_port, link) {
		if (entry->udp_port == udp_port)
			return entry;
	}
	return NULL;
}

int mroce_engine_set_reply_port(struct mroce_engine *engine, uint16_t udp_port, uint16_t reply_port)
{
	struct reply_port *entry = find_reply_port(engine, udp_port);

	if (entry) {
		mroce_list_remove(&entry->link);
		free(entry);
	}
	if (!reply_port)
		return 0;
	entry = malloc(sizeof(*entry));
	if (!entry)
		return -ENOMEM;
	entry->udp_port = udp_port;
	entry->reply_port = reply_port;
	mroce_list_append(&engine->reply_ports, &entry->link);
	return 0;
}

void mroce_control_reply_route(const struct mroce_engine *engine, const struct mroce_qp *qp,
			       const struct metaroce_arrival *arrival, struct mroce_route *route)
{
	const struct mroce_qp_settings *settings = qp ? qp->settings : &engine->attr.settings;
	const struct reply_port *entry = qp ? NULL : find_reply_port(engine, arrival->udp_port);

	*route = (struct mroce_route){.dst = arrival->src,
				      .port = arrival->port,
				      .tclass = (uint8_t)(settings->ack_dscp << 2),
				      .entropy = arrival->src.udp_port};
	route->dst.udp_port = qp      ? qp->peer.udp_port
			      : entry ? entry->reply_port
				      : arrival->udp_port;
}

void mroce_control_destroy(struct mroce_engine *engine)
{
	mroce_list_for_each (&engine->control, queued, struct queued, link)
		free(queued);
	mroce_list_for_each (&engine->reply_ports, entry, struct reply_port, link)
		free(entry);
}
