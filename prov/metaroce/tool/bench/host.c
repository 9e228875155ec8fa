/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/bench/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "tool/bench/failure.h"
#include "util/clock.h"

static volatile sig_atomic_t interrupted;

uint64_t mroce_bench_cpu_time(void)
{
	return mroce_read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

void mroce_bench_sleep(uint64_t time)
{
	struct timespec left = {(time_t)(time / MROCE_S), (long)(time % MROCE_S)};

	while (nanosleep(&left, &left) && errno == EINTR)
		continue;
}

bool mroce_bench_pin(uint32_t cpu)
{
	cpu_set_t set;

	CPU_ZERO(&set);
	CPU_SET(cpu, &set);
	return !sched_setaffinity(0, sizeof(set), &set) ||
	       MROCE_BENCH_FAIL("cannot run on CPU %u: %s", cpu, strerror(errno));
}

bool mroce_bench_enter_netns(const char *name)
{
	char path[PATH_MAX];
	bool entered;
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	entered = fd >= 0 && !setns(fd, CLONE_NEWNET);
	if (!entered)
		mroce_bench_blame("cannot enter network namespace %s: %s", name, strerror(errno));
	if (fd >= 0)
		close(fd);
	return entered;
}

void mroce_bench_raise_descriptor_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit))
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static void note_interrupt(int number)
{
	(void)number;
	interrupted = 1;
}

void mroce_bench_catch_interrupt(bool catch)
{
	static struct sigaction before;
	struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};

	if (catch)
		sigaction(SIGINT, &action, &before);
	else
		sigaction(SIGINT, &before, NULL);
}

bool mroce_bench_interrupted(void)
{
	return interrupted;
}

uint64_t mroce_bench_wakeups(void)
{
	struct rusage usage = {0};

	getrusage(RUSAGE_SELF, &usage);
	return (uint64_t)usage.ru_nvcsw;
}

uint64_t mroce_bench_resident_bytes(void)
{
	char line[128] = "";
	const char *resident;
	FILE *statm;

	malloc_trim(0);
	statm = fopen("/proc/self/statm", "re");
	if (!statm)
		return 0;
	resident = fgets(line, sizeof(line), statm) ? strchr(line, ' ') : NULL;
	fclose(statm);
	return resident ? strtoull(resident, NULL, 10) * (uint64_t)getpagesize() : 0;
}

uint64_t mroce_bench_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	uint64_t count = 0;

	if (!directory)
		return 0;
	for (const struct dirent *entry; (entry = readdir(directory));)
		count += entry->d_name[0] != '.';
	closedir(directory);
	/* One was the directory's own. */
	return count - 1;
}
