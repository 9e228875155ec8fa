/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks what an interface is stacked on, and what it belongs to: bonds and VRFs. */
#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tool/doctor/doctor.h"
#include "tool/doctor/kernel.h"

#define NET "/sys/class/net/"
#define LOWER "lower_"
/* The kernel's limit on stacked interfaces. */
#define DEPTH_MAX 8

/* The files read like "802.3ad 4" and "layer2 0". */
static void check_bond(struct mroce_doctor *doctor, const char *name)
{
	char policy[MROCE_KERNEL_LINE_SIZE];
	char mode[MROCE_KERNEL_LINE_SIZE];

	if (!mroce_kernel_line(mode, NET "%s/bonding/mode", name))
		return;
	if (!strstr(mode, "802.3ad") && !strstr(mode, "balance-xor") &&
	    !strstr(mode, "balance-tlb") && !strstr(mode, "balance-alb"))
		return;
	if (!mroce_kernel_line(policy, NET "%s/bonding/xmit_hash_policy", name) ||
	    strstr(policy, "3+4"))
		return;
	mroce_doctor_say(
		doctor, MROCE_VERDICT_WARN, "bond",
		mroce_doctor_remedy("ip link set %s type bond xmit_hash_policy layer3+4", name),
		"%s has xmit_hash_policy %.*s, which ignores UDP ports, so all traffic to a peer "
		"leaves by one link",
		name, (int)strcspn(policy, " "), policy);
}

static void check_downwards(struct mroce_doctor *doctor, const char *name, bool v4, int depth)
{
	char path[PATH_MAX];
	DIR *directory;

	check_bond(doctor, name);
	mroce_doctor_check_rss(doctor, name, v4);
	snprintf(path, sizeof(path), NET "%s", name);
	directory = depth < DEPTH_MAX ? opendir(path) : NULL;
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));) {
		if (!strncmp(entry->d_name, LOWER, strlen(LOWER)))
			check_downwards(doctor, entry->d_name + strlen(LOWER), v4, depth + 1);
	}
	closedir(directory);
}

/* Gives the name of the VRF that the interface belongs to; false if there is none. */
static bool find_vrf(const char *name, char vrf[IFNAMSIZ])
{
	char line[MROCE_KERNEL_LINE_SIZE];
	char path[PATH_MAX];
	bool found = false;
	FILE *file;

	snprintf(path, sizeof(path), NET "%s/master/uevent", name);
	file = fopen(path, "re");
	if (!file)
		return false;
	vrf[0] = '\0';
	while (fgets(line, sizeof(line), file)) {
		found |= !strcmp(line, "DEVTYPE=vrf\n");
		sscanf(line, "INTERFACE=%15s", vrf);
	}
	fclose(file);
	return found;
}

/* Returns 0 or an errno. Under "ip vrf exec", a new socket is bound already. */
static int try_binding(const char *vrf)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	char bound[IFNAMSIZ] = "";
	socklen_t size = sizeof(bound);
	int error = 0;

	if (fd < 0)
		return errno;
	getsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, bound, &size);
	if (strcmp(bound, vrf) != 0 &&
	    setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, vrf, (socklen_t)strlen(vrf)))
		error = errno;
	close(fd);
	return error;
}

/* The datapath binds its sockets to the VRF, which needs a privilege before Linux 5.7. */
static void check_vrf(struct mroce_doctor *doctor, const char *name)
{
	char vrf[IFNAMSIZ];
	int error;

	if (!find_vrf(name, vrf) || mroce_kernel_number("/proc/sys/net/ipv4/udp_l3mdev_accept") > 0)
		return;
	error = try_binding(vrf);
	if (error)
		mroce_doctor_say(doctor, MROCE_VERDICT_FAIL, "vrf",
				 mroce_doctor_remedy("sysctl -w net.ipv4.udp_l3mdev_accept=1, or "
						     "start the job with ip vrf exec %s",
						     vrf),
				 "%s is in VRF %s, to which sockets cannot be bound (%s), and "
				 "net.ipv4.udp_l3mdev_accept is 0, so a job receives nothing there",
				 name, vrf, strerror(error));
}

void mroce_doctor_check_stacking(struct mroce_doctor *doctor, const struct mroce_netif *netif)
{
	check_downwards(doctor, netif->port.name, mroce_ip_is_v4(netif->port.ip), 0);
	check_vrf(doctor, netif->port.name);
}
