/* Takes one call from the program's stream to a real one. */
#include "shim/lanes/route.h"

#include "shim/device.h"
#include "shim/gate/gate.h"
#include "shim/lanes/backing.h"
#include "shim/lanes/capture.h"
#include "shim/lanes/hold.h"
#include "shim/lanes/order.h"
#include "shim/lanes/pooling.h"

static inline struct thread_seat *seat_at(const struct context *context)
{
	return &this_thread->seats[context->device->ordinal];
}

static inline bool never_chose(const struct context *caller)
{
	return caller->kind == CONTEXT_PRIMARY && !this_thread->chose &&
	       load_relaxed(&caller->device->merged_count);
}

static inline struct route find_route(CUstream stream)
{
	struct context *caller = context_current();

	if (!lane_is_default(stream)) {
		struct lane *lane = table_find(&lanes_by_stream, stream);

		if (!lane || (caller && caller->real == lane->owner->real && !never_chose(caller)))
			return (struct route){lane, caller, false};
		return (struct route){lane, lane->served ?: lane->owner, true};
	}
	if (!caller)
		return (struct route){};
	if (stream == CU_STREAM_PER_THREAD)
		return (struct route){caller->translated ? seat_at(caller)->lane : nullptr, caller,
		                      false};
	if (never_chose(caller))
		return (struct route){&caller->device->root, caller->device->recent, true};
	if (unlikely(load_relaxed(&pooling_seen)) && caller->translated)
		return (struct route){&caller->device->root, caller, false};
	return (struct route){&caller->default_lane, caller, false};
}

struct route route_of(CUstream stream)
{
	return find_route(stream);
}

static SLOW_PATH CUresult settle(struct lane_op *op, struct route route)
{
	struct lane *lane = route.lane;
	struct driver_scope scope = driver_enter(lane->owner->real);
	CUresult result = order_settle(lane, route.context);

	if (result == CUDA_ERROR_CONTEXT_IS_DESTROYED && route.follows) {
		hold_unlock(lane);
		result = order_settle(lane, lane->owner);
	}
	driver_leave(scope);
	if (result) {
		hold_unlock(lane);
		return result;
	}
	op->lane = lane;
	op->stream = lane->stream;
	if (!op->alone)
		hold_downgrade(lane);
	return CUDA_SUCCESS;
}

static inline CUresult enter(struct lane_op *op, struct route route)
{
	struct lane *lane = route.lane;

	if (likely(!op->alone && hold_try_enter(lane))) {
		if (likely(load_relaxed(&lane->settled) == route.context)) {
			op->lane = lane;
			op->stream = lane->stream;
			return CUDA_SUCCESS;
		}
		hold_leave();
	}
	return settle(op, route);
}

/* A capture that began on the real per-thread stream has to end there. */
static SLOW_PATH CUresult add_per_thread_lane(struct route *route)
{
	struct context *primary = &route->context->device->primary;

	if (capture_is_on(CU_STREAM_PER_THREAD))
		return CUDA_SUCCESS;
	route->lane = lane_add(LANE_PER_THREAD, primary, CU_STREAM_PER_THREAD);
	seat_at(primary)->lane = route->lane;
	if (!route->lane)
		return CUDA_ERROR_OUT_OF_MEMORY;
	/* Its first move, which this thread makes next, follows what the real stream holds. */
	route->lane->stream = CU_STREAM_PER_THREAD;
	return CUDA_SUCCESS;
}

/* Merged contexts are in the queue as the primary one, whose root lane they share. */
static inline CUresult follow_queue(struct context *context)
{
	if (context->kind == CONTEXT_MERGED)
		context = &context->device->primary;
	if (likely(!load_relaxed(&context->member.has_joined)) ||
	    context->device->queue.settled == context)
		return CUDA_SUCCESS;
	return queue_move(context);
}

static inline CUresult note_work(struct route route)
{
	enum lane_kind kind = route.lane ? route.lane->kind : LANE_PER_THREAD;
	struct context *context = route.context;
	struct device *device = context->device;
	struct thread_seat *seat = seat_at(context);

	if (unlikely(seat->worked_in != context)) {
		seat->mixed |= seat->worked_in != nullptr;
		seat->worked_in = context;
	}
	if (kind == LANE_NON_BLOCKING || unlikely(this_thread->detours))
		return CUDA_SUCCESS;
	if (unlikely(load_relaxed(&device->recent) != context) && kind <= LANE_DEFAULT &&
	    !route.follows && context->translated)
		device->recent = context;
	/* The root lane is ordered with all the merged contexts already. */
	if (kind == LANE_ROOT)
		context = &device->primary;

	CUresult result =
		unlikely(seat->ordered_in != context) ? lanes_switch(context) : CUDA_SUCCESS;

	return result || kind > LANE_DEFAULT ? result : follow_queue(context);
}

CUresult lane_route(struct lane_op *op)
{
	struct route route = find_route(op->stream);

	if (!route.context || (!route.lane && op->stream != CU_STREAM_PER_THREAD))
		return CUDA_SUCCESS;

	CUresult result = note_work(route);

	if (result || !route.context->translated)
		return result;
	if (unlikely(!route.lane))
		result = add_per_thread_lane(&route);
	else if (unlikely(load_relaxed(&captures_open)) && route.lane->kind <= LANE_DEFAULT)
		result = order_refuse_implicit(context_current());
	if (result || !route.lane)
		return result;
	op->is_default = route.lane->kind <= LANE_DEFAULT;
	return enter(op, route);
}

CUresult lane_begin_in(struct lane_op *op, struct context *context)
{
	*op = (struct lane_op){.stream = CU_STREAM_LEGACY, .epoch = lanes_epoch};
	if (!context->translated)
		return CUDA_SUCCESS;
	return enter(op, (struct route){&context->default_lane, context, false});
}

CUresult lane_peek(struct lane_op *op, CUstream stream)
{
	*op = (struct lane_op){.stream = stream, .epoch = lanes_epoch, .peek = true};
	if (!op->epoch || lane_is_legacy(stream))
		return CUDA_SUCCESS;

	struct lane *lane = find_route(stream).lane;

	if (!lane)
		return CUDA_SUCCESS;
	if (!hold_try_enter(lane)) {
		hold_lock(lane);
		hold_downgrade(lane);
	}
	op->lane = lane;
	op->stream = lane->stream ?: stream;
	return CUDA_SUCCESS;
}

static CUresult fence_aside(struct lane *lane, CUstream from, CUstream to)
{
	struct driver_scope scope = driver_enter(lane->owner->real);
	CUresult result = backing_fence(lane, from, to);

	driver_leave(scope);
	return result;
}

CUresult lane_step_aside(struct lane_op *op, CUstream stream)
{
	CUresult result = fence_aside(op->lane, op->lane->stream, stream);

	if (!result)
		op->stream = stream;
	return result;
}

static CUresult finish_alone(struct lane_op *op)
{
	CUresult result = fence_aside(op->lane, op->stream, op->lane->stream);

	hold_unlock(op->lane);
	return result;
}

/* The epoch changed while the call was on its way to the program's own stream. */
static CUresult adopt(CUstream stream)
{
	struct lane_op op;

	if (capture_is_on(stream))
		return CUDA_SUCCESS;

	CUresult result = lane_begin_alone(&op, stream);

	if (result || !op.lane)
		return result;
	op.stream = op.lane->home;
	return finish_alone(&op);
}

SLOW_PATH CUresult lane_finish(struct lane_op *op, CUresult result)
{
	if (op->lane && op->alone)
		result = first_error(result, finish_alone(op));
	if (result || op->peek || op->epoch == lanes_epoch)
		return result;
	if (!op->lane)
		return adopt(op->stream);
	/* Another thread may have moved the queue just before this work was on its lane. */
	return op->is_default && !this_thread->detours ? follow_queue(op->lane->owner)
	                                               : CUDA_SUCCESS;
}

CUresult lane_end_and_wait(struct lane_op *op, CUresult result)
{
	struct backing *backing = op->lane ? op->lane->now : nullptr;
	CUstream stream = op->lane && op->alone ? op->lane->stream : op->stream;

	if (backing)
		backing->waiters++;
	result = lane_end(op, result) ?: driver.cuStreamSynchronize(stream);
	if (backing)
		backing->waiters--;
	return gate_after_wait(result);
}

CUresult lane_query(CUstream stream)
{
	struct lane *lane =
		lanes_epoch && lane_is_legacy(stream) ? find_route(stream).lane : nullptr;
	CUresult result = lane ? follow_queue(lane->owner) : CUDA_SUCCESS;
	struct lane_op op;

	if (result)
		return result;
	if (lane && lane->owner->translated)
		return order_query(lane);
	lane_peek(&op, stream);
	return lane_end(&op, driver.cuStreamQuery(op.stream));
}

struct green *lane_partition(const struct lane_op *op)
{
	return op->lane && op->lane->now ? op->lane->now->green : nullptr;
}
