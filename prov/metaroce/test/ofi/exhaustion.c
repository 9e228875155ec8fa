/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Memory or descriptors run out at each point of an endpoint's life in turn. */
#include <sys/resource.h>

#include "test/ofi/scarcity.h"

#define LARGE (100 * KIB)

static int await_event(struct node *node, uint32_t expected, struct fi_info **info)
{
	struct fi_eq_cm_entry entry;
	uint32_t type;
	ssize_t ret = fi_eq_sread(node->eq, &type, &entry, sizeof(entry), PATIENCE, 0);

	if (ret < 0 || type != expected)
		return -FI_ECONNREFUSED;
	if (info)
		*info = entry.info;
	return 0;
}

static int connect_pair(void)
{
	struct fi_info *request = NULL;
	int ret = node_listen(&bob);

	ret = ret ? ret : fi_connect(alice.ep, bob.name, NULL, 0);
	ret = ret ? ret : await_event(&bob, FI_CONNREQ, &request);
	ret = ret ? ret : node_open_endpoint(&bob, request);
	fi_freeinfo(request);
	ret = ret ? ret : fi_accept(bob.ep, NULL, 0);
	ret = ret ? ret : await_event(&bob, FI_CONNECTED, NULL);
	return ret ? ret : await_event(&alice, FI_CONNECTED, NULL);
}

static int open_pair(enum kind kind)
{
	struct setup setup = {.kind = kind, .wait_obj = FI_WAIT_FD};
	int ret = node_open(&alice, setup);

	ret = ret ? ret : node_open_domain(&bob, setup);
	if (ret || kind != RDM)
		return ret ? ret : connect_pair();
	ret = node_open_endpoint(&bob, bob.info);
	return ret || fi_av_insert(alice.av, bob.name, 1, &alice.peer, 0, NULL) != 1;
}

/* An operation that was accepted must complete, one way or the other. */
static bool succeeds(struct node *node, ssize_t posted, struct op *op)
{
	uint64_t deadline = now_ms() + PATIENCE;

	while (!posted && !op->done && now_ms() < deadline)
		node_poll(node, 5);
	EXPECT_EQ(op->done, !posted);
	op->done = 0;
	return !posted && !op->err;
}

static bool exchange(struct fid_mr **mr)
{
	static uint8_t source[LARGE], sink[LARGE];
	static struct op received, op;
	struct iovec iov = {source, 8};
	struct fi_msg message = {
		.msg_iov = &iov, .iov_count = 1, .addr = alice.peer, .context = &op};

	pattern_fill(source, LARGE, 1);
	for (; iov.iov_len <= LARGE; iov.iov_len += LARGE - 8) {
		memset(sink, 0, LARGE);
		if (fi_recv(bob.ep, sink, LARGE, NULL, FI_ADDR_UNSPEC, &received) ||
		    !succeeds(&alice, fi_sendmsg(alice.ep, &message, FI_TRANSMIT_COMPLETE), &op) ||
		    !succeeds(&bob, 0, &received))
			return false;
		EXPECT(pattern_intact(sink, iov.iov_len, 1));
	}
	memset(source, 0, LARGE);
	if (fi_mr_reg(bob.domain, sink, LARGE, FI_REMOTE_READ, 0, 1, 0, mr, NULL) ||
	    !succeeds(&alice, fi_read(alice.ep, source, LARGE, NULL, alice.peer, 0, 1, &op), &op))
		return false;
	EXPECT(pattern_intact(source, LARGE, 1));
	return true;
}

static bool live(enum kind kind)
{
	struct fid_mr *mr = NULL;
	bool lived = !open_pair(kind) && exchange(&mr);

	CLOSE(mr);
	pair_close();
	return lived;
}

/* In a shortage, local peers may use the network. So the proof of the carrier starts afresh. */
static void live_in_plenty(enum kind kind)
{
	carried = (struct carried){0};
	EXPECT(live(kind));
	EXPECT_EQ(shared_mappings().count, 0);
}

static void prepare(enum kind kind)
{
	scarcity_prepare();
	setenv("FI_METAROCE_SOURCE_PORTS", "2", 1);
	EXPECT(live(kind));
}

ALL_CASES(exhaustion, any_allocation_may_fail)
{
	uint64_t skip = 0;
	int descriptors;

	prepare(kind);
	descriptors = open_descriptors();
	for (;; skip++) {
		bool lived;

		scarcity_begin(skip, 1, 1);
		lived = live(kind);
		EXPECT_EQ(open_descriptors(), descriptors);
		if (!scarcity_end()) {
			EXPECT(lived);
			break;
		}
	}
	EXPECT(skip > 20);
	live_in_plenty(kind);
}

ALL_CASES(exhaustion, descriptors_may_run_out)
{
	struct rlimit usual;
	struct rlimit tight;
	int descriptors;
	bool lived = false;

	prepare(kind);
	descriptors = open_descriptors();
	OK(getrlimit(RLIMIT_NOFILE, &usual));
	tight = usual;
	for (tight.rlim_cur = 0; !lived; tight.rlim_cur++) {
		uint64_t shared = carried.local_bytes;

		EXPECT(tight.rlim_cur < 200);
		OK(setrlimit(RLIMIT_NOFILE, &tight));
		lived = live(kind) && (carrier == NETWORK || carried.local_bytes > shared);
		OK(setrlimit(RLIMIT_NOFILE, &usual));
		EXPECT_EQ(open_descriptors(), descriptors);
	}
	EXPECT(tight.rlim_cur > (rlim_t)descriptors);
	live_in_plenty(kind);
}

#define BURST 10

/* Bob takes no connection until he is enabled, so the whole burst waits on one. */
static void queue_burst(struct op *sent)
{
	static uint8_t messages[BURST][200];

	OK(node_open(&alice, (struct setup){.tx_flags = FI_TRANSMIT_COMPLETE}));
	OK(node_open_domain(&bob, (struct setup){0}));
	OK(fi_endpoint(bob.domain, bob.info, &bob.ep, NULL));
	OK(fi_ep_bind(bob.ep, &bob.av->fid, 0));
	OK(fi_ep_bind(bob.ep, &bob.cq->fid, FI_TRANSMIT | FI_RECV));
	OK(fi_getname(&bob.ep->fid, bob.name, &(size_t){sizeof(bob.name)}));
	alice.peer = node_insert(&alice, &bob);
	for (uint8_t i = 0; i < BURST; i++) {
		messages[i][0] = i;
		OK(fi_send(alice.ep, messages[i], sizeof(messages[i]), NULL, alice.peer, &sent[i]));
	}
}

/* Returns how many messages bob has stored, which must be the first ones. */
static size_t take_burst(void)
{
	static struct op received[BURST];
	static uint8_t sinks[BURST][200];
	size_t count = 0;

	memset(received, 0, sizeof(received));
	for (size_t i = 0; i < BURST; i++)
		OK(fi_recv(bob.ep, sinks[i], sizeof(sinks[i]), NULL, FI_ADDR_UNSPEC, &received[i]));
	while (fi_cq_read(bob.cq, NULL, 0) != -FI_EAGAIN)
		node_poll(&bob, 0);
	for (; count < BURST && received[count].done; count++)
		EXPECT_EQ(sinks[count][0], count);
	return count;
}

RDM_CASES(exhaustion, a_message_that_cannot_be_stored_leaves_no_silent_gap)
{
	unsigned int reports = 0;

	prepare(kind);
	for (uint64_t skip = 0, failed = 1; failed; skip++) {
		struct op sent[BURST] = {0};
		size_t acknowledged = 0;

		queue_burst(sent);
		scarcity_begin(skip, 1, 1);
		OK(fi_enable(bob.ep));
		for (size_t i = 0; i < BURST; i++)
			acknowledged += succeeds(&alice, 0, &sent[i]);
		failed = scarcity_end();
		if (take_burst() < acknowledged)
			EXPECT(bob.unasked.done == 1 && bob.unasked.err == FI_ENOMEM);
		reports += bob.unasked.done;
		pair_close();
	}
	EXPECT(reports);
	live_in_plenty(kind);
}
