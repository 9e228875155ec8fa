/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "tool/commands.h"
#include "tool/common/cli.h"
#include "tool/stat/change.h"
#include "tool/stat/snapshot.h"
#include "util/quantity.h"

#define FAIL(status, ...) mroce_cli_error("stat", MROCE_EXIT_##status, __VA_ARGS__)

struct options {
	uint32_t pid;
	uint64_t interval;
	/* Of reports; 0 has no end. */
	uint32_t count;
	bool watch;
	bool flows;
	bool json;
	bool prometheus;
	bool force;
	const char *drain;
	const char *restore;
};

static const char usage[] =
	"usage: metaroce stat [OPTION...] [PID]\n"
	"\n"
	"Shows the live counters of one process, or of all that this user may read.\n"
	"\n"
	"  -f, --flows            list each peer's flows too\n"
	"  -i, --interval TIME    over which rates are measured; 0 gives totals at once (1s)\n"
	"  -w, --watch            report again after each interval\n"
	"  -c, --count N          the same, but stop after N reports\n"
	"  -j, --json             print one JSON object for each report\n"
	"  -p, --prometheus       print the totals in Prometheus's text format\n"
	"  -d, --drain IFACE      stop sending on this plane\n"
	"  -F, --force            drain it even if that leaves a peer no plane\n"
	"  -r, --restore IFACE    send on it again\n";

static const struct option table[] = {
	{"flows", no_argument, NULL, 'f'},
	{"interval", required_argument, NULL, 'i'},
	{"watch", no_argument, NULL, 'w'},
	{"count", required_argument, NULL, 'c'},
	{"json", no_argument, NULL, 'j'},
	{"prometheus", no_argument, NULL, 'p'},
	{"drain", required_argument, NULL, 'd'},
	{"restore", required_argument, NULL, 'r'},
	{"force", no_argument, NULL, 'F'},
	{"help", no_argument, NULL, 'h'},
	{0},
};

static const char *take_option(void *context, int option, const char *value)
{
	struct options *options = context;

	if (option == 'i' &&
	    (!mroce_parse_time(value, &options->interval) || options->interval > 3600 * MROCE_S))
		return "a time up to an hour, such as 2s or 50ms";
	if (option == 'c' && !mroce_cli_number(value, 1, UINT32_MAX, &options->count))
		return "a number from 1";
	if ((option == 'd' || option == 'r') && (options->drain || options->restore))
		return "one interface, and only one of --drain and --restore may be given";
	options->drain = option == 'd' ? value : options->drain;
	options->restore = option == 'r' ? value : options->restore;
	options->watch |= option == 'w' || option == 'c';
	options->flows |= option == 'f';
	options->json |= option == 'j';
	options->force |= option == 'F';
	options->prometheus |= option == 'p';
	return NULL;
}

/* Redraws the terminal with as much as fits. */
static void print_screen(FILE *to, const struct mroce_stat_snapshot *snapshot)
{
	struct winsize window = {0};
	const char *end;
	char *text = NULL;
	size_t size;
	FILE *page = open_memstream(&text, &size);

	if (!page)
		return;
	mroce_stat_print_text(page, snapshot);
	fclose(page);
	ioctl(fileno(to), TIOCGWINSZ, &window);
	end = text;
	for (int line = 2; end && *end && line != window.ws_row; line++)
		end = strchr(end, '\n') + 1;
	if (end)
		fprintf(to, "\033[H\033[J%.*s%s", (int)(end - text), text, *end ? "...\n" : "");
	free(text);
}

static void print(const struct options *options, const struct mroce_stat_snapshot *snapshot)
{
	if (options->prometheus) {
		mroce_stat_print_prometheus(stdout, snapshot);
	} else if (options->json) {
		mroce_stat_print_json(stdout, snapshot);
	} else if (options->watch && isatty(STDOUT_FILENO)) {
		print_screen(stdout, snapshot);
	} else {
		mroce_stat_print_text(stdout, snapshot);
		if (options->watch)
			putchar('\n');
	}
}

/* Returns the exit status so far. */
static int take(const struct options *options, struct mroce_stat_snapshot *snapshot,
		const struct mroce_stat_snapshot *before)
{
	int failures;

	mroce_stat_clear(snapshot);
	snapshot->with_flows = options->flows;
	failures = mroce_stat_take(snapshot, (pid_t)options->pid, before);
	if (failures < 0)
		return FAIL(FAILED, "cannot look for processes: %s", strerror(-failures));
	if (!failures && options->pid && !snapshot->count)
		return FAIL(FAILED, "process %u has no metaroce domain open", options->pid);
	return failures ? MROCE_EXIT_FAILED : MROCE_EXIT_OK;
}

static int show(const struct options *options)
{
	const struct timespec pause = {(time_t)(options->interval / MROCE_S),
				       (long)(options->interval % MROCE_S)};
	uint32_t reports = options->watch ? options->count : 1;
	struct mroce_stat_snapshot snapshots[2] = {0};
	int status = take(options, &snapshots[0], &snapshots[1]);
	bool rates =
		options->watch || (options->interval && !options->prometheus && snapshots[0].count);
	bool lost = options->pid && !snapshots[0].count;

	if (!rates && !lost)
		print(options, &snapshots[0]);
	for (uint64_t i = 1; rates && !lost && (!reports || i <= reports) && !fflush(stdout); i++) {
		nanosleep(&pause, NULL);
		status = take(options, &snapshots[i % 2], &snapshots[1 - i % 2]);
		lost = options->pid && !snapshots[i % 2].count;
		if (!lost)
			print(options, &snapshots[i % 2]);
	}
	mroce_stat_clear(&snapshots[0]);
	mroce_stat_clear(&snapshots[1]);
	return status;
}

int mroce_stat_main(int argc, char **argv)
{
	static const struct mroce_cli cli = {
		.usage = usage, .letters = ":fi:wc:jpd:Fr:h", .table = table, .take = take_option};
	struct options options = {.interval = MROCE_S};
	int status;

	if (!mroce_cli_parse(&cli, &options, argc, argv, &status))
		return status;
	if (optind < argc - 1 ||
	    (optind < argc && !mroce_cli_number(argv[optind], 1, INT_MAX, &options.pid)))
		return FAIL(USAGE, "give one process ID at most; see --help");
	if (options.prometheus && (options.json || options.watch))
		return FAIL(USAGE, "--prometheus goes with none of --json, --watch and --count");
	if ((options.drain || options.restore) && (options.watch || options.prometheus))
		return FAIL(USAGE, "--drain and --restore go with --json only");
	if (options.force && !options.drain)
		return FAIL(USAGE, "--force goes with --drain");
	if (options.watch && !options.interval)
		return FAIL(USAGE, "--watch and --count need an interval above 0");
	status = options.pid ? mroce_stat_follow((pid_t)options.pid) : 0;
	if (status)
		return FAIL(FAILED, "cannot reach process %u: %s", options.pid, strerror(-status));
	if (!options.drain && !options.restore)
		return show(&options);
	return mroce_stat_change(&(struct mroce_stat_change){
		.pid = (pid_t)options.pid,
		.interface = options.drain ? options.drain : options.restore,
		.drain = options.drain,
		.force = options.force,
		.json = options.json});
}
