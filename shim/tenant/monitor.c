#include "shim/tenant/monitor.h"

#include "shim/helper.h"
#include "shim/log/log.h"
#include "shim/tenant/live.h"
#include "shim/tenant/tenant.h"
#include "shim/tenant/watch.h"
#include "tenants/mailbox.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define TICK_MS 100
#define TICKS_PER_LISTING 10
#define EXIT_PATIENCE_SECONDS 1

/* Held while the monitor is awake. */
static pthread_mutex_t work_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_exiting;
static pid_t owner;

static void answer(char *request)
{
	struct policy_error error = {"the program is exiting"};
	bool accepted = !is_exiting && live_override(request, &error);

	mailbox_answer(tenant_mailbox(), accepted ? nullptr : error.message);
}

static void tick(void)
{
	static unsigned count;

	tenant_publish();
	live_tick();
	if (++count % TICKS_PER_LISTING == 0)
		tenant_stay_listed();
}

static void keep_up(void)
{
	static uint64_t ticked;

	live_follow_file();
	if (helper_milliseconds() - ticked >= TICK_MS) {
		ticked = helper_milliseconds();
		tick();
	}
}

static void *run(void *unused)
{
	char request[TENANT_REQUEST_MAX];

	for (;;) {
		bool is_asked =
			mailbox_take(tenant_mailbox(), MIN(TICK_MS, watch_pause_ms()), request);

		pthread_mutex_lock(&work_lock);
		if (is_asked)
			answer(request);
		if (!is_exiting)
			keep_up();
		pthread_mutex_unlock(&work_lock);
		if (is_exiting)
			return unused;
	}
}

/*
 * Registered after the driver's own handlers, so it runs before them: no change is under way while
 * the driver shuts down. The monitor may be waiting for a lock of the exiting thread, hence the
 * limit.
 */
static void finish_work(void)
{
	struct timespec limit;

	is_exiting = true;
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += EXIT_PATIENCE_SECONDS;
	if (getpid() == owner && pthread_mutex_timedlock(&work_lock, &limit) == 0)
		pthread_mutex_unlock(&work_lock);
}

void monitor_start(void)
{
	live_start();
	owner = getpid();
	atexit(finish_work);
	if (!helper_start("cushion-monitor", run, nullptr))
		log_finding("no_monitor", 0, nullptr,
		            "cannot start a thread, so the policy stays as it is now");
}
