/*
 * Queues waits for this process's gate between its kernels, and bounds how long they hold.
 *
 * A wait on the GPU has no timeout, and urgent work may itself be waiting for this process. So a
 * keeper thread, which makes no CUDA call, forces the gate open for a moment when it has been
 * closed too long, and disregards an urgent tenant that is not running.
 */
#include "policy/text.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/gate/costs.h"
#include "shim/gate/state.h"
#include "shim/helper.h"
#include "shim/log/log.h"
#include "shim/mps.h"

#include <sys/param.h>
#include <unistd.h>

#define TICK_NS 5000000
/* A hold and the openings on both sides of it. This leaves room below 100 ms for a late tick. */
#define CYCLE_NS 90000000
#define FORCED_MIN_NS 10000000
#define FORCED_MAX_NS 40000000
/* Without MPS the GPU goes round its busy processes, and stays this long with each. */
#define TIME_SLICE_NS 2500000
/* An urgent tenant whose heartbeat stands still for this long is stopped or dead. */
#define SILENCE_NS 70000000
/* A copy or set is not timed. */
#define COPY_COST_NS 20000
/* The longest kernel that may run in the gaps of a request. */
#define BRIEF_NS 300000

static CUresult map_for_gpu(struct gate *gate, CUdeviceptr *address)
{
	int can_restrict = 0;

	driver.cuDeviceGetAttribute(&can_restrict,
	                            CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED,
	                            gate->device->ordinal);

	/* Linux lets a file's page on a disk be pinned only for reading. */
	unsigned flags =
		CU_MEMHOSTREGISTER_DEVICEMAP | (can_restrict ? CU_MEMHOSTREGISTER_READ_ONLY : 0);

	return driver.cuMemHostRegister_v2(gate->file.page, gate->file.size, flags)
	               ?: driver.cuMemHostGetDevicePointer_v2(address, gate->file.page, 0);
}

bool background_register(struct gate *gate, struct policy_error *error)
{
	CUcontext context = gate->device->primary.real;
	CUdeviceptr address = 0;

	if (gate->background.address)
		return true;
	if (!driver_has(cuStreamWaitValue32_v2))
		return policy_fail(
			error, "CUSHION_PRIORITY=background needs a driver for CUDA 11.7 or newer");

	struct driver_scope scope = driver_enter(context);
	CUresult result =
		costs_open(&gate->background.costs, context) ?: map_for_gpu(gate, &address);

	driver_leave(scope);
	if (result)
		return policy_fail(
			error,
			"CUSHION_PRIORITY=background cannot map a file of the run folder for the GPU (%s); set CUSHION_RUN_DIR to a folder in memory, such as /dev/shm",
			driver_error_name(result));
	gate->background.takes_turns = !mps_is_client();
	gate->background.address = address + offsetof(struct gate_page, words) +
	                           gate->background.slot * sizeof(gate->file.page->words[0]);
	return true;
}

void background_unregister(struct gate *gate)
{
	if (!atomic_exchange(&gate->background.address, 0))
		return;

	struct driver_scope scope = driver_enter(gate->device->primary.real);

	costs_close(gate->background.costs);
	driver.cuMemHostUnregister(gate->file.page);
	driver_leave(scope);
}

static CUdeviceptr address_if_contended(struct gate *gate)
{
	if (!load_relaxed(&gate->file.page->urgent_present))
		return 0;
	if (!load_relaxed(&gate->background.has_waited))
		store_relaxed(&gate->background.has_waited, true);
	return gate->background.address;
}

/* A lane that is not far ahead of the GPU would otherwise run on into urgent work just begun. */
static bool meets_new_closing(struct gate *gate, struct lane *lane)
{
	unsigned closings = load_relaxed(&gate->file.page->closings);

	if (closings == load_relaxed(&lane->closings_seen))
		return false;
	store_relaxed(&lane->closings_seen, closings);
	return load_relaxed(&gate->file.page->urgent_busy[GATE_MAIN]);
}

/* Without MPS, a brief kernel would take a whole time slice from the request. */
static enum gate_door door_for(const struct gate *gate, struct cost *cost)
{
	return !gate->background.takes_turns && cost && cost_least_ns(cost) &&
	                       cost_usual_ns(cost) <= BRIEF_NS
	               ? GATE_BRIEF
	               : GATE_MAIN;
}

static void queue_wait(CUstream stream, CUdeviceptr address)
{
	CUresult result = driver.cuStreamWaitValue32_v2(stream, address, GATE_OPEN_FROM,
	                                                CU_STREAM_WAIT_VALUE_GEQ);

	/* Any other error is the program's own, and its call is about to meet it. */
	if (unlikely(result == CUDA_ERROR_NOT_SUPPORTED) && log_first("no_gate", 0))
		log_finding(
			"no_gate", 0,
			LOG_FIELDS(LOG_TEXT("fix", "Use partitions under MPS instead")),
			"this GPU's streams cannot wait on memory, so background work does not give way");
}

void background_admit(struct gate *gate, struct lane_op *op, const struct launch *launch)
{
	CUdeviceptr address = address_if_contended(gate);
	struct lane *lane = op->lane;

	if (!address)
		return;

	struct cost *cost = launch ? costs_find(gate->background.costs, launch) : nullptr;
	unsigned expected = cost           ? cost_usual_ns(cost)
	                    : op->is_graph ? GATE_SPACING_NS
	                                   : COPY_COST_NS;
	unsigned queued = load_relaxed(&lane->ns_since_wait) + expected;

	if (meets_new_closing(gate, lane) || queued >= GATE_SPACING_NS) {
		queue_wait(op->stream, address + door_for(gate, cost) * sizeof(atomic_uint));
		queued = expected;
	}
	store_relaxed(&lane->ns_since_wait, queued);
	if (cost) {
		op->sample = costs_begin_sample(gate->background.costs, cost, op->stream);
		op->narrow = narrow_choose(gate, op, launch, cost_least_ns(cost));
	}
}

void gate_finish_sample(struct lane_op *op)
{
	costs_end_sample(op->lane->owner->device->gate->background.costs, op->sample, op->stream);
	op->sample = nullptr;
}

bool gate_graph_wait(struct device *device, CUstreamBatchMemOpParams *wait)
{
	CUdeviceptr address = device->priority == POLICY_PRIORITY_BACKGROUND
	                              ? address_if_contended(device->gate)
	                              : 0;

	if (address)
		*wait = (CUstreamBatchMemOpParams){
			.waitValue = {
				.operation = CU_STREAM_MEM_OP_WAIT_VALUE_32,
				.address = address,
				.value = GATE_OPEN_FROM,
				.flags = CU_STREAM_WAIT_VALUE_GEQ,
			}};
	return address;
}

/* What the keeper remembers from one tick to the next. */
struct watch {
	uint64_t now;
	uint64_t closed_since;
	uint64_t forced_until;
	uint64_t waited_at;
	uint64_t census_at;
	/* The page's, when this process last had its turn. */
	uint64_t open_ns;
	/* The background tenants with which it takes turns on the GPU. */
	unsigned others;
	unsigned heartbeats[GATE_URGENT_MAX];
	uint64_t beat_at[GATE_URGENT_MAX];
};

static unsigned find_silent(struct watch *watch, struct gate_page *page, unsigned busy)
{
	unsigned silent = 0;

	for (int slot = 0; slot < GATE_URGENT_MAX; slot++) {
		unsigned beat = page->heartbeats[slot];

		if (!(busy >> slot & 1) || beat != watch->heartbeats[slot])
			watch->beat_at[slot] = watch->now;
		watch->heartbeats[slot] = beat;
		silent |= (unsigned)(watch->now - watch->beat_at[slot] >= SILENCE_NS) << slot;
	}
	return silent;
}

static void heed(atomic_uint *word, atomic_uint *busy, unsigned silent)
{
	unsigned missing = *busy & ~silent & ~*word;

	if (silent)
		*word &= ~silent;
	if (missing) {
		*word |= missing;
		*word &= ~(missing & ~*busy);
	}
}

/* Returns the tenants that keep the gate closed. A silent one is heeded again when it stirs. */
static unsigned heed_running(struct watch *watch, struct gate_page *page, int slot)
{
	unsigned silent = find_silent(watch, page, page->urgent_busy[GATE_MAIN]);

	for (int door = 0; door < GATE_DOORS; door++)
		heed(&page->words[slot][door], &page->urgent_busy[door], silent);
	return page->words[slot][GATE_MAIN] & ~GATE_FORCED;
}

/* An opening must last until the GPU has come round to this process. */
static uint64_t opening_ns(const struct watch *watch)
{
	return MIN(MAX((watch->others + 2ULL) * TIME_SLICE_NS, FORCED_MIN_NS), FORCED_MAX_NS);
}

static bool must_force(struct gate *gate, struct watch *watch, unsigned busy)
{
	uint64_t open_ns = gate->file.page->open_ns;

	/* Short openings go to the others first. */
	if (open_ns - watch->open_ns > (uint64_t)watch->others * TIME_SLICE_NS) {
		watch->closed_since = watch->now;
		watch->open_ns = open_ns;
	}
	if (busy && watch->now >= watch->closed_since + CYCLE_NS - 2 * opening_ns(watch)) {
		watch->forced_until = watch->now + opening_ns(watch);
		watch->closed_since = watch->forced_until;
	}
	return watch->now < watch->forced_until || gate_exiting ||
	       gate->device->priority != POLICY_PRIORITY_BACKGROUND;
}

static void take_census(struct gate *gate, struct watch *watch)
{
	if (watch->now - watch->census_at < 10ULL * TICK_NS)
		return;
	watch->census_at = watch->now;
	if (gate->background.takes_turns && gate->file.page->urgent_present)
		watch->others = page_count_other_background(&gate->file);
	/* This process's own lock does not keep it out of a slot that it is claiming. */
	if (!pthread_mutex_trylock(&gate->device->lock)) {
		int own = gate->urgent.slot;

		page_reap(&gate->file,
		          gate->file.page->urgent_present & ~(own < 0 ? 0 : 1U << own));
		pthread_mutex_unlock(&gate->device->lock);
	}
}

void *background_keep(void *argument)
{
	struct gate *gate = argument;
	int slot = gate->background.slot;
	struct watch watch = {.now = helper_now()};

	for (;;) {
		uint64_t before = watch.now;

		watch.now = helper_now();

		unsigned busy = heed_running(&watch, gate->file.page, slot);

		if (atomic_exchange(&gate->background.has_waited, false))
			watch.waited_at = watch.now;

		bool is_forced = must_force(gate, &watch, busy);

		page_set_forced(gate->file.page, slot, is_forced);
		if (busy && !is_forced) {
			gate->background.closed_ns += watch.now - before;
			if (watch.now - watch.waited_at < 1000000000)
				gate->background.held_ns += watch.now - before;
		}
		take_census(gate, &watch);
		usleep(TICK_NS / 1000);
	}
}
