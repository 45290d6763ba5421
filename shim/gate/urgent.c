/*
 * Keeps the gate closed while this process has work queued, at no cost on the GPU.
 *
 * The first work on an idle lane closes it. It opens when one of the program's own waits finds
 * every lane idle. For a program that does not wait, a keeper thread looks whenever launches pause.
 *
 * A program that waits in the middle of a request, for each token say, would let a background
 * kernel in every time. So the gate lingers if more work has lately come right after a wait.
 *
 * A request that is bound by the host leaves the GPU idle between its kernels. So under MPS, a
 * launch that finds all earlier work done lends the GPU, by opening the door for brief kernels,
 * until one finds work waiting or launches pause.
 */
#include "shim/device.h"
#include "shim/gate/state.h"
#include "shim/helper.h"
#include "shim/lanes/capture.h"
#include "shim/lanes/hold.h"
#include "shim/mps.h"

#include <sys/prctl.h>
#include <unistd.h>
#include <utlist.h>

#define LINGER_NS 400000
#define TICK_US 150
#define LOOK_EVERY_NS 30000
/* Waking the keeper would delay a request, so it sleeps only after this long without one. */
#define KEEPER_AWAKE_NS 1000000000
/* The GPU reads a gate every few microseconds, but only while its tenant has the GPU. */
#define LONG_OPENING_NS 1000000

static void open_gate(struct gate *gate)
{
	if (!gate->urgent.closed)
		return;
	gate->file.page->opened_at = gate->urgent.opened_at = helper_now();
	page_set_busy(gate->file.page, gate->urgent.slot, false);
	gate->urgent.closed = false;
	gate->urgent.lends = false;
}

static void lend(struct gate *gate, bool lends)
{
	if (!gate->urgent.closed || gate->urgent.lends == lends || !mps_is_client())
		return;
	page_set_door(gate->file.page, GATE_BRIEF, gate->urgent.slot, !lends);
	gate->urgent.lends = lends;
}

static void close_gate(struct gate *gate, uint64_t now)
{
	struct gate_page *page = gate->file.page;
	uint64_t opened_at = page->opened_at;

	if (!page->urgent_busy[GATE_MAIN] && now >= opened_at + LONG_OPENING_NS)
		page->open_ns += now - opened_at;
	page_set_busy(page, gate->urgent.slot, true);
	page->closings++;
	gate->urgent.closed = true;
	if (gate->urgent.keeper_sleeps)
		pthread_cond_signal(&gate->urgent.wake);
}

static SLOW_PATH void add_busy_lane(struct gate *gate, struct lane *lane)
{
	struct gate_urgent *urgent = &gate->urgent;
	uint64_t now = helper_now();

	pthread_mutex_lock(&urgent->lock);
	if (urgent->idle_since) {
		urgent->returns += (now - urgent->idle_since < LINGER_NS ? 8 : 0) -
		                   (urgent->returns + 31) / 32;
		urgent->idle_since = 0;
	}
	/* A launch may have begun just before the process stood down. */
	if (!lane->is_busy && !gate_exiting && gate->device->priority == POLICY_PRIORITY_URGENT) {
		LL_PREPEND2(urgent->busy_lanes, lane, next_busy);
		lane->is_busy = true;
	}
	if (!urgent->closed && urgent->busy_lanes)
		close_gate(gate, now);
	lend(gate, false);
	pthread_mutex_unlock(&urgent->lock);
	store_relaxed(&urgent->looked_at, now);
}

static void remove_lane(struct gate_urgent *urgent, struct lane *lane)
{
	LL_DELETE2(urgent->busy_lanes, lane, next_busy);
	lane->is_busy = false;
}

/* A lane that has faulted will never finish. */
static bool has_drained(const struct lane *lane)
{
	struct driver_scope scope = driver_enter(nullptr);
	bool is_idle = !lane->now || capture_is_on(lane->stream) ||
	               driver.cuStreamQuery(lane->stream) != CUDA_ERROR_NOT_READY;

	driver_leave(scope);
	return is_idle;
}

/* Returns whether no lane but `own` is left. One that a thread is using counts as busy. */
static bool drop_idle_lanes(struct gate_urgent *urgent, const struct lane *own)
{
	struct lane *lane;
	struct lane *next;

	LL_FOREACH_SAFE2(urgent->busy_lanes, lane, next, next_busy)
	{
		if (lane == own)
			continue;
		if (!hold_try_lock(lane))
			return false;

		bool is_idle = has_drained(lane);

		if (is_idle)
			remove_lane(urgent, lane);
		hold_unlock(lane);
		if (!is_idle)
			return false;
	}
	return true;
}

/* A copy or a graph is mostly followed by a wait, so it takes the GPU back. */
static void pace(struct gate *gate, struct lane *lane, bool is_kernel)
{
	struct gate_urgent *urgent = &gate->urgent;
	uint64_t now = helper_now();

	if (is_kernel ? now - load_relaxed(&urgent->looked_at) < LOOK_EVERY_NS : !urgent->lends)
		return;
	store_relaxed(&urgent->looked_at, now);

	/* The query can block behind another thread's launch, so it comes before the lock. */
	bool is_idle = is_kernel && has_drained(lane);

	if (is_idle == urgent->lends)
		return;
	pthread_mutex_lock(&urgent->lock);
	lend(gate, is_idle && drop_idle_lanes(urgent, lane));
	pthread_mutex_unlock(&urgent->lock);
}

void urgent_admit(struct gate *gate, struct lane *lane, bool is_kernel)
{
	if (!load_relaxed(&gate->urgent.stirred))
		store_relaxed(&gate->urgent.stirred, true);
	if (!lane->is_busy && gate->file.page->background_extent)
		add_busy_lane(gate, lane);
	else if (lane->is_busy && mps_is_client())
		pace(gate, lane, is_kernel);
}

void urgent_check(struct gate *gate)
{
	struct gate_urgent *urgent = &gate->urgent;

	pthread_mutex_lock(&urgent->lock);
	if (urgent->busy_lanes && drop_idle_lanes(urgent, nullptr)) {
		urgent->idle_since = helper_now();
		/* Random arrivals also come right after a wait, but seldom. */
		if (urgent->returns < 256 / 3)
			open_gate(gate);
		lend(gate, true);
	}
	pthread_mutex_unlock(&urgent->lock);
}

void urgent_forget_lane(struct gate *gate, struct lane *lane)
{
	pthread_mutex_lock(&gate->urgent.lock);
	if (lane->is_busy)
		remove_lane(&gate->urgent, lane);
	pthread_mutex_unlock(&gate->urgent.lock);
}

void urgent_stand_down(struct gate *gate)
{
	pthread_mutex_lock(&gate->urgent.lock);
	while (gate->urgent.busy_lanes)
		remove_lane(&gate->urgent, gate->urgent.busy_lanes);
	open_gate(gate);
	page_set_present(gate->file.page, gate->urgent.slot, false);
	pthread_mutex_unlock(&gate->urgent.lock);
}

static void keep_once(struct gate *gate, uint64_t *stirred_at)
{
	struct gate_urgent *urgent = &gate->urgent;
	uint64_t now = helper_now();

	if (atomic_exchange(&urgent->stirred, false))
		*stirred_at = now;
	if (!urgent->closed)
		return;
	gate->file.page->heartbeats[urgent->slot]++;
	if (urgent->busy_lanes && *stirred_at != now)
		lend(gate, false);
	if (now - (urgent->idle_since ?: *stirred_at) >= LINGER_NS &&
	    drop_idle_lanes(urgent, nullptr))
		open_gate(gate);
}

void *urgent_keep(void *argument)
{
	struct gate *gate = argument;
	struct gate_urgent *urgent = &gate->urgent;
	uint64_t stirred_at = 0;

	prctl(PR_SET_TIMERSLACK, 1000);
	while (!gate_exiting) {
		pthread_mutex_lock(&urgent->lock);
		urgent->keeper_sleeps =
			!urgent->closed && helper_now() - urgent->opened_at > KEEPER_AWAKE_NS;
		if (urgent->keeper_sleeps)
			pthread_cond_wait(&urgent->wake, &urgent->lock);
		urgent->keeper_sleeps = false;
		keep_once(gate, &stirred_at);
		pthread_mutex_unlock(&urgent->lock);
		usleep(TICK_US);
	}
	return nullptr;
}
