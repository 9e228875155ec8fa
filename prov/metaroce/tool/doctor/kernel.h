/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads the files in which the kernel shows its settings. Each path is a printf format. */
#ifndef MROCE_DOCTOR_KERNEL_H
#define MROCE_DOCTOR_KERNEL_H

#include "util/base.h"

#define MROCE_KERNEL_LINE_SIZE 256

/* The file's first line, without its end; false, and "", if it cannot be read. */
bool mroce_kernel_line(char line[MROCE_KERNEL_LINE_SIZE], const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* The number that the file begins with, or -1. */
long mroce_kernel_number(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Of an IPv4 setting for which the kernel takes the greater of an interface's value and all's. */
long mroce_kernel_ipv4_conf(const char *interface, const char *name);

#endif
