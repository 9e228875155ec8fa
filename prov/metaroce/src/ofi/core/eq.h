/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * An event queue. It belongs to the fabric and has its own lock, so these calls may be made with or
 * without a device's. Events are allocated ahead of need, so that posting cannot fail.
 */
#ifndef MROCE_OFI_EQ_H
#define MROCE_OFI_EQ_H

#include <rdma/fi_eq.h>

#include "conn/name.h"
#include "util/status.h"

struct mroce_eq;
struct mroce_event;

int mroce_eq_open(struct fid_fabric *fabric, struct fi_eq_attr *attr, struct fid_eq **fid,
		  void *context);
/* Holds the EQ in *eq; -FI_EINVAL if that is taken, or fid is not one of our EQs. */
int mroce_eq_bind(struct mroce_eq **eq, struct fid *fid);
/* Undoes it, and discards the unread events of owner with their fi_info. eq may be NULL. */
void mroce_eq_drop(struct mroce_eq *eq, const struct fid *owner);

/*
 * NULL if memory has run out; free() undoes it. data_size is MROCE_CM_DATA_SIZE for an event that
 * may carry connection data or go to mroce_eq_post_error, and else 0.
 */
struct mroce_event *mroce_event_alloc(size_t data_size);

/*
 * Each takes over event. type is FI_CONNREQ, which also hands over info, FI_CONNECTED or
 * FI_SHUTDOWN.
 */
void mroce_eq_post_cm(struct mroce_eq *eq, struct mroce_event *event, uint32_t type,
		      struct fid *owner, struct fi_info *info, const void *data, size_t size);
/* peer and data, which is what came with a rejection, may be NULL. */
void mroce_eq_post_error(struct mroce_eq *eq, struct mroce_event *event, struct fid *owner,
			 enum mroce_status status, const struct mroce_name *peer, const void *data,
			 size_t size);
/* The end of an asynchronous call: an event of this type, or an error entry if err is not 0. */
void mroce_eq_post_result(struct mroce_eq *eq, struct mroce_event *event, uint32_t type,
			  const struct fi_eq_entry *entry, int err);

#endif
