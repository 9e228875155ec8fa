/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "datapath/select.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

#include "util/base.h"
#include "util/log.h"
#include "util/plugin.h"

#define VARIABLE "FI_METAROCE_DATAPATH"

static bool is_complete(const struct metaroce_datapath_ops *ops)
{
	return ops->name && ops->open && ops->close && ops->listen && ops->unlisten && ops->send &&
	       ops->receive && ops->bounces && ops->watch && ops->unwatch;
}

static int load(const char *path, const struct metaroce_datapath_ops **ops, void **library)
{
	const struct metaroce_datapath_ops *(*entry)(uint32_t version) =
		mroce_plugin_open(VARIABLE, path, "metaroce_datapath_entry", library);

	if (!entry)
		return -ENOENT;
	*ops = entry(METAROCE_DATAPATH_VERSION);
	if (!*ops || (*ops)->version != METAROCE_DATAPATH_VERSION)
		mroce_warn(VARIABLE ": %s does not serve version %d of the datapath interface",
			   path, METAROCE_DATAPATH_VERSION);
	else if (!is_complete(*ops))
		mroce_warn(VARIABLE ": %s leaves a member of metaroce_datapath_ops empty", path);
	else
		return 0;
	mroce_plugin_close(*library);
	*library = NULL;
	*ops = NULL;
	return -EINVAL;
}

int mroce_datapath_select(const char *name, const struct metaroce_datapath_ops **ops,
			  void **library)
{
	*library = NULL;
	*ops = NULL;
	if (strchr(name, '/'))
		return load(name, ops, library);
	if (!strcasecmp(name, "udp")) {
		*ops = &mroce_udp_datapath;
		return 0;
	}
	if (!strcasecmp(name, "xdp")) {
#ifdef HAVE_XDP
		*ops = &mroce_xdp_datapath;
		return 0;
#else
		mroce_warn(VARIABLE ": this build has no xdp datapath; configure it --with-xdp");
		return -ENOSYS;
#endif
	}
	mroce_warn(VARIABLE " is \"%s\", but takes udp, xdp, or a plug-in's path with a / in it",
		   name);
	return -EINVAL;
}

const struct mroce_datapath_extras *mroce_datapath_extras(const struct metaroce_datapath_ops *ops)
{
#ifdef HAVE_XDP
	if (ops == &mroce_xdp_datapath)
		return &mroce_xdp_extras;
#endif
	return ops == &mroce_udp_datapath ? &mroce_udp_extras : NULL;
}
