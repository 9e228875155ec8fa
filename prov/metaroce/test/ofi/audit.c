/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Part of the tests' copy of the provider: runs the invariant check after every post. */
#include "framing/receive.h"
#include "framing/tx.h"
#include "ofi/ep/ep.h"

__typeof__(mroce_tx_call) __real_mroce_tx_call, __wrap_mroce_tx_call;
__typeof__(mroce_receive_call) __real_mroce_receive_call, __wrap_mroce_receive_call;

static ssize_t audit(struct mroce_ep *ep, ssize_t answer)
{
	mroce_fi_ep_check(&MROCE_CONTAINER(ep, struct mroce_fi_ep, base)->fid);
	return answer;
}

ssize_t __wrap_mroce_tx_call(struct mroce_ep *ep, const struct mroce_request *request)
{
	return audit(ep, __real_mroce_tx_call(ep, request));
}

ssize_t __wrap_mroce_receive_call(struct mroce_ep *ep, const struct mroce_receive *receive)
{
	return audit(ep, __real_mroce_receive_call(ep, receive));
}
