/*
 * Runs a background tenant's longest kernels on part of the GPU, so that urgent work finds room.
 *
 * This needs MPS; without it tenants take turns, and the end of a time slice bounds the wait.
 * A narrowed kernel takes longer, so one is narrowed only if such kernels are a small part of the
 * tenant's work, or if it would keep urgent work waiting for several milliseconds.
 */
#include "shim/device.h"
#include "shim/gate/state.h"
#include "shim/lanes/backing.h"
#include "shim/launch/wide.h"
#include "shim/mps.h"
#include "shim/process.h"

#define LONG_NS 900000
#define VERY_LONG_NS 4000000
#define RARE_PERCENT 10
/* The share of long kernels is that of about this much recent work. */
#define MEMORY_NS 1000000000

/* Null unless the process's share is wider. It avoids the SMs that a cap takes first. */
static struct green *open_part(struct device *device, unsigned sms)
{
	const struct sm_split *split = &device->plan.split;
	const struct sm_set *share = &device->plan.grants[device->grant].set;
	struct sm_set set = {};
	struct green *green;

	for (unsigned unit = split->groups; unit--;)
		if (sm_set_has(share, unit) && sm_set_count(split, &set) + split->group_size <= sms)
			sm_set_add(&set, unit);
	if (sm_set_count(split, share) <= sms || !sm_set_count(split, &set))
		return nullptr;
	return green_for(device, &set, &green) ? nullptr : green;
}

static bool can_leave_room(struct device *device)
{
	struct policy_error error;

	/* Other tenants of a table could not use the room. */
	return mps_is_client() && !process_policy.partition_count && device_plan(device, &error);
}

void narrow_apply(struct gate *gate)
{
	struct device *device = gate->device;
	bool applies = device->priority == POLICY_PRIORITY_BACKGROUND && can_leave_room(device);

	gate->narrow.half = applies ? open_part(device, device->total_sms / 2) : nullptr;
	gate->narrow.most = applies ? open_part(device, device->total_sms * 3 / 4) : nullptr;
}

/* Threads may lose each other's additions, which does not change the proportion much. */
static void count_work(struct gate_narrow *narrow, unsigned ns)
{
	uint64_t all = load_relaxed(&narrow->all_ns) + ns;
	unsigned fade = all > MEMORY_NS;

	store_relaxed(&narrow->long_ns,
	              (load_relaxed(&narrow->long_ns) + (ns >= LONG_NS ? ns : 0)) >> fade);
	store_relaxed(&narrow->all_ns, all >> fade);
}

static struct green *part_for(struct gate_narrow *narrow, unsigned ns)
{
	if (ns < LONG_NS)
		return nullptr;
	if (load_relaxed(&narrow->long_ns) * 100 <= load_relaxed(&narrow->all_ns) * RARE_PERCENT)
		return narrow->half;
	return ns >= VERY_LONG_NS ? narrow->most : nullptr;
}

struct green *narrow_choose(struct gate *gate, const struct lane_op *op,
                            const struct launch *launch, unsigned ns)
{
	struct device *device = gate->device;

	count_work(&gate->narrow, ns);

	struct green *part = part_for(&gate->narrow, ns);

	/* A run that is being timed keeps its width, and so does a context with its own SMs. */
	if (!part || op->sample || lane_partition(op) != device->primary.green)
		return nullptr;

	struct driver_scope scope = driver_enter(op->lane->owner->real);
	bool is_safe = wide_runs_in_waves(launch, device->total_sms);

	driver_leave(scope);
	return is_safe ? part : nullptr;
}

SLOW_PATH CUresult gate_launch_narrowly(const struct launch *launch, struct green *part)
{
	struct lane_op op;
	struct backing *backing;
	CUresult result = lane_begin_alone(&op, launch->config.hStream);

	if (result)
		return result;
	if (op.lane && !capture_is_on(op.stream)) {
		struct driver_scope scope = driver_enter(op.lane->owner->real);
		bool has_stream = !backing_get(op.lane, part, &backing);

		driver_leave(scope);
		if (has_stream)
			result = lane_step_aside(&op, backing->stream);
	}
	return lane_end(&op, result ?: launch_send_on(launch, &op));
}
