/*
 * A launch whose data is all on another GPU runs there, in order, unless that could change a
 * result.
 */
#include "tests/scenarios/common/two_gpus.h"

#include <string.h>

#define MORE_SHARED_MEMORY (64 * 1024)

static void expect_moved(const struct two_gpus *gpus, const struct operands *operands)
{
	expect_last_launch_on(gpus->data_gpu);
	EXPECT(gpu_current() == gpus->current);
	EXPECT(operands_added(operands));
}

static void run_extension(void)
{
	struct two_gpus gpus = two_gpus_open();

	for (int round = 0; round < 3; round++) {
		struct operands operands = operands_in(gpus.data);

		CHECK(kernel_launch(operands_call(&operands), nullptr));
		expect_moved(&gpus, &operands);
	}
	expect_finding("wrong_gpu", KERNEL_ADD);
	EXPECT(!strncmp(log_text("wrong_gpu", "kernel"), "add_kernel(", strlen("add_kernel(")));
	EXPECT_EQ(log_number("wrong_gpu", "data_gpu"), gpus.data_gpu);
	EXPECT_EQ(log_number("wrong_gpu", "pointers"), 3);
}

TEST_OF(launch_runs_where_its_data_is, run_extension, TWO_GPUS)
TEST_OF(launch_runs_there_when_the_gpus_are_no_peers, run_extension, TWO_GPUS, .env = "SIM_PEER=0")

TEST(without_the_shim_it_poisons_the_context, .without_shim = true,
     .needs = NEEDS_TWO_GPUS | NEEDS_SIMULATOR)
{
	struct operands operands = operands_in(two_gpus_open().data);

	CHECK(kernel_launch(operands_call(&operands), nullptr));
	EXPECT_RESULT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

TEST(pointers_are_found_inside_structs, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_in(gpus.data);

	CHECK(kernel_launch(operands_accessor_call(&operands), nullptr));
	expect_moved(&gpus, &operands);
	expect_finding("wrong_gpu", KERNEL_ADD_ACCESSORS);
}

TEST(every_launch_call_is_guarded, TWO_GPUS)
{
	launcher *launchers[] = {launch_from_module, launch_with_extra, launch_with_config,
	                         launch_cooperatively};
	struct two_gpus gpus = two_gpus_open();

	for (size_t i = 0; i < sizeof(launchers) / sizeof(*launchers); i++) {
		struct operands plain = operands_in(gpus.data);
		struct operands in_structs = operands_in(gpus.data);

		CHECK(launchers[i](operands_call(&plain), nullptr));
		expect_moved(&gpus, &plain);
		CHECK(launchers[i](operands_accessor_call(&in_structs), CU_STREAM_PER_THREAD));
		expect_moved(&gpus, &in_structs);
	}
}

static void expect_order_with_both_gpus(void)
{
	struct two_gpus gpus = two_gpus_open();
	CUstream here = gpu_stream(CU_STREAM_NON_BLOCKING);
	trail_t *trail = trail_new();

	CHECK(cuCtxSetCurrent(gpus.data));
	CUstream producer = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream consumer = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));

	CHECK(kernel_launch(call_update(word, 10, 1, SLOW), producer));
	CHECK(cuCtxSetCurrent(gpus.current));
	CHECK(kernel_launch(call_update(word, 10, 2, SLOW), here));
	const struct sim_launch *moved = test_on_simulator() ? sim_last_launch() : nullptr;

	trail_append(trail, 2, here);
	EXPECT(!moved || sim_happens_before(moved, sim_last_launch()));
	CHECK(cuCtxSetCurrent(gpus.data));
	CHECK(kernel_launch(call_update(word, 10, 3, 0), consumer));
	CHECK(cuStreamSynchronize(consumer));
	EXPECT_EQ(gpu_read(word), 123);
}

TEST_OF(moved_launch_is_ordered_with_both_gpus, expect_order_with_both_gpus, TWO_GPUS)
TEST_OF(moved_launch_is_ordered_with_both_gpus_in_a_cap, expect_order_with_both_gpus, TWO_GPUS,
        IN_A_CAP)

TEST(moved_launch_stays_in_the_cap, TWO_GPUS, IN_A_CAP)
{
	struct two_gpus gpus = two_gpus_open();
	struct sm_record record;

	CHECK(cuCtxSetCurrent(gpus.data));
	CUdeviceptr address = gpu_alloc(sizeof(record));

	CHECK(cuCtxSetCurrent(gpus.current));
	CHECK(kernel_launch(call_record_sms(address), nullptr));
	CHECK(cuMemcpyDtoH(&record, address, sizeof(record)));
	EXPECT_EQ(sm_record_count(&record), CAP);
}

TEST(moved_kernel_keeps_its_attributes, TWO_GPUS)
{
	CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
	struct two_gpus gpus = two_gpus_open();
	CUfunction functions[] = {kernel_function(KERNEL_ADD),
	                          (CUfunction)kernel_handle(KERNEL_ADD)};

	CHECK(cuFuncSetAttribute(functions[0], limit, MORE_SHARED_MEMORY));
	CHECK(cuKernelSetAttribute(limit, MORE_SHARED_MEMORY, kernel_handle(KERNEL_ADD), 0));
	for (int i = 0; i < 2; i++) {
		struct operands operands = operands_in(gpus.data);
		struct kernel_call call = operands_call(&operands);
		CUlaunchConfig config = launch_config(&call, nullptr);

		config.sharedMemBytes = MORE_SHARED_MEMORY;
		CHECK(cuLaunchKernelEx(&config, functions[i], kernel_params(&call), nullptr));
		expect_moved(&gpus, &operands);
	}
}

TEST(kernel_whose_variables_were_set_is_refused, TWO_GPUS)
{
	struct operands operands = operands_in(two_gpus_open().data);
	CUmodule module = kernel_module(KERNEL_READ_GLOBAL);
	CUfunction function;
	CUdeviceptr variable;

	CHECK(cuModuleGetFunction(&function, module, kernel_symbol(KERNEL_READ_GLOBAL)));
	CHECK(cuModuleGetGlobal(&variable, nullptr, module, KERNEL_GLOBAL_NAME));
	gpu_write(variable, 9);
	EXPECT(kernel_launch_function(function, call_read_global(operands.sum), nullptr));
	expect_finding("refused_launch", KERNEL_READ_GLOBAL);
	EXPECT_EQ(stderr_count("variables"), 1);
}

TEST(library_kernel_moves_only_until_its_variables_are_used, TWO_GPUS)
{
	struct operands operands = operands_in(two_gpus_open().data);
	CUdeviceptr variable;

	CHECK(kernel_launch(call_read_global(operands.sum), nullptr));
	EXPECT_EQ(gpu_read(operands.sum), 7);
	CHECK(cuLibraryGetGlobal(&variable, nullptr, kernel_library(KERNEL_READ_GLOBAL),
	                         KERNEL_GLOBAL_NAME));
	gpu_write(variable, 9);
	EXPECT(kernel_launch(call_read_global(operands.sum), nullptr));
}

TEST(captured_launch_is_refused_and_the_capture_goes_on, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands far = operands_in(gpus.data);
	struct operands near = operands_in(gpus.current);
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);

	capture_begin(stream);
	EXPECT(kernel_launch(operands_call(&far), stream));
	CHECK(kernel_launch(operands_call(&near), stream));
	CHECK(cuGraphLaunch(instantiate(capture_end(stream)), stream));
	EXPECT(operands_added(&near));
	expect_finding("refused_launch", KERNEL_ADD);
}

TEST(launch_is_refused_while_it_cannot_be_ordered_with_a_capturing_gpu, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands far = operands_in(gpus.data);

	CHECK(cuCtxSetCurrent(gpus.data));
	CUstream capturing = gpu_stream(CU_STREAM_NON_BLOCKING);

	capture_begin(capturing);
	CHECK(cuCtxSetCurrent(gpus.current));
	EXPECT(kernel_launch(operands_call(&far), nullptr));
	capture_end(capturing);
	CHECK(kernel_launch(operands_call(&far), nullptr));
	expect_moved(&gpus, &far);
}

TEST(scratch_on_the_wrong_gpu_is_refused_and_the_context_survives, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands near = operands_in(gpus.current);
	struct operands mixed = operands_in(gpus.data);

	mixed.sum = near.sum;
	EXPECT(kernel_launch(operands_call(&mixed), nullptr));
	expect_finding("refused_launch", KERNEL_ADD);
	EXPECT_EQ(log_number("refused_launch", "gpu"), 0);
	EXPECT_EQ(log_number("refused_launch", "data_gpu"), gpus.data_gpu);
	CHECK(kernel_launch(operands_call(&near), nullptr));
	EXPECT(operands_added(&near));
}

TEST(module_loaded_on_one_gpu_runs_on_another, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	struct operands operands = operands_in(gpus.data);
	CUfunction function = kernel_function(KERNEL_ADD);

	CHECK(cuCtxSetCurrent(gpus.data));
	CHECK(kernel_launch_function(function, operands_call(&operands), nullptr));
	EXPECT(operands_added(&operands));
	expect_finding("wrong_gpu", KERNEL_ADD);
}

TEST(failed_pointer_query_gets_its_real_cause_logged, TWO_GPUS)
{
	struct two_gpus gpus = two_gpus_open();
	CUdeviceptr far = operands_in(gpus.data).sum;
	CUdeviceptr seen;

	EXPECT(cuPointerGetAttribute(&seen, CU_POINTER_ATTRIBUTE_DEVICE_POINTER, far));
	EXPECT_EQ(log_number("unreachable_pointer", "data_gpu"), gpus.data_gpu);
}

static void launch_without_a_context(void *operands)
{
	CHECK(kernel_launch(operands_call(operands), nullptr));
}

TEST(first_call_of_a_thread_runs_where_its_data_is, TWO_GPUS)
{
	struct operands operands = operands_in(two_gpus_open().data);

	run_on_thread(launch_without_a_context, &operands);
	EXPECT(operands_added(&operands));
	expect_finding("no_context", KERNEL_ADD);
}
