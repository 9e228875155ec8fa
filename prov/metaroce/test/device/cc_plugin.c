/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A plug-in that counts the QPs that it starts. The build also makes old and faulty ones of it. */
#include <metaroce/cc.h>

#ifndef SERVES
#define SERVES METAROCE_CC_VERSION
#endif

static void start(void *state, const struct metaroce_cc_signals *signals,
		  struct metaroce_cc_controls *controls)
{
	(void)state;
	(void)controls;
	signals->counters[0]++;
}

__attribute__((visibility("default"))) const struct metaroce_cc_ops *
metaroce_cc_entry(uint32_t version)
{
	static const struct metaroce_cc_ops ops = {
		.version = SERVES, .name = "test", .start = start};

	(void)version;
	return &ops;
}
