/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Results, of cases or of a capture's rules, as text, JSON and JUnit. */
#ifndef MROCE_REPORT_H
#define MROCE_REPORT_H

#include "tool/common/json.h"
#include "tool/conform/rig/rig.h"

struct mroce_finding {
	const char *name;
	const char *section;
	/* Both are NULL for a rule. */
	const char *level;
	const char *role;
	const char *summary;
	enum mroce_verdict verdict;
	/* Of a rule: the packets that broke it. */
	uint64_t violations;
	double seconds;
	char detail[MROCE_DETAIL_SIZE];
};

struct mroce_findings {
	struct mroce_finding *list;
	size_t count;
};

size_t mroce_findings_with(const struct mroce_findings *findings, enum mroce_verdict verdict);
/* With judged false, these two only name and describe. */
void mroce_finding_print(const struct mroce_finding *finding, bool judged);
void mroce_findings_json(const struct mroce_findings *findings, struct mroce_json *json,
			 const char *key, bool judged);
void mroce_findings_junit(const struct mroce_findings *findings, FILE *to);

#endif
