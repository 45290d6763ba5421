#include "shim/share/desk.h"

#include "shim/driver.h"
#include "shim/share/arena.h"
#include "shim/share/report.h"

#include <stdlib.h>

#define SUM_THREADS 1024

static const char sum_text[] = {
#embed "sum.ptx" suffix(, 0)
};

_Atomic(struct desk *) desks;

struct desk *desk_of(CUcontext context)
{
	DESKS_FOREACH(desk)
		if (context && desk->context == context)
			return desk;
	return nullptr;
}

struct desk *desk_current(void)
{
	CUcontext context = nullptr;

	driver.cuCtxGetCurrent(&context);
	return desk_of(context);
}

bool desk_open(struct device *device, CUcontext context)
{
	struct desk *desk = desks;

	while (desk && (desk->context || desk->device != device))
		desk = desk->next;
	if (!desk) {
		if (!(desk = calloc(1, sizeof(*desk))))
			return false;
		desk->device = device;
		desk->next = desks;
		desks = desk;
	}
	desk->has_failed = false;
	desk->gpus = gpu_bit(device->ordinal);
	desk->context = context;
	return true;
}

/* Pages can be used for whatever the driver's own allocations can. */
static CUresult choose_properties(struct desk *desk)
{
	int gpu = desk->device->ordinal;
	int exports = 0;
	int rdma = 0;
	size_t granularity = 0;

	driver.cuDeviceGetAttribute(
		&exports, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, gpu);
	driver.cuDeviceGetAttribute(
		&rdma, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, gpu);
	desk->properties = (CUmemAllocationProp){
		.type = CU_MEM_ALLOCATION_TYPE_PINNED,
		.requestedHandleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
		.location = {CU_MEM_LOCATION_TYPE_DEVICE, .id = gpu},
		.allocFlags.gpuDirectRDMACapable = rdma,
	};
	driver.cuMemGetAllocationGranularity(&granularity, &desk->properties,
	                                     CU_MEM_ALLOC_GRANULARITY_MINIMUM);
	return exports && granularity == PAGE_BYTES ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult make_parts(struct desk *desk)
{
	CUresult result = choose_properties(desk);

	result = result ?: driver.cuStreamCreate(&desk->stream, CU_STREAM_NON_BLOCKING);
	result = result ?: driver.cuModuleLoadData(&desk->module, sum_text);
	result = result ?: driver.cuModuleGetFunction(&desk->kernel, desk->module, "cushion_sum");
	result = result
	                 ?: driver.cuMemHostAlloc((void **)&desk->sums,
	                                          DESK_SUMS * sizeof(*desk->sums),
	                                          CU_MEMHOSTALLOC_DEVICEMAP);
	return result
	               ?: driver_real.cuMemAddressReserve(&desk->spare, DESK_BATCH * PAGE_BYTES,
	                                                  PAGE_BYTES, 0, 0);
}

static void drop_parts(struct desk *desk)
{
	if (desk->spare)
		driver_real.cuMemAddressFree(desk->spare, DESK_BATCH * PAGE_BYTES);
	if (desk->sums)
		driver.cuMemFreeHost(desk->sums);
	if (desk->module)
		driver.cuModuleUnload(desk->module);
	if (desk->stream)
		driver.cuStreamDestroy_v2(desk->stream);
	desk->spare = 0;
	desk->sums = nullptr;
	desk->module = nullptr;
	desk->stream = nullptr;
}

bool desk_equip(struct desk *desk)
{
	if (desk->is_equipped || desk->has_failed)
		return desk->is_equipped;

	struct driver_scope scope = driver_enter(desk->context);
	CUresult result = make_parts(desk);

	if (result) {
		drop_parts(desk);
		report_stopped("the GPU's memory cannot be put on pages",
		               driver_error_name(result));
	}
	driver_leave(scope);
	desk->has_failed = result;
	desk->is_equipped = !result;
	return !result;
}

void desk_close(struct desk *desk)
{
	struct driver_scope scope = driver_enter(desk->context);

	desk->is_equipped = false;
	drop_parts(desk);
	driver_leave(scope);
	desk->context = nullptr;
}

CUresult desk_sum(struct desk *desk, unsigned index, CUdeviceptr start, CUdeviceptr other,
                  size_t size, CUstream stream)
{
	uint64_t count = size / sizeof(uint32_t);
	struct sum *sum = &desk->sums[index];
	void *params[] = {&start, &other, &count, &sum};

	return driver_real.cuLaunchKernel(desk->kernel, SUM_PARTS, 1, 1, SUM_THREADS, 1, 1, 0,
	                                  stream, params, nullptr);
}

uint64_t desk_total(const struct desk *desk, unsigned index)
{
	uint64_t total = 0;

	for (unsigned i = 0; i < SUM_PARTS; i++)
		total += desk->sums[index].parts[i];
	return total;
}

/* The wait returns at once on a GPU. The simulated driver runs work only for a wait. */
CUresult desk_poll(CUevent event)
{
	return driver.cuEventQuery(event) ?: driver.cuEventSynchronize(event);
}
