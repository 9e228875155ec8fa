/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/bench/failure.h"

#include <rdma/fi_errno.h>
#include <stdarg.h>
#include <stdio.h>

static char reason[MROCE_BENCH_REASON_SIZE];

void mroce_bench_blame(const char *format, ...)
{
	va_list arguments;

	if (reason[0])
		return;
	va_start(arguments, format);
	vsnprintf(reason, sizeof(reason), format, arguments);
	va_end(arguments);
}

const char *mroce_bench_reason(void)
{
	return reason;
}

void mroce_bench_forget_reason(void)
{
	reason[0] = '\0';
}

bool mroce_bench_ok(ssize_t result, const char *call)
{
	return result >= 0 || MROCE_BENCH_FAIL("%s: %s", call, fi_strerror((int)-result));
}
