/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/fixture.h"

struct mroce_qp_settings settings;
struct mroce_counters counters;
uint64_t now = MROCE_S;

void fixture_init(void)
{
	struct mroce_settings all;

	mroce_settings_init(&all);
	settings = all.qp;
}
