/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/common/cli.h"

#include <stdarg.h>
#include <stdio.h>

#include "tool/commands.h"
#include "tool/common/json.h"
#include "util/quantity.h"

int mroce_cli_error(const char *command, int status, const char *format, ...)
{
	va_list args;

	fprintf(stderr, "metaroce %s: ", command);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	return status;
}

static const struct option *find(const struct mroce_cli *cli, int option)
{
	const struct option *entry = cli->table;

	while (entry->name && entry->val != option)
		entry++;
	return entry->name ? entry : NULL;
}

/* option is what getopt_long gives for a mistake. */
static int refuse(const struct mroce_cli *cli, int option, char **argv)
{
	/* Within a group of letters, optind has not moved on yet. */
	const char letter[] = {'-', (char)optopt, '\0'};

	return mroce_cli_error(argv[0], MROCE_EXIT_USAGE, "\"%s\" %s; see --help",
			       optopt && !find(cli, optopt) ? letter : argv[optind - 1],
			       option == ':' ? "needs a value" : "is not an option");
}

static int take(const struct mroce_cli *cli, void *options, int option, char **argv)
{
	const struct option *entry = find(cli, option);
	const char *problem;

	if (!entry)
		return refuse(cli, option, argv);
	problem = cli->take(options, option, optarg);
	if (!problem)
		return MROCE_EXIT_OK;
	if (cli->own_messages)
		return mroce_cli_error(argv[0], MROCE_EXIT_USAGE, "%s", problem);
	return mroce_cli_error(argv[0], MROCE_EXIT_USAGE, "--%s takes %s", entry->name, problem);
}

bool mroce_cli_parse(const struct mroce_cli *cli, void *options, int argc, char **argv, int *status)
{
	int option;

	*status = MROCE_EXIT_OK;
	/* Starts afresh, as the tests parse many command lines in one process. */
	optind = 0;
	while (!*status &&
	       (option = getopt_long(argc, argv, cli->letters, cli->table, NULL)) != -1) {
		if (option == 'h') {
			fputs(cli->usage, stdout);
			if (cli->print_options)
				cli->print_options();
			return false;
		}
		*status = take(cli, options, option, argv);
	}
	return !*status;
}

bool mroce_cli_number(const char *text, uint32_t low, uint32_t high, uint32_t *value)
{
	uint64_t number;

	if (!mroce_parse_number(text, &number) || number < low || number > high)
		return false;
	*value = (uint32_t)number;
	return true;
}

char *mroce_cli_tame(char *text)
{
	for (uint8_t *at = (uint8_t *)text; *at;) {
		size_t length = mroce_utf8_length((char *)at);

		/* U+0080 to U+009F are control characters too. */
		if (!length || *at < 0x20 || *at == 0x7f || (*at == 0xc2 && at[1] < 0xa0))
			*at++ = '?';
		else
			at += length;
	}
	return text;
}
