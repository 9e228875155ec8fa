/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/plugin.h"

#include <dlfcn.h>

#include "util/log.h"

void *mroce_plugin_open(const char *variable, const char *path, const char *symbol, void **library)
{
	void *entry;

	*library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	entry = *library ? dlsym(*library, symbol) : NULL;
	if (!entry) {
		mroce_warn("%s: cannot load the plug-in: %s", variable, dlerror());
		mroce_plugin_close(*library);
		*library = NULL;
	}
	return entry;
}

void mroce_plugin_close(void *library)
{
	if (library)
		dlclose(library);
}
