/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The interfaces at the ends of the line. */
#ifndef LINE_TAP_H
#define LINE_TAP_H

/*
 * Creates a TAP interface in a namespace of ip-netns(8), where it also leaves this process, and
 * returns its non-blocking descriptor. Ends the program if it cannot.
 */
int tap_open(const char *netns, const char *name);

#endif
