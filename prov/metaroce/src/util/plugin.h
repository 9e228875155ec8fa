/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Loads the shared objects that settings name. */
#ifndef MROCE_PLUGIN_H
#define MROCE_PLUGIN_H

/* Returns the address of symbol; or NULL, after a warning that names variable and the reason. */
void *mroce_plugin_open(const char *variable, const char *path, const char *symbol, void **library);
/* library may be NULL. */
void mroce_plugin_close(void *library);

#endif
