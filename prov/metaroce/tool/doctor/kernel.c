/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/doctor/kernel.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 2, 0))) static bool read_line(char *line, const char *format,
							    va_list args)
{
	char path[PATH_MAX];
	FILE *file;
	bool read;

	vsnprintf(path, sizeof(path), format, args);
	file = fopen(path, "re");
	read = file && fgets(line, MROCE_KERNEL_LINE_SIZE, file);
	line[read ? strcspn(line, "\n") : 0] = '\0';
	if (file)
		fclose(file);
	return read;
}

bool mroce_kernel_line(char line[MROCE_KERNEL_LINE_SIZE], const char *format, ...)
{
	va_list args;
	bool read;

	va_start(args, format);
	read = read_line(line, format, args);
	va_end(args);
	return read;
}

long mroce_kernel_number(const char *format, ...)
{
	char line[MROCE_KERNEL_LINE_SIZE];
	va_list args;
	bool read;

	va_start(args, format);
	read = read_line(line, format, args);
	va_end(args);
	return read ? strtol(line, NULL, 10) : -1;
}

long mroce_kernel_ipv4_conf(const char *interface, const char *name)
{
	long all = mroce_kernel_number("/proc/sys/net/ipv4/conf/all/%s", name);
	long own = mroce_kernel_number("/proc/sys/net/ipv4/conf/%s/%s", interface, name);

	return MROCE_MAX(all, own);
}
