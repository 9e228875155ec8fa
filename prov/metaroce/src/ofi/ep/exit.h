/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Endpoints that are still open when the process exits. Call these without the lock. */
#ifndef MROCE_OFI_EXIT_H
#define MROCE_OFI_EXIT_H

#include "ofi/ep/ep.h"

/* Sets whether the exit waits for it. */
void mroce_exit_track(struct mroce_fi_ep *ep, bool open);
/* Delivers what those endpoints have reported as sent. */
void mroce_exit_flush(void);

#endif
