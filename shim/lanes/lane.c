/*
 * Makes and ends lanes.
 *
 * Threads: lanes_lock guards the list, and is held whenever a link is removed.
 */
#include "shim/lanes/lane.h"

#include "shim/contexts/owned.h"
#include "shim/device.h"
#include "shim/driver.h"
#include "shim/gate/gate.h"
#include "shim/lanes/backing.h"
#include "shim/lanes/capture.h"
#include "shim/lanes/hold.h"
#include "shim/lanes/order.h"
#include "shim/lanes/route.h"
#include "shim/recorder/recorder.h"

#include <stdlib.h>
#include <utlist.h>

struct table lanes_by_stream;

/* All but the root and default lanes. */
static struct lane *lanes;
static pthread_mutex_t lanes_lock = PTHREAD_MUTEX_INITIALIZER;

void lane_init(struct lane *lane, enum lane_kind kind, struct context *owner, CUstream home)
{
	lane->kind = kind;
	lane->owner = owner;
	lane->home = home;
	lane->stream = backing_resting_stream(lane);
}

struct lane *lane_add(enum lane_kind kind, struct context *owner, CUstream home)
{
	struct lane *lane = calloc(1, sizeof(*lane));

	if (!lane)
		return nullptr;
	lane_init(lane, kind, owner, home);
	if (kind != LANE_PER_THREAD && !table_put(&lanes_by_stream, home, lane)) {
		free(lane);
		return nullptr;
	}
	pthread_mutex_lock(&lanes_lock);
	DL_APPEND(lanes, lane);
	pthread_mutex_unlock(&lanes_lock);
	return lane;
}

CUresult lane_create(CUstream stream, unsigned flags)
{
	struct context *owner = owned_new_owner();
	enum lane_kind kind = flags & CU_STREAM_NON_BLOCKING ? LANE_NON_BLOCKING : LANE_BLOCKING;

	if (!owner || lane_add(kind, owner, stream))
		return CUDA_SUCCESS;
	driver.cuStreamDestroy_v2(stream);
	return CUDA_ERROR_OUT_OF_MEMORY;
}

struct lane *lane_of(CUstream stream)
{
	return table_find(&lanes_by_stream, stream);
}

void lanes_unsettle(struct device *device)
{
	struct context *context;
	struct lane *lane;

	device->root.settled = device->primary.default_lane.settled = nullptr;
	DL_FOREACH(device->merged, context)
		context->default_lane.settled = nullptr;
	pthread_mutex_lock(&lanes_lock);
	DL_FOREACH(lanes, lane)
		lane->settled = nullptr;
	pthread_mutex_unlock(&lanes_lock);
}

/* The lane lives on, and its later work must still follow what it has queued in `context`. */
static void leave_context(struct lane *lane, struct context *context)
{
	struct backing *backing;
	struct backing *next;

	if (lane->kind != LANE_ROOT)
		order_unlink(lane, &context->default_lane);
	hold_lock(lane);
	if (lane->now && lane->now->green == &context->token)
		driver.cuStreamSynchronize(lane->stream);
	LL_FOREACH_SAFE(lane->backings, backing, next)
		if (backing->green == &context->token)
			backing_destroy(lane, backing);
	if (lane->served == context)
		lane->served = lane->settled = nullptr;
	hold_unlock(lane);
}

static void empty(struct lane *lane)
{
	while (lane->links)
		order_unlink(lane, lane->links->parent);
	hold_lock(lane);
	gate_forget_lane(lane);
	while (lane->backings)
		backing_destroy(lane, lane->backings);
	if (lane->leftovers)
		driver.cuStreamDestroy_v2(lane->leftovers);
	if (lane->event)
		driver.cuEventDestroy_v2(lane->event);
	lane->leftovers = nullptr;
	lane->event = nullptr;
	lane->served = nullptr;
	lane->customised = false;
	capture_forget_lane(lane);
	hold_unlock(lane);
}

static void remove_lane(struct lane *lane)
{
	table_take(&lanes_by_stream, lane->home);
	DL_DELETE(lanes, lane);
	empty(lane);
	free(lane);
}

void lane_destroy(CUstream stream)
{
	struct lane *lane = lane_of(stream);

	if (!lane)
		return;

	struct driver_scope scope = driver_enter(lane->owner->real);

	pthread_mutex_lock(&lanes_lock);
	remove_lane(lane);
	pthread_mutex_unlock(&lanes_lock);
	driver_leave(scope);
}

static void forget(struct lane *lane, struct context *context)
{
	if (lane->owner == context)
		empty(lane);
	else if (context->visited)
		leave_context(lane, context);
}

static void destroy_with_owner(struct lane *lane)
{
	CUstream home = context_is_merged(lane->owner) ? lane->home : nullptr;

	recorder_forget_stream(home);
	remove_lane(lane);
	if (home)
		driver.cuStreamDestroy_v2(home);
}

void lanes_forget_context(struct context *context)
{
	struct driver_scope scope = driver_enter(context->real);
	struct lane *lane;
	struct lane *next;

	pthread_mutex_lock(&lanes_lock);
	DL_FOREACH_SAFE(lanes, lane, next) {
		if (lane->owner == context && lane->kind != LANE_PER_THREAD)
			destroy_with_owner(lane);
		else if (lane->owner->real == context->real)
			forget(lane, context);
	}
	if (context->kind != CONTEXT_NATIVE) {
		forget(&context->default_lane, context);
		forget(&context->device->root, context);
	}
	pthread_mutex_unlock(&lanes_lock);
	driver_leave(scope);
}
