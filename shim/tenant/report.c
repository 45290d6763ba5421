#include "shim/tenant/report.h"

#include "policy/keys.h"
#include "shim/device.h"
#include "shim/log/log.h"
#include "shim/partitions/grant.h"
#include "shim/process.h"

#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

/* A controller that changes the policy all day must leave room in the log for a hang or a fault. */
static struct quota {
	const char *event;
	unsigned limit;
	unsigned used;
} changes = {"policy", 4000, 0}, refusals = {"refused_policy", 500, 0};

static bool take(struct quota *quota)
{
	if (quota->used == quota->limit)
		log_event("policy_unlogged", LOG_FIELDS(LOG_TEXT("of", quota->event),
		                                        LOG_NUMBER("limit", quota->limit)));
	quota->used += quota->used <= quota->limit;
	return quota->used <= quota->limit;
}

/* A null `device` leaves its fields out, since a null key ends the list. */
static void write_policy(const struct policy *policy, const char *source, struct device *device)
{
	char values[4][POLICY_VALUE_MAX];

	if (!take(&changes))
		return;
	log_event("policy",
	          LOG_FIELDS(LOG_TEXT("source", source),
	                     LOG_TEXT("sms", policy_show_value(policy, POLICY_KEY_SMS, values[0])),
	                     LOG_TEXT("partitions",
	                              policy_show_value(policy, POLICY_KEY_PARTITIONS, values[1])),
	                     LOG_TEXT("priority",
	                              policy_show_value(policy, POLICY_KEY_PRIORITY, values[2])),
	                     LOG_TEXT("memory",
	                              policy_show_value(policy, POLICY_KEY_MEMORY, values[3])),
	                     LOG_NUMBER(device ? "gpu" : nullptr, device ? device->ordinal : 0),
	                     LOG_NUMBER("granted_sms", device ? grant_sms(device) : 0)));
}

void report_policy(const struct policy *policy, const char *source)
{
	bool any = false;

	for (int i = 0; i < device_count; i++) {
		if (devices[i].primary.alive) {
			write_policy(policy, source, &devices[i]);
			any = true;
		}
	}
	if (!any)
		write_policy(policy, source, nullptr);
}

void report_refused_request(const char *reason)
{
	if (take(&refusals))
		log_event("refused_policy",
		          LOG_FIELDS(LOG_TEXT("source", "set"), LOG_TEXT("reason", reason)));
}

/* Whoever makes the same mistake again looks for it at the end of the log, so each has a record. */
void report_refused_edit(const char *reason)
{
	const struct log_field *fields =
		LOG_FIELDS(LOG_TEXT("source", "file"), LOG_TEXT("reason", reason));
	uint64_t key = XXH64(reason, strlen(reason), 0);

	if (!take(&refusals))
		return;
	if (log_first("refused_policy", key))
		log_finding("refused_policy", key, fields, "kept the last good policy: %s", reason);
	else
		log_event("refused_policy", fields);
}
