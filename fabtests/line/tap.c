/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tap.h"

#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sched.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

/* So long that the kernel drops nothing before the line has counted it. */
#define QUEUE_LENGTH 16384

static void enter(const char *netns)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/run/netns/%s", netns);
	fd = open(path, O_RDONLY);
	if (fd < 0 || setns(fd, CLONE_NEWNET))
		err(1, "cannot enter network namespace %s", netns);
	close(fd);
}

static void lengthen_queue(struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	request->ifr_qlen = QUEUE_LENGTH;
	if (fd < 0 || ioctl(fd, SIOCSIFTXQLEN, request))
		err(1, "cannot lengthen the queue of %s", request->ifr_name);
	close(fd);
}

int tap_open(const char *netns, const char *name)
{
	struct ifreq request = {.ifr_flags = IFF_TAP | IFF_NO_PI};
	int fd;

	if (snprintf(request.ifr_name, IFNAMSIZ, "%s", name) >= IFNAMSIZ)
		errx(1, "%s is too long for an interface's name", name);
	enter(netns);
	fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK);
	if (fd < 0)
		err(1, "cannot open /dev/net/tun");
	if (ioctl(fd, TUNSETIFF, &request))
		err(1, "cannot create %s in %s", name, netns);
	lengthen_queue(&request);
	return fd;
}
