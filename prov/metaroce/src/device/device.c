/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opening and closing a device, and what it tells the log. */
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "datapath/select.h"
#include "device/cc_load.h"
#include "device/internal.h"
#include "device/monitor.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/plugin.h"

#define VIRTUAL_LINK_MBPS 100000
#define SOURCE_PORTS 64
/* Sixteen planes of 64 sockets would pass the usual limit of 1024 descriptors. */
#define MANY_PLANES 8
#define WARN_INTERVAL MROCE_S
#define WARN_BURST 10
#define UDP_HEADER 8
/* The mCRC warms the cache for the kernel's copy, so a batch is sent while it is small. */
#define BATCH_BYTES (48 * 1024)
/* An ACK costs the two hosts a third of what a full GSO send does. */
#define EXTRA_SENDS 3

uint64_t mroce_clock(void)
{
	/* Even, as an odd timestamp has a meaning: see MROCE_PATIENT_STAMP. */
	return mroce_monotonic() & ~1ULL;
}

void mroce_device_warn(struct mroce_device *device, const char *format, ...)
{
	char text[384];
	va_list args;

	if (!mroce_limiter_take(&device->warn_limiter, WARN_INTERVAL, WARN_BURST, device->now))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	mroce_warn("device %s: %s", device->name, text);
}

uint64_t mroce_device_random(struct mroce_device *device)
{
	if (!device->random_left) {
		/* Where a sandbox denies the call, the clock is all that there is. */
		if (getrandom(device->random, sizeof(device->random), 0) !=
		    sizeof(device->random)) {
			uint64_t state = device->random[0] ^ mroce_clock() ^ (uintptr_t)device;

			for (size_t i = 0; i < MROCE_COUNT(device->random); i++)
				device->random[i] = mroce_random(&state);
		}
		device->random_left = MROCE_COUNT(device->random);
	}
	return device->random[--device->random_left];
}

uint32_t mroce_device_mtu(const struct mroce_netif *ports, unsigned int count, uint64_t limit)
{
	uint32_t mtu = limit ? (uint32_t)limit : MROCE_MTU_MAX;

	for (unsigned int i = 0; i < count; i++) {
		uint32_t headers = (mroce_ip_is_v4(ports[i].port.ip) ? 20 : 40) + UDP_HEADER +
				   MROCE_DATA_HEADER_MAX + MROCE_MCRC_SIZE;

		while (mtu && mtu + headers > ports[i].port.link_mtu)
			mtu /= 2;
	}
	return mtu >= MROCE_MTU_MIN ? mtu : 0;
}

static void log_path_event(void *context, struct mroce_qp *qp, enum mroce_path_event event,
			   unsigned int port)
{
	static const char *const texts[] = {
		[MROCE_PATH_LOST] = "path lost: it drops data and echoes",
		[MROCE_PATH_BACK] = "path back: it carries echoes again",
		[MROCE_PLANE_LOST] = "plane lost: it drops data and echoes",
		[MROCE_PLANE_BACK] = "plane back: it carries echoes again"};
	struct mroce_device *device = context;
	char peer[MROCE_ADDR_TEXT_SIZE];

	mroce_device_warn(device, "peer %s by %s: %s",
			  mroce_name_text(mroce_conn_peer(mroce_conn_of(qp)), peer),
			  device->ports[port].port.name, texts[event]);
}

void mroce_device_link_changed(void *context, uint32_t ifindex, bool running)
{
	struct mroce_device *device = context;

	for (unsigned int i = 0; i < device->port_count; i++) {
		struct mroce_netif *port = &device->ports[i];

		if (port->port.ifindex != ifindex || port->running == running)
			continue;
		port->running = running;
		mroce_engine_set_link(device->engine, i, running, device->now);
		mroce_device_warn(device, "link %s is %s", port->port.name,
				  running ? "up" : "down");
	}
}

/* Read once the link monitor listens, so that no change falls between the two. */
static int read_links(struct mroce_device *device)
{
	struct mroce_netif *list;
	int count = device->port_count > 1 ? mroce_netif_list(&list) : 0;

	for (unsigned int i = 0; i < device->port_count; i++)
		device->ports[i].running = true;
	if (count <= 0)
		return count;
	for (int i = 0; i < count; i++)
		mroce_device_link_changed(device, list[i].port.ifindex, list[i].running);
	free(list);
	return 0;
}

static bool caps_usable(const struct metaroce_datapath_caps *caps)
{
	return caps->entropy_count && caps->burst_packets && caps->burst_bytes >= 9000 &&
	       caps->burst_iovs >= 16;
}

static int open_datapath(struct mroce_device *device, bool passive)
{
	struct metaroce_port ports[METAROCE_MAX_PORTS];
	struct metaroce_datapath_attr attr = {.ports = ports,
					      .port_count = device->port_count,
					      .entropy_count = device->settings.source_ports,
					      .log = mroce_log_text};
	const struct metaroce_datapath_ops *ops;
	/* A request's few packets need no speed, and must leave the interface to the domain. */
	int error = mroce_datapath_select(passive && !strcasecmp(device->settings.datapath, "xdp")
						  ? "udp"
						  : device->settings.datapath,
					  &ops, &device->datapath_library);

	if (error)
		return error;
	for (unsigned int i = 0; i < device->port_count; i++)
		ports[i] = device->ports[i].port;
	if (!attr.entropy_count)
		attr.entropy_count =
			passive ? 8 : SOURCE_PORTS >> (device->port_count > MANY_PLANES);
	error = ops->open(&attr, &device->caps, &device->datapath);
	if (error)
		return error;
	device->ops = ops;
	device->caps.description[sizeof(device->caps.description) - 1] = '\0';
	if (!caps_usable(&device->caps)) {
		mroce_warn("FI_METAROCE_DATAPATH: %s reports limits below those required",
			   ops->name);
		return -EINVAL;
	}
	mroce_batch_init(&device->batch,
			 &(struct mroce_batch_limits){.burst_packets = device->caps.burst_packets,
						      .burst_bytes = device->caps.burst_bytes,
						      .burst_iovs = device->caps.burst_iovs,
						      .bytes = BATCH_BYTES});
	return 0;
}

static int open_engine(struct mroce_device *device)
{
	struct mroce_engine_attr attr = {
		.settings = device->settings.qp,
		.cc = mroce_cc_load("FI_METAROCE_CC", device->settings.cc, &device->cc_library),
		.seed = mroce_device_random(device),
		.port_count = device->port_count,
		.entropy_count = device->caps.entropy_count,
		.burst_packets = device->caps.burst_packets,
		.burst_bytes = device->caps.burst_bytes,
		.extra_sends = EXTRA_SENDS,
		.context = device,
		.control = mroce_handshake_input,
		.stranded = mroce_drain_log_stranded,
		.path_event = log_path_event};

	if (!attr.cc)
		return -EINVAL;
	for (unsigned int i = 0; i < device->port_count; i++) {
		uint32_t mbps = device->ports[i].mbps ? device->ports[i].mbps : VIRTUAL_LINK_MBPS;

		attr.port_mbps[i] = device->settings.link_rate ? device->settings.link_rate : mbps;
	}
	mroce_info("device %s: %u plane(s), MTU %u, congestion control %s", device->name,
		   device->port_count, device->mtu, attr.cc->name);
	mroce_info("device %s: datapath %s (%s), %u source ports", device->name, device->ops->name,
		   device->caps.description, device->caps.entropy_count);
	return mroce_engine_open(&attr, &device->engine);
}

static int choose_mtu(struct mroce_device *device)
{
	uint64_t asked = device->settings.qp.mtu;
	uint32_t most = mroce_device_mtu(device->ports, device->port_count, 0);

	device->mtu = asked ? (uint32_t)asked : most;
	if (!most)
		mroce_warn("device %s: the link's MTU is too small for 1024 bytes of payload",
			   device->name);
	else if (asked > most)
		mroce_warn("FI_METAROCE_MTU is %" PRIu64 ", but the link of %s carries at most %u",
			   asked, device->name, most);
	return most && asked <= most ? 0 : -EINVAL;
}

static int construct(struct mroce_device *device, bool passive)
{
	int error = choose_mtu(device);

	error = error ? error : open_datapath(device, passive);
	error = error ? error : open_engine(device);
	error = error ? error : mroce_thread_open(device);
	error = error ? error : read_links(device);
	error = error ? error : mroce_fork_register(device);
	if (error)
		return error;
	if (!passive)
		mroce_monitor_open(device);
	return mroce_thread_start(device);
}

static void destruct(struct mroce_device *device)
{
	mroce_fork_unregister(device);
	mroce_monitor_close(device);
	mroce_thread_close(device);
	if (device->engine)
		mroce_engine_close(device->engine);
	if (device->ops)
		device->ops->close(device->datapath);
	mroce_plugin_close(device->datapath_library);
	mroce_plugin_close(device->cc_library);
	mroce_timers_destroy(&device->conn_timers);
	/* A child's copy may count waiters that it does not have. */
	if (!device->forked)
		pthread_cond_destroy(&device->progressed);
	pthread_mutex_destroy(&device->lock);
	free(device);
}

int mroce_device_open(const struct mroce_device_attr *attr, struct mroce_device **opened)
{
	struct mroce_device *device;
	pthread_condattr_t monotonic;
	int error;

	if (!attr->port_count || attr->port_count > METAROCE_MAX_PORTS)
		return -EINVAL;
	device = calloc(1, sizeof(*device));
	if (!device)
		return -ENOMEM;
	snprintf(device->name, sizeof(device->name), "%s", attr->name);
	device->settings = *attr->settings;
	device->port_count = attr->port_count;
	memcpy(device->ports, attr->ports, attr->port_count * sizeof(*attr->ports));
	device->now = mroce_clock();
	mroce_list_init(&device->services);
	mroce_list_init(&device->link);
	pthread_mutex_init(&device->lock, NULL);
	pthread_condattr_init(&monotonic);
	pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
	pthread_cond_init(&device->progressed, &monotonic);
	pthread_condattr_destroy(&monotonic);
	error = construct(device, attr->passive);
	if (error)
		destruct(device);
	else
		*opened = device;
	return error;
}

void mroce_device_close(struct mroce_device *device)
{
	const struct mroce_counters *counters = mroce_engine_counters(device->engine);

	mroce_thread_stop(device);
	mroce_progress_flush(device, MROCE_OUTPUT_ALL);
	mroce_info("device %s closed: sent %" PRIu64 " packets (%" PRIu64
		   " bytes), received %" PRIu64 " packets (%" PRIu64
		   " bytes), retransmitted %" PRIu64,
		   device->name, counters->tx_packets, counters->tx_bytes, counters->rx_packets,
		   counters->rx_bytes, counters->retransmits);
	destruct(device);
}

struct mroce_engine *mroce_device_engine(struct mroce_device *device)
{
	return device->engine;
}

const struct mroce_settings *mroce_device_settings(const struct mroce_device *device)
{
	return &device->settings;
}

uint64_t mroce_device_now(const struct mroce_device *device)
{
	return device->now;
}
