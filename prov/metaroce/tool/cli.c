/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/cli.h"

#include <stdarg.h>
#include <stdio.h>

#include "tool/commands.h"
#include "tool/json.h"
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

static int take(const struct mroce_cli *cli, void *options, int option, char **argv)
{
	const struct option *entry = cli->table;
	const char *accepts;

	while (entry->name && entry->val != option)
		entry++;
	if (!entry->name)
		return mroce_cli_error(argv[0], MROCE_EXIT_USAGE, "%s %s; see --help",
				       argv[optind - 1],
				       option == ':' ? "needs a value" : "is not an option");
	accepts = cli->take(options, option, optarg);
	if (accepts)
		return mroce_cli_error(argv[0], MROCE_EXIT_USAGE, "--%s takes %s", entry->name,
				       accepts);
	return MROCE_EXIT_OK;
}

bool mroce_cli_parse(const struct mroce_cli *cli, void *options, int argc, char **argv, int *status)
{
	int option;

	*status = MROCE_EXIT_OK;
	while (!*status &&
	       (option = getopt_long(argc, argv, cli->letters, cli->table, NULL)) != -1) {
		if (option == 'h') {
			fputs(cli->usage, stdout);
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
