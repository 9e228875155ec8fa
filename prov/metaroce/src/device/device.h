/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A device: an engine on a datapath, with the lock and the thread that keep it moving.
 *
 * One lock guards the device and everything that the layer above hangs from it. Hold it for every
 * call here, in conn.h and on the engine, but for open and close. Every callback runs with it held,
 * on whichever thread drives the device. Functions that can fail return a negative errno.
 */
#ifndef MROCE_DEVICE_H
#define MROCE_DEVICE_H

#include "conn/conn.h"
#include "datapath/netif.h"
#include "engine/engine.h"

struct mroce_device;
struct mroce_srv6_table;
struct mroce_shm_hub;

struct mroce_device_attr {
	/* Copied. */
	const struct mroce_settings *settings;
	const char *name;
	/* The planes, all of one IP version. At least one has an address; the others join later. */
	const struct mroce_netif *ports;
	unsigned int port_count;
	/* It only takes connection requests, so a few source ports are enough. */
	bool passive;
};

int mroce_device_open(const struct mroce_device_attr *attr, struct mroce_device **opened);
/* Its services and regions must be gone. */
void mroce_device_close(struct mroce_device *device);

/* Listens on a UDP port of every plane. The rest of a service's functions are in conn/conn.h. */
int mroce_service_open(struct mroce_device *device, const struct mroce_service_attr *attr,
		       struct mroce_service **opened);

/* Also brings the device's time up to date, unless it was a few quick calls ago. */
void mroce_device_lock(struct mroce_device *device);
/* False if someone holds the lock, perhaps this very thread. */
bool mroce_device_try_lock(struct mroce_device *device);
/*
 * Does more than its name says. Still under the lock, it runs the callbacks of what has completed,
 * as far as its turn lasts, which may free connections and work requests; sends data and control
 * packets, unless submit holds them back; and sets the thread's timer. Not from a callback.
 */
void mroce_device_unlock(struct mroce_device *device);
/* Asserts that the lock is held. */
#ifdef NDEBUG
#define mroce_device_assert_locked(device) ((void)(device))
#else
void mroce_device_assert_locked(const struct mroce_device *device);
#endif

/*
 * Receives and sends what it can without waiting, until a callback notes a completion that the
 * application will see, or for about a millisecond. Not from a callback.
 */
void mroce_device_progress(struct mroce_device *device);
void mroce_device_note_completion(struct mroce_device *device);
/*
 * The same, but only if none has run for some microseconds. For a caller that has completions to
 * hand out already, so that a stream of small sends can share system calls.
 */
void mroce_device_progress_lazily(struct mroce_device *device);
/* For the end of a send: a long run of them makes progress now and then, and so wakes no thread. */
void mroce_device_progress_if_due(struct mroce_device *device);
/* Whether it has found nothing to read within those microseconds. */
bool mroce_device_caught_up(const struct mroce_device *device);
/*
 * Call once after an application's call has posted work; callbacks need not. A lone send leaves
 * now. One that closely follows another, or has more set, waits for later ones: until the next
 * progress, or until the thread wakes, 140 us later, or up to 900 after a long stream.
 */
void mroce_device_submit(struct mroce_device *device, bool more);
/* Whether sends wait so. A call that posts nothing to the engine must then submit too. */
bool mroce_device_holds_sends(const struct mroce_device *device);
/* Whether a send made now would follow the last so closely as to be held back. */
bool mroce_device_streaming(const struct mroce_device *device);
/* The last send's call ends only now. */
void mroce_device_note_send(struct mroce_device *device);
/* The caller will not poll soon: sends what waits, and has the thread take over at once. */
void mroce_device_yield(struct mroce_device *device);
/* The same, for one that is about to sleep until a completion. */
void mroce_device_prepare_sleep(struct mroce_device *device);
/* Whether any is on duty. */
bool mroce_device_has_workers(const struct mroce_device *device);
/* Whether workers do all that a poll would, so that it need not take the lock. Needs no lock. */
bool mroce_device_served(const struct mroce_device *device);
/*
 * Calls wake, which must need no lock, as soon as this thread can afford a system call: a worker
 * does so after it has dropped the lock. Before context is freed, call mroce_device_await_wakes,
 * without the lock.
 */
void mroce_device_wake(struct mroce_device *device, void (*wake)(void *context), void *context);
void mroce_device_await_wakes(struct mroce_device *device);
/* Whether the thread is in charge, as the application's calls have paused. Needs no lock. */
bool mroce_device_taken_over(const struct mroce_device *device);
/*
 * Drives the device until done is true or timeout nanoseconds pass; returns done's last answer.
 * It drops the lock while it sleeps. Not from a callback. In a forked child it does not wait.
 */
bool mroce_device_wait(struct mroce_device *device, bool (*done)(void *context), void *context,
		       uint64_t timeout);

struct mroce_engine *mroce_device_engine(struct mroce_device *device);
struct mroce_shm_hub *mroce_device_shm(struct mroce_device *device);
/* For the log. */
const char *mroce_device_name(const struct mroce_device *device);
/* The engine's counters, with those that the datapath keeps brought up to date. */
const struct mroce_counters *mroce_device_counters(struct mroce_device *device);
const struct mroce_settings *mroce_device_settings(const struct mroce_device *device);
/* The device's time (see clock.h) as of the lock, or of the latest progress since. */
uint64_t mroce_device_now(const struct mroce_device *device);
/* Unpredictable bits, for keys. */
uint64_t mroce_device_random(struct mroce_device *device);
/* The largest QP MTU that these planes' links carry, at most limit unless that is 0; or 0. */
uint32_t mroce_device_mtu(const struct mroce_netif *ports, unsigned int count,
			  enum mroce_encapsulation encapsulation, uint64_t limit);
/* How many source ports each of so many planes gets. srv6 is the table of paths, or NULL. */
uint32_t mroce_device_source_ports(const struct mroce_settings *settings, unsigned int plane_count,
				   const struct mroce_srv6_table *srv6, bool passive);
/*
 * Stops or resumes sending on a plane (§7.5.1). -EINVAL: no such plane. -EBUSY: it is the device's
 * last, or the last to some peer, which the log then names.
 */
int mroce_device_drain(struct mroce_device *device, unsigned int plane, bool drained);

#endif
