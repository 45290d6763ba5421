/*
 * A lane is one of the program's streams, together with the real stream that backs it in each
 * partition where it has run. The program keeps its own handle, the lane's `home`.
 *
 * Real streams in a partition are all non-blocking, so lanes supply the legacy ordering themselves.
 * They form a tree, in which a lane and those below it wait for each other's earlier work:
 *
 *     root of a GPU  >  default lane of each context  >  blocking lanes that run in that context
 *
 * The root is the default stream of threads that never chose a context, such as autograd's. It runs
 * where the last default-stream work did. See also pooling.h.
 *
 * Threads: see hold.h. Lanes are locked from the root down.
 */
#pragma once

#include "policy/policy.h"
#include "shim/thread.h"

#include <pthread.h>

struct device;

enum lane_kind {
	LANE_ROOT,
	LANE_DEFAULT,
	LANE_PER_THREAD,
	LANE_BLOCKING,
	LANE_NON_BLOCKING,
};

/* The real stream that a lane has in one partition, at one priority. */
struct backing {
	struct green *green;
	enum policy_priority priority;
	CUstream stream;
	/* Null until a graph has been launched on it. */
	_Atomic(struct replay_mark *) mark;
	/* Threads that wait on `stream` without holding the lane. */
	atomic_uint waiters;
	struct backing *next;
};

/* A lane's tie to one parent in the tree. */
struct link {
	struct lane *child;
	struct lane *parent;
	/* The child has waited for the parent, whose next work must wait for the child. */
	bool joined;
	struct link *next;
	struct link *prev_joined;
	struct link *next_joined;
};

struct lane {
	/* Work from this context can go to `stream` with no fence. */
	_Atomic(struct context *) settled;
	/* See hold.h. */
	atomic_uintptr_t readers;
	enum lane_kind kind;
	/* The real stream that carries the lane's order, if it has had any work. */
	CUstream stream;
	struct backing *now;
	/* The context of its last work. */
	_Atomic(struct context *) served;
	struct context *owner;
	CUstream home;

	pthread_mutex_t lock;
	/* The program has set an attribute on it. */
	bool customised;
	/* A capture began on it, and counts in captures_open. */
	atomic_bool leads_capture;
	CUevent event;
	struct backing *backings;
	struct link *links;
	struct link *joined;
	/* Waits for the joined lanes that have since been destroyed. */
	CUstream leftovers;
	struct lane *prev;
	struct lane *next;

	/* The gate's: whether it may hold urgent work, and how much has followed its last wait. */
	atomic_bool is_busy;
	struct lane *next_busy;
	atomic_uint ns_since_wait;
	atomic_uint closings_seen;
};

/* One driver call on a lane, from lane_begin to lane_end. */
struct lane_op {
	/* What to give the driver. */
	CUstream stream;
	/* Null if the call is not translated. */
	struct lane *lane;
	unsigned epoch;
	bool alone;
	bool peek;
	bool is_graph;
	/* It is the program's work on a default stream, which may be in a queue (queue.h). */
	bool is_default;
	/* Set while the gate is timing the launch. */
	struct cost_sample *sample;
	/* Set if the gate wants the launch on fewer SMs. */
	struct green *narrow;
};

/* 0 while no context needs following. It changes whenever one more is translated, and when a
 * queue moves. A call that meanwhile went straight to the driver is then routed after the fact. */
extern atomic_uint lanes_epoch;

void lanes_advance_epoch(void);

void lane_init(struct lane *lane, enum lane_kind kind, struct context *owner, CUstream home);

/* For a stream that the program has made in the current context, and is about to destroy. */
CUresult lane_create(CUstream stream, unsigned flags);
void lane_destroy(CUstream stream);

/* Null for a default stream, and for one that is not Cushion's to translate. */
struct lane *lane_of(CUstream stream);

/*
 * From now on, the primary context's work goes through lanes. Each takes over its stream's earlier
 * work when it is next used, so this makes no driver call that could spoil another thread's
 * capture.
 */
void lanes_start_translating(struct context *primary);

/* The same, and the default lane takes over at once, so that the root lane follows its work. */
void lanes_translate(struct context *primary);

/* After a change of partition or priority: each lane moves before its next work. */
void lanes_unsettle(struct device *device);

/* From now on, a thread's work is ordered when it switches context. */
void lanes_follow_switches(void);

/* Takes every lane out of a context that is ending, and destroys the lanes that were made in it. */
void lanes_forget_context(struct context *context);

/* Makes the default stream of `to` wait for that of `from`, and for its blocking streams. */
CUresult lanes_order(struct context *from, struct context *to);

/* Orders the thread's next work in `to` after its last work on the same GPU. */
CUresult lanes_switch(struct context *to);

CUresult lane_route(struct lane_op *op);
CUresult lane_finish(struct lane_op *op, CUresult result);

static inline bool lane_is_legacy(CUstream stream)
{
	return !stream || stream == CU_STREAM_LEGACY;
}

static inline bool lane_is_default(CUstream stream)
{
	return lane_is_legacy(stream) || stream == CU_STREAM_PER_THREAD;
}

/* Readies the lane for work from the calling thread. Unless this fails, lane_end must follow. */
static inline CUresult lane_begin_as(struct lane_op *op, CUstream stream, bool alone)
{
	*op = (struct lane_op){.stream = stream, .epoch = lanes_epoch, .alone = alone};
	if (op->epoch)
		return lane_route(op);
	this_thread->worked_unseen = true;
	return CUDA_SUCCESS;
}

static inline CUresult lane_begin(struct lane_op *op, CUstream stream)
{
	return lane_begin_as(op, stream, false);
}

/* Also keeps other threads off the lane, so that the work may step aside. */
static inline CUresult lane_begin_alone(struct lane_op *op, CUstream stream)
{
	return lane_begin_as(op, stream, true);
}

/* Sends the work to another real stream. lane_end brings the lane's order back. */
CUresult lane_step_aside(struct lane_op *op, CUstream stream);

/* For the default stream of any context. Its real context must be current. */
CUresult lane_begin_in(struct lane_op *op, struct context *context);

/* Finds the lane's real stream, and neither moves nor orders it. The legacy stream stays itself. */
CUresult lane_peek(struct lane_op *op, CUstream stream);

/* Returns `result`, or else an error of its own. */
static inline CUresult lane_end(struct lane_op *op, CUresult result)
{
	if (op->lane && !op->alone)
		atomic_store_explicit(&this_thread->inside, nullptr, memory_order_release);
	return unlikely(op->alone || op->epoch != lanes_epoch) ? lane_finish(op, result) : result;
}

/* As lane_end, and then waits on the host for the lane's work. Other threads may go on using it. */
CUresult lane_end_and_wait(struct lane_op *op, CUresult result);

CUresult lane_query(CUstream stream);

/* The partition that the work of `op` runs in, or null for the whole GPU. */
struct green *lane_partition(const struct lane_op *op);
