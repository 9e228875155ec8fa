/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Logging for the layers that may not include libfabric. Silent until a sink is set. */
#ifndef MROCE_LOG_H
#define MROCE_LOG_H

#include <metaroce/datapath.h>

#include "util/limiter.h"

/* A device, as the source of lines that a peer or the network can cause, and so are limited. */
struct mroce_log_source {
	char name[64];
	struct mroce_limiter limiter;
};

/* Call once, before any device opens. Messages past level are not even formatted. */
void mroce_log_set_sink(void (*sink)(enum metaroce_log_level level, const char *text),
			enum metaroce_log_level level);
/* Call once as well: the sink that prints alerts whatever the level. */
void mroce_log_set_alert_sink(void (*sink)(const char *text));
void mroce_log_text(enum metaroce_log_level level, const char *text);
void mroce_log(enum metaroce_log_level level, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/*
 * One line that the operator must see, even at the default log level. Repeats are not dropped, so
 * callers limit their rate. With no alert sink it is a warning.
 */
void mroce_alert(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Whether the source's rate limit admits one more line. */
bool mroce_log_admit(struct mroce_log_source *source, uint64_t now);
/* Warns in the source's name, within its rate limit. */
void mroce_warn_limited(struct mroce_log_source *source, uint64_t now, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

#define mroce_warn(...) mroce_log(METAROCE_LOG_WARN, __VA_ARGS__)
#define mroce_info(...) mroce_log(METAROCE_LOG_INFO, __VA_ARGS__)

#endif
