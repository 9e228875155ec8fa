/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "device/cc_load.h"

#include <string.h>

#include "engine/cc/algorithms.h"
#include "util/log.h"
#include "util/plugin.h"

const struct metaroce_cc_ops *mroce_cc_load(const char *variable, const char *name, void **library)
{
	const struct metaroce_cc_ops *ops = mroce_cc_find(name);
	const struct metaroce_cc_ops *(*entry)(uint32_t version);

	*library = NULL;
	if (ops)
		return ops;
	if (!strchr(name, '/')) {
		mroce_warn(
			"%s is \"%.60s\", but accepts queue, baseline or a path with a slash in it",
			variable, name);
		return NULL;
	}
	entry = mroce_plugin_open(variable, name, "metaroce_cc_entry", library);
	if (!entry)
		return NULL;
	/* Each version only appends to the one before, so an older plug-in needs no adapter. */
	for (uint32_t version = METAROCE_CC_VERSION; version; version--) {
		ops = entry(version);
		if (ops && ops->version == version && ops->name)
			return ops;
	}
	mroce_warn("%s: %s does not serve version 1 to %d of the interface", variable, name,
		   METAROCE_CC_VERSION);
	mroce_plugin_close(*library);
	*library = NULL;
	return NULL;
}
