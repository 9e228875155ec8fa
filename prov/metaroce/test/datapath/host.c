/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finding interfaces, their link state, and datapaths. */
#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "datapath/select.h"
#include "test/datapath/rig.h"
#include "util/log.h"

TestSuite(netif, .timeout = 120);

Test(netif, addresses_are_listed_in_order_with_their_state)
{
	static const struct {
		const char *name;
		const char *ip;
		unsigned int prefix_bits;
		bool running;
	} expected[] = {
		{"eth0", "10.0.0.1", 120, true}, {"eth0", "10.5.0.1", 112, true},
		{"eth0", "fd00::1", 48, true},	 {"eth1", "10.1.0.1", 120, false},
		{"lo", "127.0.0.1", 104, true},	 {"lo", "::1", 128, true},
	};
	struct mroce_netif *list;

	rig_cable("udp", 4, 2, 4200);
	host_run(&rig.far, "ip link set eth1 down");
	host_run(&rig.near,
		 "ip address add fd00::1/48 dev eth0 nodad; ip address add fe80::1/64 dev eth0;"
		 "ip address add 10.5.0.1/16 dev eth0 label eth0:1");
	EXPECT_EQ(mroce_netif_list(&list), MROCE_COUNT(expected));
	for (size_t i = 0; i < MROCE_COUNT(expected); i++) {
		uint8_t ip[16];

		rig_parse_ip(ip, expected[i].ip);
		EXPECT_TEXT(list[i].port.name, expected[i].name);
		EXPECT(!memcmp(list[i].port.ip, ip, sizeof(ip)));
		EXPECT_EQ(list[i].prefix_bits, expected[i].prefix_bits);
		EXPECT_EQ(list[i].running, expected[i].running);
		EXPECT_EQ(list[i].loopback, i >= 4);
		EXPECT(list[i].up && !list[i].mbps);
	}
	EXPECT_EQ(list[1].port.ifindex, rig.near.ports[0].ifindex);
	EXPECT_EQ(list[1].port.link_mtu, 4200);
	free(list);
}

Test(netif, an_unknown_speed_reads_as_zero)
{
	struct mroce_netif *list;

	rig_cable("udp", 4, 1, RIG_MTU);
	host_run(&rig.near, "ip link add tunnel type vxlan id 1 dstport 4789 || exit 0;"
			    "ip address add 10.5.0.1/24 dev tunnel");
	if (mroce_netif_list(&list) < 4)
		cr_skip_test("the kernel has no VXLAN");
	for (int i = 0; i < 4; i++)
		EXPECT_EQ(list[i].mbps, 0);
	free(list);
}

Test(select, names_and_paths_are_told_apart_and_faults_explained)
{
	const struct metaroce_datapath_ops *ops;
	void *library;

	mroce_log_set_sink(rig_record, METAROCE_LOG_WARN);
	EXPECT_EQ(mroce_datapath_select("UDP", &ops, &library), 0);
	EXPECT_TEXT(ops->name, "udp");
	EXPECT_EQ(mroce_datapath_select("tcp", &ops, &library), -EINVAL);
	EXPECT(strstr(rig_log, "FI_METAROCE_DATAPATH is \"tcp\", but takes udp, xdp"));
	EXPECT_EQ(mroce_datapath_select("/nonexistent.so", &ops, &library), -ENOENT);
	EXPECT(strstr(rig_log, "/nonexistent.so") && !ops && !library);
}

/* Criterion leaks its record of a timeout when some of these cases overlap. */
__attribute__((constructor)) static void run_one_at_a_time(void)
{
	setenv("CRITERION_JOBS", "1", 1);
}
