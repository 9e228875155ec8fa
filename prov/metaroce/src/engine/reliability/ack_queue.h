/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The flows of a device that have an ACK due, and how soon. */
#ifndef MROCE_ACK_QUEUE_H
#define MROCE_ACK_QUEUE_H

#include "engine/reliability/rx_flow.h"

/* Between two of our endpoints, an odd timestamp says that the sender is in no hurry. */
#define MROCE_PATIENT_STAMP 1U

enum mroce_urgency {
	MROCE_NOT_DUE,
	MROCE_PATIENT,
	MROCE_LAZY,
	MROCE_URGENT,
};

struct mroce_ack_queue {
	struct mroce_list lists[MROCE_URGENT + 1];
};

void mroce_ack_queue_init(struct mroce_ack_queue *queue);
void mroce_ack_queue_add(struct mroce_ack_queue *queue, struct mroce_rx_flow *flow,
			 enum mroce_urgency urgency);
void mroce_ack_queue_remove(struct mroce_rx_flow *flow);

#endif
