/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Planes that follow their interfaces, the events that tell when, and a route's MTU. */
#include <sys/socket.h>

#include "datapath/netif_follow.h"
#include "datapath/route.h"
#include "device/nic_list.h"
#include "test/datapath/rig.h"

#define BOTH (MROCE_NETIF_PLANES | MROCE_NETIF_ROUTES)

TestSuite(follow, .timeout = 120);

static struct mroce_nic nic;
static int watch;

static void start(int ip_version, const char *planes)
{
	struct mroce_nic_filter filter = {.ip_version = (unsigned int)ip_version};
	struct mroce_settings settings;

	rig_cable("udp", ip_version, 2, RIG_MTU);
	mroce_settings_init(&settings);
	watch = mroce_netif_watch_open();
	EXPECT(watch >= 0);
	EXPECT_EQ(mroce_nic_find(&settings, planes, &filter, &nic), 0);
}

static unsigned int events(void)
{
	return mroce_netif_watch_read(watch, nic.ports, nic.port_count);
}

/* Runs commands, and returns their events. cable NAME makes a veth pair. */
static unsigned int run(const char *commands)
{
	events();
	host_run(&rig.near,
		 "cable() { ip link add $1 up type veth peer name _$1; ip link set _$1 up; }; %s",
		 commands);
	return events();
}

static void change(const char *commands)
{
	EXPECT(run(commands) & MROCE_NETIF_PLANES);
	EXPECT_EQ(mroce_netif_follow(nic.ports, nic.port_count), 0);
}

static void expect_plane(unsigned int index, const char *name, const char *address, bool running)
{
	const struct mroce_netif *plane = &nic.ports[index];
	struct metaroce_addr addr = {0};
	char text[MROCE_ADDR_TEXT_SIZE];

	memcpy(addr.ip, plane->port.ip, sizeof(addr.ip));
	EXPECT_TEXT(plane->port.name, name);
	EXPECT_TEXT(mroce_addr_text(&addr, text), address);
	EXPECT_EQ(plane->running, running);
}

Test(follow, a_plane_returns_with_its_interface_and_prefers_its_old_address)
{
	start(4, "eth*");
	change("ip link delete eth1; cable eth7; ip address add 10.7.0.1/24 dev eth7");
	expect_plane(0, "eth0", "10.0.0.1", true);
	expect_plane(1, "eth1", "10.1.0.1", false);
	EXPECT(!nic.ports[1].port.ifindex && !nic.ports[1].port.link_mtu);
	change("cable eth1");
	expect_plane(1, "eth1", "10.1.0.1", false);
	EXPECT_EQ(nic.ports[1].port.link_mtu, 1500);
	change("ip address add 10.8.0.1/24 dev eth1; ip address add 10.1.0.1/24 dev eth1");
	expect_plane(1, "eth1", "10.1.0.1", true);
	change("ip address delete 10.1.0.1/24 dev eth1");
	expect_plane(1, "eth1", "10.8.0.1", true);
	change("ip link set _eth1 down; ip link set eth1 mtu 1400");
	expect_plane(1, "eth1", "10.8.0.1", false);
}

Test(follow, a_missing_plane_takes_what_its_item_matches_and_no_other_has)
{
	start(4, "eth0,ib*,10.0.0.0/15,10.6.0.0/16,eth0:1,^ib0");
	EXPECT_TEXT(nic.name, "eth0,ib*,eth1,10.6.0.0/16,eth0:1");
	expect_plane(1, "ib*", "0.0.0.0", false);
	change("cable ib0; ip address add 10.4.0.1/24 dev ib0; ip address add 10.6.0.1/24 dev "
	       "eth1");
	EXPECT(!mroce_netif_has_address(&nic.ports[1]) && !mroce_netif_has_address(&nic.ports[3]));
	change("cable ib1; ip address add 10.5.0.1/24 dev ib1");
	expect_plane(1, "ib1", "10.5.0.1", true);
	change("cable new; ip address add 10.6.1.1/24 dev new");
	expect_plane(3, "new", "10.6.1.1", true);
	change("ip address add 10.9.0.1/24 dev eth0 label eth0:1");
	expect_plane(4, "eth0", "10.9.0.1", true);
	change("cable moved; ip address flush dev eth1; ip address add 10.1.0.1/24 dev moved");
	expect_plane(2, "moved", "10.1.0.1", true);
}

Test(follow, a_tentative_address_is_not_running_yet)
{
	start(6, "eth0,eth1");
	change("ip link set eth1 down");
	expect_plane(1, "eth1", "fd00:1::1", false);
	change("cd /proc/sys/net/ipv6/conf/eth1; echo 1000 >dad_transmits; echo 1 >accept_dad;"
	       "ip link set eth1 up; ip address add fd00:1::1/64 dev eth1");
	expect_plane(1, "eth1", "fd00:1::1", false);
	change("ip address flush dev eth1; ip address add fd00:1::1/64 dev eth1 nodad");
	expect_plane(1, "eth1", "fd00:1::1", true);
}

Test(follow, only_events_that_concern_the_planes_are_reported)
{
	int size = 1;

	start(4, "eth0,eth1");
	/* The kernel reports a new link's carrier late, and IPv6's set-up later still. */
	run("echo 1 >/proc/sys/net/ipv6/conf/all/disable_ipv6; for i in eth0 eth1; do "
	    "until ip link show $i | grep -q 'state UP'; do sleep 0.02; done; done");
	EXPECT_EQ(run("cable pod; ip address add 10.244.0.1/32 dev pod; ip link set pod mtu 1400;"
		      "ip route add 10.244.0.2 dev pod; ip link delete pod"),
		  0);
	EXPECT_EQ(run("ip route add 10.9.0.0/16 via 10.0.0.2 mtu 1400"), MROCE_NETIF_ROUTES);
	EXPECT_EQ(run("ip link set eth1 alias changed"), MROCE_NETIF_PLANES);
	EXPECT_EQ(run("ip link set eth1 mtu 1400"), BOTH);
	setsockopt(watch, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	EXPECT_EQ(run("seq -f 'link set lo mtu %g' 2000 2020 | ip -batch -"), BOTH);
}

static uint32_t mtu_to(unsigned int plane, const char *ipv4, const char *ipv6)
{
	uint8_t ip[16];

	rig_parse_ip(ip, rig_pick(ipv4, ipv6));
	return mroce_netif_route_mtu(&nic.ports[plane], ip);
}

static void check_route_mtu(int ip_version)
{
	start(ip_version, "eth0,eth1");
	EXPECT_EQ(mtu_to(0, "10.0.0.2", "fd00::2"), RIG_MTU);
	EXPECT_EQ(mtu_to(0, "10.9.0.2", "fd09::2"), 0);
	run(rig_pick("ip route add default via 10.0.0.2 mtu 1500",
		     "ip route add default via fd00::2 mtu 1500"));
	EXPECT_EQ(mtu_to(0, "10.9.0.2", "fd09::2"), 1500);
	EXPECT_EQ(mtu_to(1, "10.9.0.2", "fd09::2"), 1500);
	run(rig_pick("ip route add default via 10.1.0.2 metric 2000 mtu 4200",
		     "ip route add default via fd00:1::2 metric 2000 mtu 4200"));
	EXPECT_EQ(mtu_to(0, "10.9.0.2", "fd09::2"), 1500);
	EXPECT_EQ(mtu_to(1, "10.9.0.2", "fd09::2"), 4200);
	run("ip link set eth1 mtu 2200");
	EXPECT_EQ(mtu_to(1, "10.9.0.2", "fd09::2"), 2200);
}

Test(follow, each_plane_has_the_mtu_of_its_own_route_ipv4)
{
	check_route_mtu(4);
}

Test(follow, each_plane_has_the_mtu_of_its_own_route_ipv6)
{
	check_route_mtu(6);
}
