/* Shows the program only its own SMs, so that it sizes grids and green contexts by them. */
#include "shim/contexts/created.h"
#include "shim/contexts/primary.h"
#include "shim/hooks/hooks.h"

/* The GPU of each of the program's own green contexts. */
static struct table own_greens;

CUresult hook_cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice ordinal)
{
	CUresult result = driver.cuDeviceGetAttribute(value, attribute, ordinal);
	struct device *device = device_of(ordinal);

	if (!result && attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT && device)
		*value = (int)device->stand_in->shown_sms ?: *value;
	return result;
}

CUresult hook_cuDeviceGetExecAffinitySupport(int *supported, CUexecAffinityType type,
                                             CUdevice device)
{
	CUresult result = driver.cuDeviceGetExecAffinitySupport(supported, type, device);

	if (!result && type == CU_EXEC_AFFINITY_TYPE_SM_COUNT)
		*supported = *supported || created_can_merge(device);
	return result;
}

static CUresult resource_of(struct green *green, CUdevResource *resource, CUdevResourceType type)
{
	return green_enter(green)
	               ?: green_leave(green, driver.cuGreenCtxGetDevResource(green->handle,
	                                                                     resource, type));
}

/* A resource that can be split comes only from a context, so this opens the primary one. */
CUresult hook_cuDeviceGetDevResource(CUdevice ordinal, CUdevResource *resource,
                                     CUdevResourceType type)
{
	struct device *device = device_of(ordinal);

	if (device && device_is_allowed(device) && policy_needs_split(&process_policy)) {
		CUresult result = device->primary.alive ? CUDA_SUCCESS : primary_retain(device);
		struct green *green = device->primary.green;

		if (result || green)
			return result ?: resource_of(green, resource, type);
	}
	return driver.cuDeviceGetDevResource(ordinal, resource, type);
}

CUresult hook_cuCtxGetDevResource(CUcontext handle, CUdevResource *resource, CUdevResourceType type)
{
	struct context *context = context_or_current(handle);
	struct green *green = context ? context->green : nullptr;

	if (green)
		return resource_of(green, resource, type);
	return driver.cuCtxGetDevResource(handle, resource, type);
}

CUresult hook_cuGreenCtxCreate(CUgreenCtx *green, CUdevResourceDesc description, CUdevice ordinal,
                               unsigned flags)
{
	struct device *device = device_of(ordinal);

	if (!device)
		return driver.cuGreenCtxCreate(green, description, ordinal, flags);
	if (!device_is_allowed(device)) {
		primary_report_denied(device, true);
		return CUDA_ERROR_NOT_PERMITTED;
	}

	CUresult result = primary_retain(device);

	if (result)
		return result;
	result = driver.cuGreenCtxCreate(green, description, ordinal, flags);
	if (result)
		primary_release(device, driver.cuDevicePrimaryCtxRelease_v2);
	else if (table_put(&own_greens, *green, device))
		device->own_greens++;
	return result;
}

CUresult hook_cuGreenCtxDestroy(CUgreenCtx green)
{
	struct device *device = table_take(&own_greens, green);
	CUresult result = driver.cuGreenCtxDestroy(green);

	if (device) {
		device->own_greens--;
		primary_release(device, driver.cuDevicePrimaryCtxRelease_v2);
	}
	return result;
}
