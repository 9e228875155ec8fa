/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/ofi/host.h"
#include "util/clock.h"

#include <dirent.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define GUARD 0xa5

/* A sanitizer's count, where one replaces malloc. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak, visibility("default")));

char host_ip[16];
static bool isolated;

static void raise_loopback(void)
{
	struct ifreq request = {.ifr_name = "lo", .ifr_flags = IFF_UP};
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	EXPECT_EQ(ioctl(fd, SIOCSIFFLAGS, &request), 0);
	close(fd);
}

void host_prepare(void)
{
	unsigned int pid = (unsigned int)getpid();

	if (host_ip[0])
		return;
	alarm(4 * PATIENCE / 1000);
	/* As from the build directory. */
	setenv("FI_PROVIDER_PATH", ".libs", 0);
	setenv("FI_PROVIDER", "metaroce", 1);
	setenv("FI_METAROCE_IFACE", "lo", 1);
	isolated = !unshare(CLONE_NEWNET);
	if (isolated)
		raise_loopback();
	snprintf(host_ip, sizeof(host_ip), "127.%u.%u.%u", 1 + (pid >> 16 & 63), pid >> 8 & 255,
		 pid & 255);
}

static bool shell(const char *command)
{
	char line[1100];
	char *arguments[] = {"sh", "-ec", line, NULL};
	int status;
	pid_t pid;

	snprintf(line, sizeof(line), "PATH=$PATH:/usr/sbin:/sbin; %s", command);
	return !posix_spawnp(&pid, "sh", NULL, NULL, arguments, environ) &&
	       waitpid(pid, &status, 0) == pid && !status;
}

bool host_has_faults(void)
{
	static bool ready;

	host_prepare();
	ready = ready || (isolated && shell("nft 'add table inet test; add chain inet test faults "
					    "{ type filter hook input priority 0; }' 2>/dev/null"));
	return ready;
}

void host_run(const char *format, ...)
{
	char command[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);
	if (!host_has_faults())
		cr_skip_test("needs a network namespace and nft");
	if (!shell(command))
		expect_failed(__FILE__, __LINE__, command);
}

void host_lose(unsigned int percent)
{
	host_run("nft 'flush chain inet test faults; add rule inet test faults meta l4proto udp "
		 "numgen random mod 100 offset 1 <= %u drop'",
		 percent);
}

void host_keep_windows_open(void)
{
	setenv("FI_METAROCE_TARGET_DELAY", "1s", 1);
}

uint64_t now_ms(void)
{
	return mroce_monotonic() / MROCE_MS;
}

void sleep_ms(unsigned int time)
{
	struct timespec span = {.tv_sec = time / 1000, .tv_nsec = (long)(time % 1000 * MROCE_MS)};

	while (nanosleep(&span, &span))
		continue;
}

size_t heap_in_use(void)
{
	struct mallinfo2 heap;

	if (__sanitizer_get_current_allocated_bytes)
		return __sanitizer_get_current_allocated_bytes();
	heap = mallinfo2();
	return heap.uordblks + heap.hblkhd;
}

int open_descriptors(void)
{
	DIR *directory = opendir("/proc/self/fd");
	int count = 0;

	EXPECT(directory);
	while (readdir(directory))
		count++;
	closedir(directory);
	return count;
}

struct mappings shared_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	struct mappings found = {0};
	char line[512];

	EXPECT(maps);
	while (fgets(line, sizeof(line), maps)) {
		char *dash;
		uint64_t start = strtoull(line, &dash, 16);

		if (!strstr(line, "/memfd:metaroce"))
			continue;
		found.count++;
		found.bytes += strtoull(dash + 1, NULL, 16) - start;
	}
	fclose(maps);
	return found;
}

void host_refuse(uint32_t call, unsigned int argument, uint32_t value)
{
	uint32_t low_half = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? 4 : 0;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args) +
							   argument * sizeof(uint64_t) + low_half),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
	struct sock_fprog program = {MROCE_COUNT(code), code};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program))
		cr_skip_test("needs seccomp");
}

pid_t child_start(void (*body)(void *context), void *context)
{
	pid_t child;

	host_prepare();
	child = fork();
	EXPECT(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	expect_in_child = true;
	body(context);
	_exit(0);
}

void child_finish(pid_t child)
{
	uint64_t deadline = now_ms() + PATIENCE;
	int status;

	while (waitpid(child, &status, WNOHANG) != child) {
		EXPECT(now_ms() < deadline);
		sleep_ms(2);
	}
	EXPECT_EQ(status, 0);
}

bool child_succeeds(void (*body)(void *context), void *context)
{
	pid_t child = child_start(body, context);
	int status;

	return waitpid(child, &status, 0) == child && !status;
}

void child_kill(pid_t child)
{
	EXPECT_EQ(kill(child, SIGKILL), 0);
	EXPECT_EQ(waitpid(child, NULL, 0), child);
}

void pattern_fill(void *bytes, size_t length, uint64_t seed)
{
	uint64_t word = mroce_hash(seed + 1);
	size_t done = 0;

	for (; done + sizeof(word) <= length; done += sizeof(word), word += 0x9e3779b97f4a7c15ULL)
		memcpy((char *)bytes + done, &word, sizeof(word));
	memcpy((char *)bytes + done, &word, length - done);
}

uint8_t *pattern_new(size_t length, uint64_t seed)
{
	uint8_t *bytes = blank_new(length);

	pattern_fill(bytes, length, seed);
	return bytes;
}

bool pattern_intact(const void *bytes, size_t length, uint64_t seed)
{
	uint8_t *expected = pattern_new(length, seed);
	bool same = !memcmp(bytes, expected, length);

	free(expected);
	return same;
}

uint8_t *blank_new(size_t length)
{
	uint8_t *bytes = malloc(length + 1);

	EXPECT(bytes);
	return memset(bytes, GUARD, length + 1);
}

bool blank_intact(const void *bytes, size_t length)
{
	const uint8_t *first = bytes;

	return !length || (*first == GUARD && !memcmp(first, first + 1, length - 1));
}
