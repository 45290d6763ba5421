#include "shim/contexts/created.h"

#include "shim/contexts/merge.h"
#include "shim/contexts/primary.h"
#include "shim/contexts/stack.h"
#include "shim/driver.h"
#include "shim/log/log.h"
#include "shim/process.h"
#include "shim/rebind/rebind.h"

#include <stdlib.h>

static struct context *take_record(struct device *device, enum context_kind kind)
{
	pthread_mutex_lock(&device->lock);

	struct context **spare = &device->spare_contexts;

	while (*spare && (*spare)->kind != kind)
		spare = &(*spare)->next;

	struct context *context = *spare;

	if (context)
		*spare = context->next;
	else if ((context = calloc(1, sizeof(*context))))
		context_init(context, device, kind);
	pthread_mutex_unlock(&device->lock);
	return context;
}

static void return_record(struct context *context)
{
	struct device *device = context->device;

	pthread_mutex_lock(&device->lock);
	context->next = device->spare_contexts;
	device->spare_contexts = context;
	pthread_mutex_unlock(&device->lock);
}

static CUresult open_native(struct context *context, const struct context_request *request)
{
	CUresult result = request->create_native(request);

	if (result)
		return result;
	stack_note_push();
	context->handle = context->real = *request->handle;
	/* The context exists and works even if it cannot be listed. */
	context_publish(context);
	queue_watches = true;
	lanes_follow_switches();
	return CUDA_SUCCESS;
}

static CUresult open_as(enum context_kind kind, struct device *device,
                        const struct context_request *request)
{
	struct context *context = stack_reserve() ? nullptr : take_record(device, kind);

	if (!context)
		return CUDA_ERROR_OUT_OF_MEMORY;
	context->opener = caller_find();
	context->flags = request->flags;

	CUresult result = (kind == CONTEXT_MERGED ? merge_open : open_native)(context, request);

	if (result)
		return_record(context);
	return result;
}

/* Null if a context on this GPU can be merged. */
static const char *merge_obstacle(struct device *device, struct policy_error *error)
{
	if (process_policy.contexts == POLICY_CONTEXTS_NATIVE)
		return "CUSHION_CONTEXTS is native";
	pthread_mutex_lock(&device->lock);

	bool planned = device_plan(device, error);

	pthread_mutex_unlock(&device->lock);
	return planned ? nullptr : error->message;
}

bool created_can_merge(CUdevice ordinal)
{
	struct device *device = device_of(ordinal);
	struct policy_error error;

	return device && !merge_obstacle(device, &error);
}

static void report_unmerged(const struct device *device, const char *event, const char *obstacle,
                            const char *outcome)
{
	if (!log_first(event, device->ordinal))
		return;

	struct caller caller = caller_find();

	log_finding(
		event, device->ordinal,
		LOG_FIELDS(LOG_NUMBER("gpu", device->ordinal), LOG_TEXT("library", caller.library)),
		"%s asked for a context on GPU %d that cannot be merged: %s; %s", caller.library,
		device->ordinal, obstacle, outcome);
}

CUresult created_open(const struct context_request *request)
{
	struct device *device = device_of(request->device);
	bool limited = policy_needs_split(&process_policy);
	/* Only work on lanes passes the gate. */
	bool asked = process_policy.contexts == POLICY_CONTEXTS_MERGE ||
	             (device && device_has_priority(device));
	struct policy_error error;

	if (!device || !request->handle)
		return request->create_native(request);
	if (!device_is_allowed(device)) {
		primary_report_denied(device, true);
		return CUDA_ERROR_NOT_PERMITTED;
	}
	if (!limited && !asked && !request->params.numExecAffinityParams)
		return open_as(CONTEXT_NATIVE, device, request);

	const char *obstacle = request->params.cigParams ? "it shares a graphics context"
	                                                 : merge_obstacle(device, &error);

	if (!obstacle)
		return open_as(CONTEXT_MERGED, device, request);
	if (limited) {
		report_unmerged(device, "refused_context", obstacle,
		                "refused, as it would escape the SM limit");
		return CUDA_ERROR_NOT_PERMITTED;
	}
	if (asked)
		report_unmerged(device, "unmerged_context", obstacle, "left it to the driver");
	return open_as(CONTEXT_NATIVE, device, request);
}

static CUresult close_native(struct context *context)
{
	bool was_current = this_thread->real == context->real;

	rebind_forget_context(context->real);
	context_retire(context);

	CUresult result = driver.cuCtxDestroy_v2(context->real);

	if (was_current)
		stack_note_pop();
	return result;
}

CUresult created_destroy(CUcontext handle)
{
	struct context *context = context_of(handle);

	if (!context || context->kind == CONTEXT_PRIMARY)
		return driver.cuCtxDestroy_v2(handle);

	CUresult result =
		context->kind == CONTEXT_MERGED ? merge_close(context) : close_native(context);

	context->attached = 0;
	return_record(context);
	return result;
}
