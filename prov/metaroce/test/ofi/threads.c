/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Calls from several threads. CI runs these under ThreadSanitizer too. */
#include <pthread.h>

#include "test/ofi/node.h"

#define THREADS 4

static void run_threads(void *(*body)(void *), void (*meanwhile)(void))
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		OK(pthread_create(&threads[i], NULL, body, (void *)i));
	if (meanwhile)
		meanwhile();
	for (size_t i = 0; i < THREADS; i++)
		OK(pthread_join(threads[i], NULL));
}

static void *use_shared_endpoints(void *number)
{
	uint64_t tag = (uintptr_t)number;

	for (uint64_t i = 0; i < 30; i++) {
		size_t length = i << i % 14;
		uint8_t *source = pattern_new(length, tag + i);
		uint8_t *sink = blank_new(length);
		struct op received = {0}, sent = {0};
		struct fid_mr *mr;

		OK(fi_mr_reg(bob.domain, sink, length, FI_REMOTE_READ, 0, tag, 0, &mr, NULL));
		POST(&alice, fi_tsend(alice.ep, source, length, NULL, alice.peer, tag, &sent));
		POST(&bob, fi_trecv(bob.ep, sink, length, NULL, FI_ADDR_UNSPEC, tag, 0, &received));
		AWAIT(&bob, &received);
		AWAIT(&alice, &sent);
		memset(source, 0, length);
		POST(&alice, fi_read(alice.ep, source, length, NULL, alice.peer, 0, tag, &sent));
		AWAIT(&alice, &sent);
		EXPECT(pattern_intact(source, length, tag + i));
		CLOSE(mr);
		free(source);
		free(sink);
	}
	return NULL;
}

FRAMED_CASES(threads, share_endpoints_and_queues)
{
	pair_open((struct setup){.kind = kind, .threading = FI_THREAD_SAFE});
	run_threads(use_shared_endpoints, NULL);
}

/* An endpoint and a CQ of the thread's own, on alice's domain and AV. */
static void *use_own_endpoint(void *number)
{
	struct fi_cq_attr attr = {.format = FI_CQ_FORMAT_TAGGED, .wait_obj = FI_WAIT_UNSPEC};

	for (size_t round = 0; round < 3; round++) {
		struct node own = {.domain = alice.domain, .av = alice.av};

		OK(fi_cq_open(own.domain, &attr, &own.cq, NULL));
		OK(node_open_endpoint(&own, alice.info));
		own.peer = node_insert(&own, &own);
		node_pass(&own, own.peer, &own, (uintptr_t)number * 50 * KIB + round);
		OK(fi_av_remove(own.av, &own.peer, 1, 0));
		CLOSE(own.ep);
		CLOSE(own.cq);
	}
	return NULL;
}

RDM_CASES(threads, share_a_domain_in_each_model_that_allows_it)
{
	static const enum fi_threading models[] = {FI_THREAD_FID, FI_THREAD_ENDPOINT,
						   FI_THREAD_COMPLETION};

	for (size_t i = 0; i < MROCE_COUNT(models); i++) {
		OK(node_open_domain(&alice, (struct setup){.threading = models[i]}));
		run_threads(use_own_endpoint, NULL);
		node_close(&alice);
	}
}

static void *use_own_domain(void *number)
{
	struct node own;

	OK(node_open(&own, (struct setup){.threading = FI_THREAD_DOMAIN}));
	node_pass(&own, node_insert(&own, &own), &own, (uintptr_t)number * 50 * KIB);
	node_close(&own);
	return NULL;
}

RDM_CASES(threads, have_a_domain_each)
{
	/* libfabric loads its providers on the first call, and not safely in every release. */
	OK(node_open_domain(&alice, (struct setup){0}));
	run_threads(use_own_domain, NULL);
}

static void *await_count(void *number)
{
	OK(fi_cntr_wait(alice.cntr, (uintptr_t)number + 1, -1));
	return NULL;
}

static void count_slowly(void)
{
	for (size_t i = 0; i < THREADS; i++) {
		sleep_ms(5);
		OK(fi_cntr_add(alice.cntr, 1));
	}
}

CASE(threads, wake_each_at_its_threshold)
{
	OK(node_open_domain(&alice, (struct setup){0}));
	run_threads(await_count, count_slowly);
}

static _Atomic unsigned int woken;

static void *await_disturbance(void *number)
{
	struct fi_cq_tagged_entry entry;

	if ((uintptr_t)number % 2)
		EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	else
		EXPECT_EQ(fi_cntr_wait(alice.cntr, 1, -1), -FI_EAVAIL);
	woken++;
	return NULL;
}

static void disturb(void)
{
	while (woken < THREADS) {
		sleep_ms(10);
		OK(fi_cq_signal(alice.cq));
		OK(fi_cntr_adderr(alice.cntr, 1));
	}
}

CASE(threads, wake_at_a_signal_or_an_error)
{
	OK(node_open_domain(&alice, (struct setup){0}));
	run_threads(await_disturbance, disturb);
}

CONNECTED_CASES(threads, connect_and_close)
{
	pair_open((struct setup){.kind = kind});
	node_pass(&alice, 0, &bob, 100 * KIB);
	OK(fi_shutdown(alice.ep, 0));
	node_expect_event(&bob, FI_SHUTDOWN);
}
