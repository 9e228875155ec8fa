/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the layers above may know about a QP. */
#include "engine/qp/qp.h"

struct mroce_qp_settings *mroce_qp_settings(struct mroce_qp *qp)
{
	return &qp->settings;
}

void *mroce_qp_context(const struct mroce_qp *qp)
{
	return qp->attr.context;
}

uint32_t mroce_qp_number(const struct mroce_qp *qp)
{
	return qp->attr.number;
}

uint32_t mroce_qp_max_message(const struct mroce_qp *qp)
{
	return (qp->started ? qp->peer.mtu : MROCE_MTU_MIN) * MROCE_MESSAGE_PACKETS;
}

void mroce_qp_query(const struct mroce_qp *qp, struct mroce_qp_info *info)
{
	*info = (struct mroce_qp_info){.peer = qp->peer,
				       .started = qp->started,
				       .refused_data = qp->hrnr.sent,
				       .status = qp->status,
				       .usable_ports = qp->paths.usable,
				       .flow_count = qp->tx_flows.count,
				       .active_flows = qp->window.active_flows,
				       .qwnd = qp->window.qwnd,
				       .in_flight = qp->in_flight,
				       .target_gbps = qp->window.target_gbps,
				       .srtt = qp->recovery.rtt.srtt,
				       .min_rtt = qp->recovery.min_rtt,
				       .tx_bytes = qp->tx_bytes,
				       .rx_bytes = qp->rx_bytes,
				       .tx_packets = qp->tx_packets,
				       .retransmits = qp->retransmits,
				       .marks = qp->marks};
	mroce_health_query(qp, info);
}

void mroce_qp_query_flow(const struct mroce_qp *qp, uint32_t flow_id, struct mroce_flow_info *info)
{
	const struct mroce_tx_flow *flow = mroce_qp_flow(qp, flow_id);

	*info = (struct mroce_flow_info){.port = flow->port,
					 .entropy = flow->entropy,
					 .fwnd = flow->fwnd,
					 .in_flight = flow->in_flight,
					 .timeouts = flow->timeouts,
					 .srtt = flow->rtt.srtt,
					 .tx_packets = flow->packets,
					 .retransmits = flow->retransmits,
					 .marks = flow->marks};
}
