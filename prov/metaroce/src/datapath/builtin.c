/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/builtin.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void mroce_datapath_info(mroce_log_fn *log, const char *format, ...)
{
	char text[384];
	va_list args;

	if (!log)
		return;
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	log(METAROCE_LOG_INFO, text);
}

int mroce_datapath_fail(mroce_log_fn *log, int error, const char *format, ...)
{
	char reason[64];
	char what[384];
	char text[512];
	va_list args;

	if (!log)
		return error;
	va_start(args, format);
	vsnprintf(what, sizeof(what), format, args);
	va_end(args);
	snprintf(text, sizeof(text), "%s (%s)", what, strerror_r(-error, reason, sizeof(reason)));
	log(METAROCE_LOG_WARN, text);
	return error;
}
