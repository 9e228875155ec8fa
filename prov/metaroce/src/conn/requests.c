/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "conn/requests.h"

#include <stdlib.h>

#include "conn/handshake_send.h"

#define REQUEST_LIMIT 8192
/* A connector repeats itself far more often than this until it is answered. */
#define FORGET_AFTER (2 * MROCE_S)

struct request {
	struct mroce_map_node node;
	struct mroce_list link;
	uint64_t heard_at;
	struct metaroce_arrival arrival;
	bool rejected;
	struct mroce_private *reason;
};

static uint64_t key_of(const struct mroce_offer *offer)
{
	return mroce_name_hash(&offer->name) ^ offer->qp_number;
}

static struct request *find(const struct mroce_service *service, const struct mroce_offer *offer)
{
	struct mroce_map_node *node = mroce_map_find(&service->map, key_of(offer));

	return node ? MROCE_CONTAINER(node, struct request, node) : NULL;
}

static void forget(struct mroce_service *service, struct request *request)
{
	mroce_map_remove(&service->map, &request->node);
	mroce_list_remove(&request->link);
	service->pending_count--;
	free(request->reason);
	free(request);
}

static struct request *remember(struct mroce_service *service, const struct mroce_offer *offer)
{
	struct request *oldest = mroce_list_first(&service->pending, struct request, link);
	struct request *request = NULL;

	if (service->pending_count == REQUEST_LIMIT &&
	    service->manager->now - oldest->heard_at > FORGET_AFTER)
		forget(service, oldest);
	if (service->pending_count < REQUEST_LIMIT)
		request = calloc(1, sizeof(*request));
	if (!request)
		return NULL;
	mroce_list_init(&request->link);
	mroce_map_insert(&service->map, &request->node, key_of(offer));
	service->pending_count++;
	return request;
}

static void answer(struct mroce_service *service, const struct request *request,
		   const struct mroce_handshake *hello)
{
	mroce_handshake_answer(service->manager, hello, &request->arrival,
			       request->rejected ? MROCE_HANDSHAKE_REJECT : MROCE_HANDSHAKE_WAIT, 0,
			       request->reason);
}

void mroce_requests_input(struct mroce_service *service, const struct mroce_handshake *hello,
			  const struct metaroce_arrival *arrival)
{
	struct request *known = find(service, &hello->offer);
	struct request *request = known ? known : remember(service, &hello->offer);

	if (!request) {
		mroce_engine_counters(service->manager->engine)->replies_suppressed++;
		return;
	}
	request->heard_at = service->manager->now;
	request->arrival = *arrival;
	mroce_list_remove(&request->link);
	mroce_list_append(&service->pending, &request->link);
	if (known)
		answer(service, request, hello);
	else if (service->attr.request(service->attr.context, &hello->offer))
		forget(service, request);
}

void mroce_service_reject(struct mroce_service *service, const struct mroce_offer *offer,
			  const struct mroce_private *data)
{
	struct request *request = find(service, offer);
	struct mroce_handshake hello = {.src_qp = offer->qp_number,
					.udp_port = mroce_name_port(&offer->name)};

	if (!request || request->rejected)
		return;
	request->rejected = true;
	mroce_handshake_answer(service->manager, &hello, &request->arrival, MROCE_HANDSHAKE_REJECT,
			       0, data);
	/* Kept in case that packet is lost. */
	request->reason = data ? malloc(sizeof(*data)) : NULL;
	if (request->reason)
		*request->reason = *data;
}

void mroce_requests_destroy(struct mroce_service *service)
{
	mroce_list_for_each (&service->pending, request, struct request, link)
		forget(service, request);
}
