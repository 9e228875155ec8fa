/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/stat/client.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "tool/common/cli.h"

#define PATIENCE_S 2
#define TERMINATE(text) ((text)[sizeof(text) - 1] = '\0')

int mroce_stat_follow(pid_t pid)
{
	struct stat theirs;
	struct stat ours;
	char path[64];
	int error = 0;
	int fd;

	snprintf(path, sizeof(path), "/proc/%d/ns/net", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	/* A process that has changed its user hides the file, but may well be next door. */
	if (fd < 0)
		return errno == ENOENT ? -ESRCH : 0;
	if (fstat(fd, &theirs) || stat("/proc/self/ns/net", &ours) ||
	    (theirs.st_ino != ours.st_ino && setns(fd, CLONE_NEWNET)))
		error = -errno;
	close(fd);
	return error;
}

/* Any user can make a socket that looks like a monitor, so nothing in a reply is taken on trust. */
static bool vet(struct mroce_monitor_reply *reply, size_t length,
		enum mroce_monitor_command command)
{
	size_t header = offsetof(struct mroce_monitor_reply, rows);

	if (command == MROCE_MONITOR_DEVICE) {
		TERMINATE(reply->device.process);
		TERMINATE(reply->device.name);
		TERMINATE(reply->device.datapath);
		return reply->row_count <= MROCE_MONITOR_LATER_COUNTERS &&
		       length ==
			       header + sizeof(reply->device) + reply->row_count * sizeof(uint64_t);
	}
	if (reply->row_count > MROCE_MONITOR_PAGE ||
	    length != header + reply->row_count * sizeof(*reply->rows))
		return false;
	for (struct mroce_monitor_row *row = reply->rows; row < reply->rows + reply->row_count;
	     row++) {
		row->kind = command;
		TERMINATE(row->interface);
		TERMINATE(row->address);
		TERMINATE(row->state);
	}
	return true;
}

int mroce_stat_ask(struct mroce_stat_client *client, enum mroce_monitor_command command,
		   uint32_t qp, uint32_t index)
{
	const struct mroce_monitor_request request = {MROCE_MONITOR_VERSION, command, qp, index};
	struct mroce_monitor_reply *reply = &client->reply;
	ssize_t length = send(client->fd, &request, sizeof(request), MSG_NOSIGNAL);

	if (length > 0)
		length = recv(client->fd, reply, sizeof(*reply), 0);
	if (length <= 0)
		return length && errno != EPIPE ? -errno : -ECONNRESET;
	if ((size_t)length < offsetof(struct mroce_monitor_reply, rows) ||
	    reply->version != MROCE_MONITOR_VERSION || reply->error > UINT8_MAX)
		return -EPROTO;
	if (reply->error && reply->error != EBUSY)
		return -(int)reply->error;
	return vet(reply, (size_t)length, command) ? -(int)reply->error : -EPROTO;
}

static const char *explain(int error)
{
	switch (-error) {
	case EAGAIN:
		return "it does not answer; is it stopped?";
	case EPROTO:
		return "it runs another release; use the metaroce command of that one";
	case EACCES:
		return "it belongs to another user";
	case EBUSY:
		return "no other plane of its device is ready";
	default:
		return strerror(-error);
	}
}

/* Returns 1 if the monitor at name is one to visit, 0 if not, or an error. */
static int connect_to(struct mroce_stat_client *client, const char *name, pid_t wanted)
{
	const struct timeval patience = {.tv_sec = PATIENCE_S};
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	size_t length = strnlen(name, sizeof(address.sun_path) - 1);
	struct ucred peer;
	socklen_t size = sizeof(peer);

	memcpy(address.sun_path + 1, name, length);
	setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(client->fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	if (connect(client->fd, (struct sockaddr *)&address,
		    (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length)) ||
	    getsockopt(client->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) ||
	    (wanted && peer.pid != wanted))
		return 0;
	/* 0 for a process outside our PID namespace, which could not be told from another. */
	client->pid = peer.pid;
	if (geteuid() && peer.uid != geteuid())
		return wanted ? -EACCES : 0;
	return peer.pid != 0;
}

/* The abstract name of a listening monitor, in a line of /proc/net/unix; or NULL. */
static const char *monitor_name(char *line)
{
	char *name = strstr(line, " @" MROCE_MONITOR_PREFIX);

	line[strcspn(line, "\n")] = '\0';
	/* The flags of a listener, and the type SOCK_SEQPACKET. */
	return name && strstr(line, " 00010000 0005 ") ? name + 2 : NULL;
}

int mroce_stat_visit(pid_t pid, int (*visit)(void *context, struct mroce_stat_client *client),
		     void *context)
{
	FILE *table = fopen("/proc/self/net/unix", "re");
	struct mroce_stat_client client = {0};
	int failures = 0;
	char line[512];

	if (!table)
		return -errno;
	while (fgets(line, sizeof(line), table)) {
		const char *name = monitor_name(line);
		int result;

		if (!name)
			continue;
		client.fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
		if (client.fd < 0) {
			failures = -errno;
			break;
		}
		result = connect_to(&client, name, pid);
		if (result > 0)
			result = visit(context, &client);
		close(client.fd);
		failures += result > 0;
		if (result < 0 && result != -ECONNRESET)
			failures += mroce_cli_error("stat", 1, "process %d: %s", client.pid,
						    explain(result));
	}
	fclose(table);
	return failures;
}
