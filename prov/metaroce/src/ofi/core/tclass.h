/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* libfabric's traffic classes, as DSCP values. */
#ifndef MROCE_OFI_TCLASS_H
#define MROCE_OFI_TCLASS_H

#include "util/settings.h"

/* Whether it is FI_TC_UNSPEC, a named class or a DSCP of six bits. */
bool mroce_tclass_valid(uint32_t tclass);
/* The DSCP of data packets in a valid class. */
uint8_t mroce_tclass_dscp(uint32_t tclass, const struct mroce_qp_settings *settings);

#endif
