/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Moves packets between the datapath and the engine, on whichever thread holds the lock. */
#ifndef MROCE_DEVICE_PROGRESS_H
#define MROCE_DEVICE_PROGRESS_H

#include "device/device.h"

/*
 * Whoever drives the device stops after this time, once the batch in hand is done. What is left
 * waits for the next call or the thread. No count would do: what a packet costs varies.
 */
#define MROCE_TURN MROCE_MS
/* The kinds of output that never wait for a reply to ride on. */
#define MROCE_PROMPT (MROCE_OUTPUT_CONTROL | MROCE_OUTPUT_DATA)

/* Receives, runs timers and sends, for the thread. Returns whether more is waiting. */
bool mroce_progress_all(struct mroce_device *device);
/* Sends output of those kinds, in a turn of its own; device->holding says whether any is left. */
void mroce_progress_flush(struct mroce_device *device, unsigned int kinds);
/* Takes the lock, which someone else was just seen to hold. */
void mroce_device_await_lock(struct mroce_device *device);
/* Drops the lock and does nothing else, for one that has seen to the thread's timer. */
void mroce_device_release(struct mroce_device *device);
/* Makes progress as the application does: up to the first completion. */
void mroce_progress_step(struct mroce_device *device);

#endif
