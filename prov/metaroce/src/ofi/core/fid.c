/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/fid.h"

#include <stdio.h>
#include <string.h>

int mroce_no_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	(void)fid, (void)other, (void)flags;
	return -FI_ENOSYS;
}

int mroce_no_control(struct fid *fid, int command, void *arg)
{
	(void)fid, (void)command, (void)arg;
	return -FI_ENOSYS;
}

int mroce_no_ops_open(struct fid *fid, const char *name, uint64_t flags, void **ops, void *context)
{
	(void)fid, (void)name, (void)flags, (void)ops, (void)context;
	return -FI_ENOSYS;
}

int mroce_error_number(enum mroce_status status)
{
	switch (status) {
	case MROCE_OK:
		return 0;
	case MROCE_FLUSHED:
	case MROCE_FLUSHED_COMPLETE:
	case MROCE_CANCELED:
		return FI_ECANCELED;
	case MROCE_TRUNCATED:
		return FI_ETRUNC;
	case MROCE_REMOTE_INVALID:
	case MROCE_REMOTE_OPERATION:
		return FI_EREMOTEIO;
	case MROCE_REMOTE_ACCESS:
	case MROCE_LOCAL_ACCESS:
		return FI_EACCES;
	case MROCE_RNR_LIMIT:
		return FI_ENORX;
	case MROCE_WQE_TIMEOUT:
	case MROCE_PEER_SILENT:
		return FI_ETIMEDOUT;
	case MROCE_PEER_UNANSWERED:
		return FI_EHOSTUNREACH;
	case MROCE_PEER_EXITED:
	case MROCE_REJECTED:
	case MROCE_INCOMPATIBLE:
	case MROCE_WRONG_PEER:
		return FI_ECONNREFUSED;
	case MROCE_PEER_RESTARTED:
	case MROCE_PEER_CLOSED:
		return FI_ECONNRESET;
	case MROCE_PATH_MTU:
		return FI_EMSGSIZE;
	case MROCE_NO_MEMORY:
		return FI_ENOMEM;
	default:
		return FI_EIO;
	}
}

/* Programs read the entry of a cancel into one that they never set, so it must have no data. */
bool mroce_error_names_peer(int status)
{
	return status != MROCE_OK && status != MROCE_REJECTED && status != MROCE_CANCELED;
}

const char *mroce_error_text(int status, const void *err_data, char *buffer, size_t size)
{
	static _Thread_local char own[256];
	const char *peer = mroce_error_names_peer(status) ? err_data : NULL;
	const char *cause = status == MROCE_OK ? "no further detail" : mroce_status_text(status);

	if (!buffer || !size) {
		buffer = own;
		size = sizeof(own);
	}
	if (peer && peer[0])
		snprintf(buffer, size, "peer %.*s: %s", MROCE_ADDR_TEXT_SIZE, peer, cause);
	else
		snprintf(buffer, size, "%s", cause);
	return buffer;
}

void mroce_error_data(uint32_t api_version, void *data, size_t size, bool text, void **err_data,
		      size_t *err_data_size)
{
	/* Before 1.5 the entry ends with err_data. */
	if (api_version < FI_VERSION(1, 5)) {
		*err_data = size ? data : NULL;
		return;
	}
	/* An entry that is used again still points at our buffer, which is no offer. */
	if (!*err_data_size || !*err_data || *err_data == data) {
		*err_data = size ? data : NULL;
		*err_data_size = size;
		return;
	}
	size = MROCE_MIN(size, *err_data_size);
	memcpy(*err_data, data, size);
	if (text && size)
		((char *)*err_data)[size - 1] = '\0';
	*err_data_size = size;
}
