/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A UDP port on every plane of a device. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "device/internal.h"
#include "util/log.h"

/* Source ports start here (§7.1). */
#define PORT_SEARCH_END 49152

static int listen_on_first_free(struct mroce_device *device, uint16_t *udp_port)
{
	int error = -EADDRINUSE;

	for (uint16_t port = MROCE_UDP_PORT; port < PORT_SEARCH_END && error == -EADDRINUSE;
	     port++) {
		*udp_port = port;
		if (!mroce_service_find(device, port))
			error = device->ops->listen(device->datapath, port);
	}
	return error;
}

static int listen_on(struct mroce_device *device, struct mroce_service_attr *attr)
{
	uint16_t pinned = attr->udp_port ? attr->udp_port : (uint16_t)device->settings.port;
	int error = -EADDRINUSE;

	if (pinned && !mroce_service_find(device, pinned))
		error = device->ops->listen(device->datapath, pinned);
	/* A server's passive endpoint has the pinned port; its connections need another. */
	if (error == -EADDRINUSE && !attr->udp_port &&
	    (!pinned || attr->kind == MROCE_SERVICE_CONNECTED))
		return listen_on_first_free(device, &attr->udp_port);
	if (error)
		mroce_warn("device %s: cannot listen on UDP port %u%s: %s", device->name, pinned,
			   attr->udp_port ? "" : " (FI_METAROCE_PORT)", strerror(-error));
	attr->udp_port = pinned;
	return error;
}

int mroce_service_open(struct mroce_device *device, const struct mroce_service_attr *attr,
		       struct mroce_service **opened)
{
	struct mroce_service *service = calloc(1, sizeof(*service));
	struct metaroce_addr addr;
	char text[MROCE_ADDR_TEXT_SIZE];
	int error;

	if (!service)
		return -ENOMEM;
	service->device = device;
	service->attr = *attr;
	error = device->forked ? -EPERM : listen_on(device, &service->attr);
	if (error) {
		free(service);
		return error;
	}
	memcpy(addr.ip, device->ports[0].port.ip, sizeof(addr.ip));
	addr.udp_port = service->attr.udp_port;
	mroce_name_init(&service->name, &addr);
	for (unsigned int i = 1; i < device->port_count; i++)
		mroce_name_add(&service->name, device->ports[i].port.ip);
	mroce_list_init(&service->pending);
	mroce_list_append(&device->services, &service->link);
	mroce_info("device %s: listening on %s", device->name, mroce_addr_text(&addr, text));
	*opened = service;
	return 0;
}

void mroce_service_close(struct mroce_service *service)
{
	struct mroce_device *device = service->device;

	if (service->attr.kind == MROCE_SERVICE_PASSIVE)
		mroce_requests_destroy(service);
	while (!mroce_list_empty(&service->pending))
		mroce_conn_close(
			mroce_list_first(&service->pending, struct mroce_conn, pending_link));
	mroce_progress_flush(device, MROCE_OUTPUT_CONTROL);
	mroce_engine_set_reply_port(device->engine, service->attr.udp_port, 0);
	if (!device->forked)
		device->ops->unlisten(device->datapath, service->attr.udp_port);
	mroce_list_remove(&service->link);
	mroce_map_destroy(&service->map);
	free(service);
}

const struct mroce_name *mroce_service_name(const struct mroce_service *service)
{
	return &service->name;
}

struct mroce_service *mroce_service_find(const struct mroce_device *device, uint16_t udp_port)
{
	mroce_list_for_each (&device->services, service, struct mroce_service, link) {
		if (service->attr.udp_port == udp_port)
			return service;
	}
	return NULL;
}

struct mroce_conn *mroce_service_find_conn(const struct mroce_service *service,
					   const struct mroce_name *peer)
{
	struct mroce_map_node *node = mroce_map_find(&service->map, mroce_name_hash(peer));

	for (; node; node = mroce_map_find_next(node)) {
		struct mroce_conn *conn = MROCE_CONTAINER(node, struct mroce_conn, node);

		if (mroce_name_equal(&conn->peer, peer))
			return conn;
	}
	return NULL;
}
