/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* An intrusive, circular, doubly linked list. A node outside any list points at itself. */
#ifndef MROCE_LIST_H
#define MROCE_LIST_H

#include "util/base.h"

struct mroce_list {
	struct mroce_list *next;
	struct mroce_list *prev;
};

static inline void mroce_list_init(struct mroce_list *list)
{
	list->next = list;
	list->prev = list;
}

static inline bool mroce_list_empty(const struct mroce_list *list)
{
	return list->next == list;
}

static inline bool mroce_list_linked(const struct mroce_list *node)
{
	return node->next != node;
}

/* Links node just before position: at the tail, if position is the list's head. */
static inline void mroce_list_append(struct mroce_list *position, struct mroce_list *node)
{
	node->next = position;
	node->prev = position->prev;
	position->prev->next = node;
	position->prev = node;
}

static inline void mroce_list_prepend(struct mroce_list *list, struct mroce_list *node)
{
	mroce_list_append(list->next, node);
}

/* Harmless on a node that is in no list. */
static inline void mroce_list_remove(struct mroce_list *node)
{
	node->prev->next = node->next;
	node->next->prev = node->prev;
	mroce_list_init(node);
}

/* Moves node to the tail of list, unless it is in no list. */
static inline void mroce_list_rotate(struct mroce_list *list, struct mroce_list *node)
{
	if (!mroce_list_linked(node))
		return;
	mroce_list_remove(node);
	mroce_list_append(list, node);
}

static inline void *mroce_list_item(const struct mroce_list *list, struct mroce_list *node,
				    size_t offset)
{
	return node == list ? NULL : (char *)node - offset;
}

/* Each gives NULL at the end of the list. */
#define mroce_list_first(list, type, member)                                                       \
	((type *)mroce_list_item(list, (list)->next, offsetof(type, member)))
#define mroce_list_last(list, type, member)                                                        \
	((type *)mroce_list_item(list, (list)->prev, offsetof(type, member)))
#define mroce_list_after(list, item, type, member)                                                 \
	((type *)mroce_list_item(list, (item)->member.next, offsetof(type, member)))

/* Declares item. The body may remove item, but no other node. */
/* NOLINTBEGIN(bugprone-macro-parentheses): it declares its arguments. */
#define mroce_list_for_each(list, item, type, member)                                              \
	for (type *item = mroce_list_first(list, type, member), *item##_next = NULL;               \
	     (item) && (item##_next = mroce_list_after(list, item, type, member), true);           \
	     (item) = item##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
