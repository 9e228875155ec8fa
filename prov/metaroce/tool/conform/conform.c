/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/commands.h"

int mroce_conform_main(int argc, char **argv)
{
	(void)argc;
	(void)argv;
	return MROCE_EXIT_USAGE;
}
