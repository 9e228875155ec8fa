/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "conn/service.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "conn/conn_state.h"
#include "conn/requests.h"
#include "util/log.h"

/* Source ports start here (§7.1). */
#define PORT_SEARCH_END 49152

/* Resumes the last search, and tries the ports below that only when the others are all taken. */
static int listen_on_first_free(struct mroce_manager *manager, uint16_t *udp_port)
{
	int error = -EADDRINUSE;

	for (int left = PORT_SEARCH_END - MROCE_UDP_PORT; left && error == -EADDRINUSE; left--) {
		if (manager->next_udp_port < MROCE_UDP_PORT ||
		    manager->next_udp_port >= PORT_SEARCH_END)
			manager->next_udp_port = MROCE_UDP_PORT;
		*udp_port = manager->next_udp_port;
		if (!mroce_service_find(manager, *udp_port))
			error = manager->host.listen(manager->host.context, *udp_port);
		manager->next_udp_port += !error || error == -EADDRINUSE;
	}
	return error;
}

static int listen_on(struct mroce_manager *manager, struct mroce_service_attr *attr)
{
	uint16_t pinned = attr->udp_port ? attr->udp_port : (uint16_t)manager->host.settings->port;
	int error = -EADDRINUSE;

	if (pinned && !mroce_service_find(manager, pinned))
		error = manager->host.listen(manager->host.context, pinned);
	/* A server's passive endpoint has the pinned port; its connections need another. */
	if (error == -EADDRINUSE && !attr->udp_port &&
	    (!pinned || attr->kind == MROCE_SERVICE_CONNECTED))
		return listen_on_first_free(manager, &attr->udp_port);
	if (error)
		mroce_warn("device %s: cannot listen on UDP port %u%s: %s", manager->host.log->name,
			   pinned, attr->udp_port ? "" : " (FI_METAROCE_PORT)", strerror(-error));
	attr->udp_port = pinned;
	return error;
}

/* Nobody asks for a connected endpoint by name. */
static uint64_t choose_id(struct mroce_manager *manager, const struct mroce_service_attr *attr)
{
	if (attr->udp_port || manager->host.settings->port || attr->kind == MROCE_SERVICE_CONNECTED)
		return 0;
	return mroce_manager_random(manager) | 1;
}

int mroce_service_create(struct mroce_manager *manager, const struct mroce_service_attr *attr,
			 struct mroce_service **opened)
{
	struct mroce_service *service = calloc(1, sizeof(*service));
	char text[MROCE_ADDR_TEXT_SIZE];
	int error;

	if (!service)
		return -ENOMEM;
	service->manager = manager;
	service->attr = *attr;
	error = listen_on(manager, &service->attr);
	if (error) {
		free(service);
		return error;
	}
	mroce_name_build(&service->name, &manager->host.planes->addrs, service->attr.udp_port,
			 choose_id(manager, attr));
	mroce_map_insert(&manager->services_by_port, &service->node, service->attr.udp_port);
	mroce_list_init(&service->pending);
	mroce_list_append(&manager->services, &service->link);
	mroce_info("device %s: listening on %s", manager->host.log->name,
		   mroce_name_text(&service->name, text));
	*opened = service;
	return 0;
}

void mroce_service_close(struct mroce_service *service)
{
	struct mroce_manager *manager = service->manager;

	if (service->attr.kind == MROCE_SERVICE_PASSIVE)
		mroce_requests_destroy(service);
	while (!mroce_list_empty(&service->pending))
		mroce_conn_close(
			mroce_list_first(&service->pending, struct mroce_conn, pending_link));
	mroce_engine_set_reply_port(manager->engine, service->attr.udp_port, 0);
	manager->host.unlisten(manager->host.context, service->attr.udp_port);
	mroce_list_remove(&service->link);
	mroce_map_remove(&manager->services_by_port, &service->node);
	if (service->attr.udp_port >= MROCE_UDP_PORT)
		manager->next_udp_port = MROCE_MIN(manager->next_udp_port, service->attr.udp_port);
	mroce_map_destroy(&service->map);
	free(service);
}

const struct mroce_name *mroce_service_name(const struct mroce_service *service)
{
	return &service->name;
}

void mroce_service_set_id(struct mroce_service *service, uint64_t id)
{
	mroce_name_set_id(&service->name, id);
}

struct mroce_service *mroce_service_find(const struct mroce_manager *manager, uint16_t udp_port)
{
	struct mroce_map_node *node = mroce_map_find(&manager->services_by_port, udp_port);

	return node ? MROCE_CONTAINER(node, struct mroce_service, node) : NULL;
}
