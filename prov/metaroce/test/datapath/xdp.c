/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the xdp datapath does beyond the contract. */
#include <errno.h>
#include <linux/capability.h>
#include <net/if.h>
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "test/datapath/rig.h"
#include "util/log.h"

TestSuite(xdp, .fini = rig_close, .timeout = 120);

/* All but a few datagrams, in both directions, must pass the kernel's UDP by. */
static void expect_bypass(void)
{
	uint64_t before = host_udp_packets(&rig.near);

	for (uint16_t i = 0; i < 200; i++) {
		struct metaroce_burst in = burst_to(&rig.near, 0, 8244);

		host_pass(&rig.near, &rig.far, 0, 8244);
		in.entropy = i;
		host_send(&rig.far, in, i);
		host_expect(&rig.near, in, i);
	}
	EXPECT(host_udp_packets(&rig.near) - before < 30);
	EXPECT(host_udp_packets(&rig.far) >= 400);
}

/* far is reached at an address of its loopback, through a gateway. */
static void routed(int ip_version, const char *gateway)
{
	const char *behind = ip_version == 4 ? "10.9.0.9" : "fd00:9::9";

	rig_cable("xdp", ip_version, 1, RIG_MTU);
	host_run(&rig.far,
		 "ip address add %s dev lo; ip address add fe80::2/64 dev eth0 nodad;"
		 "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore;"
		 "echo 2 >/proc/sys/net/ipv4/conf/all/arp_announce",
		 behind);
	host_run(&rig.near,
		 "ip address add fe80::1/64 dev eth0 nodad; ip route add %s via %s dev eth0",
		 behind, gateway);
	rig_parse_ip(rig.far.ports[0].ip, behind);
	rig_open();
	rig_resolve();
	expect_bypass();
}

Test(xdp, traffic_bypasses_the_kernel_on_every_queue)
{
	rig_start("xdp", 4, 1);
	EXPECT_TEXT(rig.near.caps.description, "AF_XDP, queues with zero copy 0, in copy mode 2");
	expect_bypass();
}

Test(xdp, an_ipv4_gateway_is_followed)
{
	routed(4, "10.0.0.2");
}

Test(xdp, an_ipv6_gateway_is_followed)
{
	routed(6, "fe80::2");
}

Test(xdp, an_ipv6_gateway_is_followed_for_ipv4)
{
	routed(4, "inet6 fe80::2");
}

Test(xdp, a_neighbour_that_changes_its_address_is_found_again)
{
	struct metaroce_burst burst;

	rig_start("xdp", 4, 1);
	burst = burst_to(&rig.far, 0, 10);
	host_pass(&rig.near, &rig.far, 0, 10);
	host_run(&rig.far, "ip link set eth0 address 02:00:00:00:00:99");
	host_run(&rig.near, "ip neighbour flush all");
	for (int i = 0; i < 500 && !host_readable(&rig.far, 20); i++)
		host_send(&rig.near, burst, 0);
	EXPECT(host_readable(&rig.far, 0));
}

Test(xdp, a_second_user_of_the_interface_is_refused)
{
	struct host rival;

	rig_start("xdp", 4, 1);
	rival = rig.near;
	EXPECT_EQ(host_open(&rival), -EBUSY);
	EXPECT(strstr(rig_log, "holds eth0"));
	expect_bypass();
}

Test(xdp, a_crash_leaves_nothing_attached)
{
	int status;
	pid_t child;

	rig_cable("xdp", 4, 1, RIG_MTU);
	child = fork();
	if (!child) {
		if (!host_open(&rig.near))
			raise(SIGKILL);
		_exit(1);
	}
	EXPECT_EQ(waitpid(child, &status, 0), child);
	EXPECT(WIFSIGNALED(status));
	host_run(&rig.near, "test -z \"$(ip link show eth0 | grep xdp)\"");
	rig_open();
	host_run(&rig.near, "ip link show eth0 | grep -q xdp");
	rig_resolve();
}

Test(xdp, loopback_is_refused)
{
	rig_cable("xdp", 4, 1, RIG_MTU);
	rig.near.ports[0] = (struct metaroce_port){"lo", if_nametoindex("lo"), 65536, {0}};
	rig_parse_ip(rig.near.ports[0].ip, "127.0.0.1");
	EXPECT_EQ(host_open(&rig.near), -EOPNOTSUPP);
	EXPECT(strstr(rig_log, "lo is no Ethernet interface"));
}

Test(xdp, a_driver_without_xdp_is_refused)
{
	rig_cable("xdp", 4, 1, RIG_MTU);
	host_run(&rig.near, "ip link add br0 up type bridge");
	strcpy(rig.near.ports[0].name, "br0");
	rig.near.ports[0].ifindex = if_nametoindex("br0");
	EXPECT_EQ(host_open(&rig.near), -EOPNOTSUPP);
	EXPECT(strstr(rig_log, "br0 does not run XDP"));
}

Test(xdp, a_user_without_privileges_is_told_which_it_needs)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[2] = {0};
	struct metaroce_datapath_attr attr = {rig.near.ports, 1, 1, mroce_log_text};

	rig_cable("xdp", 4, 1, RIG_MTU);
	EXPECT_EQ(syscall(SYS_capset, &header, none), 0);
	EXPECT_EQ(rig.near.ops->open(&attr, &rig.near.caps, &rig.near.datapath), -EPERM);
	EXPECT(strstr(rig_log, "CAP_BPF"));
}
