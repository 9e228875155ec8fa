/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/nic.h"

#include <rdma/fi_errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "device/device.h"
#include "ofi/core/provider.h"

#define SEPARATORS ", \t\r\n"
#define NAME_SIZE 64

/* The host's addresses, and the devices made from them so far. */
struct survey {
	struct mroce_netif *netifs;
	int netif_count;
	const struct mroce_nic_filter *filter;
	struct mroce_nic *nics;
	int nic_count;
};

/* Takes the next name from a list; false at its end. */
static bool next_name(const char **list, char name[NAME_SIZE])
{
	size_t length;

	*list += strspn(*list, SEPARATORS);
	length = strcspn(*list, SEPARATORS);
	snprintf(name, NAME_SIZE, "%.*s", (int)length, *list);
	*list += length;
	return length;
}

static unsigned int version_of(const struct mroce_netif *netif)
{
	return mroce_ip_is_v4(netif->port.ip) ? 4 : 6;
}

/* The first address of an interface, of this IP version unless that is 0. */
static const struct mroce_netif *find_netif(const struct survey *survey, const char *name,
					    unsigned int ip_version)
{
	for (int i = 0; i < survey->netif_count; i++) {
		const struct mroce_netif *netif = &survey->netifs[i];

		if (!strcmp(netif->port.name, name) &&
		    (!ip_version || version_of(netif) == ip_version))
			return netif;
	}
	return NULL;
}

/* Gives port the source address, if its interface has it. Loopback has its whole subnet. */
static bool adopt_source(const struct survey *survey, struct mroce_netif *port)
{
	struct metaroce_addr source;

	mroce_name_addr(survey->filter->source, 0, &source);
	for (int i = 0; i < survey->netif_count; i++) {
		const struct mroce_netif *netif = &survey->netifs[i];

		if (netif->port.ifindex != port->port.ifindex ||
		    !mroce_ip_same_subnet(
			    netif->port.ip, source.ip,
			    netif->loopback && version_of(netif) == 4 ? netif->prefix_bits : 128))
			continue;
		*port = *netif;
		memcpy(port->port.ip, source.ip, sizeof(source.ip));
		return true;
	}
	return false;
}

static bool build_version(const struct survey *survey, const char *names, unsigned int ip_version,
			  struct mroce_nic *nic)
{
	bool has_source = !survey->filter->source;
	char name[NAME_SIZE];
	size_t length = 0;

	for (nic->port_count = 0; next_name(&names, name); nic->port_count++) {
		const struct mroce_netif *netif = find_netif(survey, name, ip_version);

		if (!netif || nic->port_count == METAROCE_MAX_PORTS)
			return false;
		nic->ports[nic->port_count] = *netif;
		has_source = has_source || adopt_source(survey, &nic->ports[nic->port_count]);
		length += (size_t)snprintf(nic->name + length, sizeof(nic->name) - length, "%s%s",
					   length ? "," : "", netif->port.name);
	}
	return nic->port_count && has_source;
}

static bool build(const struct survey *survey, const char *names, struct mroce_nic *nic)
{
	unsigned int ip_version = survey->filter->ip_version;

	return (ip_version != 6 && build_version(survey, names, 4, nic)) ||
	       (ip_version != 4 && build_version(survey, names, 6, nic));
}

static void offer(struct survey *survey, const char *names)
{
	if (build(survey, names, &survey->nics[survey->nic_count]))
		survey->nic_count++;
}

static void complain_unknown(const struct survey *survey, const char *variable, const char *name,
			     unsigned int ip_version)
{
	char known[160] = "";
	size_t length = 0;

	for (int i = 0; i < survey->netif_count && length < sizeof(known); i++) {
		const char *other = survey->netifs[i].port.name;

		if (find_netif(survey, other, ip_version) == &survey->netifs[i])
			length += (size_t)snprintf(known + length, sizeof(known) - length, "%s%s",
						   length ? ", " : "", other);
	}
	mroce_complain("%s names \"%s\", but accepts interfaces that have an IP%s address: %s",
		       variable, name, !ip_version ? "" : (ip_version == 4 ? "v4" : "v6"),
		       length ? known : "there is none");
}

/* Returns how many interfaces a setting names, or -FI_EINVAL. */
static int check_names(const struct survey *survey, const char *variable, const char *list,
		       unsigned int ip_version)
{
	char name[NAME_SIZE];
	int count = 0;

	for (; next_name(&list, name); count++) {
		char later[NAME_SIZE];

		if (!find_netif(survey, name, ip_version)) {
			complain_unknown(survey, variable, name, ip_version);
			return -FI_EINVAL;
		}
		for (const char *rest = list; next_name(&rest, later);) {
			if (strcmp(name, later) != 0)
				continue;
			mroce_complain("%s names \"%s\" twice, but accepts each interface once",
				       variable, name);
			return -FI_EINVAL;
		}
	}
	return count;
}

/* A plane that is down may come up later, so it stays in the device. */
static int offer_planes(struct survey *survey, const char *list, unsigned int ip_version)
{
	struct mroce_nic_filter any = {.ip_version = ip_version};
	struct survey unfiltered = *survey;
	int count = check_names(survey, "FI_METAROCE_PLANES", list, ip_version);

	if (count <= 0)
		return count;
	unfiltered.filter = &any;
	if (!build(&unfiltered, list, &survey->nics[survey->nic_count])) {
		mroce_complain("FI_METAROCE_PLANES is \"%s\", but accepts up to %d interfaces with "
			       "addresses of one IP version",
			       list, METAROCE_MAX_PORTS);
		return -FI_EINVAL;
	}
	offer(survey, list);
	return count;
}

static int offer_named(struct survey *survey, const char *list, unsigned int ip_version)
{
	int count = check_names(survey, "FI_METAROCE_IFACE", list, ip_version);
	char name[NAME_SIZE];

	while (count > 0 && next_name(&list, name)) {
		const struct mroce_netif *netif = find_netif(survey, name, ip_version);

		if (!netif || !netif->up) {
			mroce_complain(
				"FI_METAROCE_IFACE names \"%s\", but accepts interfaces that "
				"are up",
				name);
			return -FI_EINVAL;
		}
		offer(survey, name);
	}
	return count;
}

static void offer_usable(struct survey *survey)
{
	for (int i = 0; i < survey->netif_count; i++) {
		const struct mroce_netif *netif = &survey->netifs[i];

		if (netif->up && netif->running && mroce_device_mtu(netif, 1, 0) &&
		    find_netif(survey, netif->port.name, 0) == netif)
			offer(survey, netif->port.name);
	}
}

static int offer_all(struct survey *survey, const struct mroce_settings *settings)
{
	unsigned int ip_version = mroce_nic_ip_version(settings);
	int planes = offer_planes(survey, settings->planes, ip_version);
	int named = offer_named(survey, settings->iface, ip_version);

	if (planes < 0 || named < 0)
		return -FI_EINVAL;
	if (!planes && !named)
		offer_usable(survey);
	return survey->nic_count;
}

unsigned int mroce_nic_ip_version(const struct mroce_settings *settings)
{
	if (settings->ip_version == MROCE_IP_ANY)
		return 0;
	return settings->ip_version == MROCE_IP_V4 ? 4 : 6;
}

int mroce_nic_list(const struct mroce_settings *settings, const struct mroce_nic_filter *filter,
		   struct mroce_nic **nics)
{
	struct survey survey = {.filter = filter};
	int ret;

	*nics = NULL;
	survey.netif_count = mroce_netif_list(&survey.netifs);
	if (survey.netif_count < 0)
		return survey.netif_count;
	/* Each interface, and the multi-plane device. */
	survey.nics = malloc((survey.netif_count + 1U) * sizeof(*survey.nics));
	ret = survey.nics ? offer_all(&survey, settings) : -FI_ENOMEM;
	free(survey.netifs);
	*nics = survey.nics;
	return ret;
}

int mroce_nic_find(const char *name, const struct mroce_nic_filter *filter, struct mroce_nic *nic)
{
	struct survey survey = {.filter = filter};
	bool found;

	survey.netif_count = mroce_netif_list(&survey.netifs);
	if (survey.netif_count < 0)
		return survey.netif_count;
	found = build(&survey, name, nic);
	free(survey.netifs);
	return found ? 0 : -FI_ENODEV;
}

void mroce_nic_name(const struct mroce_nic *nic, uint16_t udp_port, struct mroce_name *name)
{
	struct metaroce_addr addr = {.udp_port = udp_port};

	memcpy(addr.ip, nic->ports[0].port.ip, sizeof(addr.ip));
	mroce_name_init(name, &addr);
	for (unsigned int i = 1; i < nic->port_count; i++)
		mroce_name_add(name, nic->ports[i].port.ip);
}

/* Connecting a UDP socket looks the route up, and sends nothing. */
bool mroce_nic_route(const struct mroce_name *destination, struct mroce_name *source)
{
	struct sockaddr_storage storage;
	struct sockaddr *address = (struct sockaddr *)&storage;
	struct metaroce_addr addr;
	socklen_t size;
	bool found;
	int fd;

	mroce_name_addr(destination, 0, &addr);
	size = (socklen_t)mroce_addr_to_sockaddr(&addr, &storage);
	fd = socket(storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return false;
	found = !connect(fd, address, size) && !getsockname(fd, address, &size) &&
		!mroce_addr_from_sockaddr(&addr, address);
	close(fd);
	if (found)
		mroce_name_init(source, &addr);
	return found;
}
