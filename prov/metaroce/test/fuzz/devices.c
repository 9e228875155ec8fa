/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Two targets open whole devices through libfabric. While the virtual network is on, the linker's
 * wrappers give them its datapath, its time, repeatable random numbers, no thread, and no way to
 * another process.
 */
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "device/clock.h"
#include "device/device.h"
#include "test/conn/network.h"
#include "test/fuzz/fuzz.h"

#define WRAP(type, name, ...)                                                                      \
	type __real_##name(__VA_ARGS__);                                                           \
	type __wrap_##name(__VA_ARGS__);                                                           \
	type __wrap_##name(__VA_ARGS__)

WRAP(int, mroce_datapath_select, const char *name, const struct metaroce_datapath_ops **ops,
     void **library)
{
	if (!network.on)
		return __real_mroce_datapath_select(name, ops, library);
	*ops = &network_datapath;
	*library = NULL;
	return 0;
}

/* Each reading takes a nanosecond, so that time never stands still. */
WRAP(uint64_t, mroce_clock_read, struct mroce_clock *clock, uint64_t monotonic)
{
	return network.on ? ++network.now : __real_mroce_clock_read(clock, monotonic);
}

WRAP(ssize_t, getrandom, void *buffer, size_t length, unsigned int flags)
{
	if (!network.on)
		return __real_getrandom(buffer, length, flags);
	for (size_t i = 0; i < length; i++)
		((uint8_t *)buffer)[i] = (uint8_t)mroce_random(&network.random);
	return (ssize_t)length;
}

WRAP(int, mroce_thread_start, struct mroce_device *device)
{
	return network.on ? 0 : __real_mroce_thread_start(device);
}

/*
 * Every process draws the same tokens, and an input can name any. So the name of a Unix socket gets
 * the process's ID at its end.
 */
static int confine(int (*call)(int, const struct sockaddr *, socklen_t), int fd,
		   const struct sockaddr *name, socklen_t size)
{
	struct sockaddr_un own;

	if (!network.on || name->sa_family != AF_UNIX)
		return call(fd, name, size);
	memcpy(&own, name, size);
	size += (socklen_t)snprintf((char *)&own + size, sizeof(own) - size, ".%d", getpid());
	return call(fd, (struct sockaddr *)&own, size);
}

WRAP(int, bind, int fd, const struct sockaddr *name, socklen_t size)
{
	return confine(__real_bind, fd, name, size);
}

WRAP(int, connect, int fd, const struct sockaddr *name, socklen_t size)
{
	return confine(__real_connect, fd, name, size);
}

/* No process has the ID 0. */
WRAP(ssize_t, process_vm_readv, pid_t pid, const struct iovec *to, unsigned long to_count,
     const struct iovec *from, unsigned long from_count, unsigned long flags)
{
	FUZZ_CHECK(!pid || pid == getpid());
	return __real_process_vm_readv(pid, to, to_count, from, from_count, flags);
}
