/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "engine/cc/target_rate.h"

static uint32_t whole_gbps(uint64_t mbps)
{
	return (uint32_t)MROCE_CLAMP((mbps + 999) / 1000, 1, UINT16_MAX);
}

void mroce_senders_note(struct mroce_senders *senders, struct mroce_sender *sender,
			uint32_t desired_gbps, uint64_t now)
{
	senders->count -= mroce_list_linked(&sender->link);
	mroce_list_remove(&sender->link);
	if (!desired_gbps)
		return;
	sender->heard_at = now;
	mroce_list_append(&senders->list, &sender->link);
	senders->count++;
}

/* Long enough for several packets of a sender that gets only its share. */
static uint64_t idle_limit(const struct mroce_senders *senders, const struct mroce_window *window,
			   uint32_t link_mbps)
{
	uint64_t packet_time = 8ULL * window->mtu * MROCE_US / MROCE_MAX(link_mbps, 1);

	return 4 * window->settings->default_rtt + 8 * packet_time * senders->count;
}

uint16_t mroce_senders_target(struct mroce_senders *senders, uint32_t link_mbps, uint64_t now)
{
	struct mroce_sender *oldest;

	while ((oldest = mroce_list_first(&senders->list, struct mroce_sender, link)) &&
	       oldest->heard_at + idle_limit(senders, oldest->window, link_mbps) < now)
		mroce_senders_note(senders, oldest, 0, now);
	return (uint16_t)whole_gbps(link_mbps / MROCE_MAX(senders->count, 1));
}

uint32_t mroce_desired_gbps(uint64_t gbps, uint32_t link_mbps)
{
	return (uint32_t)MROCE_CLAMP(gbps, 1, whole_gbps(link_mbps));
}
