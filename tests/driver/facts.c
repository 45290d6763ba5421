/*
 * What the simulator claims about the driver, checked with no shim. Running these on a GPU keeps
 * the simulation honest. The numbers of SMs are an H100's.
 */
#include "tests/support/gpu.h"

#define H100_SMS 132
#define LONG_ENOUGH MILLISECONDS(100)

#define FACT(name, ...) TEST(name, .without_shim = true, __VA_ARGS__)

static void open_h100(void)
{
	gpu_open(0);
	if (gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) != H100_SMS)
		test_skip("needs a GPU with %d SMs", H100_SMS);
}

static CUcontext context_of(CUgreenCtx green)
{
	CUcontext context;

	CHECK(cuCtxFromGreenCtx(&context, green));
	return context;
}

static struct kernel_call slow_write(volatile uint32_t *word)
{
	return call_spin_write(gpu_address(word), 1, LONG_ENOUGH);
}

FACT(green_stream_confines_kernels_but_the_device_reports_every_sm, SHARES)
{
	open_h100();
	CUstream green = gpu_green_stream(gpu_green_context(0, 32));

	EXPECT_EQ(sms_seen(green), 32);
	EXPECT_EQ(sms_seen(nullptr), H100_SMS);
	EXPECT_EQ(gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT), H100_SMS);
}

FACT(splits_leave_spare_sms, SHARES)
{
	static const struct {
		unsigned flags, size, groups, spare;
	} splits[] = {
		{0, 8, 15, 12},
		{0, 16, 8, 4},
		{0, 24, 5, 12},
		{0, 48, 2, 36},
		{CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, 2, 66, 0},
	};
	CUdevResource whole, groups[H100_SMS], rest;

	open_h100();
	CHECK(cuDeviceGetDevResource(0, &whole, CU_DEV_RESOURCE_TYPE_SM));
	for (size_t i = 0; i < sizeof(splits) / sizeof(*splits); i++) {
		unsigned count = H100_SMS;

		CHECK(cuDevSmResourceSplitByCount(groups, &count, &whole, &rest, splits[i].flags,
		                                  splits[i].size));
		EXPECT_EQ(count, splits[i].groups);
		EXPECT_EQ(groups[0].sm.smCount, splits[i].size);
		EXPECT_EQ(rest.type == CU_DEV_RESOURCE_TYPE_SM ? rest.sm.smCount : 0,
		          splits[i].spare);
	}
}

FACT(primary_wait_covers_a_green_kernel_but_misses_a_green_graph, SHARES)
{
	gpu_open(0);
	CUstream green = gpu_green_stream(gpu_green_context(0, 16));
	volatile uint32_t *words = gpu_alloc_host(2 * sizeof(*words));
	CUgraphExec graph = gpu_capture(slow_write(&words[1]), green);

	CHECK(kernel_launch(slow_write(&words[0]), green));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(words[0], 1);
	CHECK(cuGraphLaunch(graph, green));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(words[1], 0);
	CHECK(cuStreamSynchronize(green));
	EXPECT_EQ(words[1], 1);
}

FACT(green_contexts_have_no_blocking_or_per_thread_streams, SHARES)
{
	CUstream stream;

	gpu_open(0);
	CUgreenCtx green = gpu_green_context(0, 16);
	EXPECT_RESULT(cuGreenCtxStreamCreate(&stream, green, CU_STREAM_DEFAULT, 0),
	              CUDA_ERROR_INVALID_VALUE);
	CHECK(cuCtxSetCurrent(context_of(green)));
	EXPECT_RESULT(kernel_launch(call_empty(), CU_STREAM_PER_THREAD), CUDA_ERROR_INVALID_HANDLE);
}

static CUgraph capture_record(struct sm_record *record, CUstream stream)
{
	CUgraph graph;

	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	CHECK(kernel_launch(call_record_sms(gpu_address(record)), stream));
	CHECK(cuStreamEndCapture(stream, &graph));
	return graph;
}

FACT(graph_keeps_its_sms_and_cannot_be_updated_to_others, SHARES)
{
	CUgraphExecUpdateResultInfo info;
	CUgraphExec exec;

	open_h100();
	CUstream narrow = gpu_green_stream(gpu_green_context(0, 16));
	CUstream wide = gpu_green_stream(gpu_green_context(0, 32));
	struct sm_record *record = gpu_alloc_host(sizeof(*record));
	CHECK(cuGraphInstantiate(&exec, capture_record(record, narrow), 0));
	CHECK(cuGraphLaunch(exec, wide));
	CHECK(cuStreamSynchronize(wide));
	EXPECT_EQ(sm_record_count(record), 16);
	EXPECT_RESULT(cuGraphExecUpdate(exec, capture_record(record, wide), &info),
	              CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
}

FACT(launches_sized_for_the_device_do_not_fit_a_green_stream, SHARES)
{
	open_h100();
	CUstream green = gpu_green_stream(gpu_green_context(0, 16));
	CUfunction barrier = kernel_function(KERNEL_GRID_BARRIER);
	struct barrier_state *state = gpu_alloc_host(sizeof(*state));
	struct kernel_call call = call_grid_barrier(gpu_address(state), H100_SMS, MILLISECONDS(5));
	CUlaunchAttribute shape = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
	CUlaunchConfig config = {call.blocks, 1, 1, call.threads, 1, 1, 0, green, &shape, 1};

	EXPECT_RESULT(cuLaunchKernelEx(&config, barrier, kernel_params(&call), nullptr),
	              CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
	shape = (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
	                            .value.clusterDim = {16, 1, 1}};
	config.gridDimX = 16;
	CHECK(cuFuncSetAttribute(barrier, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1));
	EXPECT_RESULT(cuLaunchKernelEx(&config, barrier, kernel_params(&call), nullptr),
	              CUDA_ERROR_INVALID_CLUSTER_SIZE);
	CHECK(kernel_launch(call, green));
	CHECK(cuStreamSynchronize(green));
	EXPECT_EQ(state->timed_out, 1);
	EXPECT_EQ(state->arrived, H100_SMS);
}

FACT(sm_count_needs_mps, SHARES)
{
	CUcontext context;

	EXPECT_RESULT(gpu_try_context(&context, 0, 10), CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY);
}

FACT(sm_count_confines_under_mps, .needs = NEEDS_MPS)
{
	gpu_context(0, 10);
	EXPECT_EQ(gpu_attribute(0, CU_DEVICE_ATTRIBUTE_MPS_ENABLED), 1);
	EXPECT_EQ(sms_seen(nullptr), 10);
}

FACT(events_and_functions_fail_in_another_context, SHARES)
{
	gpu_open(0);
	CUfunction function = kernel_function(KERNEL_EMPTY);
	CUstream first = gpu_stream(0);
	CUevent event = gpu_event();

	gpu_context(0, 0);
	EXPECT_RESULT(cuEventRecord(event, nullptr), CUDA_ERROR_INVALID_HANDLE);
	EXPECT_RESULT(kernel_launch_function(function, call_empty(), nullptr),
	              CUDA_ERROR_INVALID_HANDLE);
	CHECK(kernel_launch_function(function, call_empty(), first));
	CHECK(kernel_launch(call_empty(), nullptr));
}

FACT(legacy_waits_cover_blocking_streams_but_not_the_reverse, SHARES)
{
	gpu_open(0);
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	volatile uint32_t *words = gpu_alloc_host(2 * sizeof(*words));

	CHECK(kernel_launch(slow_write(&words[0]), blocking));
	EXPECT_RESULT(cuStreamQuery(nullptr), CUDA_ERROR_NOT_READY);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(words[0], 1);
	CHECK(kernel_launch(slow_write(&words[1]), nullptr));
	CHECK(cuStreamSynchronize(blocking));
	EXPECT_EQ(words[1], 0);
	CHECK(cuCtxSynchronize());
}

FACT(legacy_stream_invalidates_a_blocking_capture, SHARES)
{
	CUgraph graph;

	gpu_open(0);
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	EXPECT_RESULT(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL),
	              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	CHECK(cuStreamBeginCapture(blocking, CU_STREAM_CAPTURE_MODE_GLOBAL));
	EXPECT_RESULT(kernel_launch(call_empty(), nullptr), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	EXPECT_RESULT(cuStreamEndCapture(blocking, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

FACT(arithmetic_kernels_agree_with_their_twins, SHARES)
{
	CUdeviceptr words[8];

	gpu_open(0);
	float *floats = gpu_alloc_host(8 * sizeof(*floats));
	for (unsigned i = 0; i < 8; i++) {
		floats[i] = (float)i;
		gpu_write(words[i] = gpu_alloc(sizeof(uint32_t)), i);
	}
	CHECK(kernel_launch(call_read_global(words[0]), nullptr));
	CHECK(kernel_launch(call_update(words[0], 3, 4, 0), nullptr));
	CHECK(kernel_launch(call_eight_pointers(words), nullptr));
	EXPECT_EQ(gpu_read(words[7]), 7 * 3 + 4 + 1 + 2 + 3 + 4 + 5 + 6);
	CHECK(kernel_launch(call_wait_flag(words[5], words[6], LONG_ENOUGH), nullptr));
	EXPECT_EQ(gpu_read(words[6]), 5);

	CHECK(kernel_launch(
		call_add(gpu_address(floats), gpu_address(floats + 2), gpu_address(floats + 4), 2),
		nullptr));
	CHECK(kernel_launch(call_add_accessors((struct accessor){2, gpu_address(floats + 1), 2},
	                                       (struct accessor){2, gpu_address(floats + 4), 1},
	                                       (struct accessor){2, gpu_address(floats + 6), 1}),
	                    nullptr));
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(floats[6], 1 + (0 + 2));
	EXPECT_EQ(floats[7], 3 + (1 + 3));
}

FACT(unreachable_memory_poisons_the_context, .needs = NEEDS_TWO_GPUS)
{
	gpu_open(1);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	gpu_open(0);
	CHECK(kernel_launch(call_update(word, 1, 1, 0), nullptr));
	EXPECT_RESULT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
	EXPECT_RESULT(kernel_launch(call_empty(), nullptr), CUDA_ERROR_ILLEGAL_ADDRESS);
}

FACT(event_calls_follow_the_legacy_rule, SHARES)
{
	gpu_open(0);
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT), other = gpu_stream(CU_STREAM_DEFAULT);
	CUstream apart = gpu_stream(CU_STREAM_NON_BLOCKING);
	volatile uint32_t *words = gpu_alloc_host(3 * sizeof(*words));
	CUevent event = gpu_event();

	CHECK(kernel_launch(slow_write(&words[0]), nullptr));
	CHECK(cuEventRecord(event, blocking));
	CHECK(cuEventSynchronize(event));
	unsigned record_follows_legacy = words[0];

	CHECK(kernel_launch(slow_write(&words[1]), apart));
	CHECK(cuEventRecord(event, apart));
	CHECK(cuStreamWaitEvent(blocking, event, 0));
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuStreamSynchronize(nullptr));
	unsigned legacy_follows_wait = words[1];

	CHECK(kernel_launch(slow_write(&words[2]), blocking));
	CHECK(cuEventRecord(event, nullptr));
	CHECK(kernel_launch(call_empty(), other));
	CHECK(cuStreamSynchronize(other));
	unsigned legacy_record_joins_streams = words[2];

	if (!record_follows_legacy || !legacy_follows_wait || !legacy_record_joins_streams)
		FAIL("ordered: %u %u %u", record_follows_legacy, legacy_follows_wait,
		     legacy_record_joins_streams);
}

FACT(arrays_and_batches_carry_words, SHARES)
{
	CUmemcpyAttributes in_order = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
	const uint32_t sent = 41;
	size_t size = sizeof(sent), start = 0;
	CUarray array;

	gpu_open(0);
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);
	CUdeviceptr first = gpu_alloc(size), second = gpu_alloc(size);
	CUstreamBatchMemOpParams write = {
		.writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, first, {sent + 1}}};

	CHECK(cuArrayCreate(&array,
	                    &(CUDA_ARRAY_DESCRIPTOR){4, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1}));
	CHECK(cuMemcpyHtoA(array, size, &sent, size));
	CHECK(cuMemcpyAtoD(first, array, size, size));
	CHECK(cuMemcpyBatchAsync(&second, &first, &size, 1, &in_order, &start, 1, stream));
	CHECK(cuStreamBatchMemOp(stream, 1, &write, 0));
	EXPECT_EQ(gpu_read(second), sent);
	EXPECT_EQ(gpu_read(first), sent + 1);
}

FACT(context_events_order_all_streams_of_two_contexts, SHARES)
{
	CUcontext first = gpu_open(0);
	volatile uint32_t *word = gpu_alloc_host(sizeof(*word));
	CUstream producer = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUevent event = gpu_event();
	CUcontext second = gpu_context(0, 0);
	CUstream consumer = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(kernel_launch(slow_write(word), producer));
	CHECK(cuCtxRecordEvent(first, event));
	CHECK(cuCtxWaitEvent(second, event));
	CHECK(kernel_launch(call_update(gpu_address(word), 10, 2, 0), consumer));
	CHECK(cuStreamSynchronize(consumer));
	EXPECT_EQ(*word, 12);
	CHECK(cuCtxDestroy(second));
}
