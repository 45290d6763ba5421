#include "shim/process.h"

#include "shim/cap/cap.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/guard/pages.h"
#include "shim/hooks/lookup.h"
#include "shim/log/log.h"
#include "shim/mps.h"
#include "shim/share/share.h"
#include "shim/tenant/tenant.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct policy process_policy;

static atomic_bool started;
static atomic_bool forked;
static char *first_policy_name;
static char *first_policy_path;

/*
 * A relative name means the folder where the program was started, even if it leaves before CUDA.
 * Links stay in the path, since swapping one is a way to change the policy.
 */
[[gnu::constructor]] static void locate_policy(void)
{
	const char *name = getenv("CUSHION_POLICY");
	char folder[PATH_MAX];

	if (name && *name && *name != '/' && !access(name, F_OK) &&
	    getcwd(folder, sizeof(folder)) &&
	    asprintf(&first_policy_path, "%s/%s", folder, name) > 0)
		first_policy_name = strdup(name);
}

static void read_policy(void)
{
	const char *name = getenv("CUSHION_POLICY");
	struct policy_flags flags = {};
	struct policy_error error;

	if (name && first_policy_name && !strcmp(name, first_policy_name))
		flags.values[POLICY_KEY_POLICY] = first_policy_path;
	if (!policy_load(&process_policy, &flags, &error))
		log_stop("%s", error.message);
}

void process_read_policy(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_policy);
}

static void stand_down_in_child(void)
{
	forked = true;
	this_thread = nullptr;
	devices_close_claims();
}

static void start(void)
{
	devices_start();
	mps_confirm();
	cap_start();
	pages_start();
	pthread_atfork(nullptr, nullptr, stand_down_in_child);
	lookup_report_unknown();
	share_start();
	tenant_start();
	started = true;
}

SLOW_PATH bool process_wake(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int count;

	if (!started) {
		if (!driver_load())
			return false;
		process_read_policy();
		if (process_policy.disable || driver.cuDeviceGetCount(&count))
			return false;
		pthread_once(&once, start);
	}
	if (forked)
		return false;
	if (!thread_enrol() && policy_limits_sms(&process_policy))
		log_stop("out of memory, so the SM limit cannot be applied to a new thread");
	return this_thread;
}

[[gnu::destructor]] static void log_totals(void)
{
	unsigned long long launches = 0;
	unsigned long long graph_launches = 0;

	if (!started || forked)
		return;
	for (int i = 0; i < device_count; i++) {
		struct thread_totals totals = threads_total(i);

		launches += totals.launches;
		graph_launches += totals.graph_launches;
	}
	log_event("exit", LOG_FIELDS(LOG_NUMBER("launches", launches),
	                             LOG_NUMBER("graph_launches", graph_launches)));
}
