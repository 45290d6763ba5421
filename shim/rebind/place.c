#include "shim/rebind/place.h"

#include "shim/contexts/stack.h"
#include "shim/driver.h"
#include "shim/process.h"

static CUcontext owner_of(CUstream stream)
{
	CUcontext context = nullptr;
	CUgreenCtx green;

	if (!process_is_on())
		return nullptr;
	if (driver_has(cuStreamGetCtx_v2))
		return driver.cuStreamGetCtx_v2(stream, &context, &green) ? nullptr : context;
	return driver.cuStreamGetCtx(stream, &context) ? nullptr : context;
}

CUcontext place_current(void)
{
	return owner_of(CU_STREAM_LEGACY);
}

CUcontext place_of_stream(CUstream stream)
{
	if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
		return nullptr;
	return owner_of(stream);
}

bool place_is_local(const void *address)
{
	CUdevice device;
	int ordinal;

	return !driver.cuCtxGetDevice(&device) &&
	       !driver.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
	                                     (CUdeviceptr)address) &&
	       ordinal == device;
}

bool place_is_capturing(CUstream stream)
{
	CUstreamCaptureStatus status;

	return cuStreamIsCapturing(stream, &status) || status != CU_STREAM_CAPTURE_STATUS_NONE;
}

int place_gpu(CUcontext context)
{
	struct driver_scope scope = driver_enter(context);
	CUdevice device = -1;

	if (context)
		driver.cuCtxGetDevice(&device);
	driver_leave(scope);
	return device;
}

struct visit place_visit(CUcontext context)
{
	if (!context || !process_is_on() || context == place_current())
		return (struct visit){};

	CUresult error = stack_push(context);

	this_thread->detours += !error;
	return (struct visit){.pushed = !error, .error = error};
}

void place_leave(struct visit visit)
{
	CUcontext popped;

	if (!visit.pushed)
		return;
	stack_pop(&popped);
	this_thread->detours--;
}
