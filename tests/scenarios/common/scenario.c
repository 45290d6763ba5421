#include "tests/scenarios/common/scenario.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

CUcontext scenario_open(void)
{
	static CUcontext merged;
	CUcontext primary = gpu_open(0);

	if (test_current()->argument != SETTING_MERGED)
		return primary;
	/* In a shared process, the last case's context would still hold its SMs. */
	if (merged)
		CHECK(cuCtxDestroy(merged));
	return merged = gpu_context(0, CAP);
}

int shown_sms(void)
{
	return gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

bool primary_is_active(int gpu)
{
	unsigned flags;
	int active;

	CHECK(cuDevicePrimaryCtxGetState(gpu, &flags, &active));
	return active;
}

bool is_allocated(CUdeviceptr address)
{
	CUmemorytype type;

	return cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ==
	       CUDA_SUCCESS;
}

/* Loading a kernel waits for the whole context, which would order what a case leaves unordered. */
static void load_before_use(struct kernel_call call)
{
	CHECK(kernel_launch(call, nullptr));
	CHECK(cuStreamSynchronize(nullptr));
}

trail_t *trail_new(void)
{
	trail_t *trail = gpu_alloc_host(sizeof(*trail));

	load_before_use(trail_call(trail, 0));
	return trail;
}

struct kernel_call trail_call(trail_t *trail, uint32_t digit)
{
	return call_update(gpu_address(trail), 10, digit, digit == 1 ? SLOW : 0);
}

void trail_append(trail_t *trail, uint32_t digit, CUstream stream)
{
	CHECK(kernel_launch(trail_call(trail, digit), stream));
}

struct rendezvous rendezvous_new(void)
{
	volatile uint32_t *words = gpu_alloc_host(2 * sizeof(*words));

	load_before_use(call_spin_write(gpu_address(words), 0, 0));
	load_before_use(call_wait_flag(gpu_address(words), gpu_address(words + 1), 0));
	return (struct rendezvous){.words = words};
}

static const struct sim_launch *launch_and_remember(struct kernel_call call, CUstream stream)
{
	CHECK(kernel_launch(call, stream));
	return test_on_simulator() ? sim_last_launch() : nullptr;
}

void rendezvous_wait(struct rendezvous *rendezvous, CUstream stream)
{
	CUdeviceptr flag = gpu_address(rendezvous->words);
	CUdeviceptr seen = gpu_address(rendezvous->words + 1);

	rendezvous->waiter =
		launch_and_remember(call_wait_flag(flag, seen, MILLISECONDS(2000)), stream);
}

void rendezvous_signal(struct rendezvous *rendezvous, CUstream stream)
{
	rendezvous->signal =
		launch_and_remember(call_spin_write(gpu_address(rendezvous->words), 1, 0), stream);
}

bool rendezvous_met(const struct rendezvous *rendezvous)
{
	if (test_on_simulator())
		return !sim_happens_before(rendezvous->waiter, rendezvous->signal);
	return rendezvous->words[1] == 1;
}

bool run_side_by_side(CUstream first, CUstream second)
{
	struct rendezvous rendezvous = rendezvous_new();

	rendezvous_wait(&rendezvous, first);
	rendezvous_signal(&rendezvous, second);
	CHECK(cuStreamSynchronize(second));
	CHECK(cuStreamSynchronize(first));
	return rendezvous_met(&rendezvous);
}

struct sm_record *record_new(void)
{
	return gpu_alloc_host(sizeof(struct sm_record));
}

struct kernel_call record_call(struct sm_record *record)
{
	return call_record_sms(gpu_address(record));
}

unsigned record_take(struct sm_record *record, CUstream stream)
{
	CHECK(cuStreamSynchronize(stream));
	unsigned count = sm_record_count(record);

	memset(record, 0, sizeof(*record));
	return count;
}

CUlaunchConfig launch_config(const struct kernel_call *call, CUstream stream)
{
	return (CUlaunchConfig){SHAPE(*call), stream, nullptr, 0};
}

CUfunction launchable(const struct kernel_call *call)
{
	return (CUfunction)kernel_handle(call->kernel);
}

CUresult launch_from_module(struct kernel_call call, CUstream stream)
{
	return kernel_launch_function(kernel_function(call.kernel), call, stream);
}

CUresult launch_with_extra(struct kernel_call call, CUstream stream)
{
	void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, call.buffer, CU_LAUNCH_PARAM_BUFFER_SIZE,
	                 &call.size, CU_LAUNCH_PARAM_END};

	return cuLaunchKernel(launchable(&call), SHAPE(call), stream, nullptr, extra);
}

CUresult launch_with_config(struct kernel_call call, CUstream stream)
{
	CUlaunchConfig config = launch_config(&call, stream);
	CUresult result =
		cuLaunchKernelEx(&config, launchable(&call), kernel_params(&call), nullptr);

	EXPECT(config.hStream == stream);
	return result;
}

CUresult launch_cooperatively(struct kernel_call call, CUstream stream)
{
	return cuLaunchCooperativeKernel(launchable(&call), SHAPE(call), stream,
	                                 kernel_params(&call));
}

void capture_begin(CUstream stream)
{
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

CUgraph capture_end(CUstream stream)
{
	CUgraph graph;

	CHECK(cuStreamEndCapture(stream, &graph));
	return graph;
}

CUgraphExec instantiate(CUgraph graph)
{
	CUgraphExec exec;

	CHECK(cuGraphInstantiate(&exec, graph, 0));
	return exec;
}

const char *output_of(const char *format, ...)
{
	static char output[1 << 16];
	char command[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(command, sizeof(command), format, arguments);
	va_end(arguments);

	FILE *pipe = popen(command, "r");

	EXPECT(pipe);
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	int status = pclose(pipe);

	if (status)
		FAIL("%s ended with wait status %#x after printing: %s", command, status, output);
	return output;
}
