/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Completion queues, counters, event queues, and waiting on them. */
#include <poll.h>

#include "test/ofi/node.h"

static char sink[8];

/* Gives alice an error entry at once. */
static void cancel_receive(struct op *op)
{
	OK(fi_recv(alice.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, op));
	OK(fi_cancel(&alice.ep->fid, op));
}

/* Opens alice, with herself as her peer, on a CQ and a counter with these attributes. */
static void open_with(struct fi_cq_attr cq, struct fi_cntr_attr cntr)
{
	CLOSE(alice.cq);
	CLOSE(alice.cntr);
	OK(fi_cq_open(alice.domain, &cq, &alice.cq, NULL));
	OK(fi_cntr_open(alice.domain, &cntr, &alice.cntr, NULL));
	OK(node_open_endpoint(&alice, alice.info));
	alice.peer = node_insert(&alice, &alice);
}

static bool readable(struct fid *fid, int timeout)
{
	struct pollfd descriptor = {.events = POLLIN};

	OK(fi_control(fid, FI_GETWAIT, &descriptor.fd));
	return poll(&descriptor, 1, timeout) == 1;
}

static int try_wait(struct node *node, struct fid *fid)
{
	return fi_trywait(node->fabric, &fid, 1);
}

CASE(cq, each_format_writes_its_own_size)
{
	static const size_t sizes[] = {8, 8, 24, 40, 48};

	for (size_t format = 0; format < MROCE_COUNT(sizes); format++) {
		struct fi_cq_tagged_entry expected = {
			sink, FI_TAGGED | FI_RECV | FI_REMOTE_CQ_DATA, 3, NULL, 5, 6};
		struct fi_cq_tagged_entry *entry = (void *)blank_new(2 * sizeof(expected));

		OK(node_open_domain(&alice, (struct setup){0}));
		open_with((struct fi_cq_attr){.format = format, .wait_obj = FI_WAIT_UNSPEC},
			  (struct fi_cntr_attr){0});
		OK(fi_trecv(alice.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, 6, 0, sink));
		OK(fi_tinjectdata(alice.ep, "hi", 3, 5, alice.peer, 6));
		EXPECT_EQ(fi_cq_sread(alice.cq, entry, 2, NULL, PATIENCE), 1);
		/* It has a meaning for multi-receive buffers only. */
		expected.buf = entry->buf;
		EXPECT(!memcmp(entry, &expected, sizes[format]));
		EXPECT(blank_intact((char *)entry + sizes[format], sizeof(expected)));
		free(entry);
		node_close(&alice);
	}
}

CASE(cq, a_small_queue_holds_all_its_entries_in_order)
{
	static struct op ops[3000];
	size_t read = 0;

	OK(node_open(&alice, (struct setup){.cq_size = 2}));
	for (size_t i = 0; i < MROCE_COUNT(ops); i++) {
		cancel_receive(&ops[i]);
		/* So that the ring grows while it wraps. */
		if (i % 3 == 2)
			AWAIT_ERROR(&alice, &ops[read++], FI_ECANCELED);
	}
	for (; read < MROCE_COUNT(ops); read++) {
		node_poll(&alice, 0);
		EXPECT_EQ(ops[read].done, 1);
	}
	EXPECT_EQ(fi_cq_read(alice.cq, NULL, 0), -FI_EAGAIN);
}

/* Leaves an error entry about a peer on alice's CQ. */
static void fail_a_write(uint32_t version)
{
	struct fi_cq_tagged_entry entry;

	pair_open((struct setup){.version = version});
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 0, 99, NULL));
	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, PATIENCE), -FI_EAVAIL);
}

CASE(cq, an_error_names_the_peer_and_the_cause)
{
	struct fi_cq_err_entry error = {0};
	const char *text;

	fail_a_write(0);
	EXPECT_EQ(fi_cq_readerr(alice.cq, &error, 0), 1);
	text = fi_cq_strerror(alice.cq, error.prov_errno, error.err_data, NULL, 0);
	EXPECT(strstr(text, host_ip) && strstr(text, "refused the key"));
	EXPECT_EQ(fi_cq_readerr(alice.cq, &error, 0), -FI_EAGAIN);
}

CASE(cq, error_data_is_cut_to_the_buffer_offered)
{
	char data[8] = "-------";
	struct fi_cq_err_entry error = {.err_data = data, .err_data_size = 4};

	fail_a_write(0);
	EXPECT_EQ(fi_cq_readerr(alice.cq, &error, 0), 1);
	EXPECT(error.err_data == data && error.err_data_size == 4);
	EXPECT(!memcmp(data, "127\0---", sizeof(data)));
}

CASE(cq, an_old_error_entry_is_not_overrun)
{
	struct fi_cq_err_entry *error = (void *)blank_new(sizeof(*error));

	fail_a_write(FI_VERSION(1, 4));
	EXPECT_EQ(fi_cq_readerr(alice.cq, error, 0), 1);
	EXPECT(strstr(error->err_data, host_ip));
	EXPECT(blank_intact(&error->err_data_size, sizeof(size_t)));
	free(error);
}

CASE(cq, a_new_error_entry_has_its_source_set)
{
	struct {
		struct fi_cq_err_entry error;
		fi_addr_t appended;
	} room = {0};
	fi_addr_t source;

	if (fi_version() < FI_VERSION(1, 20))
		cr_skip_test("needs libfabric 1.20 or later");
	fail_a_write(FI_VERSION(1, 20));
	EXPECT_EQ(fi_cq_readerr(alice.cq, &room.error, 0), 1);
	memcpy(&source,
	       (char *)&room + offsetof(struct fi_cq_err_entry, err_data_size) + sizeof(size_t),
	       sizeof(source));
	EXPECT_EQ(source, FI_ADDR_NOTAVAIL);
}

CASE(cq, a_wait_ends_at_its_timeout_or_at_a_signal)
{
	struct fi_cq_tagged_entry entry;
	uint64_t start;

	OK(node_open(&alice, (struct setup){0}));
	OK(fi_cq_signal(alice.cq));
	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	start = now_ms();
	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, 30), -FI_EAGAIN);
	EXPECT(now_ms() - start >= 30);
}

ALL_CASES(cq, the_descriptor_wakes_a_sleeper)
{
	pair_open((struct setup){.kind = kind, .wait_obj = FI_WAIT_FD});
	for (int round = 0; round < 3; round++) {
		struct op received = {0};

		OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
		OK(try_wait(&bob, &bob.cq->fid));
		EXPECT(!readable(&bob.cq->fid, 0));
		OK(fi_inject(alice.ep, "x", 1, alice.peer));
		EXPECT(readable(&bob.cq->fid, PATIENCE));
		EXPECT_EQ(try_wait(&bob, &bob.cq->fid), -FI_EAGAIN);
		AWAIT(&bob, &received);
	}
}

RDM_CASES(cq, a_list_of_descriptors_wakes_a_sleeper)
{
	struct pollfd descriptor;
	struct fi_wait_pollfd list = {.fd = &descriptor};
	struct op received = {0};

	pair_open((struct setup){.wait_obj = FI_WAIT_POLLFD});
	EXPECT_EQ(fi_control(&bob.cq->fid, FI_GETWAIT, &list), -FI_ETOOSMALL);
	EXPECT_EQ(list.nfds, 1);
	OK(fi_control(&bob.cq->fid, FI_GETWAIT, &list));
	OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
	OK(try_wait(&bob, &bob.cq->fid));
	EXPECT_EQ(poll(&descriptor, 1, 0), 0);
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	EXPECT_EQ(poll(&descriptor, 1, PATIENCE), 1);
	AWAIT(&bob, &received);
}

RDM_CASES(cq, a_yielding_wait_needs_no_descriptor)
{
	struct fi_cq_tagged_entry entry;

	pair_open((struct setup){
		.kind = FRAMED, .wait_obj = FI_WAIT_YIELD, .cntr_bind_flags = FI_RECV});
	EXPECT_EQ(fi_control(&bob.cq->fid, FI_GETWAIT, &(int){0}), -FI_ENODATA);
	EXPECT_EQ(fi_cq_sread(bob.cq, &entry, 1, NULL, 5), -FI_EAGAIN);
	OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, NULL));
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	OK(fi_cntr_wait(bob.cntr, 1, PATIENCE));
	EXPECT_EQ(fi_cq_sread(bob.cq, &entry, 1, NULL, PATIENCE), 1);
}

static int set_defaults(struct node *node, uint64_t flags)
{
	return fi_control(&node->ep->fid, FI_SETOPSFLAG, &flags);
}

ALL_CASES(cq, default_flags_may_change)
{
	uint64_t flags = FI_TRANSMIT;

	pair_open((struct setup){.kind = kind, .cq_bind_flags = FI_SELECTIVE_COMPLETION});
	EXPECT_EQ(set_defaults(&alice, FI_TRANSMIT | FI_RECV), -FI_EINVAL);
	EXPECT_EQ(set_defaults(&alice, FI_TRANSMIT | FI_COMMIT_COMPLETE), -FI_EBADFLAGS);
	OK(set_defaults(&alice, FI_TRANSMIT | FI_COMPLETION));
	OK(set_defaults(&bob, FI_RECV | FI_COMPLETION));
	OK(fi_control(&alice.ep->fid, FI_GETOPSFLAG, &flags));
	EXPECT_EQ(flags, FI_COMPLETION);
	node_pass(&alice, alice.peer, &bob, 8);
}

ALL_CASES(cq, selective_completion_reports_only_errors_and_requests)
{
	struct iovec iov = {sink, 1};
	struct op quiet = {0};
	struct op loud = {0};
	struct fi_msg message = {.msg_iov = &iov, .iov_count = 1, .context = &loud};

	pair_open((struct setup){.kind = kind,
				 .cq_bind_flags = FI_SELECTIVE_COMPLETION,
				 .cntr_bind_flags = FI_SEND | FI_RECV});
	OK(fi_recv(bob.ep, sink + 1, 1, NULL, FI_ADDR_UNSPEC, &quiet));
	OK(fi_recvmsg(bob.ep, &message, FI_COMPLETION));
	OK(fi_send(alice.ep, "x", 1, NULL, alice.peer, &quiet));
	iov.iov_base = "y";
	OK(fi_sendmsg(alice.ep, &message, FI_COMPLETION));
	AWAIT(&alice, &loud);
	AWAIT(&bob, &loud);
	OK(fi_cntr_wait(alice.cntr, 2, PATIENCE));
	OK(fi_cntr_wait(bob.cntr, 2, PATIENCE));
	EXPECT(node_pending(&alice, &quiet) && node_pending(&bob, &quiet));
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 0, 99, &quiet));
	AWAIT_ERROR(&alice, &quiet, FI_EACCES);
}

CASE(cntr, values_are_set_added_and_awaited)
{
	OK(node_open_domain(&alice, (struct setup){.wait_obj = FI_WAIT_FD}));
	OK(fi_cntr_set(alice.cntr, 5));
	OK(fi_cntr_seterr(alice.cntr, 1));
	OK(fi_cntr_adderr(alice.cntr, 2));
	EXPECT_EQ(fi_cntr_readerr(alice.cntr), 3);
	EXPECT_EQ(fi_cntr_wait(alice.cntr, 6, 5), -FI_ETIMEDOUT);
	while (try_wait(&alice, &alice.cntr->fid))
		continue;
	EXPECT(!readable(&alice.cntr->fid, 0));
	OK(fi_cntr_add(alice.cntr, 1));
	EXPECT(readable(&alice.cntr->fid, 0));
	OK(fi_cntr_wait(alice.cntr, 6, 0));
}

ALL_CASES(cntr, injected_operations_and_failures_count)
{
	struct target target;
	struct op op = {0};

	pair_open((struct setup){.kind = kind, .cntr_bind_flags = FI_SEND | FI_WRITE | FI_READ});
	target = target_open(&bob, 8, 0);
	OK(fi_recv(bob.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, NULL));
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	OK(fi_inject_write(alice.ep, "x", 1, alice.peer, 0, target.key));
	OK(fi_read(alice.ep, sink + 4, 1, NULL, alice.peer, 4, target.key, NULL));
	OK(fi_cntr_wait(alice.cntr, 3, PATIENCE));
	OK(fi_write(alice.ep, "x", 1, NULL, alice.peer, 8, target.key, &op));
	AWAIT_ERROR(&alice, &op, FI_EACCES);
	EXPECT_EQ(fi_cntr_readerr(alice.cntr), 1);
	EXPECT_EQ(fi_cntr_read(alice.cntr), 3);
	EXPECT_EQ(fi_cntr_read(bob.cntr), 0);
	target_close(&target);
}

CASE(eq, events_are_peeked_and_read_in_order)
{
	uint32_t type;
	char bytes[8];

	OK(node_open_domain(&alice, (struct setup){.wait_obj = FI_WAIT_FD}));
	OK(try_wait(&alice, &alice.eq->fid));
	EXPECT_EQ(fi_eq_write(alice.eq, 7, "first", 6, 0), 6);
	EXPECT_EQ(fi_eq_write(alice.eq, 8, "second", 7, 0), 7);
	EXPECT(readable(&alice.eq->fid, 0));
	EXPECT_EQ(fi_eq_read(alice.eq, &type, bytes, 5, 0), -FI_ETOOSMALL);
	EXPECT_EQ(fi_eq_read(alice.eq, &type, bytes, sizeof(bytes), FI_PEEK), 6);
	EXPECT_EQ(fi_eq_read(alice.eq, &type, bytes, sizeof(bytes), 0), 6);
	EXPECT(type == 7 && !strcmp(bytes, "first"));
	EXPECT_EQ(fi_eq_sread(alice.eq, &type, bytes, sizeof(bytes), -1, 0), 7);
	EXPECT_EQ(fi_eq_sread(alice.eq, &type, bytes, sizeof(bytes), 5, 0), -FI_EAGAIN);
	OK(try_wait(&alice, &alice.eq->fid));
	EXPECT(!readable(&alice.eq->fid, 0));
}

RDM_CASES(sets, a_wait_set_wakes_for_any_member)
{
	struct fi_wait_attr attr = {.wait_obj = FI_WAIT_FD};
	struct op received = {0};
	struct fid_wait *set;

	OK(node_open_domain(&alice, (struct setup){0}));
	OK(fi_wait_open(alice.fabric, &attr, &set));
	open_with((struct fi_cq_attr){.format = FI_CQ_FORMAT_TAGGED,
				      .wait_obj = FI_WAIT_SET,
				      .wait_set = set},
		  (struct fi_cntr_attr){.wait_obj = FI_WAIT_SET, .wait_set = set});
	EXPECT_EQ(fi_wait(set, 5), -FI_ETIMEDOUT);
	OK(fi_recv(alice.ep, sink, sizeof(sink), NULL, FI_ADDR_UNSPEC, &received));
	OK(fi_inject(alice.ep, "x", 1, alice.peer));
	OK(fi_wait(set, PATIENCE));
	AWAIT(&alice, &received);
	OK(try_wait(&alice, &set->fid));
	EXPECT(!readable(&set->fid, 0));
	OK(fi_cntr_add(alice.cntr, 1));
	EXPECT(readable(&set->fid, 0));
	EXPECT_EQ(fi_close(&set->fid), -FI_EBUSY);
	CLOSE(alice.ep);
	CLOSE(alice.cq);
	CLOSE(alice.cntr);
	CLOSE(set);
}

CASE(sets, a_poll_set_lists_those_with_news)
{
	struct fi_poll_attr attr = {0};
	struct op canceled = {0};
	struct fid_poll *set;
	void *contexts[2];

	OK(node_open(&alice, (struct setup){.cntr_bind_flags = FI_RECV}));
	OK(fi_poll_open(alice.domain, &attr, &set));
	OK(fi_poll_add(set, &alice.cq->fid, 0));
	OK(fi_poll_add(set, &alice.cntr->fid, 0));
	EXPECT_EQ(fi_poll_add(set, &alice.av->fid, 0), -FI_EINVAL);
	EXPECT_EQ(fi_poll(set, contexts, 2), 0);
	cancel_receive(&canceled);
	EXPECT_EQ(fi_poll(set, contexts, 2), 2);
	EXPECT_EQ(fi_poll(set, contexts, 2), 1);
	EXPECT(contexts[0] == &alice.cq);
	EXPECT_EQ(fi_close(&set->fid), -FI_EBUSY);
	OK(fi_poll_del(set, &alice.cq->fid, 0));
	OK(fi_poll_del(set, &alice.cntr->fid, 0));
	EXPECT_EQ(fi_poll_del(set, &alice.cntr->fid, 0), -FI_ENOENT);
	CLOSE(set);
}

CASE(objects, what_is_in_use_does_not_close)
{
	pair_open((struct setup){.cntr_bind_flags = FI_SEND});
	EXPECT_EQ(fi_close(&alice.cq->fid), -FI_EBUSY);
	EXPECT_EQ(fi_close(&alice.cntr->fid), -FI_EBUSY);
	EXPECT_EQ(fi_close(&alice.av->fid), -FI_EBUSY);
	EXPECT_EQ(fi_close(&alice.domain->fid), -FI_EBUSY);
	EXPECT_EQ(fi_close(&alice.fabric->fid), -FI_EBUSY);
	node_pass(&alice, alice.peer, &bob, 8);
}

CASE(objects, an_endpoint_needs_queues_of_its_own_domain)
{
	OK(node_open_domain(&alice, (struct setup){0}));
	OK(node_open_domain(&bob, (struct setup){0}));
	OK(fi_endpoint(alice.domain, alice.info, &alice.ep, NULL));
	EXPECT_EQ(fi_ep_bind(alice.ep, &bob.cq->fid, FI_RECV), -FI_EINVAL);
	EXPECT_EQ(fi_ep_bind(alice.ep, &bob.av->fid, 0), -FI_EINVAL);
	EXPECT(fi_enable(alice.ep) < 0);
	EXPECT(fi_inject(alice.ep, "x", 1, 0) < 0);
}
