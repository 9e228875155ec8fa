/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What programs and plug-ins that are already built rely on. A change here needs a new version. */
#include <metaroce/cc.h>
#include <metaroce/datapath.h>
#include <rdma/fi_ext_metaroce.h>

#include "conn/name.h"
#include "test/util/expect.h"

#define SIZE(type, bytes) EXPECT_EQ(sizeof(struct type), bytes)
#define AT(type, member, offset) EXPECT_EQ(offsetof(struct type, member), offset)

static void need_64_bits(void)
{
	if (sizeof(void *) != 8)
		cr_skip_test("the offsets are those of 64-bit hosts");
}

TestSuite(layout, .init = need_64_bits);

Test(layout, of_the_extensions)
{
	SIZE(fi_metaroce_domain_ops, 32);
	AT(fi_metaroce_domain_ops, counter_name, 8);
	AT(fi_metaroce_domain_ops, read_counter, 16);
	AT(fi_metaroce_domain_ops, drain, 24);

	SIZE(fi_metaroce_tag_attr, 24);
	AT(fi_metaroce_tag_attr, tag, 8);
	AT(fi_metaroce_tag_attr, options, 12);
	AT(fi_metaroce_tag_attr, psn, 16);
	AT(fi_metaroce_tag_attr, peer_psn, 20);

	SIZE(fi_metaroce_static_attr, 80);
	AT(fi_metaroce_static_attr, qp_number, 8);
	AT(fi_metaroce_static_attr, peer_qp_number, 12);
	AT(fi_metaroce_static_attr, psn, 16);
	AT(fi_metaroce_static_attr, peer_psn, 20);
	AT(fi_metaroce_static_attr, mtu, 24);
	AT(fi_metaroce_static_attr, plane_count, 28);
	AT(fi_metaroce_static_attr, peer_addrs, 32);
	AT(fi_metaroce_static_attr, tx_key, 40);
	AT(fi_metaroce_static_attr, rx_key, 56);
	AT(fi_metaroce_static_attr, options, 72);

	SIZE(fi_metaroce_psp_key, 16);
	AT(fi_metaroce_psp_key, key_size, 4);
	AT(fi_metaroce_psp_key, key, 8);

	SIZE(fi_metaroce_rekey_attr, 40);
	AT(fi_metaroce_rekey_attr, tx_key, 8);
	AT(fi_metaroce_rekey_attr, rx_key, 24);

	SIZE(fi_metaroce_request, 88);
	AT(fi_metaroce_request, op, 8);
	AT(fi_metaroce_request, tag, 12);
	AT(fi_metaroce_request, options, 16);
	AT(fi_metaroce_request, immediate, 20);
	AT(fi_metaroce_request, flags, 24);
	AT(fi_metaroce_request, iov, 32);
	AT(fi_metaroce_request, iov_count, 40);
	AT(fi_metaroce_request, addr, 48);
	AT(fi_metaroce_request, key, 56);
	AT(fi_metaroce_request, swap_add, 64);
	AT(fi_metaroce_request, compare, 72);
	AT(fi_metaroce_request, context, 80);

	SIZE(fi_metaroce_qp_info, 88);
	AT(fi_metaroce_qp_info, qp_number, 8);
	AT(fi_metaroce_qp_info, peer_qp_number, 12);
	AT(fi_metaroce_qp_info, mtu, 16);
	AT(fi_metaroce_qp_info, flows, 20);
	AT(fi_metaroce_qp_info, window, 24);
	AT(fi_metaroce_qp_info, in_flight, 28);
	AT(fi_metaroce_qp_info, usable_planes, 32);
	AT(fi_metaroce_qp_info, dead_planes, 36);
	AT(fi_metaroce_qp_info, srtt_ns, 40);
	AT(fi_metaroce_qp_info, min_rtt_ns, 48);
	AT(fi_metaroce_qp_info, tx_bytes, 56);
	AT(fi_metaroce_qp_info, rx_bytes, 64);
	AT(fi_metaroce_qp_info, tx_packets, 72);
	AT(fi_metaroce_qp_info, retransmits, 80);

	SIZE(fi_metaroce_ep_ops, 56);
	AT(fi_metaroce_ep_ops, set, 8);
	AT(fi_metaroce_ep_ops, add_tag, 16);
	AT(fi_metaroce_ep_ops, connect_static, 24);
	AT(fi_metaroce_ep_ops, post, 32);
	AT(fi_metaroce_ep_ops, query, 40);
	AT(fi_metaroce_ep_ops, rekey, 48);
}

Test(layout, of_the_datapath_interface)
{
	SIZE(metaroce_addr, 18);
	AT(metaroce_addr, udp_port, 16);

	SIZE(metaroce_port, 40);
	AT(metaroce_port, ifindex, 16);
	AT(metaroce_port, link_mtu, 20);
	AT(metaroce_port, ip, 24);

	SIZE(metaroce_datapath_attr, 24);
	AT(metaroce_datapath_attr, port_count, 8);
	AT(metaroce_datapath_attr, entropy_count, 12);
	AT(metaroce_datapath_attr, log, 16);

	SIZE(metaroce_datapath_caps, 120);
	AT(metaroce_datapath_caps, burst_packets, 4);
	AT(metaroce_datapath_caps, burst_bytes, 8);
	AT(metaroce_datapath_caps, burst_iovs, 12);
	AT(metaroce_datapath_caps, rx_buffer_bytes, 16);
	AT(metaroce_datapath_caps, description, 24);

	SIZE(metaroce_burst, 48);
	AT(metaroce_burst, port, 18);
	AT(metaroce_burst, tclass, 19);
	AT(metaroce_burst, entropy, 20);
	AT(metaroce_burst, packet_count, 22);
	AT(metaroce_burst, segment_size, 24);
	AT(metaroce_burst, length, 28);
	AT(metaroce_burst, iov_count, 32);
	AT(metaroce_burst, iov, 40);

	SIZE(metaroce_arrival, 40);
	AT(metaroce_arrival, port, 18);
	AT(metaroce_arrival, tclass, 19);
	AT(metaroce_arrival, udp_port, 20);
	AT(metaroce_arrival, segment_size, 24);
	AT(metaroce_arrival, length, 28);
	AT(metaroce_arrival, data, 32);

	SIZE(metaroce_bounce, 64);
	AT(metaroce_bounce, port, 18);
	AT(metaroce_bounce, error, 20);
	AT(metaroce_bounce, path_mtu, 24);
	AT(metaroce_bounce, quoted_length, 28);
	AT(metaroce_bounce, quoted, 32);

	SIZE(metaroce_datapath_ops, 120);
	AT(metaroce_datapath_ops, name, 8);
	AT(metaroce_datapath_ops, open, 16);
	AT(metaroce_datapath_ops, close, 24);
	AT(metaroce_datapath_ops, listen, 32);
	AT(metaroce_datapath_ops, unlisten, 40);
	AT(metaroce_datapath_ops, send, 48);
	AT(metaroce_datapath_ops, receive, 56);
	AT(metaroce_datapath_ops, bounces, 64);
	AT(metaroce_datapath_ops, watch, 72);
	AT(metaroce_datapath_ops, unwatch, 80);
	/* Version 1 ends here. */
	AT(metaroce_datapath_ops, set_queues, 88);
	AT(metaroce_datapath_ops, queue_send, 96);
	AT(metaroce_datapath_ops, queue_receive, 104);
	AT(metaroce_datapath_ops, queue_fd, 112);
}

Test(layout, of_the_congestion_control_interface)
{
	SIZE(metaroce_cc_counts, 20);
	AT(metaroce_cc_counts, marked, 4);
	AT(metaroce_cc_counts, retransmitted, 8);
	AT(metaroce_cc_counts, timeouts, 12);
	AT(metaroce_cc_counts, spurious, 16);

	SIZE(metaroce_cc_flow, 48);
	AT(metaroce_cc_flow, fwnd, 20);
	AT(metaroce_cc_flow, in_flight, 24);
	AT(metaroce_cc_flow, port, 28);
	AT(metaroce_cc_flow, srtt, 32);
	AT(metaroce_cc_flow, mdev, 40);

	SIZE(metaroce_cc_signals, 192);
	AT(metaroce_cc_signals, last_evaluation, 8);
	AT(metaroce_cc_signals, counts, 16);
	AT(metaroce_cc_signals, in_flight, 36);
	AT(metaroce_cc_signals, mtu, 40);
	AT(metaroce_cc_signals, port_count, 44);
	AT(metaroce_cc_signals, link_mbps, 48);
	AT(metaroce_cc_signals, target_gbps, 52);
	AT(metaroce_cc_signals, qwnd_max, 56);
	AT(metaroce_cc_signals, window_limited, 64);
	AT(metaroce_cc_signals, backlog, 72);
	AT(metaroce_cc_signals, min_rtt, 80);
	AT(metaroce_cc_signals, srtt, 88);
	AT(metaroce_cc_signals, mdev, 96);
	AT(metaroce_cc_signals, round_min_rtt, 104);
	AT(metaroce_cc_signals, round_mean_rtt, 112);
	AT(metaroce_cc_signals, target_delay, 120);
	AT(metaroce_cc_signals, target_queue, 128);
	AT(metaroce_cc_signals, counters, 136);
	AT(metaroce_cc_signals, flow_count, 144);
	AT(metaroce_cc_signals, read_flow, 152);
	AT(metaroce_cc_signals, set_fwnd, 160);
	AT(metaroce_cc_signals, lost, 168);
	AT(metaroce_cc_signals, narrowed, 172);
	AT(metaroce_cc_signals, triples.first, 176);
	AT(metaroce_cc_signals, triples.second, 180);
	AT(metaroce_cc_signals, triples.both, 184);
	AT(metaroce_cc_signals, unanswered, 188);

	SIZE(metaroce_cc_controls, 80);
	AT(metaroce_cc_controls, epsilon, 8);
	AT(metaroce_cc_controls, beta, 16);
	AT(metaroce_cc_controls, lambda, 24);
	AT(metaroce_cc_controls, gamma, 32);
	AT(metaroce_cc_controls, omega, 40);
	AT(metaroce_cc_controls, rate_limit, 48);
	AT(metaroce_cc_controls, min_rtt, 56);
	AT(metaroce_cc_controls, losses_from, 64);
	AT(metaroce_cc_controls, triples, 72);

	SIZE(metaroce_cc_ops, 32);
	AT(metaroce_cc_ops, name, 8);
	AT(metaroce_cc_ops, start, 16);
	AT(metaroce_cc_ops, evaluate, 24);
}

Test(layout, of_an_endpoint_name)
{
	SIZE(mroce_name, 56);
	AT(mroce_name, version, 1);
	AT(mroce_name, ip_version, 2);
	AT(mroce_name, ip_count, 3);
	AT(mroce_name, udp_port, 4);
	AT(mroce_name, planes, 6);
	AT(mroce_name, ips, 8);
}

Test(layout, of_the_extensions_numbers)
{
	EXPECT_TEXT(FI_METAROCE_DOMAIN_OPS, "metaroce_domain_1");
	EXPECT_TEXT(FI_METAROCE_EP_OPS, "metaroce_ep_1");
	EXPECT_EQ(FI_METAROCE_MR_INVALIDATE, 0x1000000000000000);
	EXPECT_EQ(FI_METAROCE_INVALIDATED, 0x1000000000000000);
	EXPECT_EQ(FI_METAROCE_OP_RECV, 0);
	EXPECT_EQ(FI_METAROCE_OP_SEND, 1);
	EXPECT_EQ(FI_METAROCE_OP_WRITE, 2);
	EXPECT_EQ(FI_METAROCE_OP_READ, 3);
	EXPECT_EQ(FI_METAROCE_OP_FETCH_ADD, 4);
	EXPECT_EQ(FI_METAROCE_OP_CMP_SWAP, 5);
	EXPECT_EQ(FI_METAROCE_TAG_UNORDERED_SEND, 1);
	EXPECT_EQ(FI_METAROCE_TAG_UNORDERED_RECV, 2);
	EXPECT_EQ(FI_METAROCE_TAG_PSN, 4);
	EXPECT_EQ(FI_METAROCE_POST_INVALIDATE, 1);
	EXPECT_EQ(FI_METAROCE_POST_FENCE, 2);
	EXPECT_EQ(FI_METAROCE_POST_COMPLETION_FENCE, 4);
}
