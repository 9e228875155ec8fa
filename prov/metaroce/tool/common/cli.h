/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the subcommands share: the option parser, and the wording of errors. */
#ifndef MROCE_CLI_H
#define MROCE_CLI_H

#include <getopt.h>

#include "util/base.h"

/* Writes "metaroce COMMAND: ..." to the standard error, and returns status. */
int mroce_cli_error(const char *command, int status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

struct mroce_cli {
	const char *usage;
	/* Optional: prints what follows usage. */
	void (*print_options)(void);
	/* For getopt_long. The letters begin with a colon; 'h' prints usage. */
	const char *letters;
	const struct option *table;
	/* Takes one option; returns NULL, or what the option accepts. */
	const char *(*take)(void *options, int option, const char *value);
	/* What take returns is a whole message instead. */
	bool own_messages;
};

/* Returns true with optind at the first operand; or false, and the status to exit with. */
bool mroce_cli_parse(const struct mroce_cli *cli, void *options, int argc, char **argv,
		     int *status);
/* Reads a whole number from low to high. */
bool mroce_cli_number(const char *text, uint32_t low, uint32_t high, uint32_t *value);

/* Replaces, in place, control characters and whatever is not UTF-8 by "?". Returns text. */
char *mroce_cli_tame(char *text);

#endif
