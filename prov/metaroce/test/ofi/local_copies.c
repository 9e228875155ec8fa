/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Long data takes one copy where the kernel lets a process read its peer, and else two. */
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "test/ofi/actor.h"

#define MESSAGES 60
#define LONGEST (3 * MIB)

static uint64_t pulled(struct node *node)
{
	return node_counter(node, "local_pulled_bytes");
}

static void expect_one_copy(struct node *to, fi_addr_t address)
{
	struct target target = target_open(to, LONGEST, 0);
	uint8_t *source = pattern_new(LONGEST, 1);
	struct op op = {0};

	node_pass(&alice, address, to, 100);
	EXPECT_EQ(pulled(to), 0);
	node_pass(&alice, address, to, LONGEST);
	EXPECT_EQ(pulled(to), LONGEST);
	OK(fi_write(alice.ep, source, LONGEST, NULL, address, 0, target.key, &op));
	AWAIT(&alice, &op);
	EXPECT(pattern_intact(target.bytes, LONGEST, 1));
	EXPECT_EQ(pulled(to), 2 * LONGEST);
	target_close(&target);
	free(source);
}

/* A process may always read itself, so these two hold under any ptrace policy. */
LOCAL_CASE(local_copies, a_long_message_or_write_takes_one)
{
	pair_open((struct setup){0});
	expect_one_copy(&bob, alice.peer);
}

LOCAL_CASE(local_copies, also_from_an_endpoint_to_itself)
{
	OK(node_open(&alice, (struct setup){0}));
	expect_one_copy(&alice, node_insert(&alice, &alice));
}

/* Short ones lie between those that are pulled eagerly, and those that wait for their receive. */
static size_t length_of(size_t i)
{
	static const size_t lengths[] = {100 * KIB, 8, 200 * KIB, 20 * KIB, LONGEST, 0};

	return lengths[i % MROCE_COUNT(lengths)] + i;
}

/* How many messages bob takes before he loses the right to read alice. */
static size_t allowed;

static void forbid_reading(void)
{
	host_refuse(SYS_process_vm_readv, 0, (uint32_t)getppid());
}

static void take_stream(void)
{
	struct target target = target_open(&bob, LONGEST, 0);
	uint8_t *sink = blank_new(LONGEST + MESSAGES);
	uint64_t before = 0;

	if (!allowed)
		forbid_reading();
	OK(fi_inject(bob.ep, "!", 1, bob.peer));
	for (size_t i = 0; i < MESSAGES; i++) {
		struct op received = {0};

		OK(fi_recv(bob.ep, sink, LONGEST + MESSAGES, NULL, FI_ADDR_UNSPEC, &received));
		if (allowed && i == allowed) {
			forbid_reading();
			before = pulled(&bob);
		}
		AWAIT(&bob, &received);
		EXPECT_EQ(received.entry.len, length_of(i));
		EXPECT(pattern_intact(sink, length_of(i), i));
	}
	await_cue();
	EXPECT(pattern_intact(target.bytes, LONGEST, MESSAGES - 2));
	EXPECT_EQ(pulled(&bob), before);
	EXPECT_EQ(!before, !allowed);
}

static void stream_to_child(void)
{
	struct actor actor = hire(take_stream);
	static struct op sent[MESSAGES];
	uint8_t *sources[MESSAGES];
	struct op written = {0};

	open_parent();
	start_echo(&actor);
	for (size_t i = 0; i < MESSAGES; i++)
		sources[i] = pattern_new(length_of(i), i);
	for (size_t i = 0; i < MESSAGES; i++)
		POST(&alice,
		     fi_send(alice.ep, sources[i], length_of(i), NULL, alice.peer, &sent[i]));
	for (size_t i = 0; i < MESSAGES; i++)
		AWAIT(&alice, &sent[i]);
	OK(fi_write(alice.ep, sources[MESSAGES - 2], LONGEST, NULL, alice.peer, 0, 1, &written));
	AWAIT(&alice, &written);
	cue(&actor);
	child_finish(actor.pid);
	for (size_t i = 0; i < MESSAGES; i++)
		free(sources[i]);
}

static void read_parent(void *unused)
{
	size_t copy;

	(void)unused;
	if (process_vm_readv(getppid(), &(struct iovec){&copy, sizeof(copy)}, 1,
			     &(struct iovec){&allowed, sizeof(allowed)}, 1, 0) < 0)
		_exit(1);
}

/* Ends the case as skipped if the kernel has no seccomp. No process has this ID. */
static void need_seccomp(void)
{
	host_refuse(SYS_process_vm_readv, 0, UINT32_MAX);
}

LOCAL_CASE(local_copies, all_arrives_in_order_where_reading_is_forbidden)
{
	need_seccomp();
	stream_to_child();
}

LOCAL_CASE(local_copies, also_if_that_starts_in_mid_stream)
{
	need_seccomp();
	/* Yama then lets the children of this process read it. */
	prctl(PR_SET_PTRACER, getpid());
	if (!child_succeeds(read_parent, NULL))
		cr_skip_test("needs the right to read another process");
	allowed = MESSAGES / 2 - 2;
	stream_to_child();
}
