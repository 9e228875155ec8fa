/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The provider as libfabric loads it: its settings and its log. */
#ifndef MROCE_OFI_PROVIDER_H
#define MROCE_OFI_PROVIDER_H

#include <rdma/providers/fi_prov.h>

#include "util/settings.h"

/* Starts the log and declares the settings. The caller adds the functions. */
struct fi_provider *mroce_provider_init(void);

/*
 * Reads FI_METAROCE_* as they stand now, in the environment and in libfabric.conf. A wrong value
 * gives a complaint and -FI_EINVAL.
 */
int mroce_provider_settings(struct mroce_settings *settings);
/*
 * Logs a mistake in the user's settings, whatever FI_LOG_LEVEL says: fi_getinfo can only answer
 * that nothing matched. Consumers ask many times, so a repeat is dropped.
 */
void mroce_complain(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Forgets this thread's last warning; first makes it a complaint, if it explains a failure. */
void mroce_settle_warning(bool failed);

#endif
