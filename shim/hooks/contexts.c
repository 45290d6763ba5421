/* Making, ending and switching contexts. */
#include "shim/contexts/created.h"
#include "shim/contexts/primary.h"
#include "shim/contexts/stack.h"
#include "shim/hooks/hooks.h"
#include "shim/mps.h"

CUresult hook_cuInit(unsigned flags)
{
	if (!driver_load())
		return CUDA_ERROR_NO_DEVICE;
	process_read_policy();
	mps_prepare();

	CUresult result = driver.cuInit(flags);

	if (!result)
		process_is_on();
	return result;
}

CUresult hook_cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice ordinal)
{
	struct device *device = device_of(ordinal);

	if (!device || !handle)
		return driver.cuDevicePrimaryCtxRetain(handle, ordinal);
	if (!device_is_allowed(device))
		primary_report_denied(device, false);

	CUresult result = primary_retain(device->stand_in);

	if (!result)
		*handle = device->stand_in->primary.handle;
	return result;
}

static CUresult release(CUdevice ordinal, CUresult (*call)(CUdevice))
{
	struct device *device = device_of(ordinal);

	return device ? primary_release(device->stand_in, call) : call(ordinal);
}

CUresult hook_cuDevicePrimaryCtxRelease(CUdevice ordinal)
{
	return release(ordinal, driver.cuDevicePrimaryCtxRelease);
}

CUresult hook_cuDevicePrimaryCtxRelease_v2(CUdevice ordinal)
{
	return release(ordinal, driver.cuDevicePrimaryCtxRelease_v2);
}

CUresult hook_cuDevicePrimaryCtxReset(CUdevice ordinal)
{
	struct device *device = device_of(ordinal);

	return device ? primary_reset(device, driver.cuDevicePrimaryCtxReset)
	              : CUDA_ERROR_INVALID_DEVICE;
}

CUresult hook_cuDevicePrimaryCtxReset_v2(CUdevice ordinal)
{
	struct device *device = device_of(ordinal);

	return device ? primary_reset(device, driver.cuDevicePrimaryCtxReset_v2)
	              : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult create_v1(const struct context_request *request)
{
	return driver.cuCtxCreate(request->handle, request->flags, request->device);
}

static CUresult create_v2(const struct context_request *request)
{
	return driver.cuCtxCreate_v2(request->handle, request->flags, request->device);
}

static CUresult create_v3(const struct context_request *request)
{
	return driver.cuCtxCreate_v3(request->handle, request->params.execAffinityParams,
	                             request->params.numExecAffinityParams, request->flags,
	                             request->device);
}

static CUresult create_v4(const struct context_request *request)
{
	CUctxCreateParams params = request->params;

	return driver.cuCtxCreate_v4(request->handle,
	                             params.numExecAffinityParams || params.cigParams ? &params
	                                                                              : nullptr,
	                             request->flags, request->device);
}

CUresult hook_cuCtxCreate(CUcontext *handle, unsigned flags, CUdevice device)
{
	return created_open(&(struct context_request){handle, device, flags, {}, create_v1});
}

CUresult hook_cuCtxCreate_v2(CUcontext *handle, unsigned flags, CUdevice device)
{
	return created_open(&(struct context_request){handle, device, flags, {}, create_v2});
}

CUresult hook_cuCtxCreate_v3(CUcontext *handle, CUexecAffinityParam *affinity, int count,
                             unsigned flags, CUdevice device)
{
	return created_open(&(struct context_request){
		handle, device, flags, {affinity, count, nullptr}, create_v3});
}

CUresult hook_cuCtxCreate_v4(CUcontext *handle, CUctxCreateParams *params, unsigned flags,
                             CUdevice device)
{
	return created_open(&(struct context_request){
		handle, device, flags, params ? *params : (CUctxCreateParams){}, create_v4});
}

CUresult hook_cuCtxDestroy_v2(CUcontext handle)
{
	return created_destroy(handle);
}

static struct context *created_context(struct context *context)
{
	return context && context->kind != CONTEXT_PRIMARY ? context : nullptr;
}

CUresult hook_cuCtxAttach(CUcontext *handle, unsigned flags)
{
	struct context *context = created_context(context_current());

	if (!context || !handle || flags)
		return driver.cuCtxAttach(handle, flags);
	context->attached++;
	*handle = context->handle;
	return CUDA_SUCCESS;
}

CUresult hook_cuCtxDetach(CUcontext handle)
{
	struct context *context = created_context(context_of(handle));

	if (!context)
		return driver.cuCtxDetach(handle);
	if (context != context_current())
		return CUDA_ERROR_INVALID_CONTEXT;
	return context->attached-- ? CUDA_SUCCESS : created_destroy(handle);
}

CUresult hook_cuCtxPushCurrent_v2(CUcontext handle)
{
	return stack_push(handle);
}

CUresult hook_cuCtxPopCurrent_v2(CUcontext *handle)
{
	return stack_pop(handle);
}

CUresult hook_cuCtxSetCurrent(CUcontext handle)
{
	/* A library that restores what it was shown must not take the thread out of a merged one.
	 */
	if (rebind_inside_library() && this_thread->merged && handle == this_thread->real)
		return CUDA_SUCCESS;
	return stack_set(handle);
}

CUresult hook_cuCtxGetCurrent(CUcontext *handle)
{
	if (!handle || !context_is_shown(this_thread->merged))
		return driver.cuCtxGetCurrent(handle);
	*handle = this_thread->merged->handle;
	return CUDA_SUCCESS;
}
