/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every libfabric object shares: its head, refusals for its table, and error numbers. */
#ifndef MROCE_OFI_FID_H
#define MROCE_OFI_FID_H

#include <rdma/fi_errno.h>

#include "ofi/core/domain.h"
#include "ofi/core/wait.h"

/* The first member of an AV, a CQ, a counter, a poll set, an EQ and a wait set. */
struct mroce_object {
	union {
		struct fid fid;
		struct fid_av av;
		struct fid_cq cq;
		struct fid_cntr cntr;
		struct fid_poll poll;
		struct fid_eq eq;
		struct fid_wait waitset;
	};
	/* Its parent is one of the two. */
	struct mroce_fabric *fabric;
	struct mroce_domain *domain;
	/* fi_close is refused until this is 0. */
	atomic_uint refs;
	struct mroce_wait wait;
	/*
	 * Takes the lock itself. Whether there is news; if not and arm is set, the next signals the
	 * waiters. NULL in an object that cannot be waited for.
	 */
	bool (*check)(struct mroce_object *object, bool arm);
	/* Releases what the rest of the object owns. May be NULL. */
	void (*destroy)(struct mroce_object *object);
};

extern struct fi_ops mroce_object_ops;

/* Completes an object that is otherwise ready, or frees it. Call these two without a lock. */
int mroce_object_open(struct mroce_object *object, enum fi_wait_obj kind, struct fid_wait *set);
int mroce_object_close(struct fid *fid);
/* NULL unless fid is the head of such an object. */
struct mroce_object *mroce_object_of(struct fid *fid);
/* Keeps the object open. NULL unless it is of this class and domain; a fabric's child has none. */
void *mroce_object_hold(struct fid *fid, size_t fclass, const struct mroce_domain *domain);
/* Undoes a hold. object may be NULL. */
void mroce_object_drop(void *object);

/* Each returns -FI_ENOSYS. */
int mroce_no_bind(struct fid *fid, struct fid *other, uint64_t flags);
int mroce_no_control(struct fid *fid, int command, void *arg);
int mroce_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context);

static inline bool mroce_info_complete(const struct fi_info *info)
{
	return info && info->tx_attr && info->rx_attr && info->ep_attr && info->domain_attr &&
	       info->fabric_attr;
}

/* The positive FI_E* number that an error entry carries; 0 for MROCE_OK. */
int mroce_error_number(enum mroce_status status);

/*
 * fi_cq_strerror and fi_eq_strerror. The err_data of an entry with a status is the peer's address
 * as text, which fits the small buffers that consumers offer; but a rejection's is the peer's data.
 */
const char *mroce_error_text(int status, const void *err_data, char *buffer, size_t size);
bool mroce_error_names_peer(int status);
/*
 * Fills an error entry's err_data and err_data_size from data, which the queue keeps until its next
 * read. From API 1.5 on it copies into the buffer that the application offers there, if any.
 */
void mroce_error_data(uint32_t api_version, void *data, size_t size, bool text, void **err_data,
		      size_t *err_data_size);

#endif
