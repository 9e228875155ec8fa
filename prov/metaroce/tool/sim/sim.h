/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The parts of metaroce sim. */
#ifndef MROCE_TOOL_SIM_H
#define MROCE_TOOL_SIM_H

#include <stdio.h>

#include "sim/run.h"

/* In the order of their enumerations. */
#define MROCE_SIM_PATTERNS "permutation|incast|all-to-all|all-reduce|kv-read|bystander|pairs"
#define MROCE_SIM_TRANSPORTS "metaroce|roce"
#define MROCE_SIM_BALANCES "ecmp|flowlet|spray|adaptive"
#define MROCE_SIM_TIER_NAMES "host|leaf|spine|core|border"

struct mroce_sim_options {
	struct mroce_sim_scenario scenario;
	const char *cc;
	const char *plot;
	bool json;
	bool progress;
};

/* The options point into argv. On false, exit with *status. */
bool mroce_sim_options_parse(struct mroce_sim_options *options, int argc, char **argv, int *status);
/* KIND[=VALUE][,KEY=VALUE...]. Returns NULL, or what is wrong. */
const char *mroce_sim_fault_parse(struct mroce_sim_fault *fault, const char *text);

#define MROCE_SIM_WORD_SIZE 16
/* Copies one of the words of a list to word, and returns that. */
const char *mroce_sim_word(const char *words, uint32_t index, char word[MROCE_SIM_WORD_SIZE]);
void mroce_sim_report_text(FILE *to, const struct mroce_sim *sim,
			   const struct mroce_sim_results *results);
void mroce_sim_report_json(FILE *to, const struct mroce_sim *sim,
			   const struct mroce_sim_results *results);
void mroce_sim_plot(FILE *to, const struct mroce_sim *sim, const struct mroce_sim_results *results);

static inline double mroce_sim_us(uint64_t time)
{
	return (double)time / MROCE_SIM_US;
}

#endif
