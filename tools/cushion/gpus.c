#include "tools/cushion/gpus.h"

#include "policy/keys.h"

#include <dlfcn.h>
#include <stdlib.h>

CUresult gpus_failure;

static void *driver;

bool gpus_load(struct policy_error *error)
{
	driver = driver ?: dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
	return driver || policy_fail(error, "%s", dlerror());
}

void *gpus_find(const char *name)
{
	return dlsym(driver, name);
}

bool gpus_succeeded(CUresult result, const char *call, struct policy_error *error)
{
	const char *name = nullptr;

	if (result == CUDA_SUCCESS)
		return true;
	gpus_failure = result;
	if (GPUS_FIND(cuGetErrorName))
		GPUS_FIND(cuGetErrorName)(result, &name);
	return policy_fail(error, "%s failed with %s (%d)", call, name ?: "an error", result);
}

int gpus_open(struct policy_error *reason)
{
	int count = 0;

	/* This command may itself run under the library, and must see the GPUs as they are. */
	setenv(policy_keys[POLICY_KEY_DISABLE].name, "1", true);
	if (gpus_load(reason) && GPUS_CALL(reason, cuInit, 0) &&
	    GPUS_CALL(reason, cuDeviceGetCount, &count) && !count)
		gpus_succeeded(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount", reason);
	return count;
}

bool gpus_can_split(void)
{
	return GPUS_FIND(cuGreenCtxStreamCreate);
}

bool gpus_is_allowed(const struct policy *policy, int ordinal, const struct gpu *gpu)
{
	return policy_allows_device(policy, ordinal, (const unsigned char *)gpu->uuid.bytes);
}

bool gpus_describe(int ordinal, struct gpu *gpu, struct policy_error *error)
{
	CUdevice *device = &gpu->split.device;

	gpu->split.get_resource = GPUS_FIND(cuDeviceGetDevResource);
	gpu->split.split_by_count = GPUS_FIND(cuDevSmResourceSplitByCount);
	return GPUS_CALL(error, cuDeviceGet, device, ordinal) &&
	       GPUS_CALL(error, cuDeviceGetName, gpu->name, sizeof(gpu->name), *device) &&
	       GPUS_CALL(error, cuDeviceGetUuid, &gpu->uuid, *device) &&
	       GPUS_CALL(error, cuDeviceGetAttribute, &gpu->sms,
	                 CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, *device);
}
