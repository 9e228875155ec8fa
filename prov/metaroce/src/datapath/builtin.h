/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The datapaths that are part of the provider. */
#ifndef MROCE_BUILTIN_H
#define MROCE_BUILTIN_H

#include <metaroce/datapath.h>

typedef void mroce_log_fn(enum metaroce_log_level level, const char *text);

extern const struct metaroce_datapath_ops mroce_udp_datapath;
/* Only with HAVE_XDP. */
extern const struct metaroce_datapath_ops mroce_xdp_datapath;

/* Warns through log, which may be NULL, adding the text of error, and returns error. */
int mroce_datapath_fail(mroce_log_fn *log, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#endif
