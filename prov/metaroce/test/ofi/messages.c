/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Untagged messages, and what tagged ones share with them. */
#include <sys/mman.h>
#include <unistd.h>

#include "test/ofi/node.h"

/* One that goes eagerly, and one that waits for its receive. */
static const size_t sizes[] = {100, 300 * KIB};

ALL_CASES(messages, every_size_near_a_threshold_arrives)
{
	pair_open((struct setup){.kind = kind});
	for (size_t length = 0; length <= 260; length++)
		node_pass(&alice, alice.peer, &bob, length);
	/* Limits are powers of two, less a header. */
	for (size_t power = KIB; power <= 128 * KIB; power *= 2)
		for (size_t length = power - 64; length <= power; length += 8) {
			node_pass(&alice, alice.peer, &bob, length);
			node_pass(&bob, bob.peer, &alice, length + 1);
		}
	node_pass(&alice, alice.peer, &bob, 4 * MIB + 1);
}

ALL_CASES(messages, order_holds_across_sizes_under_loss)
{
	enum {
		COUNT = 120
	};
	static struct op sent[COUNT], received[COUNT];
	uint8_t *sources[COUNT], *sinks[COUNT];

	host_lose(5);
	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < COUNT; i++) {
		sources[i] = pattern_new(i << i % 12, i);
		POST(&alice,
		     fi_send(alice.ep, sources[i], i << i % 12, NULL, alice.peer, &sent[i]));
	}
	for (size_t i = 0; i < COUNT; i++) {
		sinks[i] = blank_new(i << i % 12);
		POST(&bob, fi_recv(bob.ep, sinks[i], i << i % 12, NULL, bob.peer, &received[i]));
	}
	for (size_t i = 0; i < COUNT; i++) {
		AWAIT(&bob, &received[i]);
		AWAIT(&alice, &sent[i]);
		EXPECT_EQ(received[i].entry.len, i << i % 12);
		EXPECT(!memcmp(sinks[i], sources[i], (i << i % 12) + 1));
		free(sources[i]);
		free(sinks[i]);
	}
}

ALL_CASES(messages, lists_gather_and_scatter)
{
	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < MROCE_COUNT(sizes); i++) {
		size_t length = sizes[i];
		uint8_t *source = pattern_new(length, i);
		uint8_t *sink = blank_new(length + 1);
		struct iovec from[5] = {
			{source, 1}, {source + 1, 0}, {source + 1, 40}, {source + 41, length - 41}};
		/* The byte at 7 lies between two pieces. */
		struct iovec to[] = {{sink, 7}, {sink + 8, length - 10}, {sink + length - 2, 3}};
		struct op received = {0}, sent = {0};

		OK(fi_recvv(bob.ep, to, NULL, 3, FI_ADDR_UNSPEC, &received));
		EXPECT_EQ(fi_sendv(alice.ep, from, NULL, 5, alice.peer, &sent), -FI_EINVAL);
		OK(fi_sendv(alice.ep, from, NULL, 4, alice.peer, &sent));
		AWAIT(&bob, &received);
		AWAIT(&alice, &sent);
		EXPECT(!memcmp(sink, source, 7) && blank_intact(sink + 7, 1));
		EXPECT(!memcmp(sink + 8, source + 7, length - 6));
		free(source);
		free(sink);
	}
}

ALL_CASES(messages, cq_data_has_its_promised_width)
{
	uint64_t data = kind == PLAIN ? 0x89abcdef : 0xfedcba9876543210;
	uint8_t *source = blank_new(sizes[1]);
	uint8_t *sink = blank_new(sizes[1]);

	pair_open((struct setup){.kind = kind});
	for (size_t i = 0; i < MROCE_COUNT(sizes); i++) {
		struct op received = {0}, sent = {0};

		OK(fi_recv(bob.ep, sink, sizes[i], NULL, FI_ADDR_UNSPEC, &received));
		OK(fi_senddata(alice.ep, source, sizes[i], NULL, data, alice.peer, &sent));
		AWAIT(&bob, &received);
		AWAIT(&alice, &sent);
		EXPECT_EQ(received.entry.flags, FI_MSG | FI_RECV | FI_REMOTE_CQ_DATA);
		EXPECT_EQ(received.entry.data, data);
	}
	free(source);
	free(sink);
}

ALL_CASES(messages, an_injected_buffer_is_free_at_once)
{
	struct op received = {0};
	uint8_t bytes[4096];
	size_t length;

	pair_open((struct setup){.kind = kind});
	length = alice.info->tx_attr->inject_size;
	EXPECT(fi_inject(alice.ep, bytes, length + 1, alice.peer) < 0);
	for (uint64_t i = 0; i < 50; i++) {
		pattern_fill(bytes, length, i);
		POST(&alice, fi_inject(alice.ep, bytes, length, alice.peer));
	}
	for (uint64_t i = 0; i < 50; i++) {
		OK(fi_recv(bob.ep, bytes, length, NULL, FI_ADDR_UNSPEC, &received));
		AWAIT(&bob, &received);
		EXPECT(pattern_intact(bytes, length, i));
	}
	EXPECT(node_pending(&alice, &alice.unasked));
}

static ssize_t send_with(uint64_t flags, struct op *op)
{
	struct iovec iov = {"x", 1};
	struct fi_msg message = {
		.msg_iov = &iov, .iov_count = 1, .addr = alice.peer, .context = op};

	return fi_sendmsg(alice.ep, &message, flags);
}

FRAMED_CASES(messages, completion_levels_mean_what_they_say)
{
	struct op received = {0}, sent = {0};
	char sink = 0;

	pair_open((struct setup){.kind = kind});
	EXPECT(send_with(FI_COMMIT_COMPLETE, &sent) < 0);
	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, &received));
	OK(send_with(FI_DELIVERY_COMPLETE, &sent));
	AWAIT(&alice, &sent);
	EXPECT_EQ(sink, 'x');
	AWAIT(&bob, &received);
	OK(send_with(FI_MATCH_COMPLETE, &sent));
	EXPECT(node_pending(&alice, &sent));
	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, &received));
	AWAIT(&alice, &sent);
	AWAIT(&bob, &received);
	OK(send_with(FI_TRANSMIT_COMPLETE, &sent));
	AWAIT(&alice, &sent);
}

ALL_NETWORK_CASES(messages, transmit_complete_waits_for_the_peer)
{
	struct op sent = {0};
	static char sink;

	host_lose(0);
	pair_open((struct setup){.kind = kind});
	node_pass(&alice, alice.peer, &bob, 1);
	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, NULL));
	host_lose(100);
	OK(send_with(FI_TRANSMIT_COMPLETE, &sent));
	EXPECT(node_pending(&alice, &sent));
	host_lose(0);
	AWAIT(&alice, &sent);
}

ALL_CASES(messages, a_send_that_promises_more_leaves_without_them)
{
	struct op received = {0};
	char sink;

	pair_open((struct setup){.kind = kind});
	node_pass(&alice, alice.peer, &bob, 1);
	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, &received));
	OK(send_with(FI_MORE, NULL));
	AWAIT(&bob, &received);
}

ALL_CASES(messages, a_canceled_receive_takes_nothing)
{
	struct op canceled = {0};
	char sink = '-';

	pair_open((struct setup){.kind = kind});
	OK(fi_recv(bob.ep, &sink, 1, NULL, FI_ADDR_UNSPEC, &canceled));
	OK(fi_cancel(&bob.ep->fid, &canceled));
	AWAIT_ERROR(&bob, &canceled, FI_ECANCELED);
	node_pass(&alice, alice.peer, &bob, 1);
	EXPECT_EQ(sink, '-');
}

/* Three messages fill the buffer, of which the first few have come before it is posted. */
static void fill_multi_receive(size_t length, size_t early)
{
	size_t size = 3 * length + 50;
	uint8_t *source = pattern_new(length, 1);
	struct iovec iov = {blank_new(size), size};
	struct fi_msg message = {
		.msg_iov = &iov, .iov_count = 1, .addr = bob.peer, .context = &iov};
	struct op sent[3] = {0};
	size_t releases = 0;

	for (size_t i = 0; i < 3; i++) {
		if (i == early) {
			EXPECT(node_pending(&bob, &bob.unasked));
			OK(fi_recvmsg(bob.ep, &message, FI_MULTI_RECV));
		}
		OK(fi_send(alice.ep, source, length, NULL, alice.peer, &sent[i]));
	}
	for (size_t count = 0; count < 3 || !releases;) {
		struct fi_cq_tagged_entry entry;

		EXPECT_EQ(fi_cq_sread(bob.cq, &entry, 1, NULL, PATIENCE), 1);
		EXPECT(entry.op_context == &iov && !releases);
		releases += !!(entry.flags & FI_MULTI_RECV);
		if (!(entry.flags & FI_RECV))
			continue;
		EXPECT_EQ(entry.len, length);
		EXPECT_EQ(((uint8_t *)entry.buf - (uint8_t *)iov.iov_base) % length, 0);
		EXPECT(pattern_intact(entry.buf, length, 1));
		count++;
	}
	for (size_t i = 0; i < 3; i++)
		AWAIT(&alice, &sent[i]);
	EXPECT(blank_intact((uint8_t *)iov.iov_base + 3 * length, 51));
	free(iov.iov_base);
	free(source);
}

FRAMED_CASES(messages, a_multi_receive_buffer_is_released_last)
{
	size_t least = 64;

	pair_open((struct setup){.kind = kind});
	OK(fi_setopt(&bob.ep->fid, FI_OPT_ENDPOINT, FI_OPT_MIN_MULTI_RECV, &least, sizeof(least)));
	for (size_t early = 0; early < 3; early++) {
		fill_multi_receive(128, early);
		fill_multi_receive(sizes[1], early);
	}
}

RDM_CASES(messages, an_endpoint_reaches_itself)
{
	struct target target;
	struct op op = {0};
	char byte = 0;

	OK(node_open(&alice, (struct setup){0}));
	alice.peer = node_insert(&alice, &alice);
	for (size_t i = 0; i < MROCE_COUNT(sizes); i++)
		node_pass(&alice, alice.peer, &alice, sizes[i]);
	target = target_open(&alice, 1, 0);
	target.bytes[0] = 'x';
	OK(fi_read(alice.ep, &byte, 1, NULL, alice.peer, 0, target.key, &op));
	AWAIT(&alice, &op);
	EXPECT_EQ(byte, 'x');
	target_close(&target);
}

CASE(messages, a_plain_endpoint_refuses_more_than_its_limit)
{
	pair_open((struct setup){.kind = PLAIN});
	EXPECT_EQ(fi_send(alice.ep, sizes, 1024 * MIB, NULL, 0, NULL), -FI_EMSGSIZE);
}

#define HUGE_SIZE (4096 * MIB + 16 * MIB)
#define WINDOW (16 * MIB)

/* Every window but the last is the same memory. */
static uint8_t *map_huge(void)
{
	uint8_t *bytes = mmap(NULL, HUGE_SIZE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	int fd = memfd_create("window", 0);

	EXPECT(bytes != MAP_FAILED);
	OK(ftruncate(fd, WINDOW));
	for (size_t offset = 0; offset < HUGE_SIZE - WINDOW; offset += WINDOW)
		EXPECT(mmap(bytes + offset, WINDOW, PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd, 0) != MAP_FAILED);
	close(fd);
	return bytes;
}

RDM_CASES(messages, sends_writes_and_reads_pass_4_gib)
{
	struct op received = {0}, op = {0};
	struct fid_mr *mr;
	uint8_t *source;
	uint8_t *sink;

	if (!getenv("METAROCE_TEST_SLOW"))
		cr_skip_test("moves 12 GiB; set METAROCE_TEST_SLOW");
	source = map_huge();
	sink = map_huge();
	pair_open((struct setup){0});
	OK(fi_mr_reg(bob.domain, sink, HUGE_SIZE, FI_REMOTE_READ | FI_REMOTE_WRITE, 0, 1, 0, &mr,
		     NULL));
	OK(fi_recv(bob.ep, sink, HUGE_SIZE, NULL, FI_ADDR_UNSPEC, &received));
	for (uint64_t step = 0; step < 3; step++) {
		pattern_fill(step == 2 ? sink : source, WINDOW, step);
		pattern_fill((step == 2 ? sink : source) + HUGE_SIZE - WINDOW, WINDOW, ~step);
		if (step == 0)
			OK(fi_send(alice.ep, source, HUGE_SIZE, NULL, alice.peer, &op));
		else if (step == 1)
			OK(fi_write(alice.ep, source, HUGE_SIZE, NULL, alice.peer, 0, 1, &op));
		else
			OK(fi_read(alice.ep, source, HUGE_SIZE, NULL, alice.peer, 0, 1, &op));
		for (alarm(600); !op.done;)
			node_poll(&alice, 1000);
		AWAIT(&alice, &op);
		EXPECT(!memcmp(source + HUGE_SIZE - 2 * WINDOW, sink + HUGE_SIZE - 2 * WINDOW,
			       2 * WINDOW));
	}
	AWAIT(&bob, &received);
	EXPECT_EQ(received.entry.len, HUGE_SIZE);
	CLOSE(mr);
}
