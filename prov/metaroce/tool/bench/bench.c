/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* metaroce bench: starts or finds the servers, and leads the runs. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool/bench/failure.h"
#include "tool/bench/host.h"
#include "tool/bench/report.h"
#include "tool/bench/session.h"
#include "tool/commands.h"

struct servers {
	struct mroce_bench_control controls[MROCE_BENCH_MAX_SERVERS];
	/* 0 for one on another host. */
	pid_t pids[MROCE_BENCH_MAX_SERVERS];
	size_t count;
};

/* Process 0 is the one that the user started. A short list of CPUs is used over again. */
static bool settle(const struct mroce_bench_options *options, size_t process)
{
	return (!options->netns.count || mroce_bench_enter_netns(options->netns.items[process])) &&
	       (!options->cpu_count ||
		mroce_bench_pin(options->cpus[process % options->cpu_count]));
}

static bool serve(const struct mroce_bench_options *options, struct mroce_bench_control *control,
		  size_t process)
{
	bool ok = settle(options, process) && mroce_bench_serve(options, control);

	if (!ok)
		mroce_bench_control_put_failure(control);
	close(control->fd);
	return ok;
}

static struct mroce_bench_control control_to(const struct mroce_bench_options *options,
					     const char *peer, int fd)
{
	return (struct mroce_bench_control){fd, options->plan.timeout, peer};
}

static bool listen_and_serve(const struct mroce_bench_options *options)
{
	struct mroce_bench_control control = control_to(options, "the client", -1);

	return mroce_bench_control_accept(&control, options->hosts.items[0],
					  (uint16_t)options->port) &&
	       serve(options, &control, 0);
}

/* Called before any use of libfabric, so the child inherits nothing of a provider. */
static bool fork_server(const struct mroce_bench_options *options, struct servers *servers)
{
	size_t index = servers->count;
	int pair[2];
	pid_t pid;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair))
		return MROCE_BENCH_FAIL("socketpair: %s", strerror(errno));
	servers->controls[servers->count++] = control_to(
		options, options->netns.count ? options->netns.items[index + 1] : "the server",
		pair[0]);
	pid = fork();
	if (!pid) {
		struct mroce_bench_control control = control_to(options, "the client", pair[1]);

		/* The terminal's SIGINT is for the client to act on. */
		signal(SIGINT, SIG_IGN);
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		for (size_t i = 0; i <= index; i++)
			close(servers->controls[i].fd);
		exit(serve(options, &control, index + 1) ? MROCE_EXIT_OK : MROCE_EXIT_FAILED);
	}
	if (pid < 0)
		mroce_bench_blame("fork: %s", strerror(errno));
	else
		servers->pids[index] = pid;
	close(pair[1]);
	return pid > 0;
}

static bool call_server(const struct mroce_bench_options *options, struct servers *servers)
{
	struct mroce_bench_control *control = &servers->controls[servers->count];

	*control = control_to(options, options->hosts.items[servers->count], -1);
	if (!mroce_bench_control_connect(control, control->peer, (uint16_t)options->port))
		return false;
	servers->count++;
	return true;
}

static bool dismiss(struct servers *servers, bool ok)
{
	for (size_t i = 0; i < servers->count; i++)
		close(servers->controls[i].fd);
	for (size_t i = 0; i < servers->count; i++) {
		int status = 0;

		if (!servers->pids[i])
			continue;
		/* After a failure it may be stuck in the provider. */
		if (!ok)
			kill(servers->pids[i], SIGKILL);
		if (waitpid(servers->pids[i], &status, 0) > 0 && status)
			ok = MROCE_BENCH_FAIL("%s did not end cleanly", servers->controls[i].peer);
	}
	return ok;
}

static bool lead(const struct mroce_bench_options *options)
{
	struct servers servers = {0};
	bool ok = true;

	while (ok && servers.count < options->plan.servers)
		ok = (options->hosts.count ? call_server : fork_server)(options, &servers);
	ok = ok && settle(options, 0) && mroce_bench_lead(options, servers.controls);
	return dismiss(&servers, ok);
}

int mroce_bench_main(int argc, char **argv)
{
	struct mroce_bench_options options;
	int status;

	if (!mroce_bench_options_parse(&options, argc, argv, &status))
		return status;
	if (options.listen ? listen_and_serve(&options) : lead(&options))
		return MROCE_EXIT_OK;
	mroce_bench_progress_clear();
	fprintf(stderr, "metaroce bench: %s\n", mroce_bench_reason());
	return MROCE_EXIT_FAILED;
}
