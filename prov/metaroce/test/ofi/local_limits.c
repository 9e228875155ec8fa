/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What shared memory takes from the host. */
#include <dirent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include "test/ofi/actor.h"

#define PEERS 255

static size_t entries_in(const char *path)
{
	DIR *directory = opendir(path);
	size_t count = 0;

	EXPECT(directory);
	for (const struct dirent *entry; (entry = readdir(directory));)
		count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
	closedir(directory);
	return count;
}

LOCAL_CASE(local_limits, a_tiny_dev_shm_stays_empty_and_does_no_harm)
{
	struct actor actor;

	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("tiny", "/dev/shm", "tmpfs", 0, "size=4k"))
		cr_skip_test("needs a mount namespace");
	actor = hire(echo);
	open_parent();
	start_echo(&actor);
	OK(node_open(&bob, (struct setup){0}));
	/* Enough to touch every page of a ring. */
	for (int i = 0; i < 40; i++)
		node_pass(&alice, node_insert(&alice, &bob), &bob, 16 * KIB);
	EXPECT_EQ(entries_in("/dev/shm"), 0);
	child_kill(actor.pid);
	EXPECT_EQ(entries_in("/dev/shm"), 0);
}

static void limit_descriptors(rlim_t count)
{
	struct rlimit limit;

	OK(getrlimit(RLIMIT_NOFILE, &limit));
	limit.rlim_cur = count;
	if (setrlimit(RLIMIT_NOFILE, &limit))
		cr_skip_test("needs a higher limit on descriptors");
}

/* Each endpoint in turn sends to the parent, and takes an answer. */
static void be_the_other_ranks(void)
{
	static char bytes[16 * KIB];
	struct op op = {0};

	OK(node_open_domain(&bob, (struct setup){0}));
	bob.peer = insert_port(&bob, PARENT_PORT);
	for (size_t i = 0; i < PEERS; i++) {
		OK(node_open_endpoint(&bob, bob.info));
		OK(fi_send(bob.ep, bytes, sizeof(bytes), NULL, bob.peer, &op));
		AWAIT(&bob, &op);
		OK(fi_recv(bob.ep, bytes, sizeof(bytes), NULL, FI_ADDR_UNSPEC, &op));
		AWAIT(&bob, &op);
	}
	await_cue();
}

static void answer_a_stranger(void)
{
	static char bytes[16 * KIB];
	struct fi_cq_err_entry error = {0};
	struct fi_cq_tagged_entry entry;
	struct op sent = {0};
	fi_addr_t address;

	OK(fi_recv(alice.ep, bytes, sizeof(bytes), NULL, FI_ADDR_UNSPEC, NULL));
	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, PATIENCE), -FI_EAVAIL);
	EXPECT_EQ(fi_cq_readerr(alice.cq, &error, 0), 1);
	EXPECT_EQ(fi_av_insert(alice.av, error.err_data, 1, &address, 0, NULL), 1);
	OK(fi_send(alice.ep, bytes, sizeof(bytes), NULL, address, &sent));
	AWAIT(&alice, &sent);
}

/* The whole of each mapping counts, though the peer shares it; and so does all the heap. */
LOCAL_CASE(local_limits, a_rank_in_contact_with_255_others_needs_under_16_mib)
{
	struct mappings shared;
	struct actor actor;
	size_t heap;

	limit_descriptors(4096);
	actor = hire_bare(be_the_other_ranks);
	limit_descriptors(1024);
	OK(node_open(&alice,
		     (struct setup){.port = PARENT_PORT, .caps = FI_SOURCE | FI_SOURCE_ERR}));
	heap = heap_in_use();
	cue(&actor);
	for (size_t i = 0; i < PEERS; i++)
		answer_a_stranger();
	carried.endpoints += PEERS;
	shared = shared_mappings();
	heap = heap_in_use() - heap;
	printf("%zu local peers: %zu KiB shared, %zu KiB of heap\n", shared.count,
	       shared.bytes / KIB, heap / KIB);
	EXPECT_EQ(shared.count, PEERS);
	EXPECT_WITHIN(shared.bytes + heap, 0, 16 * MIB - 1);
	child_kill(actor.pid);
}
