/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The tests of costs that should not grow: idle connections, long queues, many addresses. */
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <stdio.h>
#include <stdlib.h>

#include "tool/bench/failure.h"
#include "tool/bench/host.h"
#include "tool/bench/pattern.h"
#include "tool/bench/tests.h"
#include "util/clock.h"

#define DEFAULT_ADDRESSES 100000
#define LAST_TAG UINT32_MAX

enum {
	CONNECTIONS,
	CPU,
	WAKEUPS,
	MEMORY
};

static bool rest(struct mroce_bench_run *run)
{
	mroce_bench_sleep(run->plan->warmup + run->plan->duration);
	run->now = run->last_activity = mroce_monotonic();
	return true;
}

static bool measure_rest(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	double duration = (double)run->plan->duration;
	uint64_t wakeups;
	uint64_t cpu;

	mroce_bench_sleep(run->plan->warmup);
	result->start = mroce_monotonic();
	wakeups = mroce_bench_wakeups();
	cpu = mroce_bench_cpu_time();
	mroce_bench_sleep(run->plan->duration);
	result->values[CPU] = 100 * (double)(mroce_bench_cpu_time() - cpu) / duration;
	/* One of them ended our own sleep. */
	wakeups = MROCE_MAX(mroce_bench_wakeups() - wakeups, 1) - 1;
	result->values[WAKEUPS] = (double)wakeups * MROCE_S / duration;
	result->values[CONNECTIONS] = (double)run->lane_count;
	result->values[MEMORY] =
		((double)mroce_bench_resident_bytes() - (double)run->memory_before_setup) /
		(double)run->lane_count;
	run->now = run->last_activity = mroce_monotonic();
	return true;
}

const struct mroce_bench_test mroce_bench_idle = {
	.client = measure_rest,
	.server = rest,
	.principal = MEMORY,
	.columns = {[CONNECTIONS] = {"connections", "#connections", 0},
		    [CPU] = {"cpu_percent", "CPU[%]", 3},
		    [WAKEUPS] = {"wakeups_per_s", "wakeups[/sec]", 1},
		    [MEMORY] = {"bytes_per_connection", "memory[bytes/connection]", 0}},
};

enum {
	COUNT,
	TIME_EACH,
	MEMORY_EACH
};

static bool post_tagged(struct mroce_bench_run *run, struct mroce_bench_slot *slot, uint64_t tag)
{
	const struct mroce_bench_lane *lane = run->lanes;
	size_t size = tag == LAST_TAG ? 0 : mroce_bench_size(run, tag);

	slot->use = MROCE_BENCH_ASIDE;
	slot->number = tag;
	slot->busy = true;
	if (!run->client && run->plan->check)
		mroce_bench_pattern_fill(slot->data, size, lane->id, tag);
	for (;;) {
		ssize_t result = run->client ? fi_trecv(lane->ep, slot->data, size, run->descriptor,
							FI_ADDR_UNSPEC, tag, 0, slot)
					     : fi_tsend(lane->ep, slot->data, size, run->descriptor,
							lane->peer, tag, slot);

		if (result != -FI_EAGAIN)
			return mroce_bench_ok(result, "cannot post a tagged message");
		if (!mroce_bench_poll(run))
			return false;
	}
}

static bool await_slots(struct mroce_bench_run *run, const struct mroce_bench_slot *slots,
			size_t count)
{
	for (size_t i = 0; i < count; i++) {
		while (slots[i].busy) {
			if (!mroce_bench_poll(run))
				return false;
		}
	}
	return true;
}

/* Receives and messages come in opposite orders, the worst for a queue that is searched. */
static bool post_receives(struct mroce_bench_run *run)
{
	for (size_t tag = run->plan->window; tag--;) {
		if (!post_tagged(run, &run->lanes->inbound[tag], tag))
			return false;
	}
	return true;
}

static bool time_matching(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	const struct mroce_bench_slot *slots = run->lanes->inbound;
	bool posted = run->plan->kind == MROCE_BENCH_POSTED;
	size_t depth = run->plan->window;

	run->aside.data = run->memory;
	if (!post_tagged(run, &run->aside, LAST_TAG) || (posted && !post_receives(run)) ||
	    !mroce_bench_barrier(run) || (!posted && !await_slots(run, &run->aside, 1)))
		return false;
	result->start = mroce_monotonic();
	if ((!posted && !post_receives(run)) || !await_slots(run, slots, depth))
		return false;
	result->values[COUNT] = (double)depth;
	result->values[TIME_EACH] = (double)(run->now - result->start) / MROCE_US / (double)depth;
	for (size_t i = 0; i < depth; i++) {
		if (!mroce_bench_verify(run, &slots[i], mroce_bench_size(run, i)))
			return false;
	}
	return await_slots(run, &run->aside, 1);
}

static bool send_tags(struct mroce_bench_run *run)
{
	if (!mroce_bench_barrier(run))
		return false;
	for (size_t tag = 0; tag < run->plan->window; tag++) {
		if (!post_tagged(run, &run->lanes->outbound[tag], tag))
			return false;
	}
	run->aside.data = run->memory;
	return post_tagged(run, &run->aside, LAST_TAG) && await_slots(run, &run->aside, 1) &&
	       await_slots(run, run->lanes->outbound, run->plan->window);
}

const struct mroce_bench_test mroce_bench_matching = {
	.client = time_matching,
	.server = send_tags,
	.principal = TIME_EACH,
	.columns = {[COUNT] = {"depth", "#depth", 0},
		    [TIME_EACH] = {"us_per_message", "t_avg[usec]", 3}},
};

/* Only the provider knows the form of an address, so it makes them, all within 127.0.0.0/8. */
static bool make_addresses(struct mroce_bench_run *run, uint8_t *names, size_t size, size_t count)
{
	struct fi_av_attr attr = {.type = FI_AV_TABLE, .count = count};
	struct fid_av *av;
	bool ok = true;

	if (!mroce_bench_ok(fi_av_open(run->link.domain, &attr, &av, NULL), "fi_av_open"))
		return false;
	for (size_t i = 0; ok && i < count; i++) {
		size_t length = size;
		fi_addr_t address;
		char node[32];

		snprintf(node, sizeof(node), "127.%zu.%zu.%zu", 1 + (i >> 16), (i >> 8) & 255,
			 i & 255);
		ok = fi_av_insertsvc(av, node, "2766", &address, 0, NULL) == 1 &&
		     !fi_av_lookup(av, address, names + i * size, &length) && length == size;
	}
	fi_close(&av->fid);
	return ok || MROCE_BENCH_FAIL("the provider makes no address from an IPv4 host and port");
}

static bool insert_each(struct mroce_bench_run *run, const uint8_t *names, size_t size,
			size_t count, struct mroce_bench_result *result)
{
	double before = (double)mroce_bench_resident_bytes();
	fi_addr_t address;

	result->start = mroce_monotonic();
	for (size_t i = 0; i < count; i++) {
		if (fi_av_insert(run->link.av, names + i * size, 1, &address, 0, NULL) != 1)
			return MROCE_BENCH_FAIL("fi_av_insert refused address %zu", i);
	}
	run->now = run->last_activity = mroce_monotonic();
	result->values[COUNT] = (double)count;
	result->values[TIME_EACH] = (double)(run->now - result->start) / MROCE_US / (double)count;
	result->values[MEMORY_EACH] =
		((double)mroce_bench_resident_bytes() - before) / (double)count;
	return true;
}

static bool time_insertion(struct mroce_bench_run *run, struct mroce_bench_result *result)
{
	size_t count = run->plan->iterations ? run->plan->iterations : DEFAULT_ADDRESSES;
	struct mroce_bench_name own;
	uint8_t *names;
	bool ok;

	if (!mroce_bench_link_name(&run->lanes->ep->fid, &own))
		return false;
	names = calloc(count, own.size);
	if (!names)
		return MROCE_BENCH_FAIL("no memory for the addresses");
	ok = make_addresses(run, names, own.size, count) &&
	     insert_each(run, names, own.size, count, result);
	free(names);
	return ok;
}

const struct mroce_bench_test mroce_bench_insert = {
	.client = time_insertion,
	.principal = TIME_EACH,
	.columns = {[COUNT] = {"addresses", "#addresses", 0},
		    [TIME_EACH] = {"us_per_address", "t_avg[usec]", 3},
		    [MEMORY_EACH] = {"bytes_per_address", "memory[bytes/address]", 0}},
};
