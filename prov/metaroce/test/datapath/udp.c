/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the udp datapath does beyond the contract. */
#include "datapath/udp.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "datapath/iftable.h"
#include "test/datapath/rig.h"
#include "util/addr.h"

TestSuite(udp, .fini = rig_close, .timeout = 120);

static struct mroce_udp_port *first_port(void)
{
	return ((struct mroce_udp *)rig.near.datapath)->ports;
}

Test(udp, source_ports_are_consecutive_and_dynamic)
{
	rig_start("udp", 4, 1);
	EXPECT_EQ(rig.near.caps.entropy_count, RIG_ENTROPY);
	EXPECT(first_port()->senders[0].udp_port >= 49152);
	for (int i = 0; i < RIG_ENTROPY; i++)
		EXPECT_EQ(first_port()->senders[i].udp_port, first_port()->senders[0].udp_port + i);
}

/* See MROCE_UDP_SLOT_SIZE. */
Test(udp, no_slot_starts_just_after_a_page_does)
{
	const struct mroce_udp_queue *queue;

	rig_start("udp", 4, 1);
	queue = first_port()->udp->queues[0];
	for (size_t i = 0; i < MROCE_UDP_SLOTS; i++) {
		size_t offset = (uintptr_t)queue->slots[i].iov.iov_base % MROCE_UDP_PAGE;

		EXPECT(!offset || offset > MROCE_UDP_PAGE / 2);
	}
}

Test(udp, running_out_of_descriptors_is_an_error_that_leaks_none)
{
	struct rlimit before;
	int lowest;
	int error = -EMFILE;

	rig_cable("udp", 4, 2, RIG_MTU);
	getrlimit(RLIMIT_NOFILE, &before);
	lowest = dup(0);
	close(lowest);
	for (rlim_t room = (rlim_t)lowest; error; room++) {
		EXPECT_EQ(error, -EMFILE);
		EXPECT_EQ(dup(0), lowest);
		close(lowest);
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){room, before.rlim_max});
		error = host_open(&rig.near);
		if (!error)
			error = host_listen(&rig.near, RIG_PORT);
		host_close(&rig.near);
		setrlimit(RLIMIT_NOFILE, &before);
	}
	EXPECT(strstr(rig_log, "see ulimit -n"));
}

Test(udp, a_refused_gso_send_goes_as_single_datagrams)
{
	struct metaroce_burst burst;
	int on = 1;

	rig_start("udp", 4, 1);
	/* The kernel refuses GSO without checksums. */
	setsockopt(first_port()->senders[0].fd, SOL_SOCKET, SO_NO_CHECK, &on, sizeof(on));
	burst = burst_to(&rig.far, 0, 1000);
	burst.packet_count = 10;
	burst.length = 9500;
	burst.iov_count = 7;
	burst.tclass = 0x62;
	for (uint32_t i = 0; i < 2; i++) {
		EXPECT_EQ(host_send(&rig.near, burst, i), 0);
		host_expect(&rig.far, burst, i);
	}
	EXPECT(strstr(rig_log, "10.0.0.2 refuses GSO"));
}

Test(udp, a_stray_datagram_at_a_source_port_is_cleared)
{
	struct metaroce_burst stray;
	struct metaroce_bounce bounce;

	rig_start("udp", 4, 1);
	stray = burst_to(&rig.near, 0, 100);
	stray.dst.udp_port = first_port()->senders[3].udp_port;
	host_send(&rig.far, stray, 0);
	EXPECT(host_readable(&rig.near, 10000));
	EXPECT_EQ(rig.near.ops->bounces(rig.near.datapath, &bounce, 1), 0);
	EXPECT(!host_readable(&rig.near, 0));
}

/* far routes to a third network through a narrow link. */
static void narrow_path(int ip_version)
{
	struct metaroce_bounce bounce;
	struct metaroce_burst burst;

	rig_start("udp", ip_version, 1);
	host_run(
		&rig.far,
		"ip link add in mtu 1500 type veth peer out; ip link set in up; ip link set out up;"
		"ip route add %s dev in; echo 1 >/proc/sys/net/ipv%d/conf/all/forwarding",
		rig_pick("10.9.0.0/24", "fd00:9::/64"), ip_version);
	host_run(&rig.near, "ip route add %s",
		 rig_pick("10.9.0.0/24 via 10.0.0.2", "fd00:9::/64 via fd00::2"));
	burst = burst_to(&rig.far, 0, 4000);
	rig_parse_ip(burst.dst.ip, rig_pick("10.9.0.9", "fd00:9::9"));
	EXPECT_EQ(host_send(&rig.near, burst, 0), 0);
	EXPECT(host_readable(&rig.near, 10000));
	EXPECT_EQ(rig.near.ops->bounces(rig.near.datapath, &bounce, 1), 1);
	EXPECT_EQ(bounce.error, EMSGSIZE);
	EXPECT_EQ(bounce.path_mtu, 1500);
	/* Another path may be wider. */
	burst.entropy++;
	EXPECT_EQ(host_send(&rig.near, burst, 0), 0);
}

Test(udp, a_narrow_path_is_reported_ipv4)
{
	narrow_path(4);
}

Test(udp, a_narrow_path_is_reported_ipv6)
{
	narrow_path(6);
}

/* The second plane moves into the first one's subnet, where the routing table likes it less. */
static void shared_subnet(int ip_version)
{
	uint64_t first;
	uint64_t second;

	rig_cable("udp", ip_version, 2, RIG_MTU);
	for (struct host *host = &rig.near; host; host = host == &rig.near ? &rig.far : NULL) {
		char ip[MROCE_ADDR_TEXT_SIZE];
		struct metaroce_addr addr = {0};

		memcpy(host->ports[1].ip, host->ports[0].ip, 16);
		host->ports[1].ip[15] += 2;
		memcpy(addr.ip, host->ports[1].ip, 16);
		host_run(host,
			 "echo 0 | tee /proc/sys/net/ipv4/conf/*/rp_filter >/dev/null;"
			 "ip address flush eth1; ip address add %s%s dev eth1 metric 2000",
			 mroce_addr_text(&addr, ip), rig_pick("/24", "/64 nodad"));
	}
	rig_open();
	rig_resolve();
	first = host_link_packets(&rig.near, "eth0");
	second = host_link_packets(&rig.near, "eth1");
	for (int i = 0; i < 100; i++)
		host_pass(&rig.near, &rig.far, 1, 100);
	EXPECT(host_link_packets(&rig.near, "eth0") - first < 50);
	EXPECT(host_link_packets(&rig.near, "eth1") - second >= 100);
	host_pass(&rig.near, &rig.near, 1, 100);
}

Test(udp, planes_in_one_subnet_use_their_own_links_ipv4)
{
	shared_subnet(4);
}

Test(udp, planes_in_one_subnet_use_their_own_links_ipv6)
{
	shared_subnet(6);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names. */
__typeof__(mroce_iftable_construct) __real_mroce_iftable_construct, __wrap_mroce_iftable_construct;

/* Not every kernel has VRFs, so a bridge named red stands in for one. */
int __wrap_mroce_iftable_construct(struct mroce_iftable *table, const char *name)
{
	int error = __real_mroce_iftable_construct(table, name);

	for (struct mroce_iflink *link = table->links;
	     link != NULL && link < table->links + table->link_count; link++) {
		if (!strcmp(link->name, "red"))
			snprintf(link->kind, sizeof(link->kind), "vrf");
	}
	return error;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void expect_bound_to(int fd, const char *device)
{
	char name[16] = "";
	socklen_t length = sizeof(name);

	EXPECT_EQ(getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, name, &length), 0);
	EXPECT_TEXT(name, device);
}

Test(udp, sockets_follow_their_interface_into_a_vrf_and_not_into_a_bridge)
{
	rig_cable("udp", 4, 1, RIG_MTU);
	host_run(&rig.near, "ip link add red type bridge; ip link add br0 type bridge;"
			    "ip link set eth0 master br0");
	rig_open();
	expect_bound_to(first_port()->udp->direct->fd, "");
	host_run(&rig.near, "ip link set eth0 master red");
	EXPECT_EQ(mroce_udp_extras.set_port(rig.near.datapath, 0, rig.near.ports), 0);
	expect_bound_to(first_port()->udp->direct->fd, "red");
	expect_bound_to(first_port()->senders[0].fd, "eth0");
	expect_bound_to(first_port()->senders[RIG_ENTROPY].fd, "red");
}
