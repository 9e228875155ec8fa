/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
#include "tool/stat/change.h"

#include <errno.h>
#include <string.h>

#include "tool/commands.h"
#include "tool/common/cli.h"
#include "tool/common/json.h"
#include "tool/stat/client.h"

#define PEERS_NAMED 4

struct run {
	const struct mroce_stat_change *change;
	unsigned int done;
	/* Writes nothing unless it is inside an array. */
	struct mroce_json json;
};

/* The reply lists the peers whose last plane this is. */
static int report_stranded(const struct run *run, const struct mroce_stat_client *client,
			   bool refused)
{
	const struct mroce_monitor_reply *reply = &client->reply;
	char peers[PEERS_NAMED * (MROCE_ADDR_TEXT_SIZE + 2)] = "";

	for (size_t i = 0; i < MROCE_MIN(reply->row_count, PEERS_NAMED); i++)
		snprintf(peers + strlen(peers), sizeof(peers) - strlen(peers), "%s%s",
			 i ? ", " : "",
			 reply->rows[i].address[0] ? reply->rows[i].address : "a static QP");
	return mroce_cli_error(
		"stat", refused, "process %d: %s %s: no other plane reaches %s%s%s", client->pid,
		run->change->interface, refused ? "is not drained" : "was the last plane",
		mroce_cli_tame(peers), reply->row_count > PEERS_NAMED ? " and more" : "",
		refused && !run->change->force
			? "; restore or mend one at either end, or see --force"
			: "");
}

static int change_plane(void *context, struct mroce_stat_client *client)
{
	struct run *run = context;
	const struct mroce_stat_change *change = run->change;
	const struct mroce_monitor_reply *reply = &client->reply;
	int error = mroce_stat_ask(client, MROCE_MONITOR_PLANES, 0, 0);
	uint32_t plane = 0;

	while (!error && plane < reply->row_count &&
	       strcmp(reply->rows[plane].interface, change->interface) != 0)
		plane++;
	if (error || plane == reply->row_count)
		return error;
	error = mroce_stat_ask(client, change->drain ? MROCE_MONITOR_DRAIN : MROCE_MONITOR_RESTORE,
			       change->force ? MROCE_MONITOR_FORCE : 0, plane);
	if (error)
		return error == -EBUSY && reply->row_count ? report_stranded(run, client, true)
							   : error;
	run->done++;
	if (run->json.depth)
		mroce_json_integer(&run->json, NULL, (uint64_t)client->pid);
	else
		printf("process %d: %s %s\n", client->pid, change->interface,
		       change->drain ? "drained" : "restored");
	return reply->row_count ? report_stranded(run, client, false) : 0;
}

int mroce_stat_change(const struct mroce_stat_change *change)
{
	struct run run = {.change = change, .json.to = stdout};
	int failures;

	if (change->json) {
		mroce_json_object(&run.json, NULL);
		mroce_json_string(&run.json, "interface", change->interface);
		mroce_json_array(&run.json, change->drain ? "drained" : "restored");
	}
	failures = mroce_stat_visit(change->pid, change_plane, &run);
	while (run.json.depth)
		mroce_json_end(&run.json);
	if (failures < 0)
		return mroce_cli_error("stat", MROCE_EXIT_FAILED, "cannot look for processes: %s",
				       strerror(-failures));
	if (!failures && !run.done)
		return mroce_cli_error("stat", MROCE_EXIT_FAILED,
				       "found no device with a plane on %s", change->interface);
	return failures ? MROCE_EXIT_FAILED : MROCE_EXIT_OK;
}
