/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which interfaces and addresses are offered: by default, and as the settings say. */
#include <fcntl.h>
#include <linux/if_tun.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "test/ofi/ask.h"

/* cable NAME [ADDRESS] makes a veth pair; up NAME [ADDRESS] raises any link. */
#define RUN(commands)                                                                              \
	host_run("up() { [ -z \"$2\" ] || ip address add $2 dev $1; ip link set dev $1 up; };"     \
		 "cable() { ip link add name $1 type veth peer name _$1; up _$1; up \"$@\"; };"    \
		 "%s",                                                                             \
		 commands)

static void start(void)
{
	RUN("true");
	unsetenv("FI_METAROCE_IFACE");
	new_hints(FI_EP_RDM, FI_MSG | FI_REMOTE_COMM);
}

/* A tap stands in for a NIC, since its speed can be set. It lasts as long as the case. */
static void add_tun(const char *name, short mode)
{
	struct ifreq request = {.ifr_flags = (short)(mode | IFF_NO_PI)};
	int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (fd < 0 || ioctl(fd, TUNSETIFF, &request))
		cr_skip_test("needs /dev/net/tun");
}

static const char *with(const char *variable, const char *value)
{
	const char *names;

	setenv(variable, value, 1);
	names = offered();
	unsetenv(variable);
	return names;
}

#define IFACE(value) with("FI_METAROCE_IFACE", value)
#define PLANES(value) with("FI_METAROCE_PLANES", value)

/* The address of an endpoint on the first entry's domain, opened by name alone. */
static const char *opened_address(void)
{
	static char text[64];
	size_t size = sizeof(text);
	struct fi_av_attr av = {0};
	struct fi_cq_attr cq = {0};

	free(info->src_addr);
	info->src_addr = NULL;
	info->src_addrlen = 0;
	OK(fi_fabric(info->fabric_attr, &alice.fabric, NULL));
	OK(fi_domain(alice.fabric, info, &alice.domain, NULL));
	OK(fi_av_open(alice.domain, &av, &alice.av, NULL));
	OK(fi_cq_open(alice.domain, &cq, &alice.cq, NULL));
	OK(node_open_endpoint(&alice, info));
	fi_av_straddr(alice.av, alice.name, text, &size);
	node_close(&alice);
	*strrchr(text, ':') = '\0';
	return strstr(text, "//") + 2;
}

CASE(interfaces, the_fastest_comes_first_and_the_default_route_breaks_a_tie)
{
	start();
	add_tun("eno1", IFF_TAP);
	add_tun("ens1", IFF_TAP);
	RUN("ethtool -s eno1 speed 1000 duplex full; ethtool -s ens1 speed 100000 duplex full;"
	    "up eno1 10.1.0.1/24; up ens1 10.2.0.1/24; ip route add default via 10.1.0.9;"
	    "cable v10 10.3.0.1/24; cable v9 10.4.0.1/24; cable w 10.5.0.1/24");
	EXPECT_TEXT(offered(), "ens1 v9 v10 w eno1");
	EXPECT_TEXT(IFACE("e*"), "ens1 eno1");
	RUN("ip route replace default nexthop via 10.5.0.9 nexthop via 10.3.0.9");
	EXPECT_TEXT(offered(), "ens1 v10 w v9 eno1");
}

CASE(interfaces, what_cannot_reach_other_hosts_waits_until_nothing_is_better)
{
	setenv("FI_LOG_LEVEL", "info", 1);
	start();
	add_tun("tun0", IFF_TUN);
	RUN("ip link add docker0 type bridge; cable veth1; ip link set veth1 master docker0;"
	    "up docker0 172.17.0.1/16; cable usb0 169.254.3.1/24; up tun0 10.8.0.1/24;"
	    "cable pod 10.244.0.1/32; cable eth0 10.0.0.1/24;"
	    "until ip link show docker0 | grep -q LOWER_UP; do sleep 0.02; done");
	expect_in(log_of(has_offer, true),
		  "docker0 is passed over for remote traffic: it is a bridge");
	EXPECT_TEXT(offered(), "eth0");
	hints->caps = FI_MSG;
	EXPECT_TEXT(offered(), "eth0 tun0 usb0 pod docker0 lo");
	EXPECT(!(info->next->caps & FI_REMOTE_COMM));
	hints->caps |= FI_REMOTE_COMM;
	EXPECT_TEXT(IFACE("eth0,docker0,lo"), "eth0 docker0");
	EXPECT_TEXT(ask("172.17.0.1", NULL, FI_SOURCE), "docker0");
	EXPECT_TEXT(ask("10.8.0.2", "1", 0), "tun0");
	EXPECT_TEXT(IFACE("^eth0"), "tun0");
	EXPECT_TEXT(IFACE("^eth0,^tun*"), "usb0");
	EXPECT_TEXT(IFACE("^eth0, tun0, 169.254.0.0/16, pod"), "docker0");
	EXPECT_TEXT(PLANES("^nothing"), "eth0");
	hints->fabric_attr->name = strdup("metaroce-ipv4");
	EXPECT_TEXT(offered(), "eth0");
	hints->domain_attr->name = strdup("docker0");
	EXPECT_TEXT(offered(), "docker0");
}

CASE(interfaces, a_bridge_is_as_good_as_what_it_leads_to)
{
	start();
	RUN("cable eth0 10.0.0.1/24; cable port; ip link add br0 type bridge; up br0 10.1.0.1/24;"
	    "ip link set port master br0; ip link add mac0 link br0 type macvlan; up mac0 "
	    "10.2.0.1/24;"
	    "until ip link show mac0 | grep -q LOWER_UP; do sleep 0.02; done");
	EXPECT_TEXT(offered(), "eth0");
	RUN("ip route add default via 10.1.0.9");
	EXPECT_TEXT(offered(), "br0 eth0");
}

CASE(interfaces, an_overlay_is_a_tunnel_even_under_a_bridge_or_a_default_route)
{
	start();
	RUN("cable eth0 10.0.0.1/24; ip link add vx0 type vxlan id 1 dstport 4789 || exit 0;"
	    "ip link add vx1 type vxlan id 2 dstport 4789; ip link add br0 type bridge;"
	    "ip link set vx1 master br0; up vx1; up br0 10.2.0.1/24; up vx0 10.1.0.1/24;"
	    "ip route add default via 10.1.0.9;"
	    "until ip link show br0 | grep -q LOWER_UP; do sleep 0.02; done");
	if (!if_nametoindex("vx0"))
		cr_skip_test("the kernel has no VXLAN");
	EXPECT_TEXT(offered(), "eth0");
	EXPECT_TEXT(IFACE("^eth0"), "vx0 br0");
}

CASE(interfaces, addresses_are_preferred_as_by_the_kernel)
{
	start();
	RUN("cable a 169.254.0.1/16; up a 10.0.0.1/24; up a 10.0.0.2/24; up lo 10.9.9.9/32;"
	    "cable b 169.254.0.2/16; ip address add fd00::1/64 dev b nodad;"
	    "ip address add fd00::dead/64 dev b preferred_lft 0 nodad;"
	    "echo 1000 >/proc/sys/net/ipv6/conf/b/dad_transmits; up b fd00::7e57/64");
	EXPECT_TEXT(IFACE("a"), "a");
	EXPECT_TEXT(opened_address(), "10.0.0.1");
	EXPECT_TEXT(IFACE("b"), "b");
	EXPECT_TEXT(opened_address(), "[fd00::1]");
	EXPECT_TEXT(IFACE("lo"), "lo");
	EXPECT_TEXT(info->fabric_attr->name, "metaroce-ipv4");
	EXPECT_TEXT(opened_address(), "10.9.9.9");
	EXPECT_TEXT(offered(), "a b");
	EXPECT_TEXT(ask("127.0.0.5", "1", 0), "lo");
	EXPECT_TEXT(info->fabric_attr->name, "metaroce-loopback");
}

CASE(interfaces, the_domains_name_leads_back_to_the_address_that_was_chosen)
{
	start();
	RUN("cable a 10.0.0.1/24; up a 10.6.0.1/24; ip address add 10.5.0.1/24 dev a label a:1;"
	    "ip address add fd00::1/64 dev a nodad; ip address add fd00:6::1/64 dev a nodad");
	EXPECT_TEXT(IFACE("10.0.0.0/24, a:1, 10.6.0.0/16, FD00::/64"), "a a:1 10.6.0.1 fd00::1");
	EXPECT_TEXT(IFACE("a:*"), "a:1");
	EXPECT_TEXT(opened_address(), "10.5.0.1");
	EXPECT_TEXT(IFACE("a,^10.0.0.0/24"), "10.6.0.1");
	EXPECT_TEXT(opened_address(), "10.6.0.1");
	EXPECT_TEXT(IFACE("127.0.0.7"), "127.0.0.7");
	EXPECT_TEXT(opened_address(), "127.0.0.7");
	setenv("FI_METAROCE_IFACE", "a:1", 1);
	EXPECT_TEXT(ask("10.0.0.1", NULL, FI_SOURCE), "nothing");
}

CASE(interfaces, patterns_and_subnets_give_planes_in_the_same_order_on_every_host)
{
	start();
	RUN("cable eth10 10.1.0.1/24; cable eth2 10.3.0.1/24; cable eth1 10.2.0.1/24");
	EXPECT_TEXT(PLANES("eth*"), "eth1,eth2,eth10");
	EXPECT_TEXT(PLANES("10.0.0.0/8"), "eth10,eth1,eth2");
	EXPECT_TEXT(PLANES("eth2 eth*"), "eth2,eth1,eth10");
	EXPECT_TEXT(PLANES("eth*,^ eth1\r\n"), "eth2,eth10");
	EXPECT_TEXT(PLANES("^eth1,eth*"), "eth2,eth10");
	EXPECT_TEXT(PLANES("eth*,^10.3.0.0/16"), "eth1,eth10");
	EXPECT_TEXT(PLANES("^eth2"), "eth1,eth10");
	EXPECT_TEXT(IFACE("ib*,eth[12],eth*"), "eth1 eth2 eth10");
}

CASE(interfaces, a_pattern_passes_over_what_the_default_choice_would)
{
	start();
	RUN("cable en0 10.0.0.1/24; cable en1; cable enusb 169.254.3.1/24");
	EXPECT_TEXT(PLANES("en*"), "en0,en1");
	EXPECT_TEXT(PLANES("en0,enu*"), "en0,enusb");
	EXPECT_TEXT(IFACE("en*"), "en0");
	EXPECT_TEXT(IFACE("en0,enu*"), "en0 enusb");
}

CASE(interfaces, a_leading_caret_that_excludes_the_network_is_explained)
{
	start();
	RUN("cable eth0 10.0.0.1/24; cable usb0 169.254.3.1/24");
	setenv("FI_METAROCE_IFACE", "^docker0,usb*", 1);
	EXPECT_TEXT(log_of(has_offer, true), "");
	setenv("FI_METAROCE_IFACE", "^docker0,eth*", 1);
	expect_in(log_of(has_offer, true), "a leading ^ excludes \"eth*\" too");
	EXPECT_TEXT(IFACE("eth*,^docker0"), "eth0");
}

CASE(interfaces, a_plane_that_is_absent_keeps_its_place)
{
	start();
	RUN("cable eth0; cable eth1 10.1.0.1/24; cable eth2 10.2.0.1/24; ip link set eth2 down");
	setenv("FI_METAROCE_PLANES", "eth*,ib0,10.7.0.0/16", 1);
	expect_in(log_of(has_offer, true), "\"ib0\", which matches nothing yet; plane 3");
	EXPECT_TEXT(log_of(has_offer, true), "");
	EXPECT_TEXT(offered(), "eth0,eth1,eth2,ib0,10.7.0.0/16");
	EXPECT_HEX(info->src_addr, 4, "6d010402");
	EXPECT_HEX((char *)info->src_addr + 8, 8, "0a010001 0a020001");
	setenv("FI_METAROCE_PLANES", "eth0,eth2,ib0", 1);
	expect_complaint(has_offer,
			 "accepts interfaces that are up and have an IP address: eth1, lo");
}

CASE(interfaces, a_wrong_item_is_named)
{
	static const char *const wrong[] = {"10.0.0.0/33", "fd00::/129", "10.0.0/8", "lo/", "lo,^"};

	for (size_t i = 0; i < MROCE_COUNT(wrong); i++) {
		setenv("FI_METAROCE_IFACE", wrong[i], 1);
		expect_complaint(has_offer, "subnets such as 10.0.0.0/16");
	}
	setenv("FI_METAROCE_IFACE", "nosuch*", 1);
	expect_complaint(has_offer, "FI_METAROCE_IFACE names \"nosuch*\"");
	setenv("FI_METAROCE_IFACE", "^*", 1);
	expect_complaint(has_offer, "FI_METAROCE_IFACE is \"^*\", which leaves no interface");
	unsetenv("FI_METAROCE_IFACE");
	setenv("FI_METAROCE_PLANES", "lo b c d e f g h i j k l m n o p q", 1);
	expect_complaint(has_offer, "accepts up to 16 interfaces");
}

CASE(interfaces, a_sandbox_may_refuse_netlink_and_ethtool)
{
	start();
	RUN("cable eth0 10.0.0.1/24; ip address add 10.5.0.1/16 dev eth0 label eth0:1;"
	    "cable usb0 169.254.3.1/24;"
	    "for i in eth0 usb0; do until ip link show $i | grep -q 'state UP'; do sleep 0.02; "
	    "done; done");
	host_refuse(SYS_socket, 0, AF_NETLINK);
	EXPECT_TEXT(offered(), "eth0");
	host_refuse(SYS_ioctl, 1, SIOCETHTOOL);
	EXPECT_TEXT(offered(), "eth0");
	EXPECT_TEXT(IFACE("10.5.0.0/16"), "eth0:1");
	EXPECT_TEXT(PLANES("eth0,usb0"), "eth0,usb0");
	EXPECT_TEXT(opened_address(), "10.0.0.1");
}
