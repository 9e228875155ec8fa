/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A tracker with two flows, which has measured an RTT. */
#ifndef MROCE_TEST_SENDER_H
#define MROCE_TEST_SENDER_H

#include "engine/reliability/sack.h"
#include "test/engine/fixture.h"

extern struct mroce_tracker tracker;
extern struct mroce_outflow *flows[2];
/* In the order in which transmit sent them. */
extern struct mroce_sent packets[16];
/* The latest ACK, as it was read. */
extern struct mroce_sack sack;

void sender_init(void);
void sender_fini(void);
void transmit(unsigned int flow, unsigned int count);
/* Uses up FSNs of flow 0. */
void skip_fsns(unsigned int count);
/* Bit 0 of sacked is cumulative + 1. */
struct mroce_ack ack_of(uint16_t cumulative, uint64_t sacked, uint64_t echo_at);
/* False if the ACK is discarded. */
bool receive(unsigned int flow, struct mroce_ack ack);

#endif
