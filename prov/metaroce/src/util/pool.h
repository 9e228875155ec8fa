/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Objects of one size, recycled last in, first out, so that hot paths seldom reach malloc. */
#ifndef MROCE_POOL_H
#define MROCE_POOL_H

#include "util/base.h"

struct mroce_pool {
	void *spare;
	size_t size;
	size_t spare_count;
	size_t spare_limit;
};

/* The pool keeps at most spare_limit returned objects, and frees the others. */
void mroce_pool_init(struct mroce_pool *pool, size_t size, size_t spare_limit);
void mroce_pool_destroy(struct mroce_pool *pool);
/* Returns uninitialised memory, or NULL. */
void *mroce_pool_get(struct mroce_pool *pool);
void mroce_pool_put(struct mroce_pool *pool, void *object);

#endif
