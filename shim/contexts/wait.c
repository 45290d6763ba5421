#include "shim/contexts/wait.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/lanes/replay.h"

/* Not in relaxed mode: where the program's own wait would be refused, so is this one. */
static CUresult wait_for_real(struct context *context)
{
	CUcontext popped;
	CUresult result = context->translated ? replay_wait(context->device) : CUDA_SUCCESS;

	if (this_thread->real == context->real)
		return first_error(driver.cuCtxSynchronize(), result);
	if (!driver.cuCtxPushCurrent_v2(context->real)) {
		result = first_error(driver.cuCtxSynchronize(), result);
		driver.cuCtxPopCurrent_v2(&popped);
	}
	return result;
}

/* Whether all that the caller expects the context's wait to cover ran in its partition. */
static bool partition_covers(struct context *context)
{
	struct thread_seat *seat = &this_thread->seats[context->device->ordinal];

	return context_is_merged(context) && !context->strayed && !seat->mixed &&
	       (!seat->worked_in || seat->worked_in == context);
}

static CUresult record_partition(struct context *context, CUevent event)
{
	struct green *green = &context->token;
	struct lane_op op;
	/* This brings in what other threads queued for it on the default stream. */
	CUresult result = lane_begin_in(&op, context) ?: lane_end(&op, CUDA_SUCCESS);

	pthread_mutex_lock(&green->lock);
	result = result ?: driver.cuGreenCtxRecordEvent(green->handle, event);
	pthread_mutex_unlock(&green->lock);
	return result;
}

static CUresult wait_for_partition(struct context *context)
{
	bool sleeps = (context->flags & CU_CTX_SCHED_MASK) == CU_CTX_SCHED_BLOCKING_SYNC;
	struct driver_scope scope = driver_enter(context->real);
	CUevent event;
	CUresult result = driver.cuEventCreate(
		&event, CU_EVENT_DISABLE_TIMING | (sleeps ? CU_EVENT_BLOCKING_SYNC : 0));

	if (!result) {
		result = record_partition(context, event) ?: driver.cuEventSynchronize(event);
		driver.cuEventDestroy_v2(event);
	}
	driver_leave(scope);
	return result;
}

/* A thread that has also worked in a native context on this GPU means that work too. */
static CUresult wait_for_earlier_context(struct context *context)
{
	struct context *earlier = this_thread->seats[context->device->ordinal].ordered_in;

	return earlier && earlier != context && !this_thread->detours ? lanes_switch(context)
	                                                              : CUDA_SUCCESS;
}

/* A framework's wait is for all its work on the GPU; see lanes/queue.h. */
static CUresult wait_for_other_members(struct context *context)
{
	CUresult result = CUDA_SUCCESS;

	if (!context->member.has_joined || this_thread->detours)
		return result;
	pthread_rwlock_rdlock(&contexts_lifetime);
	for (struct context *other = context->device->queue.members; other;
	     other = other->member.next)
		if (other != context && other->alive && other->member.has_joined)
			result = first_error(result, wait_for_real(other));
	pthread_rwlock_unlock(&contexts_lifetime);
	return result;
}

CUresult wait_for_context(struct context *context)
{
	struct thread_seat *seat = &this_thread->seats[context->device->ordinal];

	if (context_is_merged(context) && !context->alive)
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	if (partition_covers(context))
		return wait_for_partition(context);

	CUresult result = context == context_current() ? wait_for_earlier_context(context) : 0;

	result = first_error(result, wait_for_other_members(context));
	seat->mixed = false;
	seat->worked_in = nullptr;
	return first_error(wait_for_real(context), result);
}

CUresult wait_record_context(struct context *context, CUevent event)
{
	if (partition_covers(context))
		return record_partition(context, event);

	CUresult result = driver.cuCtxRecordEvent(context->real, event);

	return result || !context->translated ? result
	                                      : replay_add_to_event(context->device, event);
}

void wait_for_replays(struct device *device)
{
	if (device)
		replay_wait(device);
	for (int i = 0; !device && i < device_count; i++)
		replay_wait(&devices[i]);
}

void wait_for_current_replays(void)
{
	struct context *context = context_current();

	if (context && context->translated)
		replay_wait(context->device);
}
