/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Makes planes and devices of the host's interfaces that a list of items matches. */
#ifndef MROCE_SURVEY_H
#define MROCE_SURVEY_H

#include "datapath/ifitem.h"
#include "device/nic_list.h"

struct mroce_survey {
	/* From mroce_netif_survey. */
	struct mroce_netif *netifs;
	int count;
	/* What mroce_survey_match has found, and how far the best with an address reaches. */
	const struct mroce_netif **matches;
	enum mroce_reach best;
};

/* survey is zeroed. Returns 0 or a negative errno; destruct it either way. */
int mroce_survey_construct(struct mroce_survey *survey);
void mroce_survey_destruct(struct mroce_survey *survey);

/* The item that stands for the interfaces listed by default, in a list with only exclusions. */
extern const struct mroce_ifitem mroce_every_interface;

/*
 * Fills survey->matches, and returns the count. An interface gives its best address that item
 * matches and list does not exclude, of this IP version unless that is 0; or its bare entry, if it
 * matches by name and has none. The order is the same on every host that names or numbers alike.
 */
unsigned int mroce_survey_match(struct mroce_survey *survey, const struct mroce_ifitem *item,
				const char *list, unsigned int ip_version);
/* Appends a plane to nic, and a word to its name. netif is NULL if item matches nothing. */
void mroce_survey_add_plane(const struct mroce_survey *survey, const struct mroce_ifitem *item,
			    const char *list, const struct mroce_netif *netif,
			    struct mroce_nic *nic);
/* The device of all that list matches. -E2BIG: too many planes; -ENODEV: none has an address. */
int mroce_survey_join(struct mroce_survey *survey, const char *list, unsigned int ip_version,
		      struct mroce_nic *nic);
/* Gives source to the plane that could have had it, or returns false. */
bool mroce_survey_adopt(const struct mroce_survey *survey, const struct mroce_name *source,
			struct mroce_nic *nic);

#endif
