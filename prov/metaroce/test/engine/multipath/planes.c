/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/multipath/planes.h"

#include "util/addr.h"

struct mroce_ports ports;
struct mroce_qp_peer peer;
struct mroce_paths paths;
struct asked asked;

static bool flow_restarts(struct mroce_qp *owner, uint32_t id)
{
	(void)owner;
	return mroce_paths_flow(&paths, id);
}

static void echo(struct mroce_qp *owner, const struct mroce_route *route, uint32_t length)
{
	(void)owner, (void)route;
	EXPECT(asked.echoes < MROCE_COUNT(asked.echo_lengths));
	asked.echo_lengths[asked.echoes++] = length;
}

static void report(struct mroce_qp *owner, const struct mroce_path_report *news)
{
	(void)owner;
	asked.reports++;
	asked.report = *news;
}

static uint32_t route_mtu(struct mroce_qp *owner, unsigned int port)
{
	(void)owner, (void)port;
	return 9000;
}

void planes_init(void)
{
	static const struct mroce_paths_ops ops = {flow_restarts, echo, report, route_mtu};
	static uint64_t random = 1;

	fixture_init();
	ports = (struct mroce_ports){
		.count = 2, .entropy_count = 256, .debounce = settings.port_debounce};
	mroce_ports_start(&ports);
	peer = (struct mroce_qp_peer){.mtu = MTU,
				      .ports = 0x3,
				      .features = MROCE_FEATURES_OFFERED | MROCE_FEATURES_IMPLIED};
	for (uint8_t port = 0; port < 2; port++) {
		mroce_ip_from_v4(peer.wiring[port].ip, (uint8_t[]){192, 0, 2, port + 1});
		peer.wiring[port].remote_port = port;
	}
	paths = (struct mroce_paths){.ops = &ops,
				     .ports = &ports,
				     .peer = &peer,
				     .settings = &settings,
				     .counters = &counters,
				     .random = &random};
	mroce_paths_start(&paths, 0);
}

void planes_fini(void)
{
	mroce_paths_destroy(&paths);
}
