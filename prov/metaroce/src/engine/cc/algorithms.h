/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The built-in congestion control algorithms. */
#ifndef MROCE_ALGORITHMS_H
#define MROCE_ALGORITHMS_H

#include <metaroce/cc.h>

/* §6.1 alone, with the configured parameters. */
extern const struct metaroce_cc_ops mroce_cc_baseline;
/* The default: holds a small, fixed amount of data in the network's queues. */
extern const struct metaroce_cc_ops mroce_cc_queue;

/* By name, in any letter case; or NULL. */
const struct metaroce_cc_ops *mroce_cc_find(const char *name);

#endif
