#include "shim/lanes/replay.h"

#include "shim/device.h"
#include "shim/lanes/capture.h"

#include <stdlib.h>

struct replay_mark {
	CUevent event;
	/* Equal when no launch is left to wait for. */
	atomic_ullong launched;
	atomic_ullong waited;
	atomic_bool taken;
	struct replay_mark *next;
};

static bool is_pending(struct replay_mark *mark)
{
	return mark->launched != mark->waited;
}

static struct replay_mark *take_idle(struct device *device)
{
	for (struct replay_mark *mark = device->replay_marks; mark; mark = mark->next) {
		if (mark->taken || atomic_exchange(&mark->taken, true))
			continue;
		if (!is_pending(mark) || !driver.cuEventQuery(mark->event))
			return mark;
		mark->taken = false;
	}
	return nullptr;
}

static CUresult take(struct device *device, struct replay_mark **taken)
{
	struct replay_mark *mark = take_idle(device);

	if (!mark) {
		mark = calloc(1, sizeof(*mark));
		if (!mark)
			return CUDA_ERROR_OUT_OF_MEMORY;
		mark->taken = true;
		mark->next = device->replay_marks;
		while (!atomic_compare_exchange_weak(&device->replay_marks, &mark->next, mark))
			continue;
	}

	CUresult result = mark->event ? CUDA_SUCCESS
	                              : driver.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING);

	if (result)
		replay_return(mark);
	else
		*taken = mark;
	return result;
}

void replay_return(struct replay_mark *mark)
{
	mark->taken = false;
}

/* Several threads may be launching on the lane. */
static SLOW_PATH CUresult give_mark(struct lane *lane)
{
	struct driver_scope scope = driver_enter(lane->owner->real);
	struct replay_mark *none = nullptr;
	struct replay_mark *mark;
	CUresult result = take(lane->owner->device, &mark);

	driver_leave(scope);
	if (!result && !atomic_compare_exchange_strong(&lane->now->mark, &none, mark))
		replay_return(mark);
	return result;
}

CUresult replay_note(const struct lane_op *op)
{
	if (!op->lane || !op->lane->now || capture_is_on(op->stream))
		return CUDA_SUCCESS;
	/* A graph that cannot be remembered is waited for now. */
	if (!op->lane->now->mark && give_mark(op->lane))
		return driver.cuStreamSynchronize(op->stream);

	struct replay_mark *mark = op->lane->now->mark;
	CUresult result = driver.cuEventRecord(mark->event, op->stream);

	mark->launched++;
	return result;
}

CUresult replay_wait(struct device *device)
{
	CUresult result = CUDA_SUCCESS;

	for (struct replay_mark *mark = device->replay_marks; mark; mark = mark->next) {
		unsigned long long launched = mark->launched;

		if (launched == mark->waited)
			continue;

		struct driver_scope scope = driver_enter(nullptr);

		result = first_error(result, driver.cuEventSynchronize(mark->event));
		driver_leave(scope);
		mark->waited = launched;
	}
	return result;
}

CUresult replay_add_to_event(struct device *device, CUevent event)
{
	struct driver_scope scope = driver_enter(device->primary.real);
	CUstream stream;
	CUresult result = driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);

	if (!result) {
		result = driver.cuStreamWaitEvent(stream, event, 0);
		for (struct replay_mark *mark = device->replay_marks; mark; mark = mark->next)
			if (!result && is_pending(mark))
				result = driver.cuStreamWaitEvent(stream, mark->event, 0);
		result = result ?: driver.cuEventRecord(event, stream);
		driver.cuStreamDestroy_v2(stream);
	}
	driver_leave(scope);
	return result;
}

/* The marks stay listed, as a free on another GPU may be walking the list. */
void replay_forget_device(struct device *device)
{
	for (struct replay_mark *mark = device->replay_marks; mark; mark = mark->next) {
		mark->waited = mark->launched;
		if (mark->event)
			driver.cuEventDestroy_v2(mark->event);
		mark->event = nullptr;
	}
}
