/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/log.h"

#include <stdarg.h>
#include <stdio.h>

#define LIMITED_INTERVAL MROCE_S
#define LIMITED_BURST 10
#define LINE_SIZE 512

static void (*alert_sink)(const char *text);
static void (*log_sink)(enum metaroce_log_level level, const char *text);
static enum metaroce_log_level log_level;

void mroce_log_set_sink(void (*sink)(enum metaroce_log_level level, const char *text),
			enum metaroce_log_level level)
{
	log_sink = sink;
	log_level = level;
}

void mroce_log_set_alert_sink(void (*sink)(const char *text))
{
	alert_sink = sink;
}

void mroce_log_text(enum metaroce_log_level level, const char *text)
{
	if (log_sink && level <= log_level)
		log_sink(level, text);
}

void mroce_log(enum metaroce_log_level level, const char *format, ...)
{
	char text[LINE_SIZE];
	va_list args;

	if (!log_sink || level > log_level)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log_sink(level, text);
}

void mroce_alert(const char *format, ...)
{
	char text[LINE_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	if (alert_sink)
		alert_sink(text);
	else
		mroce_log_text(METAROCE_LOG_WARN, text);
}

bool mroce_log_admit(struct mroce_log_source *source, uint64_t now)
{
	return mroce_limiter_take(&source->limiter, LIMITED_INTERVAL, LIMITED_BURST, now);
}

void mroce_warn_limited(struct mroce_log_source *source, uint64_t now, const char *format, ...)
{
	char text[384];
	va_list args;

	if (!mroce_log_admit(source, now))
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	mroce_warn("device %s: %s", source->name, text);
}
