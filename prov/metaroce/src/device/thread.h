/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The thread that drives a device while the application does not. */
#ifndef MROCE_DEVICE_THREAD_H
#define MROCE_DEVICE_THREAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "device/device.h"

/* Other threads keep pushing timer_fd into the future for as long as they drive the device. */
struct mroce_thread {
	pthread_t id;
	int timer_fd;
	int datapath_fd;
	/* Negative where a sandbox refuses netlink. */
	int netif_fd;
	/* When timer_fd fires. */
	uint64_t armed_at;
	/* When the application last returned with output that cannot wait long. */
	uint64_t left_output_at;
	/* Since when the application has driven traffic without a pause. */
	uint64_t busy_since;
	/* Until when a pause in its calls is put down to a lack of CPUs, and how long a one. */
	uint64_t crowded_until;
	uint64_t crowded_lead;
	/* Since when it has polled in vain, without a pause. */
	uint64_t spinning_since;
	/* While it is, the lock is needed. */
	bool running;
	bool stop;
	/* It is in charge, and wakes for every packet. */
	atomic_bool watching;
};

/* Opens the descriptors. This and start return 0 or a negative errno. */
int mroce_thread_open(struct mroce_device *device);
int mroce_thread_start(struct mroce_device *device);
/* Call without the lock, which nobody needs afterwards. */
void mroce_thread_stop(struct mroce_device *device);
/* Also if open failed or never ran. */
void mroce_thread_close(struct mroce_device *device);
/* Starts any thread of a device. Returns 0 or a negative errno. */
int mroce_thread_spawn(pthread_t *id, const char *name, void *(*start)(void *), void *context);
/* Call before workers go on duty or off it. The thread must then have a turn. */
void mroce_thread_stop_watching(struct mroce_device *device);
/* The application is about to make progress. */
void mroce_thread_note_poll(struct mroce_device *device);
/*
 * Its poll has found nothing. Returns whether it should give up its CPU: it has spun for a while,
 * and a local peer may need that very CPU to answer. If nobody does, that costs one system call.
 */
bool mroce_thread_note_idle_poll(struct mroce_device *device, uint64_t pause);
/* It has been kept from its CPU for so long. */
void mroce_thread_note_crowding(struct mroce_device *device, uint64_t pause);
/* The application is about to sleep. */
void mroce_thread_take_over(struct mroce_device *device);
/* Sets the time at which the thread next looks, as the application leaves the device. */
void mroce_thread_schedule(struct mroce_device *device);
/* Whether the thread is about to take over, because the application's calls make no progress. */
bool mroce_thread_is_due(const struct mroce_device *device);

#endif
