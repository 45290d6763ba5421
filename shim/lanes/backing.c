#include "shim/lanes/backing.h"

#include "shim/device.h"
#include "shim/driver.h"
#include "shim/lanes/attributes.h"
#include "shim/lanes/hold.h"
#include "shim/lanes/replay.h"
#include "shim/recorder/recorder.h"

#include <stdlib.h>
#include <sys/param.h>
#include <utlist.h>

static bool is_named(const struct lane *lane)
{
	return lane->kind == LANE_BLOCKING || lane->kind == LANE_NON_BLOCKING;
}

CUstream backing_resting_stream(const struct lane *lane)
{
	return is_named(lane) || lane == &lane->owner->device->primary.default_lane ? lane->home
	                                                                            : nullptr;
}

/*
 * Under MPS, stream priorities count across processes. Urgent tenants get the two highest levels
 * and background ones stay below them, so each keeps some order among its own streams.
 */
int backing_priority(int own, enum policy_priority priority)
{
	int least = 0;
	int greatest = 0;

	if (priority == POLICY_PRIORITY_NORMAL)
		return own;
	driver.cuCtxGetStreamPriorityRange(&least, &greatest);
	if (priority == POLICY_PRIORITY_URGENT)
		return MIN(greatest + (own == least), least);
	return MIN(MAX(own, greatest + 2), least);
}

static int stream_priority(const struct lane *lane, enum policy_priority priority)
{
	int own = 0;

	if (is_named(lane))
		driver.cuStreamGetPriority(lane->home, &own);
	return backing_priority(own, priority);
}

static CUresult open_stream(struct lane *lane, struct backing *backing)
{
	if (!backing->green && backing->priority == POLICY_PRIORITY_NORMAL && is_named(lane)) {
		backing->stream = lane->home;
		return CUDA_SUCCESS;
	}

	CUresult result = green_create_stream(
		backing->green, stream_priority(lane, backing->priority), &backing->stream);

	if (!result)
		attributes_apply(lane, backing);
	return result;
}

CUresult backing_get(struct lane *lane, struct green *green, struct backing **found)
{
	struct device *device = lane->owner->device;
	enum policy_priority priority = device->priority;
	struct backing *backing = lane->backings;

	while (backing && (backing->green != green || backing->priority != priority))
		backing = backing->next;
	*found = backing ?: calloc(1, sizeof(*backing));
	if (backing || !*found)
		return backing ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
	backing = *found;
	backing->green = green;
	backing->priority = priority;
	LL_PREPEND(lane->backings, backing);

	CUresult result = open_stream(lane, backing);

	if (result)
		backing_destroy(lane, backing);
	return result;
}

CUresult backing_fence(struct lane *lane, CUstream from, CUstream to)
{
	if (!from || from == to)
		return CUDA_SUCCESS;

	CUresult result = lane->event ? CUDA_SUCCESS
	                              : driver.cuEventCreate(&lane->event, CU_EVENT_DISABLE_TIMING);

	return result ?: driver_fence(from, to, lane->event);
}

bool backing_is_current(const struct lane *lane, const struct context *context)
{
	return lane->served == context && lane->now && lane->now->green == context->green &&
	       lane->now->priority == context->device->priority;
}

CUresult backing_move(struct lane *lane, struct context *context)
{
	struct backing *backing;

	if (context_is_merged(context) && !context->alive)
		return CUDA_ERROR_CONTEXT_IS_DESTROYED;
	if (backing_is_current(lane, context))
		return CUDA_SUCCESS;

	CUresult result = backing_get(lane, context->green, &backing)
	                          ?: backing_fence(lane, lane->stream, backing->stream);

	if (result)
		return result;
	if (context != lane->owner)
		lane->owner->strayed = context->visited = true;
	lane->settled = nullptr;
	lane->served = context;
	lane->now = backing;
	lane->stream = backing->stream;
	return CUDA_SUCCESS;
}

void backing_destroy(struct lane *lane, struct backing *backing)
{
	unsigned attempts = 0;

	LL_DELETE(lane->backings, backing);
	if (lane->now == backing) {
		lane->settled = nullptr;
		lane->now = nullptr;
		lane->stream = backing_resting_stream(lane);
	}
	while (backing->waiters)
		hold_pause(&attempts);
	if (backing->stream && backing->stream != lane->home) {
		recorder_forget_stream(backing->stream);
		driver.cuStreamDestroy_v2(backing->stream);
	}
	if (backing->mark)
		replay_return(backing->mark);
	free(backing);
}
