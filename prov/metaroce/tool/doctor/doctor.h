/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The doctor's checks, and how they report. */
#ifndef MROCE_DOCTOR_H
#define MROCE_DOCTOR_H

#include "tool/json.h"
#include "tool/ping/target.h"
#include "util/settings.h"

enum mroce_verdict {
	MROCE_VERDICT_OK,
	/* Jobs run, but slower than they could; or the check could not tell. */
	MROCE_VERDICT_WARN,
	MROCE_VERDICT_FAIL,
};

struct mroce_doctor {
	struct mroce_settings settings;
	/* Endpoints that a host will run, each on a UDP port of its own. */
	uint32_t ranks;
	/* For an answer to an echo. */
	uint64_t timeout;
	bool as_json;
	struct mroce_json json;
	unsigned int counts[MROCE_VERDICT_FAIL + 1];
};

/* Reports what a check found. remedy is NULL when all is well. */
void mroce_doctor_say(struct mroce_doctor *doctor, enum mroce_verdict verdict, const char *check,
		      const char *remedy, const char *format, ...)
	__attribute__((format(printf, 5, 6)));

/* Fills in doctor->settings, which the other checks use. */
void mroce_doctor_check_settings(struct mroce_doctor *doctor);
void mroce_doctor_check_provider(struct mroce_doctor *doctor);
void mroce_doctor_check_host(struct mroce_doctor *doctor);
void mroce_doctor_check_peer(struct mroce_doctor *doctor, const struct mroce_targets *targets);

#endif
