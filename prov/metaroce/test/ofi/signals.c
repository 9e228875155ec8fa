/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A signal ends a blocking call that has no timeout. */
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "test/ofi/node.h"

static struct fid_wait *set;
static volatile sig_atomic_t handled;

static void handle(int number)
{
	(void)number;
	handled++;
}

static void install(int number, int flags)
{
	OK(sigaction(number, &(struct sigaction){.sa_handler = handle, .sa_flags = flags}, NULL));
}

/* It repeats, as one that comes before the call has begun ends nothing. */
static timer_t start_signals(int number)
{
	struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = number};
	struct timespec period = {.tv_nsec = 2000000};
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){period, period}, NULL));
	return timer;
}

static void expect_interruptions(void)
{
	timer_t timer = start_signals(SIGUSR1);
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	uint32_t type;

	EXPECT_EQ(fi_cq_sread(alice.cq, &entry, 1, NULL, -1), -FI_EAGAIN);
	EXPECT_EQ(fi_cq_sreadfrom(alice.cq, &entry, 1, &source, NULL, -1), -FI_EAGAIN);
	EXPECT_EQ(fi_eq_sread(alice.eq, &type, &entry, sizeof(entry), -1, 0), -FI_EAGAIN);
	EXPECT_EQ(fi_cntr_wait(alice.cntr, 1, -1), -FI_EINTR);
	EXPECT_EQ(fi_wait(set, -1), -FI_EINTR);
	OK(timer_delete(timer));
}

CASE(signals, end_every_wait_on_every_wait_object)
{
	static const enum fi_wait_obj kinds[] = {FI_WAIT_UNSPEC, FI_WAIT_FD, FI_WAIT_POLLFD,
						 FI_WAIT_YIELD};

	for (size_t i = 0; i < 2 * MROCE_COUNT(kinds); i++) {
		install(SIGUSR1, i % 2 ? SA_RESTART : 0);
		OK(node_open(&alice, (struct setup){.wait_obj = kinds[i / 2]}));
		OK(fi_wait_open(alice.fabric, &(struct fi_wait_attr){.wait_obj = kinds[i / 2]},
				&set));
		expect_interruptions();
		CLOSE(set);
		node_close(&alice);
	}
}

CASE(signals, that_are_ignored_or_blocked_end_nothing)
{
	sigset_t mask;
	timer_t timers[2];

	install(SIGUSR1, 0);
	signal(SIGUSR2, SIG_IGN);
	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	OK(pthread_sigmask(SIG_BLOCK, &mask, NULL));
	OK(node_open(&alice, (struct setup){0}));
	timers[0] = start_signals(SIGUSR1);
	timers[1] = start_signals(SIGUSR2);
	EXPECT_EQ(fi_cntr_wait(alice.cntr, 1, 30), -FI_ETIMEDOUT);
	OK(timer_delete(timers[0]));
	OK(timer_delete(timers[1]));
	OK(pthread_sigmask(SIG_BLOCK, NULL, &mask));
	EXPECT(!handled && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
}

static void *count_later(void *unused)
{
	sleep_ms(20);
	OK(fi_cntr_add(alice.cntr, 1));
	return unused;
}

CASE(signals, a_wait_is_woken_with_no_descriptor_to_spare)
{
	struct rlimit limit, none;
	pthread_t thread;
	int first_free;

	OK(node_open(&alice, (struct setup){0}));
	OK(getrlimit(RLIMIT_NOFILE, &limit));
	first_free = dup(STDERR_FILENO);
	close(first_free);
	none = (struct rlimit){.rlim_cur = (rlim_t)first_free, .rlim_max = limit.rlim_max};
	OK(setrlimit(RLIMIT_NOFILE, &none));
	OK(pthread_create(&thread, NULL, count_later, NULL));
	OK(fi_cntr_wait(alice.cntr, 1, -1));
	OK(pthread_join(thread, NULL));
	OK(setrlimit(RLIMIT_NOFILE, &limit));
}
