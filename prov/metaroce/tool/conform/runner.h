/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Runs cases, each against a fresh target or all against one that is running. */
#ifndef MROCE_RUNNER_H
#define MROCE_RUNNER_H

#include "tool/conform/cases/cases.h"
#include "tool/conform/report.h"

struct mroce_runner {
	struct mroce_rig *rig;
	/* NULL for a target that is running. */
	const char *command;
	bool strict;
	/* Whether that target has had a case, and why it can have no more. */
	bool used;
	const char *spent;
	/* The command failed the first time, so further cases are pointless. */
	bool cannot_start;
};

/* In the order in which to run them; NULL past the last. */
const struct mroce_case *mroce_case_at(size_t index);
/* A finding that only names and describes the case. */
struct mroce_finding mroce_case_finding(const struct mroce_case *test);
/* Chooses what the link leaves open and opens the rig, or complains. Close the rig either way. */
bool mroce_runner_open(struct mroce_runner *runner);
void mroce_runner_run(struct mroce_runner *runner, const struct mroce_case *test,
		      struct mroce_finding *finding);

#endif
