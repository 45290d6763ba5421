/* Carries a thread's order from one context to the next. */
#include "shim/device.h"
#include "shim/lanes/capture.h"

atomic_uint lanes_epoch;

void lanes_follow_switches(void)
{
	unsigned none = 0;

	atomic_compare_exchange_strong(&lanes_epoch, &none, 1);
}

/* It stays odd, so that it is never 0 again. */
void lanes_advance_epoch(void)
{
	lanes_follow_switches();
	lanes_epoch += 2;
}

void lanes_start_translating(struct context *primary)
{
	if (!atomic_exchange(&primary->translated, true))
		lanes_advance_epoch();
}

void lanes_translate(struct context *primary)
{
	struct lane_op op;

	lanes_start_translating(primary);
	if (!primary->default_lane.served && !lane_begin_in(&op, primary))
		lane_end(&op, CUDA_SUCCESS);
}

/* Records the event on a context's default stream, or makes that wait for it. */
static CUresult use_default_stream(struct context *context, CUevent *event, bool record)
{
	struct driver_scope scope = driver_enter(context->real);
	struct lane_op op;
	CUresult result = lane_begin_in(&op, context);

	if (!result) {
		if (capture_is_on(op.stream))
			result = CUDA_SUCCESS;
		else if (record)
			result = driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING)
			                 ?: driver.cuEventRecord(*event, op.stream);
		else
			result = driver.cuStreamWaitEvent(op.stream, *event, 0);
		op.peek = true;
		result = lane_end(&op, result);
	}
	driver_leave(scope);
	return result;
}

/* A fault in `from` is not passed on: separate contexts do not share their faults. */
CUresult lanes_order(struct context *from, struct context *to)
{
	CUresult result = CUDA_SUCCESS;
	CUevent event = nullptr;

	pthread_rwlock_rdlock(&contexts_lifetime);
	if (from->alive && !use_default_stream(from, &event, true) && event)
		result = use_default_stream(to, &event, false);
	if (event)
		driver.cuEventDestroy_v2(event);
	pthread_rwlock_unlock(&contexts_lifetime);
	return result;
}

SLOW_PATH CUresult lanes_switch(struct context *to)
{
	struct thread_seat *seat = &this_thread->seats[to->device->ordinal];
	struct context *from = seat->ordered_in;

	seat->ordered_in = to;
	queue_note_switch(to);
	return from ? lanes_order(from, to) : CUDA_SUCCESS;
}
