/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The key table (§5.5.1). They are as engine.h says of the mroce_region_ calls. */
#ifndef MROCE_REGION_H
#define MROCE_REGION_H

#include "engine/message/tag.h"

int mroce_keys_add(struct mroce_resources *shared, struct mroce_region *region, uint32_t space,
		   uint32_t key);
void mroce_keys_remove(struct mroce_resources *shared, struct mroce_region *region);
struct mroce_region *mroce_keys_check(const struct mroce_resources *shared, uint32_t space,
				      uint32_t key, uint32_t access, uint64_t address,
				      uint64_t length);

#endif
