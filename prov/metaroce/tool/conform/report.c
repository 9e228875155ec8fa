/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/report.h"

#include <string.h>

static const char *const verdicts[MROCE_VERDICTS] = {"pass", "warn", "fail", "skip"};

size_t mroce_findings_with(const struct mroce_findings *findings, enum mroce_verdict verdict)
{
	size_t count = 0;

	for (size_t i = 0; i < findings->count; i++)
		count += findings->list[i].verdict == verdict;
	return count;
}

void mroce_finding_print(const struct mroce_finding *finding, bool judged)
{
	static const char *const words[MROCE_VERDICTS] = {"pass", "WARN", "FAIL", "skip"};

	if (judged)
		printf("%s  ", words[finding->verdict]);
	printf("%-28s §%-7s", finding->name, finding->section);
	if (finding->level)
		printf("%-7s%-10s", finding->level, finding->role);
	printf("%s\n", finding->summary);
	if (finding->detail[0])
		printf("      %s\n", finding->detail);
	fflush(stdout);
}

void mroce_findings_json(const struct mroce_findings *findings, struct mroce_json *json,
			 const char *key, bool judged)
{
	static const char *const totals[MROCE_VERDICTS] = {"passed", "warned", "failed", "skipped"};

	for (unsigned int verdict = 0; judged && verdict < MROCE_VERDICTS; verdict++)
		mroce_json_integer(json, totals[verdict], mroce_findings_with(findings, verdict));
	mroce_json_array(json, key);
	for (size_t i = 0; i < findings->count; i++) {
		const struct mroce_finding *finding = &findings->list[i];

		mroce_json_object(json, NULL);
		mroce_json_string(json, "name", finding->name);
		mroce_json_string(json, "section", finding->section);
		if (finding->level) {
			mroce_json_string(json, "level", finding->level);
			mroce_json_string(json, "role", finding->role);
		}
		mroce_json_string(json, "summary", finding->summary);
		if (judged) {
			mroce_json_string(json, "result", verdicts[finding->verdict]);
			mroce_json_string(json, "detail",
					  finding->detail[0] ? finding->detail : NULL);
			if (finding->level)
				mroce_json_real(json, "seconds", finding->seconds);
			else
				mroce_json_integer(json, "violations", finding->violations);
		}
		mroce_json_end(json);
	}
	mroce_json_end(json);
}

/* A detail may quote whatever a target printed. */
static void put_escaped(FILE *to, const char *text)
{
	for (; *text; text++) {
		if (strchr("<>&\"", *text))
			fprintf(to, "&#%d;", *text);
		else
			fputc(*text >= ' ' && *text <= '~' ? *text : '?', to);
	}
}

static void put_case(FILE *to, const struct mroce_finding *finding)
{
	static const char *const elements[MROCE_VERDICTS] = {NULL, NULL, "failure", "skipped"};
	const char *element = elements[finding->verdict];

	fprintf(to, "<testcase classname=\"%s\" name=\"%s (section %s)\" time=\"%.3f\">",
		finding->role ? finding->role : "capture", finding->name, finding->section,
		finding->seconds);
	if (element) {
		fprintf(to, "<%s message=\"", element);
		put_escaped(to, finding->detail);
		fputs("\"/>", to);
	} else if (finding->verdict == MROCE_VERDICT_WARN) {
		fputs("<system-out>warning: ", to);
		put_escaped(to, finding->detail);
		fputs("</system-out>", to);
	}
	fputs("</testcase>\n", to);
}

void mroce_findings_junit(const struct mroce_findings *findings, FILE *to)
{
	fprintf(to,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<testsuite name=\"metaroce conform\" tests=\"%zu\" failures=\"%zu\" errors=\"0\""
		" skipped=\"%zu\">\n",
		findings->count, mroce_findings_with(findings, MROCE_VERDICT_FAIL),
		mroce_findings_with(findings, MROCE_VERDICT_SKIP));
	for (size_t i = 0; i < findings->count; i++)
		put_case(to, &findings->list[i]);
	fputs("</testsuite>\n", to);
}
