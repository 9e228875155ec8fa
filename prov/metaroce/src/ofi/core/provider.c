/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "ofi/core/provider.h"

#include <rdma/fi_errno.h>
#include <rdma/providers/fi_log.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "ofi/core/endpoints.h"
#include "ofi/core/fabric.h"
#include "ofi/core/info.h"
#include "util/log.h"

#define PREFIX "FI_METAROCE_"
#define LINE_SIZE 400

static struct fi_provider provider = {
	.version = FI_VERSION(0, 1),
	.name = "metaroce",
	.getinfo = mroce_getinfo,
	.fabric = mroce_fabric_open,
	.cleanup = mroce_eps_finish,
};

/* The latest warning that FI_LOG_LEVEL hid. */
static _Thread_local char hidden_warning[LINE_SIZE];

static void log_line(enum fi_log_level level, const char *text)
{
	fi_log(&provider, level, FI_LOG_CORE, provider.name, 0, "%s\n", text);
}

/* fi_log itself does not look at FI_LOG_LEVEL. */
static void alert_sink(const char *text)
{
	log_line(FI_LOG_WARN, text);
}

static void log_sink(enum metaroce_log_level level, const char *text)
{
	static const enum fi_log_level levels[] = {[METAROCE_LOG_WARN] = FI_LOG_WARN,
						   [METAROCE_LOG_INFO] = FI_LOG_INFO,
						   [METAROCE_LOG_DEBUG] = FI_LOG_DEBUG};

	if (fi_log_enabled(&provider, levels[level], FI_LOG_CORE))
		log_line(levels[level], text);
	else if (level == METAROCE_LOG_WARN)
		snprintf(hidden_warning, sizeof(hidden_warning), "%s", text);
}

static enum metaroce_log_level log_level(void)
{
	if (fi_log_enabled(&provider, FI_LOG_DEBUG, FI_LOG_CORE))
		return METAROCE_LOG_DEBUG;
	if (fi_log_enabled(&provider, FI_LOG_INFO, FI_LOG_CORE))
		return METAROCE_LOG_INFO;
	return METAROCE_LOG_WARN;
}

void mroce_complain(const char *format, ...)
{
	static _Atomic uint64_t said[16];
	char text[LINE_SIZE];
	uint64_t hash = 0;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const char *c = text; *c; c++)
		hash = mroce_hash(hash + (unsigned char)*c);
	if (atomic_exchange(&said[hash % MROCE_COUNT(said)], hash) != hash)
		log_line(FI_LOG_WARN, text);
}

void mroce_settle_warning(bool failed)
{
	if (failed && hidden_warning[0])
		mroce_complain("%s", hidden_warning);
	hidden_warning[0] = '\0';
}

/*
 * fi_param_get would log a line for every setting on every call, and cannot find a misspelt name;
 * so the environment is read directly.
 */
int mroce_provider_settings(struct mroce_settings *settings)
{
	int result = 0;

	mroce_settings_init(settings);
	for (char **entry = environ; entry && *entry; entry++) {
		char error[MROCE_SETTINGS_ERROR_SIZE];
		const char *value;
		char name[64];
		int ret;

		if (strncmp(*entry, PREFIX, strlen(PREFIX)) != 0)
			continue;
		value = strchr(*entry, '=');
		if (!value)
			continue;
		snprintf(name, sizeof(name), "%.*s", (int)(value - *entry - strlen(PREFIX)),
			 *entry + strlen(PREFIX));
		ret = mroce_settings_set(settings, name, value + 1, error);
		if (ret)
			mroce_complain("%s", error);
		/* An unknown name may be a later version's. */
		if (ret && ret != -ENOENT)
			result = -FI_EINVAL;
	}
	return result;
}

static void define_parameter(const struct mroce_setting *setting)
{
	char accepts[128];

	mroce_setting_accepts(setting, accepts, sizeof(accepts));
	fi_param_define(&provider, setting->name, FI_PARAM_STRING, "%s. Accepts %s (default: %s)",
			setting->help, accepts, setting->fallback[0] ? setting->fallback : "unset");
}

FI_EXT_INI;

FI_EXT_INI
{
	/* libfabric skips a provider that is older than the API which the application asks for. */
	provider.fi_version = fi_version();
	mroce_log_set_sink(log_sink, log_level());
	mroce_log_set_alert_sink(alert_sink);
	for (size_t i = 0; i < mroce_setting_count; i++)
		define_parameter(&mroce_setting_table[i]);
	return &provider;
}
