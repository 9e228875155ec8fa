/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/status.h"

#include "util/base.h"

const char *mroce_status_text(int status)
{
	static const char *const texts[] = {
#define X(name, text) (text),
		MROCE_STATUSES(X)
#undef X
	};

	return status >= 0 && (size_t)status < MROCE_COUNT(texts) ? texts[status] : "unknown error";
}
