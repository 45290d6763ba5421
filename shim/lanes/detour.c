#include "shim/lanes/detour.h"

#include "shim/contexts/stack.h"
#include "shim/driver.h"
#include "shim/lanes/capture.h"

/* A switch for one call is neither a choice of context nor a reason to order default streams. */
static CUresult visit(CUcontext context)
{
	CUresult result = stack_push(context);

	this_thread->detours += !result;
	return result;
}

static void come_back(void)
{
	CUcontext popped;

	stack_pop(&popped);
	this_thread->detours--;
}

/* An event belongs to the context of the stream that records it, which need not be current. */
static CUresult record(CUstream stream, CUevent *event)
{
	CUcontext context = nullptr;
	CUresult result = driver.cuStreamGetCtx(stream, &context);
	struct driver_scope scope = driver_enter(result ? nullptr : context);

	result = result ?: driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
	driver_leave(scope);
	return result ?: cuEventRecord(*event, stream);
}

static CUresult consume(CUevent event, CUresult result)
{
	if (event)
		driver.cuEventDestroy_v2(event);
	return result;
}

/* The context-wide calls would spoil another thread's capture. */
static bool reaches_all_streams(const struct detour *detour)
{
	return detour->reach == DETOUR_ALL_STREAMS && !captures_open;
}

static CUresult follow_all_streams(const struct detour *detour)
{
	CUevent event = nullptr;

	if (!driver_has(cuCtxRecordEvent))
		return cuCtxSynchronize();

	CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING)
	                          ?: cuCtxRecordEvent(detour->target, event)
	                          ?: cuStreamWaitEvent(detour->stream, event, 0);

	return consume(event, result);
}

static CUresult lead_all_streams(const struct detour *detour, CUevent event)
{
	if (!driver_has(cuCtxWaitEvent))
		return driver.cuEventSynchronize(event);
	return driver.cuCtxWaitEvent(detour->target, event);
}

static bool is_in_target(const struct detour *detour)
{
	struct context *context = context_of_stream(detour->caller);

	return context && context->real == detour->target;
}

CUresult detour_begin(struct detour *detour, CUstream caller, CUcontext target,
                      enum detour_reach reach)
{
	CUevent event = nullptr;

	*detour = (struct detour){
		.stream = caller, .caller = caller, .target = target, .reach = reach};
	detour->is_direct = is_in_target(detour);
	if (detour->is_direct)
		return visit(target);

	/* The thread's own stream there needs no making, and is ordered with the default one. */
	detour->stream = CU_STREAM_PER_THREAD;

	CUresult result = record(caller, &event) ?: visit(target);

	if (result)
		return consume(event, result);
	result = consume(event, cuStreamWaitEvent(detour->stream, event, 0));
	if (!result && reaches_all_streams(detour))
		result = follow_all_streams(detour);
	if (result)
		come_back();
	return result;
}

CUresult detour_end(struct detour *detour, CUresult result)
{
	CUevent event = nullptr;

	if (detour->is_direct) {
		come_back();
		return result;
	}

	CUresult ordered = record(detour->stream, &event);

	if (!ordered && reaches_all_streams(detour))
		ordered = lead_all_streams(detour, event);
	come_back();
	return first_error(result,
	                   consume(event, ordered ?: cuStreamWaitEvent(detour->caller, event, 0)));
}
