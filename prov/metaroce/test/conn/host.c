/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/conn/host.h"

#include <stdlib.h>
#include <string.h>

#include "test/conn/network.h"

#define SOURCE_PORTS 64
#define LINK_MBPS 100000
#define ALL_PLANES 0xffff
/* In one step, so that a long transfer takes several. */
#define BATCHES 16

static void send_output(struct host *host, unsigned int kinds)
{
	struct mroce_engine *engine = host->manager.engine;

	for (int i = 0; i < BATCHES && mroce_engine_pending(engine) & kinds; i++) {
		mroce_batch_reset(&host->batch);
		mroce_engine_output(engine, &host->batch, kinds, ALL_PLANES, network.now);
		network_datapath.send(host->datapath, host->batch.bursts, host->batch.burst_count);
	}
}

static int listen_on(void *context, uint16_t udp_port)
{
	return network_datapath.listen(((struct host *)context)->datapath, udp_port);
}

static void stop_listening(void *context, uint16_t udp_port)
{
	send_output(context, MROCE_OUTPUT_CONTROL);
	network_datapath.unlisten(((struct host *)context)->datapath, udp_port);
}

static uint64_t draw(void *context)
{
	(void)context;
	return mroce_random(&network.random);
}

static uint32_t route_mtu(void *context, unsigned int plane, const uint8_t ip[16])
{
	(void)context, (void)plane, (void)ip;
	return network.route_mtu;
}

static bool is_local(const uint8_t ip[16])
{
	(void)ip;
	return network.one_machine;
}

static uint16_t source_port(void *context, unsigned int plane, uint16_t entropy)
{
	(void)context, (void)plane;
	return entropy;
}

static void open_datapath(struct host *host, struct metaroce_datapath_caps *caps)
{
	struct metaroce_port ports[METAROCE_MAX_PORTS] = {0};
	struct metaroce_datapath_attr attr = {
		.ports = ports, .port_count = host->planes.count, .entropy_count = SOURCE_PORTS};

	for (unsigned int i = 0; i < host->planes.count; i++)
		memcpy(ports[i].ip, host->planes.addrs.ips[i], sizeof(ports[i].ip));
	if (network_datapath.open(&attr, caps, &host->datapath))
		abort();
	mroce_batch_init(&host->batch,
			 &(struct mroce_batch_limits){.burst_packets = caps->burst_packets,
						      .burst_bytes = caps->burst_bytes,
						      .burst_iovs = caps->burst_iovs,
						      .bytes = 48 * 1024});
}

static void open_manager(struct host *host, const struct metaroce_datapath_caps *caps)
{
	struct mroce_host provided = {.settings = &host->settings,
				      .planes = &host->planes,
				      .log = &host->log,
				      .context = host,
				      .listen = listen_on,
				      .unlisten = stop_listening,
				      .random = draw,
				      .route_mtu = route_mtu,
				      .is_local = is_local,
				      .source_port = source_port};
	struct mroce_engine_attr attr = {.settings = host->settings.qp,
					 .seed = draw(host),
					 .port_count = host->planes.count,
					 .entropy_count = caps->entropy_count,
					 .burst_packets = caps->burst_packets,
					 .burst_bytes = caps->burst_bytes,
					 .extra_sends = 3};

	for (unsigned int i = 0; i < host->planes.count; i++)
		attr.port_mbps[i] = LINK_MBPS;
	host->manager.now = network.now;
	if (mroce_manager_open(&host->manager, &provided, attr))
		abort();
}

struct host *host_open(const struct mroce_settings *settings, const struct mroce_plane_addrs *addrs,
		       unsigned int planes)
{
	struct host *host = calloc(1, sizeof(*host));
	struct metaroce_datapath_caps caps;

	if (!host)
		abort();
	host->settings = *settings;
	host->log = (struct mroce_log_source){.name = "test"};
	host->planes = (struct mroce_planes){
		.count = planes, .addrs = *addrs, .running = addrs->planes, .mtu = MROCE_MTU_MAX};
	open_datapath(host, &caps);
	open_manager(host, &caps);
	for (unsigned int i = 0; i < planes; i++) {
		host->planes.names[i] = "lo";
		host->planes.prefix_bits[i] = 120;
		mroce_engine_set_link(host->manager.engine, i, addrs->planes >> i & 1, network.now);
	}
	return host;
}

void host_close(struct host *host)
{
	mroce_manager_close(&host->manager);
	network_datapath.close(host->datapath);
	free(host);
}

static void check(struct host *host)
{
	/* A check visits every QP, and a flood opens thousands. */
	if (host->steps++ % (1 + host->manager.timers.count / 16))
		return;
#ifndef NDEBUG
	mroce_manager_check(&host->manager);
	mroce_engine_check(host->manager.engine);
#endif
}

void host_step(struct host *host)
{
	struct mroce_manager *manager = &host->manager;
	struct metaroce_arrival arrival;
	struct metaroce_bounce bounce;
	bool busy = mroce_engine_pending(manager->engine) ||
		    mroce_manager_deadline(manager) <= network.now;

	manager->now = network.now;
	while (network_datapath.receive(host->datapath, &arrival, 1)) {
		busy = true;
		mroce_engine_input(manager->engine, &arrival, network.now);
		mroce_engine_dispatch(manager->engine);
		if (mroce_engine_pending(manager->engine) & MROCE_OUTPUT_CONTROL)
			send_output(host, MROCE_OUTPUT_CONTROL);
	}
	if (network_datapath.bounces(host->datapath, &bounce, 1))
		mroce_manager_icmp_error(manager, &bounce);
	mroce_manager_expire(manager);
	mroce_engine_dispatch(manager->engine);
	send_output(host, MROCE_OUTPUT_ALL);
	if (busy)
		check(host);
}

void host_set_plane(struct host *host, unsigned int plane, const uint8_t ip[16])
{
	network_set_address(host->datapath, plane, ip);
	host->planes.former = host->planes.addrs;
	memcpy(host->planes.addrs.ips[plane], ip, 16);
	host->planes.addrs.planes |= 1U << plane;
	host->planes.running |= 1U << plane;
	mroce_engine_set_link(host->manager.engine, plane, true, network.now);
	mroce_announce_all(&host->manager);
	mroce_engine_routes_changed(host->manager.engine);
}
