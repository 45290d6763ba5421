/*
 * Runs a library's work in the right context, on an instance that belongs there.
 *
 * That context is the caller's, or the one that the guard names for the operands. A pinned object
 * runs in its own. If the stream is another context's, the work takes a detour.
 */
#include "shim/cut/cut.h"
#include "shim/guard/guard.h"
#include "shim/lanes/detour.h"
#include "shim/rebind/algorithm.h"
#include "shim/rebind/packs.h"
#include "shim/rebind/place.h"
#include "shim/rebind/report.h"
#include "shim/rebind/roles.h"
#include "shim/rebind/workspace.h"

struct route {
	CUcontext current;
	/* The handle's own context, unless it has none yet or has lost it. */
	CUcontext home;
	bool orphaned;
	/* cuBLASLt takes its stream with each call and keeps nothing between calls. */
	bool stateless;
	CUstream stream;
	/* Null for a default stream. */
	CUcontext stream_context;
	CUcontext target;
	/* The guard chose the target. */
	bool redirected;
};

static struct route find_route(const struct call *call, struct handle *handle)
{
	struct route route = {.current = place_current(),
	                      .stateless = call->function->family == FAMILY_CUBLASLT};

	pthread_mutex_lock(&handle->lock);
	if (!handle->own.context)
		handle->own.context = route.current;
	route.orphaned = handle->orphaned;
	route.home = handle->orphaned ? nullptr : handle->own.context;
	route.target = route.current;
	if (families[handle->family].pinned || !route.current)
		route.target =
			route.orphaned && handle->twins ? handle->twins->context : route.home;
	if (!route.stateless) {
		route.stream = handle->stream;
		route.stream_context = handle->stream_context;
	}
	pthread_mutex_unlock(&handle->lock);
	if (call->function->stream_word) {
		route.stream = *call_word(call, call->function->stream_word);
		route.stream_context = place_of_stream(route.stream);
	}
	return route;
}

static unsigned gather_operands(const struct call *call, const void *operands[OPERANDS_MAX])
{
	unsigned count = 0;

	if (call->id == FUNCTION_cudnnBackendExecute)
		return pack_operands(call, operands);
	for (uint64_t left = call->function->operands; left; left &= left - 1)
		operands[count++] = *call_word(call, (unsigned)__builtin_ctzll(left));
	return count;
}

static CUresult consult_guard(const struct call *call, struct route *route)
{
	const void *operands[OPERANDS_MAX];
	unsigned count = gather_operands(call, operands);
	CUstream stream = route->stream_context == route->current ? route->stream : nullptr;
	CUcontext target = nullptr;
	CUresult error = CUDA_SUCCESS;

	if (count)
		error = guard_operands(function_names[call->id], operands, count, stream, &target);
	if (target) {
		route->target = target;
		route->redirected = true;
	}
	return error;
}

/* Makes `stream` wait for a default stream of another context. A capture cannot, and need not. */
static CUresult wait_for(CUstream stream, CUcontext context, CUstream earlier)
{
	CUevent event = nullptr;

	if (place_is_capturing(stream))
		return CUDA_SUCCESS;

	struct visit visit = place_visit(context);
	CUresult error = visit.error;

	if (!error && !place_is_capturing(earlier))
		error = cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
	if (event)
		error = cuEventRecord(event, earlier);
	place_leave(visit);
	if (event) {
		error = error ?: cuStreamWaitEvent(stream, event, 0);
		cuEventDestroy_v2(event);
	}
	return error;
}

/*
 * A named stream orders the handle's work wherever it runs. "The default stream" is another one in
 * each context, so there the order has to be carried over.
 */
static CUresult follow_earlier_work(struct handle *handle, const struct route *route,
                                    CUstream stream)
{
	CUresult error = CUDA_SUCCESS;

	handle_note_direct_work(handle);
	if (handle->last_context && handle->last_context != route->target)
		error = wait_for(stream, handle->last_context, handle->last_stream);
	handle->last_context = route->stream_context ? nullptr : route->target;
	handle->last_stream = route->stream;
	return error;
}

/* The real handle to use, ready for `stream`, or false. The target is current. */
static bool prepare(struct handle *handle, const struct route *route, CUstream stream, void **real)
{
	pthread_mutex_lock(&handle->lock);

	struct instance *instance = handle_instance(handle, route->target);
	bool ready = instance && !handle_replay_settings(handle, instance);

	if (ready && !route->stateless)
		ready = !handle_replay_stream(handle, instance, stream) &&
		        !follow_earlier_work(handle, route, stream);
	if (ready)
		*real = instance->real;
	handle_settle(handle);
	pthread_mutex_unlock(&handle->lock);
	return ready;
}

static int perform(const struct call *call, struct handle *handle, CUstream stream)
{
	unsigned traits = call->function->traits;

	if (rebind_watches(traits & TRAIT_WORKSPACE)) {
		if (!call->function->workspace_word)
			return workspace_run_with_pack(call);
		workspace_replace(call);
	}

	int status = rebind_watches(traits & TRAIT_PRODUCT) ? cut_run(call, handle, stream)
	                                                    : call_run(call);

	return algorithm_was_refused(call->id, status) ? algorithm_replace(call) : status;
}

/* False if the call could not be made. */
static bool run_here(struct call *call, struct handle *handle, const struct route *route,
                     CUstream stream, int *status)
{
	void *real;

	if (!prepare(handle, route, stream, &real))
		return false;
	if (call->function->stream_word)
		*call_word(call, call->function->stream_word) = stream;
	*call_word(call, call->function->handle_word) = real;
	*status = perform(call, handle, stream);
	return true;
}

static bool needs_detour(const struct route *route)
{
	CUcontext owner = route->stream_context ?: route->current;

	return route->redirected || (owner && route->target && owner != route->target);
}

static bool run_routed(struct call *call, struct handle *handle, const struct route *route,
                       int *status)
{
	if (!needs_detour(route)) {
		struct visit visit = place_visit(route->target);
		bool ran = !visit.error && run_here(call, handle, route, route->stream, status);

		place_leave(visit);
		return ran;
	}

	struct detour detour;

	if (detour_begin(&detour, route->stream, route->target,
	                 route->redirected ? DETOUR_ALL_STREAMS : DETOUR_ONE_STREAM))
		return false;

	bool ran = run_here(call, handle, route, detour.stream, status);

	return !detour_end(&detour, CUDA_SUCCESS) && ran;
}

/* The guard has reported its own redirects, and a thread with no context has made no mistake. */
static void report(const struct call *call, const struct handle *handle, const struct route *route)
{
	/* A twin that is the handle itself has repaired nothing. */
	if (*call_word(call, call->function->handle_word) != handle->own.real &&
	    (route->target != route->home || route->orphaned))
		report_repair(call, REPAIR_TWIN, route->home, route->target);
	else if (families[handle->family].pinned && route->current && route->current != route->home)
		report_repair(call, REPAIR_OWN_CONTEXT, route->home, route->current);
	else if (needs_detour(route) && !route->redirected)
		report_repair(call, REPAIR_STREAM, route->home, route->stream_context);
}

/* The call may open the first context, which then is the handle's. */
static struct outcome run_unplaced(struct call *call, struct handle *handle)
{
	int status = call_run(call);

	pthread_mutex_lock(&handle->lock);
	if (!handle->own.context)
		handle->own.context = place_current();
	handle_settle(handle);
	pthread_mutex_unlock(&handle->lock);
	return call_return(status);
}

struct outcome role_work(struct call *call, struct handle *handle)
{
	struct route route = find_route(call, handle);
	int status;

	if (route.orphaned && families[handle->family].pinned)
		return call_forward(call);
	if (!route.orphaned && !route.home)
		return run_unplaced(call, handle);
	if (guard_is_scanning() && route.current && consult_guard(call, &route))
		return call_return(call_failure(call));
	if (!run_routed(call, handle, &route, &status)) {
		report_repair(call, REPAIR_FAILED, route.home, route.target);
		return call_return(call_failure(call));
	}
	report(call, handle, &route);
	return call_return(status);
}
