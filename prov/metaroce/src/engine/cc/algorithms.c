/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/algorithms.h"

#include <stddef.h>
#include <strings.h>

/* The engine itself runs §6.1, so there is nothing to program. */
const struct metaroce_cc_ops mroce_cc_baseline = {.version = METAROCE_CC_VERSION,
						  .name = "baseline"};

const struct metaroce_cc_ops *mroce_cc_find(const char *name)
{
	if (!strcasecmp(name, mroce_cc_baseline.name))
		return &mroce_cc_baseline;
	return strcasecmp(name, mroce_cc_queue.name) ? NULL : &mroce_cc_queue;
}
