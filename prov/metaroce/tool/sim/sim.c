/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/sim/sim.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "device/cc_load.h"
#include "tool/commands.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/plugin.h"
#include "util/quantity.h"

#define EVENTS_PER_LOOK 100000
#define QUIET_SECONDS 2
/* Off a terminal, each report is a line of its own. */
#define LOG_SECONDS 5
#define GIB 1073741824.0

static int complain(int status, const char *text)
{
	fprintf(stderr, "metaroce sim: %s\n", text);
	return status;
}

static void log_warning(enum metaroce_log_level level, const char *text)
{
	(void)level;
	complain(0, text);
}

/* INFINITY if the file is missing or says "max". */
static double read_limit(const char *path)
{
	FILE *file = fopen(path, "re");
	char text[32] = "";
	uint64_t bytes;

	if (!file)
		return INFINITY;
	if (fgets(text, sizeof(text), file))
		text[strcspn(text, "\n")] = 0;
	fclose(file);
	return mroce_parse_number(text, &bytes) ? (double)bytes : INFINITY;
}

/* The least of the machine's memory, its container's, and the process's limit. */
static double memory_limit(void)
{
	double bytes = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
	struct rlimit limit;

	if (!getrlimit(RLIMIT_AS, &limit))
		bytes = fmin(bytes, (double)limit.rlim_cur);
	return fmin(bytes, fmin(read_limit("/sys/fs/cgroup/memory.max"),
				read_limit("/sys/fs/cgroup/memory/memory.limit_in_bytes")));
}

static double seconds(void)
{
	return (double)mroce_monotonic() / MROCE_S;
}

static void run_to_end(struct mroce_sim *sim, bool eager)
{
	bool terminal = isatty(STDERR_FILENO);
	double started = seconds();
	double due = eager ? 0 : terminal ? QUIET_SECONDS : LOG_SECONDS;
	bool shown = false;

	while (mroce_sim_advance(sim, EVENTS_PER_LOOK, MROCE_NEVER)) {
		double elapsed = seconds() - started;

		if (elapsed < due)
			continue;
		due = elapsed + (terminal || eager ? 1 : LOG_SECONDS);
		shown = true;
		fprintf(stderr, "metaroce sim: %3.0f%% done, %.1f us simulated in %.0f s%c",
			floor(100 * mroce_sim_progress(sim)), mroce_sim_us(sim->network->clock.now),
			elapsed, terminal ? '\r' : '\n');
	}
	if (shown && terminal)
		fputs("\033[K", stderr);
}

static int finish(struct mroce_sim *sim, const struct mroce_sim_options *options, FILE *plot)
{
	struct mroce_sim_results results;

	run_to_end(sim, options->progress);
	if (sim->network->clock.out_of_memory || !mroce_sim_results_take(sim, &results))
		return complain(MROCE_EXIT_FAILED, "out of memory");
	if (sim->scenario.transport == MROCE_SIM_METAROCE && results.finished == sim->flow_count) {
		results.sender_qp_bytes = mroce_sim_weigh_qps(sim, true);
		results.receiver_qp_bytes = mroce_sim_weigh_qps(sim, false);
	}
	(options->json ? mroce_sim_report_json : mroce_sim_report_text)(stdout, sim, &results);
	if (plot)
		mroce_sim_plot(plot, sim, &results);
	free(results.times);
	if (!results.failure)
		return MROCE_EXIT_OK;
	fprintf(stderr, "metaroce sim: %zu of %zu flows did not finish: %s\n",
		sim->flow_count - results.finished, sim->flow_count, results.failure);
	return MROCE_EXIT_FAILED;
}

/* The plot's file is opened first, so that a long run is not wasted on a wrong path. */
static int simulate(struct mroce_sim *sim, const struct mroce_sim_options *options)
{
	FILE *plot = options->plot ? fopen(options->plot, "we") : NULL;
	int status = plot || !options->plot ? finish(sim, options, plot) : MROCE_EXIT_FAILED;

	if (options->plot && (!plot || (ferror(plot) | fclose(plot)))) {
		fprintf(stderr, "metaroce sim: cannot write %s: %s\n", options->plot,
			strerror(errno));
		return MROCE_EXIT_FAILED;
	}
	return status;
}

static int run(struct mroce_sim_options *options)
{
	const char *problem = mroce_sim_scenario_complete(&options->scenario);
	char error[MROCE_SIM_ERROR_SIZE];
	struct mroce_sim *sim;
	double memory;
	int status;

	if (problem)
		return complain(MROCE_EXIT_USAGE, problem);
	memory = mroce_sim_scenario_memory(&options->scenario);
	if (memory > memory_limit()) {
		fprintf(stderr,
			"metaroce sim: this needs about %.1f GiB of memory, and there are %.1f\n",
			memory / GIB, memory_limit() / GIB);
		return MROCE_EXIT_USAGE;
	}
	sim = mroce_sim_open(&options->scenario, error);
	if (!sim)
		return complain(MROCE_EXIT_USAGE, error);
	status = simulate(sim, options);
	mroce_sim_close(sim);
	return status;
}

int mroce_sim_main(int argc, char **argv)
{
	struct mroce_sim_options options;
	void *library = NULL;
	int status;

	if (!mroce_sim_options_parse(&options, argc, argv, &status))
		return status;
	mroce_log_set_sink(log_warning, METAROCE_LOG_WARN);
	if (options.cc)
		options.scenario.cc = mroce_cc_load("--cc", options.cc, &library);
	status = !options.cc || options.scenario.cc ? run(&options) : MROCE_EXIT_USAGE;
	mroce_plugin_close(library);
	return status;
}
