/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_ext_metaroce(3), through libfabric. */
#include <rdma/fi_ext_metaroce.h>

#include "test/ofi/node.h"

#define REQUEST(...)                                                                               \
	(&(struct fi_metaroce_request){sizeof(struct fi_metaroce_request), __VA_ARGS__})
#define TAG(...) (&(struct fi_metaroce_tag_attr){sizeof(struct fi_metaroce_tag_attr), __VA_ARGS__})
#define BUFFER(bytes, length) .iov = &(struct iovec){bytes, length}, .iov_count = 1

static struct fi_metaroce_ep_ops *ext;

static void get_name(struct node *node)
{
	node->name_size = sizeof(node->name);
	OK(fi_getname(&node->ep->fid, node->name, &node->name_size));
}

static void open_unconnected(struct node *node, enum kind kind)
{
	OK(node_open(node, (struct setup){.kind = kind}));
	OK(fi_open_ops(&node->ep->fid, FI_METAROCE_EP_OPS, 0, (void **)&ext, NULL));
	get_name(node);
}

static void open_both(void)
{
	open_unconnected(&alice, PLAIN);
	open_unconnected(&bob, PLAIN);
}

static void add_to_both(uint32_t tag)
{
	OK(ext->add_tag(alice.ep, TAG(.tag = tag)));
	OK(ext->add_tag(bob.ep, TAG(.tag = tag)));
}

static int start_static(struct node *node, const struct node *other, uint32_t mtu)
{
	/* Both sequence numbers wrap within a few messages. */
	static const uint32_t psns[] = {0xfffefffd, 0x1234ffff};
	const void *planes[] = {other->name};
	bool first = node == &alice;
	struct fi_metaroce_static_attr attr = {.size = sizeof(attr),
					       .qp_number = 17 + first,
					       .peer_qp_number = 18 - first,
					       .psn = psns[first],
					       .peer_psn = psns[!first],
					       .mtu = mtu,
					       .plane_count = 1,
					       .peer_addrs = planes};

	return ext->connect_static(node->ep, &attr);
}

static void start_both(void)
{
	OK(start_static(&alice, &bob, 1024));
	OK(start_static(&bob, &alice, 1024));
}

static struct fi_metaroce_qp_info query(struct node *node)
{
	struct fi_metaroce_qp_info info = {.size = sizeof(info)};

	OK(ext->query(node->ep, node->peer, &info));
	return info;
}

/* Starts connecting alice, and opens bob's endpoint for the request. */
static void request(enum kind kind)
{
	struct cm_event event = {0};

	OK(node_open_domain(&bob, (struct setup){.kind = kind}));
	OK(node_listen(&bob));
	OK(fi_connect(alice.ep, bob.name, NULL, 0));
	OK(node_event(&bob, &event));
	OK(node_open_endpoint(&bob, event.info));
	fi_freeinfo(event.info);
}

static void accept_request(void)
{
	OK(fi_accept(bob.ep, NULL, 0));
	node_expect_event(&alice, FI_CONNECTED);
	node_expect_event(&bob, FI_CONNECTED);
}

static void pass_on(uint32_t tag)
{
	uint32_t sink = UINT32_MAX;
	struct op received = {0};
	struct op sent = {0};

	OK(ext->post(bob.ep, REQUEST(.op = FI_METAROCE_OP_RECV, .tag = tag,
				     BUFFER(&sink, sizeof(sink)), .context = &received)));
	OK(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_SEND, .tag = tag,
				       BUFFER(&tag, sizeof(tag)), .context = &sent)));
	AWAIT(&bob, &received);
	AWAIT(&alice, &sent);
	EXPECT_EQ(received.entry.tag, tag);
	EXPECT_EQ(sink, tag);
}

CASE(ext, a_static_pair_needs_no_handshake)
{
	struct fi_metaroce_qp_info info;

	open_both();
	EXPECT_EQ(start_static(&alice, &bob, 1000), -FI_EINVAL);
	EXPECT_EQ(start_static(&alice, &bob, 1416), -FI_EINVAL);
	start_both();
	EXPECT_EQ(start_static(&alice, &bob, 1024), -FI_EOPBADSTATE);
	for (size_t length = 0; length < 6000; length += 1000) {
		node_pass(&alice, 0, &bob, length);
		node_pass(&bob, 0, &alice, length);
	}
	info = query(&alice);
	EXPECT(info.qp_number == 18 && info.peer_qp_number == 17 && info.mtu == 1024);
	EXPECT_EQ(info.tx_bytes, 15000);
	EXPECT_EQ(info.rx_bytes, 15000);
}

CASE(ext, a_nak_leaves_a_static_qp_open_even_with_echoes)
{
	struct op written = {0};

	open_both();
	OK(ext->set(alice.ep, "static_echoes", "on", NULL, 0));
	start_both();
	OK(fi_write(alice.ep, "x", 1, NULL, 0, 0, 99, &written));
	AWAIT_ERROR(&alice, &written, ANY_ERROR);
	node_pass(&bob, 0, &alice, 100);
}

CASE(ext, a_static_qp_reports_a_silent_peer)
{
	struct op sent = {0};

	open_both();
	OK(ext->set(alice.ep, "timeout", "50ms", NULL, 0));
	OK(start_static(&alice, &bob, 1024));
	OK(fi_send(alice.ep, NULL, 0, NULL, 0, &sent));
	AWAIT_ERROR(&alice, &sent, ANY_ERROR);
	node_expect_event(&alice, FI_SHUTDOWN);
}

CASE(ext, a_static_qp_outlives_a_nak)
{
	struct op written = {0};

	open_both();
	start_both();
	OK(fi_write(alice.ep, "x", 1, NULL, 0, 0, 99, &written));
	AWAIT_ERROR(&alice, &written, ANY_ERROR);
	node_pass(&bob, 0, &alice, 8);
}

CASE(ext, all_256_tags_carry_messages)
{
	open_both();
	for (uint32_t tag = 1; tag < 256; tag++)
		add_to_both(tag);
	EXPECT_EQ(ext->add_tag(alice.ep, TAG(.tag = 256)), -FI_EINVAL);
	EXPECT_EQ(ext->add_tag(alice.ep, TAG(.tag = 9)), -FI_EALREADY);
	start_both();
	for (uint32_t tag = 0; tag < 256; tag++)
		pass_on(tag);
}

CASE(ext, a_tag_may_start_at_numbers_of_its_own)
{
	open_both();
	OK(ext->add_tag(alice.ep,
			TAG(.tag = 3, .options = FI_METAROCE_TAG_PSN, .psn = 0x70007000)));
	OK(ext->add_tag(bob.ep,
			TAG(.tag = 3, .options = FI_METAROCE_TAG_PSN, .peer_psn = 0x70007000)));
	start_both();
	pass_on(3);
	pass_on(0);
}

CASE(ext, a_waiting_or_failed_tag_holds_no_other)
{
	struct op waiting = {0};
	struct op refused = {0};
	uint64_t word = 0;

	open_unconnected(&alice, PLAIN);
	OK(ext->add_tag(alice.ep, TAG(.tag = 1)));
	OK(ext->add_tag(alice.ep, TAG(.tag = 2)));
	request(PLAIN);
	OK(ext->add_tag(bob.ep, TAG(.tag = 1)));
	OK(ext->add_tag(bob.ep, TAG(.tag = 2)));
	accept_request();
	EXPECT_EQ(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_SEND, .tag = 3)), -FI_EINVAL);
	OK(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_SEND, .tag = 1, .context = &waiting)));
	OK(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_WRITE, .tag = 2, BUFFER(&word, 8),
				       .key = 99, .context = &refused)));
	AWAIT_ERROR(&alice, &refused, ANY_ERROR);
	pass_on(0);
	EXPECT(node_pending(&alice, &waiting));
	OK(ext->post(bob.ep, REQUEST(.op = FI_METAROCE_OP_RECV, .tag = 1)));
	AWAIT(&alice, &waiting);
}

/* Whether a write completes before the read ahead of it, whose response the network drops. */
static bool write_overtakes(uint32_t tag_options, uint32_t post_options, int patience)
{
	uint8_t sink[1000];
	struct op written = {0};
	struct op fetched = {0};
	struct target target;
	bool overtakes;

	open_both();
	OK(ext->add_tag(alice.ep, TAG(.options = tag_options)));
	start_both();
	target = target_open(&bob, 2000, 0);
	host_run("nft 'add table inet big; add chain inet big in { type filter hook input priority "
		 "0; };"
		 "add rule inet big in udp length > 1000 drop'");
	OK(fi_read(alice.ep, sink, sizeof(sink), NULL, 0, 0, target.key, &fetched));
	/* So that the write's ACK does not share the response's system call. */
	EXPECT(node_pending(&alice, &fetched));
	OK(ext->post(alice.ep,
		     REQUEST(.op = FI_METAROCE_OP_WRITE, .options = post_options, BUFFER("x", 1),
			     .addr = 1000, .key = target.key, .context = &written)));
	for (uint64_t end = now_ms() + patience; !written.done && now_ms() < end;)
		node_poll(&alice, 5);
	overtakes = written.done;
	host_run("nft delete table inet big");
	AWAIT(&alice, &fetched);
	AWAIT(&alice, &written);
	target_close(&target);
	pair_close();
	return overtakes;
}

CASE(ext, only_an_unordered_tag_completes_out_of_order_and_not_past_a_fence)
{
	const uint32_t unordered = FI_METAROCE_TAG_UNORDERED_SEND;

	if (!host_has_faults())
		cr_skip_test("needs a network namespace and nft");
	EXPECT(write_overtakes(unordered, 0, PATIENCE));
	EXPECT(!write_overtakes(0, 0, 50));
	EXPECT(!write_overtakes(unordered, FI_METAROCE_POST_COMPLETION_FENCE, 50));
	EXPECT(!write_overtakes(unordered, FI_METAROCE_POST_FENCE, 50));
}

CASE(ext, a_read_with_immediate_tells_the_target)
{
	uint8_t *sink = blank_new(5000);
	struct op noticed = {0};
	struct op fetched = {0};
	struct target target;

	open_both();
	OK(ext->post(bob.ep, REQUEST(.op = FI_METAROCE_OP_RECV, .context = &noticed)));
	start_both();
	target = target_open(&bob, 5000, 0);
	pattern_fill(target.bytes, 5000, 1);
	OK(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_READ, .flags = FI_REMOTE_CQ_DATA,
				       .immediate = 0xabcdef01, BUFFER(sink, 5000),
				       .key = target.key, .context = &fetched)));
	AWAIT(&alice, &fetched);
	AWAIT(&bob, &noticed);
	EXPECT(pattern_intact(sink, 5000, 1));
	EXPECT_EQ(noticed.entry.flags, FI_RMA | FI_REMOTE_READ | FI_REMOTE_CQ_DATA);
	EXPECT_EQ(noticed.entry.data, 0xabcdef01);
	target_close(&target);
	free(sink);
}

CASE(ext, atomics_run_on_any_tag)
{
	uint64_t found = 0;
	struct op done = {0};
	struct target target;

	open_both();
	add_to_both(200);
	start_both();
	target = target_open(&bob, 8, 0);
	memset(target.bytes, 0, 8);
	for (uint64_t i = 0; i < 3; i++) {
		OK(ext->post(
			alice.ep,
			REQUEST(.op = i == 1 ? FI_METAROCE_OP_CMP_SWAP : FI_METAROCE_OP_FETCH_ADD,
				.tag = 200, BUFFER(&found, 8), .key = target.key,
				.swap_add = 5 + 5 * i, .compare = 5, .context = &done)));
		AWAIT(&alice, &done);
		EXPECT_EQ(found, 5 * i);
	}
	target_close(&target);
}

CASE(ext, a_send_invalidates_only_a_key_that_allows_it)
{
	struct op received = {0};
	struct op done = {0};
	struct target other;
	struct fid_mr *mr;
	uint64_t word = 0;

	open_both();
	add_to_both(1);
	start_both();
	OK(fi_mr_reg(bob.domain, &word, 8, FI_REMOTE_WRITE, 0, 77, FI_METAROCE_MR_INVALIDATE, &mr,
		     NULL));
	OK(fi_write(alice.ep, "12345678", 8, NULL, 0, 0, 77, &done));
	AWAIT(&alice, &done);
	OK(fi_recv(bob.ep, NULL, 0, NULL, 0, &received));
	OK(ext->post(alice.ep,
		     REQUEST(.op = FI_METAROCE_OP_SEND, .options = FI_METAROCE_POST_INVALIDATE,
			     .key = 77, .context = &done)));
	AWAIT(&alice, &done);
	AWAIT(&bob, &received);
	EXPECT_EQ(received.entry.flags, FI_MSG | FI_RECV | FI_METAROCE_INVALIDATED);
	EXPECT_EQ(received.entry.data, 77);
	OK(fi_write(alice.ep, "abcdefgh", 8, NULL, 0, 0, 77, &done));
	AWAIT_ERROR(&alice, &done, ANY_ERROR);
	EXPECT(!memcmp(&word, "12345678", 8));

	other = target_open(&bob, 8, 0);
	OK(ext->post(bob.ep, REQUEST(.op = FI_METAROCE_OP_RECV, .tag = 1)));
	OK(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_SEND, .tag = 1,
				       .options = FI_METAROCE_POST_INVALIDATE, .key = other.key,
				       .context = &done)));
	AWAIT_ERROR(&alice, &done, ANY_ERROR);
	target_close(&other);
	CLOSE(mr);
}

CASE(ext, more_receives_than_a_tag_has_numbers_wait_their_turn)
{
	const size_t count = 33000;
	uint32_t *sinks = calloc(count, sizeof(*sinks));

	OK(node_open_domain(&bob, (struct setup){.kind = PLAIN}));
	OK(node_open_endpoint(&bob, bob.info));
	get_name(&bob);
	open_unconnected(&alice, PLAIN);
	start_both();
	for (size_t i = 0; i < count; i++)
		OK(fi_recv(bob.ep, &sinks[i], sizeof(*sinks), NULL, 0, NULL));
	for (uint32_t i = 0; i < count; i++)
		POST(&alice, fi_inject(alice.ep, &i, sizeof(i), 0));
	for (uint64_t end = now_ms() + PATIENCE; bob.unasked.done < count && now_ms() < end;)
		node_poll(&bob, 5);
	for (size_t i = 0; i < count; i++)
		EXPECT_EQ(sinks[i], i);
	free(sinks);
}

CASE(ext, a_tag_that_is_full_of_receives_holds_no_other_back)
{
	open_both();
	add_to_both(1);
	start_both();
	for (size_t i = 0; i < 33000; i++)
		OK(fi_recv(bob.ep, NULL, 0, NULL, 0, NULL));
	pass_on(1);
}

/* Whether starting the node's static QP prints a line about its port. */
static bool tells_its_port(struct node *node, const struct node *other)
{
	struct said said;
	int ret;

	said_begin(&said);
	ret = start_static(node, other, 1024);
	said_end(&said);
	OK(ret);
	return strstr(said.text, "listens on UDP port");
}

CASE(ext, a_static_qp_says_so_when_its_port_was_taken)
{
	open_both();
	EXPECT(!tells_its_port(&alice, &bob));
	EXPECT(tells_its_port(&bob, &alice));
	pass_on(0);
	pair_close();

	setenv("FI_METAROCE_PORT", "4000", 1);
	open_both();
	EXPECT(!tells_its_port(&alice, &bob));
	EXPECT(tells_its_port(&bob, &alice));
}

CASE(ext, a_static_qp_has_the_port_that_was_chosen_or_fails)
{
	OK(node_open(&alice, (struct setup){.kind = PLAIN, .port = "4000"}));
	EXPECT_EQ(node_open(&bob, (struct setup){.kind = PLAIN, .port = "4000"}), -FI_EADDRINUSE);
	node_close(&bob);
	open_unconnected(&bob, PLAIN);
	EXPECT(!tells_its_port(&alice, &bob));
}

CASE(ext, a_setting_holds_for_one_qp)
{
	char error[200];

	open_unconnected(&alice, FRAMED);
	EXPECT_EQ(ext->set(alice.ep, "iface", "lo", NULL, 0), -FI_ENOENT);
	EXPECT_EQ(ext->set(alice.ep, "rto_min", "soon", error, sizeof(error)), -FI_EINVAL);
	EXPECT(strstr(error, "RTO_MIN"));
	OK(ext->set(alice.ep, "MTU", "2k", NULL, 0));
	request(FRAMED);
	accept_request();
	EXPECT_EQ(query(&alice).mtu, 2048);
	EXPECT_EQ(ext->set(alice.ep, "mtu", "1k", NULL, 0), -FI_EOPBADSTATE);
	pair_close();
	pair_open((struct setup){.kind = FRAMED});
	EXPECT_EQ(query(&alice).mtu, 8916);
}

RDM_CASES(ext, one_side_is_enough_to_make_a_connection_framed)
{
	for (int plain_connects = 0; plain_connects < 2; plain_connects++) {
		struct op early = {0};

		open_unconnected(&alice, plain_connects ? PLAIN : FRAMED);
		OK(fi_recv(alice.ep, NULL, 0, NULL, 0, &early));
		request(plain_connects ? FRAMED : PLAIN);
		accept_request();
		OK(fi_inject(bob.ep, NULL, 0, 0));
		AWAIT(&alice, &early);
		node_pass(&alice, 0, &bob, 100 * KIB);
		EXPECT_EQ(ext->post(alice.ep, REQUEST(.op = FI_METAROCE_OP_SEND)), -FI_EOPNOTSUPP);
		pair_close();
	}
}

RDM_CASES(ext, write_data_uses_up_a_receive_even_if_the_peer_brings_framing)
{
	enum {
		COUNT = 20
	};
	struct op received = {0};
	struct target target;
	char sink = '-';

	open_unconnected(&alice, FRAMED);
	request(PLAIN);
	accept_request();
	target = target_open(&bob, 8, 0);
	/* Some find their receive posted, some are stored, and some wait at alice. */
	OK(fi_recv(bob.ep, &sink, 1, NULL, 0, &received));
	for (uint64_t i = 0; i < COUNT; i++)
		OK(fi_inject_writedata(alice.ep, "12345678", i % 2 * 8, i, 0, 0, target.key));
	for (uint64_t i = 0; i < COUNT; i++) {
		if (i == 1)
			EXPECT(node_pending(&bob, &bob.unasked));
		if (i)
			OK(fi_recv(bob.ep, &sink, 1, NULL, 0, &received));
		AWAIT(&bob, &received);
		EXPECT_EQ(received.entry.flags, FI_RMA | FI_REMOTE_WRITE | FI_REMOTE_CQ_DATA);
		EXPECT(received.entry.data == i && received.entry.len == i % 2 * 8 && sink == '-');
	}
	node_pass(&alice, 0, &bob, 8);
	target_close(&target);
}

CASE(ext, tags_and_framing_exclude_each_other)
{
	open_unconnected(&alice, FRAMED);
	EXPECT_EQ(ext->add_tag(alice.ep, TAG(.tag = 1)), -FI_EOPNOTSUPP);
	request(PLAIN);
	OK(ext->add_tag(bob.ep, TAG(.tag = 1)));
	EXPECT_EQ(fi_accept(bob.ep, NULL, 0), -FI_EOPNOTSUPP);
}

CASE(ext, structures_may_be_older_or_newer)
{
	struct {
		struct fi_metaroce_tag_attr attr;
		uint64_t newer;
	} tag = {{.size = sizeof(tag), .tag = 1}, 1};
	struct fi_metaroce_qp_info info = {.size = offsetof(struct fi_metaroce_qp_info, mtu)};

	open_both();
	EXPECT_EQ(ext->add_tag(alice.ep, &tag.attr), -FI_EINVAL);
	tag.newer = 0;
	OK(ext->add_tag(alice.ep, &tag.attr));
	tag.attr = (struct fi_metaroce_tag_attr){offsetof(struct fi_metaroce_tag_attr, options), 1,
						 .options = ~0U};
	OK(ext->add_tag(bob.ep, &tag.attr));
	tag.attr.size = 0;
	EXPECT_EQ(ext->add_tag(bob.ep, &tag.attr), -FI_EINVAL);
	EXPECT_EQ(ext->query(alice.ep, 0, &info), -FI_ENOTCONN);
	start_both();
	OK(ext->query(alice.ep, 0, &info));
	EXPECT(info.qp_number == 18 && info.mtu == 0);
}

NETWORK_CASE(ext, a_domain_has_counters_and_planes)
{
	struct fi_metaroce_domain_ops *ops;
	const char *help = NULL;
	uint64_t value;
	size_t count = 0;

	pair_open((struct setup){0});
	EXPECT_EQ(fi_open_ops(&alice.domain->fid, "other", 0, (void **)&ops, NULL), -FI_ENOSYS);
	OK(fi_open_ops(&alice.domain->fid, FI_METAROCE_DOMAIN_OPS, 0, (void **)&ops, NULL));
	OK(fi_open_ops(&alice.ep->fid, FI_METAROCE_EP_OPS, 0, (void **)&ext, NULL));
	node_pass(&alice, alice.peer, &bob, MIB);
	for (const char *name; (name = ops->counter_name(count, &help)); count++)
		OK(ops->read_counter(alice.domain, name, &value));
	EXPECT(count > 50 && *help);
	OK(ops->read_counter(alice.domain, "tx_bytes", &value));
	EXPECT(value > MIB && query(&alice).tx_bytes > MIB);
	EXPECT_EQ(ops->read_counter(alice.domain, "tx_bits", &value), -FI_ENOENT);
	EXPECT_EQ(ops->drain(alice.domain, 1, 1), -FI_EINVAL);
	EXPECT_EQ(ops->drain(alice.domain, 0, 1), -FI_EBUSY);
}
