/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The framing target opens whole devices through libfabric. While the virtual network is on, the
 * linker's wrappers give them its datapath, its time, repeatable random numbers and no thread.
 */
#include <sys/types.h>

#include "device/clock.h"
#include "device/device.h"
#include "test/conn/network.h"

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
