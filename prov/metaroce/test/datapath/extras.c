/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The built-in datapaths follow their ports' changes, and count their own drops. */
#include <errno.h>
#include <poll.h>

#include "datapath/select.h"
#include "datapath/udp.h"
#include "test/datapath/rig.h"

#define CASE(suite, name, datapath, ip_version)                                                    \
	Test(suite, name, .timeout = 120, .fini = rig_close)                                       \
	{                                                                                          \
		name(datapath, ip_version);                                                        \
	}
#define EXTRAS(name)                                                                               \
	static void name(const char *datapath, int ip_version);                                    \
	CASE(udp_extras, name, "udp", 4)                                                           \
	CASE(udp_extras_ipv6, name, "udp", 6)                                                      \
	CASE(xdp_extras, name, "xdp", 4)                                                           \
	static void name(const char *datapath, int ip_version)

static struct host *const near = &rig.near;
static struct host *const far = &rig.far;

static int set_port(struct host *host, unsigned int index)
{
	host_enter(host);
	return mroce_datapath_extras(host->ops)->set_port(host->datapath, index,
							  &host->ports[index]);
}

static uint64_t drops(void)
{
	return mroce_datapath_extras(near->ops)->socket_drops(near->datapath);
}

static void forget_address(struct metaroce_port *port)
{
	rig_parse_ip(port->ip, rig_pick("0.0.0.0", "::"));
}

static void expect_no_sockets(uint8_t index)
{
	EXPECT_EQ(host_source_port(near, index, 0), 0);
	EXPECT_EQ(host_send(near, burst_to(far, index, 10), 0), 1);
}

static void expect_working(uint8_t index, uint16_t udp_port)
{
	struct metaroce_burst in = burst_to(near, index, 100);

	EXPECT_EQ(host_pass(near, far, index, 100).src.udp_port, host_source_port(near, index, 0));
	in.dst.udp_port = udp_port;
	host_send(far, in, 1);
	EXPECT_EQ(host_expect(near, in, 1).port, index);
}

EXTRAS(a_port_gains_and_loses_its_address)
{
	struct metaroce_port whole;
	uint16_t other;

	rig_cable(datapath, ip_version, 2, RIG_MTU);
	whole = near->ports[0];
	near->ports[0] = (struct metaroce_port){.name = "eth0"};
	forget_address(&near->ports[0]);
	rig_open();
	EXPECT_EQ(host_listen(near, RIG_PORT + 1), 0);
	expect_no_sockets(0);
	expect_working(1, RIG_PORT);
	other = host_source_port(near, 1, 0);

	near->ports[0] = whole;
	EXPECT_EQ(set_port(near, 0), 0);
	expect_working(0, RIG_PORT);
	expect_working(0, RIG_PORT + 1);

	forget_address(&near->ports[0]);
	EXPECT_EQ(set_port(near, 0), 0);
	expect_no_sockets(0);
	expect_working(1, RIG_PORT + 1);
	EXPECT_EQ(host_source_port(near, 1, 0), other);
}

EXTRAS(an_interface_that_is_made_again_returns)
{
	rig_start(datapath, ip_version, 2);
	host_run(near, "ip link delete eth1");
	near->ports[1].ifindex = 0;
	EXPECT_EQ(set_port(near, 1), 0);
	rig_cable_plane(1, RIG_MTU);
	EXPECT_EQ(set_port(far, 1), 0);
	EXPECT_EQ(set_port(near, 1), 0);
	expect_working(1, RIG_PORT);
	expect_working(0, RIG_PORT);
	if (near->ops != far->ops)
		host_run(near, "ip link show eth1 | grep -q xdp");
}

EXTRAS(the_watched_descriptor_follows_a_single_port_to_another_address)
{
	struct pollfd watched = {.events = POLLIN};

	rig_start(datapath, ip_version, 1);
	watched.fd = near->ops->watch(near->datapath);
	host_run(near, "ip address add %s dev eth0", rig_pick("10.0.0.9/24", "fd00::9/64 nodad"));
	near->ports[0].ip[15] = 9;
	EXPECT_EQ(set_port(near, 0), 0);
	host_send(far, burst_to(near, 0, 10), 0);
	EXPECT_EQ(poll(&watched, 1, 10000), 1);
	EXPECT_EQ(near->ops->watch(near->datapath), watched.fd);
	host_expect(near, burst_to(near, 0, 10), 0);
	expect_working(0, RIG_PORT);
}

EXTRAS(a_port_that_cannot_listen_has_no_sockets_until_it_can)
{
	struct host rival;

	rig_cable(datapath, ip_version, 2, RIG_MTU);
	rival = (struct host){
		.namespace = near->namespace, .ports = {near->ports[1]}, .ops = far->ops};
	forget_address(&near->ports[1]);
	rig_open();
	EXPECT_EQ(host_listen(near, RIG_PORT + 1), 0);
	rig.planes = 1;
	EXPECT_EQ(host_open(&rival), 0);
	EXPECT_EQ(host_listen(&rival, RIG_PORT + 1), 0);
	near->ports[1] = rival.ports[0];
	EXPECT_EQ(set_port(near, 1), -EADDRINUSE);
	expect_no_sockets(1);
	EXPECT_EQ(host_listen(&rival, RIG_PORT), 0);
	host_close(&rival);
	EXPECT_EQ(set_port(near, 1), 0);
	expect_working(1, RIG_PORT + 1);
}

EXTRAS(a_pinned_port_reaches_an_address_that_the_host_has_gained)
{
	const char *ip = ip_version == 4 ? "10.7.0.1" : "fd00:7::1";
	struct metaroce_burst across;

	rig_start(datapath, ip_version, 2);
	host_run(near, "ip address add %s%s dev eth1", ip, rig_pick("/24", "/64 nodad"));
	/* The kernel adds an IPv6 address's local route later, from a work queue. */
	host_run(near, "until ip route get %s | grep -q ^local; do sleep 0.01; done", ip);
	rig_parse_ip(near->ports[1].ip, ip);
	EXPECT_EQ(set_port(near, 1), 0);
	across = burst_to(near, 1, 100);
	across.port = 0;
	EXPECT_EQ(host_send(near, across, 0), 0);
	host_expect(near, across, 0);
}

EXTRAS(drops_are_counted_and_outlive_their_socket)
{
	uint64_t dropped;

	rig_start(datapath, ip_version, 1);
	EXPECT_EQ(drops(), 0);
	for (int i = 0; i < 100000 && !drops(); i++)
		host_send(far, burst_to(near, 0, 8000), 0);
	dropped = drops();
	EXPECT(dropped);
	forget_address(&near->ports[0]);
	EXPECT_EQ(set_port(near, 0), 0);
	near->ops->unlisten(near->datapath, RIG_PORT);
	/* A few may still have been on their way. */
	EXPECT_WITHIN(drops(), dropped, dropped + 1000);
}

/* A datagram that waits in a socket would go with it. */
Test(udp_extras, a_listener_stays_open_while_its_address_is_the_same, .fini = rig_close)
{
	rig_start("udp", 4, 2);
	host_send(far, burst_to(near, 1, 10), 0);
	EXPECT(host_readable(near, 10000));
	host_run(near, "ip link delete eth1");
	near->ports[1].ifindex = 0;
	EXPECT_EQ(set_port(near, 1), 0);
	rig_cable_plane(1, 1500);
	EXPECT_EQ(set_port(near, 1), 0);
	host_expect(near, burst_to(near, 1, 10), 0);
}

Test(udp_extras, a_plug_in_has_none)
{
	struct metaroce_datapath_ops copy = mroce_udp_datapath;

	EXPECT(!mroce_datapath_extras(&copy));
}
