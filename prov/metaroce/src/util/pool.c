/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/pool.h"

#include <stdlib.h>

void mroce_pool_init(struct mroce_pool *pool, size_t size, size_t spare_limit)
{
#ifdef __SANITIZE_ADDRESS__
	/* Recycling would hide a use after free. */
	spare_limit = 0;
#endif
	*pool = (struct mroce_pool){.size = MROCE_MAX(size, sizeof(void *)),
				    .spare_limit = spare_limit};
}

void mroce_pool_destroy(struct mroce_pool *pool)
{
	while (pool->spare)
		free(mroce_pool_get(pool));
}

void *mroce_pool_get(struct mroce_pool *pool)
{
	void *object = pool->spare;

	if (!object)
		return malloc(pool->size);
	pool->spare = *(void **)object;
	pool->spare_count--;
	return object;
}

void mroce_pool_put(struct mroce_pool *pool, void *object)
{
	if (pool->spare_count >= pool->spare_limit) {
		free(object);
		return;
	}
	*(void **)object = pool->spare;
	pool->spare = object;
	pool->spare_count++;
}
