#include "tests/bench/sweep/sweep.h"

#include <stdlib.h>

static CUfunction empty;
static CUstream stream, blocking;
static CUevent event;
static CUdeviceptr device, other;
static void *pinned, *pageable;
static CUgraph graphs[2];
static CUgraphExec executables[2];
static unsigned turn;

static void launch_on(CUstream where)
{
	CHECK(cuLaunchKernel(empty, 1, 1, 1, 1, 1, 1, 0, where, nullptr, nullptr));
}

static CUgraph capture(unsigned kernels)
{
	CUgraph graph;

	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	for (unsigned i = 0; i < kernels; i++)
		launch_on(stream);
	CHECK(cuStreamEndCapture(stream, &graph));
	return graph;
}

void operations_prepare(void)
{
	empty = (CUfunction)kernel_handle(KERNEL_EMPTY);
	stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	blocking = gpu_stream(CU_STREAM_DEFAULT);
	event = gpu_event();
	device = gpu_alloc(LARGE_BYTES);
	other = gpu_alloc(LARGE_BYTES);
	pinned = gpu_alloc_host(LARGE_BYTES);
	pageable = calloc(1, LARGE_BYTES);
	for (int large = 0; large < 2; large++) {
		graphs[large] = capture(large ? LARGE_GRAPH : 1);
		CHECK(cuGraphInstantiate(&executables[large], graphs[large], 0));
	}
}

static void launch_extended(void)
{
	CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};

	CHECK(cuLaunchKernelEx(&config, empty, nullptr, nullptr));
}

static void launch_cooperative(void)
{
	CHECK(cuLaunchCooperativeKernel(empty, 1, 1, 1, 1, 1, 1, 0, stream, nullptr));
}

static void launch_on_blocking_and_default(void)
{
	launch_on(blocking);
	launch_on(nullptr);
}

static CUstream next_stream(void)
{
	return crowd.streams[turn++ % crowd.stream_count];
}

static CUcontext next_context(void)
{
	return crowd.contexts[turn++ % crowd.context_count];
}

static void launch_in_next_context(void)
{
	CHECK(cuCtxPushCurrent(next_context()));
	launch_on(nullptr);
	CHECK(cuCtxPopCurrent(nullptr));
}

static void use_a_context(void)
{
	CUcontext context = gpu_context(0, 8);

	launch_on(nullptr);
	CHECK(cuCtxDestroy(context));
}

static void switch_context(void)
{
	CHECK(cuCtxPushCurrent(crowd.primary));
	CHECK(cuCtxPopCurrent(nullptr));
}

static void use_a_stream(void)
{
	CUstream fresh = gpu_stream(CU_STREAM_NON_BLOCKING);

	launch_on(fresh);
	CHECK(cuStreamDestroy(fresh));
}

static void use_a_module(void)
{
	CUmodule module = kernel_module(KERNEL_READ_GLOBAL);
	CUfunction function;

	CHECK(cuModuleGetFunction(&function, module, kernel_symbol(KERNEL_READ_GLOBAL)));
	CHECK(kernel_launch_function(function, call_read_global(device), stream));
	CHECK(cuModuleUnload(module));
}

static void allocate(size_t size)
{
	CUdeviceptr address;

	CHECK(cuMemAlloc(&address, size));
	CHECK(cuMemFree(address));
}

static void allocate_in_order(void)
{
	CUdeviceptr address;

	CHECK(cuMemAllocAsync(&address, SMALL_BYTES, stream));
	CHECK(cuMemFreeAsync(address, stream));
}

static void instantiate(CUgraph graph)
{
	CUgraphExec executable;

	CHECK(cuGraphInstantiate(&executable, graph, 0));
	CHECK(cuGraphExecDestroy(executable));
}

static void ask_about_a_pointer(void)
{
	CUcontext owner;

	CHECK(cuPointerGetAttribute(&owner, CU_POINTER_ATTRIBUTE_CONTEXT, device));
}

static void ask_about_capture(void)
{
	CUstreamCaptureStatus status;

	CHECK(cuStreamIsCapturing(stream, &status));
}

static void look_up(void)
{
	void *function;

	CHECK(cuGetProcAddress("cuStreamSynchronize", &function, 11030, 0, nullptr));
}

/* Each row gives a name, a batch size, whether it uses contexts, and what to do. */
#define OPERATIONS(X)                                                                              \
	X(launch_on_default_stream, 200, false, launch_on(nullptr))                                \
	X(launch_on_stream, 200, false, launch_on(stream))                                         \
	X(launch_on_per_thread_stream, 200, false, launch_on(CU_STREAM_PER_THREAD))                \
	X(launch_on_streams_in_turn, 320, false, launch_on(next_stream()))                         \
	X(launch_on_blocking_then_default, 100, false, launch_on_blocking_and_default())           \
	X(launch_extended, 200, false, launch_extended())                                          \
	X(launch_cooperative, 100, false, launch_cooperative())                                    \
	X(launch_small_graph, 100, false, CHECK(cuGraphLaunch(executables[0], stream)))            \
	X(launch_large_graph, 10, false, CHECK(cuGraphLaunch(executables[1], stream)))             \
	X(capture_large_graph, 2, false, CHECK(cuGraphDestroy(capture(LARGE_GRAPH))))              \
	X(instantiate_small_graph, 10, false, instantiate(graphs[0]))                              \
	X(instantiate_large_graph, 2, false, instantiate(graphs[1]))                               \
	X(queue_small_copy, 100, false, CHECK(cuMemcpyHtoDAsync(device, pinned, 4, stream)))       \
	X(queue_large_copy, 2, false, CHECK(cuMemcpyAsync(device, other, LARGE_BYTES, stream)))    \
	X(queue_set, 100, false, CHECK(cuMemsetD8Async(device, 0, 4, stream)))                     \
	X(copy_small_to_device, 50, false, CHECK(cuMemcpyHtoD(device, pageable, 4)))               \
	X(copy_small_to_host, 50, false, CHECK(cuMemcpyDtoH(pageable, device, 4)))                 \
	X(copy_small_on_device, 50, false, CHECK(cuMemcpyDtoD(device, other, 4)))                  \
	X(copy_large_to_device, 1, false, CHECK(cuMemcpyHtoD(device, pageable, LARGE_BYTES)))      \
	X(copy_large_to_host, 1, false, CHECK(cuMemcpyDtoH(pinned, device, LARGE_BYTES)))          \
	X(record_event, 200, false, CHECK(cuEventRecord(event, stream)))                           \
	X(wait_for_event, 200, false, CHECK(cuStreamWaitEvent(blocking, event, 0)))                \
	X(create_and_destroy_event, 200, false, CHECK(cuEventDestroy(gpu_event())))                \
	X(query_default_stream, 100, false, CHECK(cuStreamQuery(nullptr)))                         \
	X(query_capture, 200, false, ask_about_capture())                                          \
	X(query_pointer, 200, false, ask_about_a_pointer())                                        \
	X(synchronize_stream, 100, false, CHECK(cuStreamSynchronize(stream)))                      \
	X(synchronize_context, 20, false, CHECK(cuCtxSynchronize()))                               \
	X(allocate_and_free_small, 20, false, allocate(SMALL_BYTES))                               \
	X(allocate_and_free_large, 2, false, allocate(16 * LARGE_BYTES))                           \
	X(allocate_and_free_in_order, 100, false, allocate_in_order())                             \
	X(create_use_and_destroy_stream, 10, false, use_a_stream())                                \
	X(load_use_and_unload_module, 2, false, use_a_module())                                    \
	X(look_up_function, 100, false, look_up())                                                 \
	X(push_and_pop_context, 200, false, switch_context())                                      \
	X(launch_in_contexts_in_turn, 80, true, launch_in_next_context())                          \
	X(synchronize_merged_context, 20, true, CHECK(cuCtxSynchronize_v2(next_context())))        \
	X(create_use_and_destroy_context, 2, true, use_a_context())

#define DEFINE(name, batch, uses_contexts, statement)                                              \
	static void run_##name(void)                                                               \
	{                                                                                          \
		statement;                                                                         \
	}
#define ROW(name, batch, uses_contexts, statement) {#name, run_##name, batch, uses_contexts},

OPERATIONS(DEFINE)

const struct operation operations[] = {OPERATIONS(ROW){}};
