/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "test/engine/reliability/sender.h"

#include "engine/reliability/timeout.h"

struct mroce_tracker tracker;
struct mroce_outflow *flows[2];
struct mroce_sent packets[16];
struct mroce_sack sack;

void sender_init(void)
{
	fixture_init();
	mroce_tracker_init(&tracker, &settings, &counters);
	mroce_tracker_start(&tracker, RTT);
	flows[0] = mroce_tracker_restart_flow(&tracker, 0);
	flows[1] = mroce_tracker_restart_flow(&tracker, 1);
}

void sender_fini(void)
{
	for (size_t i = 0; i < MROCE_COUNT(flows); i++) {
		mroce_list_for_each (&flows[i]->sent, sent, struct mroce_sent, link)
			mroce_tracker_remove(&tracker, flows[i], sent, now);
	}
	mroce_tracker_destroy(&tracker);
}

void transmit(unsigned int flow, unsigned int count)
{
	static size_t used;

	while (count--) {
		EXPECT(used < MROCE_COUNT(packets));
		packets[used].length = MTU;
		mroce_tracker_add(&tracker, flows[flow], &packets[used++], now);
	}
	mroce_timeout_restart(&tracker, flows[flow], now);
}

void skip_fsns(unsigned int count)
{
	struct mroce_sent sent = {0};

	while (count--) {
		mroce_tracker_add(&tracker, flows[0], &sent, now);
		mroce_tracker_remove(&tracker, flows[0], &sent, now);
	}
}

struct mroce_ack ack_of(uint16_t cumulative, uint64_t sacked, uint64_t echo_at)
{
	return (struct mroce_ack){.status = sacked ? MROCE_ACK_SELECTIVE : MROCE_ACK_IN_ORDER,
				  .cumulative_fsn = cumulative,
				  .max_fsn =
					  cumulative + (sacked ? 64 - __builtin_clzll(sacked) : 0),
				  .echo_timestamp = (uint32_t)echo_at,
				  .sacked = {sacked}};
}

bool receive(unsigned int flow, struct mroce_ack ack)
{
	static struct mroce_ack latest;

	latest = ack;
	sack = (struct mroce_sack){
		.tracker = &tracker, .flow = flows[flow], .ack = &latest, .now = now};
	if (mroce_sack_discards(&sack, false))
		return false;
	mroce_sack_read(&sack);
	return true;
}
