/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Preloaded, this gives a process the socket buffers of an unprivileged user under Linux's default
 * rmem_max and wmem_max. A network namespace cannot lower those two for itself.
 */
#include <errno.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static const int limit = 212992;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's are reserved. */
__attribute__((visibility("default"))) int setsockopt(int fd, int level, int name,
						      const void *value, socklen_t size)
{
	if (level == SOL_SOCKET && (name == SO_RCVBUFFORCE || name == SO_SNDBUFFORCE)) {
		errno = EPERM;
		return -1;
	}
	if (level == SOL_SOCKET && (name == SO_RCVBUF || name == SO_SNDBUF) &&
	    size >= sizeof(limit) && *(const int *)value > limit) {
		value = &limit;
		size = sizeof(limit);
	}
	return (int)syscall(SYS_setsockopt, fd, level, name, value, size);
}
