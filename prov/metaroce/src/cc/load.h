/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#ifndef MROCE_CC_LOAD_H
#define MROCE_CC_LOAD_H

#include <metaroce/cc.h>

/*
 * A built-in algorithm by its name, or a plug-in by its path; or NULL, after a warning that names
 * variable. Hand *library to mroce_plugin_close once no engine uses the algorithm.
 */
const struct metaroce_cc_ops *mroce_cc_load(const char *variable, const char *name, void **library);

#endif
