/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every libfabric object shares: refusals for its table, and error numbers. */
#ifndef MROCE_OFI_FID_H
#define MROCE_OFI_FID_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "conn/name.h"
#include "util/status.h"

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
