/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the operator's commands share. */
#ifndef MROCE_CLI_H
#define MROCE_CLI_H

#include <getopt.h>

#include "util/base.h"

/* Writes "metaroce COMMAND: ..." to the standard error, and returns status. */
int mroce_cli_error(const char *command, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct mroce_cli {
	const char *usage;
	/* For getopt_long. The letters begin with a colon; 'h' prints usage. */
	const char *letters;
	const struct option *table;
	/* Takes one option; returns NULL, or what the option accepts. */
	const char *(*take)(void *options, int option, const char *value);
};

/* Returns true with optind at the first operand; or false, and the status to exit with. */
bool mroce_cli_parse(const struct mroce_cli *cli, void *options, int argc, char **argv,
		     int *status);
bool mroce_cli_number(const char *text, uint32_t low, uint32_t high, uint32_t *value);

/* Replaces, in place, control characters and whatever is not UTF-8 by "?". Returns text. */
char *mroce_cli_tame(char *text);

#endif
