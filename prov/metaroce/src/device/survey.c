/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/survey.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/log.h"

const struct mroce_ifitem mroce_every_interface = {.type = MROCE_IFITEM_PATTERN, .text = "*"};

int mroce_survey_construct(struct mroce_survey *survey)
{
	survey->count = mroce_netif_survey(&survey->netifs);
	if (survey->count < 0)
		return survey->count;
	survey->matches = calloc((size_t)survey->count + 1, sizeof(const struct mroce_netif *));
	return survey->matches ? 0 : -ENOMEM;
}

void mroce_survey_destruct(struct mroce_survey *survey)
{
	free(survey->matches);
	free(survey->netifs);
}

static unsigned int version_of(const struct mroce_netif *netif)
{
	return mroce_ip_is_v4(netif->port.ip) ? 4 : 6;
}

/* For the choice of an IP version: having an address counts most, then what it is good for. */
static unsigned int worth(const struct mroce_netif *netif)
{
	if (!mroce_netif_has_address(netif))
		return 0;
	return 2U * METAROCE_MAX_PORTS + netif->running + !mroce_ip_is_link_local(netif->port.ip);
}

/* Chooses among one interface's entries, and moves *next past them. */
static const struct mroce_netif *match_interface(const struct mroce_survey *survey, int *next,
						 const struct mroce_ifitem *item, const char *list,
						 unsigned int ip_version)
{
	const struct mroce_netif *best = NULL;
	const struct mroce_netif *netif = &survey->netifs[(*next)++];
	/* A member of a bond or a bridge will get no address. */
	bool unused = netif->enslaved && item->type == MROCE_IFITEM_PATTERN;
	bool excluded = false;

	for (; mroce_netif_has_address(netif); netif = &survey->netifs[(*next)++]) {
		if (!mroce_ifitem_matches(item, netif))
			continue;
		if (mroce_ifitem_excluded(list, netif))
			excluded = true;
		else if ((!ip_version || version_of(netif) == ip_version) &&
			 (!best || worth(netif) > worth(best)))
			best = netif;
	}
	if (best || excluded || !mroce_ifitem_matches(item, netif) ||
	    mroce_ifitem_excluded(list, netif))
		return best;
	return unused ? NULL : netif;
}

static int compare_names(const void *a, const void *b)
{
	const struct mroce_netif *const *left = a;
	const struct mroce_netif *const *right = b;

	return strverscmp((*left)->port.name, (*right)->port.name);
}

/* Hosts may name their interfaces differently, but a plane's subnet is the same on all. */
static int compare_subnets(const void *a, const void *b)
{
	const struct mroce_netif *left = *(const struct mroce_netif *const *)a;
	const struct mroce_netif *right = *(const struct mroce_netif *const *)b;

	if (left->prefix_bits == right->prefix_bits &&
	    mroce_ip_same_subnet(left->port.ip, right->port.ip, left->prefix_bits))
		return compare_names(a, b);
	return memcmp(left->port.ip, right->port.ip, sizeof(left->port.ip));
}

unsigned int mroce_survey_match(struct mroce_survey *survey, const struct mroce_ifitem *item,
				const char *list, unsigned int ip_version)
{
	bool takes_loopback = item->type != MROCE_IFITEM_PATTERN || item == &mroce_every_interface;
	unsigned int count = 0;

	survey->best = MROCE_REACH_HOST;
	for (int next = 0; next < survey->count;) {
		const struct mroce_netif *netif =
			match_interface(survey, &next, item, list, ip_version);

		if (!netif || (netif->loopback && !takes_loopback))
			continue;
		survey->matches[count++] = netif;
		if (mroce_netif_has_address(netif))
			survey->best = MROCE_MIN(survey->best, netif->reach);
	}
	qsort(survey->matches, count, sizeof(const struct mroce_netif *),
	      item->type == MROCE_IFITEM_SUBNET ? compare_subnets : compare_names);
	return count;
}

/* Whether word alone would give the plane's address. */
static bool leads_to(const struct mroce_survey *survey, const char *word,
		     const struct mroce_netif *plane)
{
	struct mroce_ifitem item;

	mroce_ifitem_parse(word, &item);
	for (int next = 0; next < survey->count;) {
		const struct mroce_netif *netif =
			match_interface(survey, &next, &item, "", version_of(plane));

		if (netif)
			return !memcmp(netif->port.ip, plane->port.ip, sizeof(plane->port.ip));
	}
	return false;
}

static void add_word(const struct mroce_survey *survey, const struct mroce_netif *plane,
		     struct mroce_nic *nic)
{
	size_t length = strlen(nic->name);
	char text[MROCE_ADDR_TEXT_SIZE];
	struct metaroce_addr addr = mroce_addr_of(plane->port.ip, 0);
	const char *word;

	if (!mroce_netif_has_address(plane))
		word = plane->item;
	else if (leads_to(survey, plane->port.name, plane))
		word = plane->port.name;
	else if (leads_to(survey, plane->label, plane))
		word = plane->label;
	else
		word = mroce_addr_text(&addr, text);
	snprintf(nic->name + length, sizeof(nic->name) - length, "%s%s", length ? "," : "", word);
}

static void reserve_plane(const struct mroce_ifitem *item, const char *list,
			  struct mroce_netif *plane)
{
	/* A label begins with its interface's name. */
	size_t length = strcspn(item->text, item->type == MROCE_IFITEM_NAME ? ":" : "");

	*plane = (struct mroce_netif){.prefix_bits = 128};
	snprintf(plane->port.name, sizeof(plane->port.name), "%.*s", (int)length, item->text);
	snprintf(plane->item, sizeof(plane->item), "%s", item->text);
	snprintf(plane->list, sizeof(plane->list), "%s", list);
}

void mroce_survey_add_plane(const struct mroce_survey *survey, const struct mroce_ifitem *item,
			    const char *list, const struct mroce_netif *netif,
			    struct mroce_nic *nic)
{
	struct mroce_netif *plane = &nic->ports[nic->port_count++];

	if (netif)
		mroce_ifitem_choose(item, list, netif, plane);
	else
		reserve_plane(item, list, plane);
	add_word(survey, plane, nic);
}

/* An item that stands for many leaves out the interfaces that earlier ones took. */
static bool has_plane(const struct mroce_nic *nic, const struct mroce_ifitem *item,
		      const struct mroce_netif *netif)
{
	bool many = item->type == MROCE_IFITEM_PATTERN || item->type == MROCE_IFITEM_SUBNET;
	const uint8_t *ip = item->type == MROCE_IFITEM_ADDRESS ? item->ip : netif->port.ip;

	for (unsigned int i = 0; i < nic->port_count; i++) {
		const struct metaroce_port *port = &nic->ports[i].port;

		if (port->ifindex == netif->port.ifindex &&
		    (many || !memcmp(port->ip, ip, sizeof(port->ip))))
			return true;
	}
	return false;
}

/* A pattern takes the matches that reach as far as any and, if the user's, those with no address.
 */
static bool is_wanted(const struct mroce_survey *survey, const struct mroce_ifitem *item,
		      const struct mroce_netif *netif)
{
	if (!mroce_netif_has_address(netif))
		return item != &mroce_every_interface;
	if (item->type != MROCE_IFITEM_PATTERN || netif->reach == survey->best)
		return true;
	mroce_info("%s is no plane: %s", netif->port.name, mroce_netif_doubt(netif));
	return false;
}

/* False if the device has no room. */
static bool join_item(struct mroce_survey *survey, const struct mroce_ifitem *item,
		      const char *list, unsigned int ip_version, struct mroce_nic *nic)
{
	unsigned int count = mroce_survey_match(survey, item, list, ip_version);

	if (!count && item != &mroce_every_interface &&
	    !mroce_survey_match(survey, item, "", ip_version))
		survey->matches[count++] = NULL;
	for (unsigned int i = 0; i < count; i++) {
		const struct mroce_netif *netif = survey->matches[i];

		if (netif && (!is_wanted(survey, item, netif) || has_plane(nic, item, netif)))
			continue;
		if (nic->port_count == METAROCE_MAX_PORTS)
			return false;
		mroce_survey_add_plane(survey, item, list, netif, nic);
	}
	return true;
}

/* Returns the planes' worth, or -E2BIG. */
static int join_version(struct mroce_survey *survey, const char *list, unsigned int ip_version,
			struct mroce_nic *nic)
{
	struct mroce_ifitem item;
	unsigned int total = 0;

	nic->chosen = true;
	nic->port_count = 0;
	nic->name[0] = '\0';
	if (mroce_ifitem_only_excludes(list) &&
	    !join_item(survey, &mroce_every_interface, list, ip_version, nic))
		return -E2BIG;
	for (const char *rest = list; mroce_ifitem_next(list, &rest, &item);) {
		if (!item.excludes && !join_item(survey, &item, list, ip_version, nic))
			return -E2BIG;
	}
	for (unsigned int i = 0; i < nic->port_count; i++) {
		total += worth(&nic->ports[i]);
		if (ip_version == 4 && !mroce_netif_has_address(&nic->ports[i]))
			mroce_ip_from_v4(nic->ports[i].port.ip, &(uint32_t){0});
	}
	return (int)total;
}

int mroce_survey_join(struct mroce_survey *survey, const char *list, unsigned int ip_version,
		      struct mroce_nic *nic)
{
	int result;

	if (!ip_version) {
		int v6 = join_version(survey, list, 6, nic);
		int v4 = join_version(survey, list, 4, nic);

		ip_version = v4 >= 0 && v6 > v4 ? 6 : 4;
	}
	result = join_version(survey, list, ip_version, nic);
	return result ? MROCE_MIN(result, 0) : -ENODEV;
}

static bool adopt(const struct mroce_survey *survey, const uint8_t ip[16],
		  struct mroce_netif *plane)
{
	struct mroce_netif adopted;
	struct mroce_ifitem item;

	mroce_ifitem_parse(plane->item, &item);
	for (int i = 0; i < survey->count; i++) {
		const struct mroce_netif *netif = &survey->netifs[i];

		if (netif->port.ifindex != plane->port.ifindex || !mroce_netif_holds(netif, ip) ||
		    !mroce_ifitem_matches(&item, netif) ||
		    mroce_ifitem_excluded(plane->list, netif))
			continue;
		mroce_ifitem_choose(&item, plane->list, netif, &adopted);
		memcpy(adopted.port.ip, ip, sizeof(adopted.port.ip));
		*plane = adopted;
		return true;
	}
	return false;
}

bool mroce_survey_adopt(const struct mroce_survey *survey, const struct mroce_name *source,
			struct mroce_nic *nic)
{
	struct metaroce_addr addr;

	mroce_name_addr(source, 0, &addr);
	for (unsigned int i = 0; i < nic->port_count; i++) {
		if (!memcmp(nic->ports[i].port.ip, addr.ip, sizeof(addr.ip)))
			return true;
	}
	for (unsigned int i = 0; i < nic->port_count; i++) {
		if (adopt(survey, addr.ip, &nic->ports[i]))
			return true;
	}
	return false;
}
