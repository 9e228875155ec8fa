/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/ifitem.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>

#include "util/addr.h"
#include "util/quantity.h"

#define BLANKS " \t\r\n"
#define SEPARATORS "," BLANKS

static bool parse_ip(const char *text, uint8_t ip[16])
{
	struct in_addr v4;

	if (inet_pton(AF_INET, text, &v4) != 1)
		return inet_pton(AF_INET6, text, ip) == 1;
	mroce_ip_from_v4(ip, &v4);
	return true;
}

static bool parse_subnet(struct mroce_ifitem *item, const char *slash)
{
	char address[MROCE_NETIF_ITEM_SIZE];
	unsigned int skipped;
	uint64_t bits;

	snprintf(address, sizeof(address), "%.*s", (int)(slash - item->text), item->text);
	if (!parse_ip(address, item->ip) || !mroce_parse_number(slash + 1, &bits))
		return false;
	skipped = strchr(address, ':') ? 0 : 96;
	item->prefix_bits = skipped + (unsigned int)bits;
	return bits <= 128 - skipped;
}

static void parse(const char *text, size_t length, struct mroce_ifitem *item)
{
	const char *slash;

	*item = (struct mroce_ifitem){.prefix_bits = 128};
	snprintf(item->text, sizeof(item->text), "%.*s", (int)length, text);
	slash = strchr(item->text, '/');
	if (!length || length >= sizeof(item->text))
		item->type = MROCE_IFITEM_INVALID;
	else if (slash)
		item->type = parse_subnet(item, slash) ? MROCE_IFITEM_SUBNET : MROCE_IFITEM_INVALID;
	else if (parse_ip(item->text, item->ip))
		item->type = MROCE_IFITEM_ADDRESS;
	else
		item->type = strpbrk(item->text, "*?[") ? MROCE_IFITEM_PATTERN : MROCE_IFITEM_NAME;
}

void mroce_ifitem_parse(const char *text, struct mroce_ifitem *item)
{
	parse(text, strlen(text), item);
}

static bool take(const char **rest, struct mroce_ifitem *item)
{
	const char *text = *rest + strspn(*rest, SEPARATORS);
	bool excludes = *text == '^';
	size_t length;

	if (!*text)
		return false;
	if (excludes)
		text += 1 + strspn(text + 1, BLANKS);
	length = strcspn(text, SEPARATORS);
	parse(text, length, item);
	item->excludes = excludes;
	*rest = text + length;
	return true;
}

bool mroce_ifitem_next(const char *list, const char **rest, struct mroce_ifitem *item)
{
	struct mroce_ifitem first;

	if (!take(rest, item))
		return false;
	if (!item->excludes && take(&list, &first) && first.excludes &&
	    fnmatch(item->text, first.text, 0))
		item->excludes = item->inherits = true;
	return true;
}

bool mroce_ifitem_only_excludes(const char *list)
{
	struct mroce_ifitem item = {0};

	for (const char *rest = list; mroce_ifitem_next(list, &rest, &item) && item.excludes;)
		continue;
	return item.excludes;
}

bool mroce_ifitem_matches(const struct mroce_ifitem *item, const struct mroce_netif *netif)
{
	switch (item->type) {
	case MROCE_IFITEM_NAME:
		return !strcmp(item->text, netif->port.name) || !strcmp(item->text, netif->label);
	case MROCE_IFITEM_PATTERN:
		return !fnmatch(item->text, netif->port.name, 0) ||
		       (netif->label[0] && !fnmatch(item->text, netif->label, 0));
	case MROCE_IFITEM_ADDRESS:
		return mroce_netif_holds(netif, item->ip);
	case MROCE_IFITEM_SUBNET:
		return mroce_netif_has_address(netif) &&
		       mroce_ip_is_v4(netif->port.ip) == mroce_ip_is_v4(item->ip) &&
		       mroce_ip_same_subnet(netif->port.ip, item->ip, item->prefix_bits);
	default:
		return false;
	}
}

bool mroce_ifitem_excluded(const char *list, const struct mroce_netif *netif)
{
	struct mroce_ifitem item;

	for (const char *rest = list; mroce_ifitem_next(list, &rest, &item);) {
		if (item.excludes && mroce_ifitem_matches(&item, netif))
			return true;
	}
	return false;
}

void mroce_ifitem_choose(const struct mroce_ifitem *item, const char *list,
			 const struct mroce_netif *netif, struct mroce_netif *plane)
{
	const char *text = item->text;

	/* Another match of the pattern would put the planes out of order. */
	if (item->type == MROCE_IFITEM_PATTERN)
		text = fnmatch(text, netif->port.name, 0) ? netif->label : netif->port.name;
	*plane = *netif;
	snprintf(plane->item, sizeof(plane->item), "%s", text);
	snprintf(plane->list, sizeof(plane->list), "%s", list);
	if (item->type == MROCE_IFITEM_ADDRESS)
		memcpy(plane->port.ip, item->ip, sizeof(item->ip));
}
