#include "tests/support/gpu.h"

#include <pthread.h>
#include <string.h>

#define FIRST_VERSION_WITH_CREATE_PARAMS 12050

/* Drivers before 12.5 have only this form, which cuda.h no longer declares. */
CUresult cuCtxCreate_v3(CUcontext *context, CUexecAffinityParam *affinity, int count,
                        unsigned flags, CUdevice gpu);

int gpu_driver_version(void)
{
	int version;

	CHECK(cuDriverGetVersion(&version));
	return version;
}

CUcontext gpu_open(int ordinal)
{
	CUcontext primary;

	CHECK(cuInit(0));
	CHECK(cuDevicePrimaryCtxRetain(&primary, ordinal));
	CHECK(cuCtxSetCurrent(primary));
	/* Loading code can wait for running kernels, which would hide a missing wait later on. */
	if (kernel_libraries_exist())
		kernel_library(KERNEL_EMPTY);
	return primary;
}

int gpu_attribute(int ordinal, CUdevice_attribute attribute)
{
	int value;

	CHECK(cuDeviceGetAttribute(&value, attribute, ordinal));
	return value;
}

CUresult gpu_try_context(CUcontext *context, int ordinal, unsigned sms)
{
	CUexecAffinityParam affinity = {CU_EXEC_AFFINITY_TYPE_SM_COUNT, {{sms}}};
	CUctxCreateParams params = {.execAffinityParams = &affinity, .numExecAffinityParams = 1};

	CHECK(cuInit(0));
	if (gpu_driver_version() < FIRST_VERSION_WITH_CREATE_PARAMS)
		return cuCtxCreate_v3(context, sms ? &affinity : nullptr, sms != 0, 0, ordinal);
	return cuCtxCreate(context, sms ? &params : nullptr, 0, ordinal);
}

CUcontext gpu_context(int ordinal, unsigned sms)
{
	CUcontext context;

	CHECK(gpu_try_context(&context, ordinal, sms));
	return context;
}

CUcontext gpu_current(void)
{
	CUcontext context;

	CHECK(cuCtxGetCurrent(&context));
	return context;
}

CUgreenCtx gpu_green_context(int ordinal, unsigned sms)
{
	CUdevResource whole, group;
	CUdevResourceDesc description;
	CUgreenCtx green;
	unsigned count = 1;

	CHECK(cuDeviceGetDevResource(ordinal, &whole, CU_DEV_RESOURCE_TYPE_SM));
	CHECK(cuDevSmResourceSplitByCount(&group, &count, &whole, nullptr, 0, sms));
	EXPECT_EQ(count, 1);
	CHECK(cuDevResourceGenerateDesc(&description, &group, 1));
	CHECK(cuGreenCtxCreate(&green, description, ordinal, CU_GREEN_CTX_DEFAULT_STREAM));
	return green;
}

CUstream gpu_green_stream(CUgreenCtx green)
{
	CUstream stream;

	CHECK(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_NON_BLOCKING, 0));
	return stream;
}

CUstream gpu_stream(unsigned flags)
{
	CUstream stream;

	CHECK(cuStreamCreate(&stream, flags));
	return stream;
}

CUevent gpu_event(void)
{
	CUevent event;

	CHECK(cuEventCreate(&event, CU_EVENT_DEFAULT));
	return event;
}

CUdeviceptr gpu_alloc(size_t size)
{
	CUdeviceptr address;

	CHECK(cuMemAlloc(&address, size));
	CHECK(cuMemsetD8(address, 0, size));
	CHECK(cuStreamSynchronize(nullptr));
	return address;
}

void *gpu_alloc_host(size_t size)
{
	void *address = nullptr;

	CHECK(cuMemHostAlloc(&address, size, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
	EXPECT(address);
	memset(address, 0, size);
	return address;
}

uint32_t gpu_read(CUdeviceptr word)
{
	uint32_t value;

	CHECK(cuMemcpyDtoH(&value, word, sizeof(value)));
	return value;
}

void gpu_write(CUdeviceptr word, uint32_t value)
{
	CHECK(cuMemcpyHtoD(word, &value, sizeof(value)));
	CHECK(cuStreamSynchronize(nullptr));
}

CUgraphExec gpu_capture(struct kernel_call call, CUstream stream)
{
	CUgraphExec exec;
	CUgraph graph;

	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK(kernel_launch(call, stream));
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiate(&exec, graph, 0));
	CHECK(cuGraphDestroy(graph));
	return exec;
}

unsigned sm_record_overlap(const struct sm_record *first, const struct sm_record *second)
{
	unsigned count = 0;

	for (unsigned id = 0; id < SM_IDS; id++)
		count += first->seen[id] && second->seen[id];
	return count;
}

unsigned sm_record_count(const struct sm_record *record)
{
	return sm_record_overlap(record, record);
}

struct sm_record sms_record(CUstream stream)
{
	struct sm_record *pinned = gpu_alloc_host(sizeof(*pinned));

	CHECK(kernel_launch(call_record_sms(gpu_address(pinned)), stream));
	CHECK(cuStreamSynchronize(stream));
	struct sm_record record = *pinned;
	CHECK(cuMemFreeHost(pinned));
	return record;
}

unsigned sms_seen(CUstream stream)
{
	struct sm_record record = sms_record(stream);

	return sm_record_count(&record);
}

struct errand {
	void (*function)(void *);
	void *argument;
};

static void *run_errand(void *data)
{
	const struct errand *errand = data;

	errand->function(errand->argument);
	return nullptr;
}

void run_on_thread(void (*function)(void *), void *argument)
{
	struct errand errand = {function, argument};
	pthread_t thread;

	EXPECT_EQ(pthread_create(&thread, nullptr, run_errand, &errand), 0);
	EXPECT_EQ(pthread_join(thread, nullptr), 0);
}
