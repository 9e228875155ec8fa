/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "util/settings.h"

#include <errno.h>
#include <string.h>

#include "test/util/expect.h"
#include "util/status.h"

static struct mroce_settings settings;
static char error[MROCE_SETTINGS_ERROR_SIZE];

static void defaults(void)
{
	mroce_settings_init(&settings);
}

static int set(const char *name, const char *value)
{
	return mroce_settings_set(&settings, name, value, error);
}

static const struct mroce_qp_settings *after(const char *name, const char *value)
{
	defaults();
	cr_assert_eq(set(name, value), 0, "%s", error);
	return &settings.qp;
}

static void expect_refused(const char *name, const char *const *values)
{
	static struct mroce_settings before;

	memcpy(&before, &settings, sizeof(before));
	for (; *values; values++)
		cr_assert_eq(set(name, *values), -EINVAL, "%s took '%s'", name, *values);
	cr_assert_arr_eq(&before, &settings, sizeof(before));
}

TestSuite(settings, .init = defaults);

Test(settings, every_default_and_limit_parses)
{
	for (size_t i = 0; i < mroce_setting_count; i++) {
		const struct mroce_setting *setting = &mroce_setting_table[i];

		after(setting->name, setting->fallback);
		EXPECT(*setting->help);
		if (*setting->maximum) {
			after(setting->name, setting->minimum);
			after(setting->name, setting->maximum);
		}
	}
}

Test(settings, defaults_are_the_specifications)
{
	EXPECT_EQ(settings.qp.max_ack_age, 64);
	EXPECT(settings.qp.epsilon == 1 && settings.qp.beta == 0.5 && settings.qp.lambda == 1);
	EXPECT_EQ(settings.qp.fast_start_burst, 4);
	EXPECT_EQ(settings.qp.port_debounce, 5 * MROCE_MS);
	EXPECT_EQ(settings.qp.timeout, 30 * MROCE_S);
}

Test(settings, ranges_cover_what_the_specification_asks)
{
	EXPECT_EQ(after("rto_min", "10us")->rto_min, 10 * MROCE_US);
	EXPECT_EQ(after("rto_min", "5ms")->rto_min, 5 * MROCE_MS);
	EXPECT_EQ(after("rto_max", "1ms")->rto_max, MROCE_MS);
	EXPECT_EQ(after("rto_max", "100ms")->rto_max, 100 * MROCE_MS);
	EXPECT_EQ(after("qp_timeout", "20")->qp_timeout, 20);
	EXPECT_EQ(after("fast_start_burst", "100")->fast_start_burst, 100);
	EXPECT(after("gamma", "2")->gamma == 2);
	EXPECT(after("epsilon", "100")->epsilon == 100);
}

Test(settings, only_a_time_whose_default_is_auto_takes_that_word)
{
	EXPECT_EQ(after("omega", "1ms")->omega, MROCE_MS);
	EXPECT(after("omega", " Auto\n")->omega == MROCE_AUTO);
	expect_refused("rto_min", (const char *[]){"auto", NULL});
}

/* 127 * 256 is below 32768, so no pair of values lets an FSN wrap within an ACK's age (§4.2.3). */
Test(settings, ack_age_and_flow_window_cannot_span_a_wrap)
{
	expect_refused("max_ack_age", (const char *[]){"128", NULL});
	expect_refused("fwnd_max", (const char *[]){"257", NULL});
}

Test(settings, names_and_words_take_any_case)
{
	EXPECT_EQ(after("SACK", "Delayed")->sack, MROCE_SACK_DELAYED);
	EXPECT_EQ(after("Sack", "OFF")->sack, MROCE_SACK_OFF);
	EXPECT_EQ(after("sack", "immediate")->sack, MROCE_SACK_IMMEDIATE);
	after("IP_VERSION", "6");
	EXPECT_EQ(settings.ip_version, MROCE_IP_V6);
}

Test(settings, sizes_take_units)
{
	static const char *const forms[] = {"4096", "4k", "4K", "4 KiB", " 4kb ", "0x1000", "4k\r"};

	for (size_t i = 0; i < MROCE_COUNT(forms); i++)
		EXPECT_EQ(after("mtu", forms[i])->mtu, 4096);
	EXPECT_EQ(after("initial_window", "1.5M")->initial_window, 3 << 19);
	EXPECT_EQ(after("initial_window", "4g")->initial_window, 1ULL << 32);
}

Test(settings, times_take_units_and_default_to_seconds)
{
	static const char *const forms[] = {"5ms",   "5 MS",	  "5000us", "5000µs",
					    "0.005", "5000000ns", ".005s",  "\t5msec\r\n"};

	for (size_t i = 0; i < MROCE_COUNT(forms); i++)
		EXPECT_EQ(after("timeout", forms[i])->timeout, 5 * MROCE_MS);
	EXPECT_EQ(after("timeout", "2min")->timeout, 120 * MROCE_S);
	EXPECT_EQ(after("timeout", "1h")->timeout, 3600 * MROCE_S);
}

Test(settings, switches_take_the_usual_words)
{
	static const char *const pairs[][2] = {
		{"on", "off"}, {"1", "0"}, {"Yes", "No"}, {"TRUE\r", " false "}};

	for (size_t i = 0; i < MROCE_COUNT(pairs); i++) {
		EXPECT(!after("send_last", pairs[i][1])->send_last);
		EXPECT_EQ(set("send_last", pairs[i][0]), 0);
		EXPECT(settings.qp.send_last);
	}
}

Test(settings, numbers_take_fractions_and_leading_zeroes)
{
	EXPECT(after("beta", "1/8")->beta == 0.125);
	EXPECT(after("beta", " .25\r")->beta == 0.25);
	EXPECT_EQ(after("flows", "010")->flows, 10);
	EXPECT_EQ(after("flows", "0X10 ")->flows, 16);
}

Test(settings, text_loses_its_blanks_and_is_bounded)
{
	char name[600] = "";

	after("iface", " eth0,eth1\r");
	EXPECT_TEXT(settings.iface, "eth0,eth1");
	memset(name, 'x', sizeof(name) - 1);
	expect_refused("iface", (const char *[]){name, NULL});
}

Test(settings, bad_values_change_nothing)
{
	expect_refused("flows", (const char *[]){"", "0", "4097", "-1", "1.5", "8x", "8 8", "0x",
						 "4294967304", "99999999999999999999", NULL});
	expect_refused("mtu", (const char *[]){"512", "1500", "16k", "4q", "k", "1.3k", NULL});
	expect_refused("timeout", (const char *[]){"0", "5 parsecs", "1.2.3", "ms", "25h", "nan",
						   "99999999999999999999h", NULL});
	expect_refused("beta", (const char *[]){"0.1", "1.01", "1/0", "0,5", "1/", "inf", NULL});
	expect_refused("sack", (const char *[]){"", "delay", "off|delayed", NULL});
	expect_refused("send_last", (const char *[]){"", "2", "maybe", NULL});
}

Test(settings, errors_name_the_variable_and_what_it_accepts)
{
	set("rto_min", "5\r");
	EXPECT_TEXT(error, "FI_METAROCE_RTO_MIN is \"5\", but accepts a time from 10us to 1s");
	set("mtu", "1500");
	EXPECT_TEXT(error,
		    "FI_METAROCE_MTU is \"1500\", but accepts 0, 1024, 2048, 4096 or 8192 bytes");
	set("ip_version", "5");
	EXPECT_TEXT(error, "FI_METAROCE_IP_VERSION is \"5\", but accepts one of any|4|6");
	EXPECT_EQ(set("colour", "red"), -ENOENT);
	EXPECT_TEXT(error, "FI_METAROCE_COLOUR is not a setting");
}

Test(settings, a_qp_takes_only_its_own)
{
	EXPECT_EQ(mroce_qp_settings_set(&settings.qp, "flows", "7", error), 0);
	EXPECT_EQ(settings.qp.flows, 7);
	EXPECT_EQ(mroce_qp_settings_set(&settings.qp, "port", "7", error), -ENOENT);
	EXPECT_TEXT(error, "FI_METAROCE_PORT is not a setting of a QP");
}

Test(status, any_number_has_a_text)
{
	EXPECT_TEXT(mroce_status_text(MROCE_OK), "success");
	EXPECT_TEXT(mroce_status_text(MROCE_NO_MEMORY), "out of memory");
	EXPECT_TEXT(mroce_status_text(-1), "unknown error");
	EXPECT_TEXT(mroce_status_text(1000), "unknown error");
}
