/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/conform/target.h"
#include "util/clock.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define OUTPUT_MAX 0x10000
#define LAST_WORDS 200
#define POLL_MICROSECONDS 500
#define SHORTEST_START (30 * MROCE_S)
#define LONGEST_STOP (5 * MROCE_S)

/* For the signal handler, which must not leave a target behind. */
static volatile sig_atomic_t running_group;

static void interrupted(int number)
{
	if (running_group)
		kill(-running_group, SIGTERM);
	signal(number, SIG_DFL);
	raise(number);
}

static bool parse_member(const char *line, const char *name, uint64_t *value)
{
	const char *at = strstr(line, name);
	char *end;

	if (!at)
		return false;
	at += strlen(name);
	at += strspn(at, " \t:");
	errno = 0;
	*value = strtoull(at, &end, 10);
	return isdigit((unsigned char)*at) && !errno && *end && strchr(" \t,}", *end);
}

bool mroce_conform_target_parse_ready(const char *line, struct mroce_rig_region *region)
{
	uint64_t rkey;

	if (!parse_member(line, "\"addr\"", &region->address) ||
	    !parse_member(line, "\"rkey\"", &rkey) || rkey > UINT32_MAX ||
	    !parse_member(line, "\"length\"", &region->length))
		return false;
	region->rkey = (uint32_t)rkey;
	return true;
}

/* Fills in each {name}, as the target sees it; with none in the command, appends all as options. */
static void expand(FILE *to, const char *command, const struct mroce_static_link *link)
{
	static const char *const names[] = {"bind", "peer",	"qp", "peer-qp",
					    "psn",  "peer-psn", "mtu"};
	const uint32_t numbers[] = {link->peer_qp, link->qp, link->peer_psn, link->psn, link->mtu};
	char values[MROCE_COUNT(names)][MROCE_ADDR_TEXT_SIZE];
	bool filled = false;

	mroce_addr_text(&link->peer, values[0]);
	mroce_addr_text(&link->bind, values[1]);
	for (size_t i = 0; i < MROCE_COUNT(numbers); i++)
		snprintf(values[i + 2], sizeof(values[0]), "%u", numbers[i]);
	for (const char *at = command; *at; at++) {
		size_t length = *at == '{' ? strcspn(at + 1, "}") : 0;
		size_t i = 0;

		while (i < MROCE_COUNT(names) &&
		       (strlen(names[i]) != length || strncmp(at + 1, names[i], length) != 0))
			i++;
		if (i == MROCE_COUNT(names) || !at[length + 1]) {
			fputc(*at, to);
			continue;
		}
		fputs(values[i], to);
		at += length + 1;
		filled = true;
	}
	for (size_t i = 0; i < MROCE_COUNT(names) && !filled; i++)
		fprintf(to, " --%s '%s'", names[i], values[i]);
	if (!filled)
		fputs(" --json", to);
}

static int spawn(struct mroce_conform_target *target, char *line)
{
	char *argv[] = {"sh", "-c", line, NULL};
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attr;
	int error;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, target->output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, target->output, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
	posix_spawnattr_init(&attr);
	posix_spawnattr_setflags(&attr, POSIX_SPAWN_SETPGROUP);
	error = posix_spawn(&target->pid, "/bin/sh", &actions, &attr, argv, environ);
	posix_spawnattr_destroy(&attr);
	posix_spawn_file_actions_destroy(&actions);
	if (error)
		target->pid = 0;
	running_group = target->pid;
	return error;
}

static int launch(struct mroce_conform_target *target, const char *command,
		  const struct mroce_rig *rig)
{
	static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE};
	char *line = NULL;
	size_t size;
	FILE *stream;
	int error;

	/* The shell's children become ours when it ends, so that we can wait for them too. */
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	for (size_t i = 0; i < MROCE_COUNT(signals); i++) {
		if (signal(signals[i], interrupted) == SIG_IGN)
			signal(signals[i], SIG_IGN);
	}
	target->output = memfd_create("target", MFD_CLOEXEC);
	if (target->output < 0 || fcntl(target->output, F_SETFL, O_APPEND))
		return errno;
	stream = open_memstream(&line, &size);
	if (!stream)
		return errno;
	expand(stream, command, &rig->link);
	error = fclose(stream) ? ENOMEM : spawn(target, line);
	free(line);
	return error;
}

/* The end of what it has printed, as a string. */
static char *read_output(const struct mroce_conform_target *target, char *text, size_t size)
{
	struct stat file = {0};
	ssize_t length;

	fstat(target->output, &file);
	length =
		pread(target->output, text, size - 1, MROCE_MAX(file.st_size - (off_t)size + 1, 0));
	text[MROCE_MAX(length, 0)] = '\0';
	return text;
}

static void explain(const struct mroce_conform_target *target, struct mroce_rig *rig,
		    const char *what)
{
	char text[LAST_WORDS];

	for (char *c = read_output(target, text, sizeof(text)); (c = strchr(c, '\n'));)
		*c = ' ';
	mroce_cli_tame(text);
	snprintf(rig->detail, sizeof(rig->detail), "the target %s%s%s", what,
		 text[0] ? "; it said: " : "", text);
}

bool mroce_conform_target_died(struct mroce_conform_target *target, struct mroce_rig *rig)
{
	char what[48];

	target->ended = target->ended || waitpid(target->pid, &target->status, WNOHANG) > 0;
	if (!target->ended)
		return false;
	if (WIFSIGNALED(target->status))
		snprintf(what, sizeof(what), "died of signal %d", WTERMSIG(target->status));
	else
		snprintf(what, sizeof(what), "exited with status %d", WEXITSTATUS(target->status));
	explain(target, rig, what);
	return true;
}

bool mroce_conform_target_start(struct mroce_conform_target *target, const char *command,
				struct mroce_rig *rig)
{
	uint64_t deadline = mroce_monotonic() + MROCE_MAX(rig->patience, SHORTEST_START);
	char text[OUTPUT_MAX];
	int error;

	*target = (struct mroce_conform_target){.output = -1};
	error = launch(target, command, rig);
	if (error) {
		snprintf(rig->detail, sizeof(rig->detail), "cannot start the target: %s",
			 strerror(error));
		return false;
	}
	while (!mroce_conform_target_parse_ready(read_output(target, text, sizeof(text)),
						 &rig->region)) {
		if (mroce_conform_target_died(target, rig))
			return false;
		if (mroce_monotonic() > deadline) {
			explain(target, rig, "printed no line with addr, rkey and length");
			return false;
		}
		usleep(POLL_MICROSECONDS);
	}
	return true;
}

void mroce_conform_target_stop(struct mroce_conform_target *target, const struct mroce_rig *rig)
{
	uint64_t deadline = mroce_monotonic() + LONGEST_STOP;
	char text[OUTPUT_MAX];

	if (target->pid) {
		kill(-target->pid, SIGTERM);
		while (waitpid(-target->pid, NULL, WNOHANG) >= 0) {
			if (mroce_monotonic() > deadline)
				kill(-target->pid, SIGKILL);
			usleep(POLL_MICROSECONDS);
		}
	}
	running_group = target->pid = 0;
	if (target->output < 0)
		return;
	if (rig->verbose)
		fputs(read_output(target, text, sizeof(text)), stderr);
	close(target->output);
}
