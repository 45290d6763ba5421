/*
 * Priority across processes: background work waits, on the GPU, while urgent work runs.
 *
 * An urgent tenant closes the gate of every background tenant when it queues work, and opens it
 * when that is done (urgent.c). A background tenant queues waits on its gate between its kernels
 * (background.c). They meet in one shared page per GPU (page.h).
 */
#pragma once

#include "policy/policy.h"
#include "shim/lanes/lane.h"

/* How much background work may lie between two waits. Each wait costs a few microseconds. */
#define GATE_SPACING_NS 150000

struct device;
struct launch;

/* With the device's lock and its primary context open: does all that could fail for `priority`. */
bool gate_prepare(struct device *device, enum policy_priority priority, struct policy_error *error);

/* With the device's lock, after its priority has been set. */
void gate_apply(struct device *device);

/* With the device's lock, before its primary context ends. */
void gate_close(struct device *device);

void gate_close_in_child(struct device *device);

/* With the lane locked, before its streams are destroyed. */
void gate_forget_lane(struct lane *lane);

void gate_before(struct lane_op *op, const struct launch *launch);
void gate_finish_sample(struct lane_op *op);
void gate_check_urgent_work(void);

/* Set once the process has been urgent on any GPU. */
extern atomic_bool gate_was_urgent;

/* Between lane_begin and the driver's call. `launch` is null for a copy, a set or a graph. */
static inline void gate_admit(struct lane_op *op, const struct launch *launch)
{
	if (op->lane && op->lane->now &&
	    unlikely(op->lane->now->priority != POLICY_PRIORITY_NORMAL))
		gate_before(op, launch);
}

/* lane_begin and gate_admit, for work that is not timed. */
static inline CUresult gate_begin(struct lane_op *op, CUstream stream)
{
	CUresult result = lane_begin(op, stream);

	if (!result)
		gate_admit(op, nullptr);
	return result;
}

/* After the driver's call for a launch, before lane_end. */
static inline void gate_admitted(struct lane_op *op)
{
	if (unlikely(op->sample))
		gate_finish_sample(op);
}

/* For a launch whose gate_admit set `op.narrow`, once that op has ended. */
CUresult gate_launch_narrowly(const struct launch *launch, struct green *part);

/* After a wait or query that found work done, with no lane held. Returns `result`. */
static inline CUresult gate_after_wait(CUresult result)
{
	if (unlikely(load_relaxed(&gate_was_urgent)) && !result)
		gate_check_urgent_work();
	return result;
}

/* True for a background tenant while urgent ones exist. */
bool gate_is_contended(const struct device *device);

/* The same, and *wait is then its wait for the gate. */
bool gate_graph_wait(struct device *device, CUstreamBatchMemOpParams *wait);

/* For how long this process's gate has been closed while it had work, sampled every 5 ms. */
uint64_t gate_held_ns(struct device *device);

/* The same whether or not it has lately queued any: a graph may hold waits of its own. */
uint64_t gate_closed_ns(struct device *device);
