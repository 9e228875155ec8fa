/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <criterion/criterion.h>
#include <criterion/options.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

static void write_file(const char *path, const char *format, unsigned int id)
{
	int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd >= 0) {
		dprintf(fd, format, id);
		close(fd);
	}
}

/* The cases make network namespaces. Only a process without threads can gain the right to. */
static void become_root(void)
{
	uid_t uid = geteuid();
	gid_t gid = getegid();

	if (!uid || unshare(CLONE_NEWUSER))
		return;
	write_file("/proc/self/setgroups", "deny", 0);
	write_file("/proc/self/uid_map", "0 %u 1", uid);
	write_file("/proc/self/gid_map", "0 %u 1", gid);
}

/* Criterion looks main up by name, to start its workers. */
__attribute__((visibility("default"))) int main(int argc, char **argv)
{
	struct criterion_test_set *tests;
	int passed = 1;

	become_root();
	tests = criterion_initialize();
	/* The cases mostly wait for the kernel. */
	criterion_options.jobs = 6;
	if (criterion_handle_args(argc, argv, true))
		passed = criterion_run_all_tests(tests);
	criterion_finalize(tests);
	return !passed;
}
