/*
 * Kernels, events and order survive a second real context on the same GPU, on old drivers too.
 */
#include "tests/scenarios/common/two_gpus.h"

#include <errno.h>
#include <string.h>

#define TEST_REPAIRED(name)                                                                        \
	static void name(void);                                                                    \
	TEST_OF(name##_on_an_old_driver, name, .env = "SIM_DRIVER_VERSION=11040",                  \
	        .needs = NEEDS_SIMULATOR)                                                          \
	TEST(name)

static void expect_switcher_named(void)
{
	EXPECT_EQ(log_count("foreign_context", nullptr), 1);
	EXPECT(strstr(log_text("foreign_context", "switched_by"), program_invocation_short_name));
}

TEST(without_the_shim_kernels_and_events_fail, .without_shim = true)
{
	gpu_open(0);
	CUfunction function = kernel_function(KERNEL_EMPTY);
	CUevent event = gpu_event();

	gpu_context(0, 0);
	EXPECT_RESULT(kernel_launch_function(function, call_empty(), nullptr),
	              CUDA_ERROR_INVALID_HANDLE);
	EXPECT_RESULT(cuEventRecord(event, nullptr), CUDA_ERROR_INVALID_HANDLE);
}

/* Digits 1 and 3 come from a kernel of the first context, and the others from the current one's. */
static void expect_order_with_foreign_kernel(CUfunction foreign, CUstream stream)
{
	CUfunction own = kernel_function(KERNEL_UPDATE);
	trail_t *trail = trail_new();

	CHECK(kernel_launch_function(foreign, trail_call(trail, 1), stream));
	CHECK(kernel_launch_function(own, trail_call(trail, 2), stream));
	CHECK(kernel_launch_function(own, call_update(gpu_address(trail), 10, 4, SLOW), stream));
	CHECK(kernel_launch_function(foreign, trail_call(trail, 3), stream));
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*trail, 1243);
}

TEST_REPAIRED(kernel_of_the_first_context_runs_in_order)
{
	gpu_open(0);
	CUfunction foreign = kernel_function(KERNEL_UPDATE);
	CUcontext second = gpu_context(0, 0);

	expect_order_with_foreign_kernel(foreign, nullptr);
	expect_order_with_foreign_kernel(foreign, gpu_stream(CU_STREAM_NON_BLOCKING));
	EXPECT(gpu_current() == second);
	expect_finding("foreign_context", KERNEL_UPDATE);
	expect_switcher_named();
}

TEST(kernel_of_the_first_context_can_be_captured)
{
	gpu_open(0);
	CUfunction foreign = kernel_function(KERNEL_UPDATE);

	gpu_context(0, 0);
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	capture_begin(stream);
	CHECK(kernel_launch_function(foreign, trail_call(trail, 1), stream));
	trail_append(trail, 2, stream);
	CUgraphExec exec = instantiate(capture_end(stream));

	CHECK(cuGraphLaunch(exec, stream));
	CHECK(cuGraphLaunch(exec, stream));
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*trail, 1212);
}

TEST_REPAIRED(event_of_the_first_context_marks_the_seconds_work)
{
	gpu_open(0);
	CUevent event = gpu_event();

	CHECK(cuEventRecord(event, nullptr));
	gpu_context(0, 0);
	CUstream streams[] = {nullptr, gpu_stream(CU_STREAM_NON_BLOCKING)};

	for (int i = 0; i < 2; i++) {
		trail_t *trail = trail_new();

		trail_append(trail, 1, streams[i]);
		CHECK(cuEventRecord(event, streams[i]));
		CHECK(cuEventSynchronize(event));
		EXPECT_EQ(*trail, 1);
	}
	expect_switcher_named();
}

TEST_REPAIRED(work_is_ordered_across_a_switch)
{
	CUcontext first = gpu_open(0);
	trail_t *trail = trail_new();

	trail_append(trail, 1, nullptr);
	CUcontext second = gpu_context(0, 0);

	trail_append(trail, 2, nullptr);
	trail_append(trail, 1, nullptr);
	CHECK(cuCtxPopCurrent(nullptr));
	trail_append(trail, 3, nullptr);
	trail_append(trail, 1, nullptr);
	CHECK(cuCtxSetCurrent(second));
	trail_append(trail, 4, nullptr);
	trail_append(trail, 1, nullptr);
	CHECK(cuCtxSetCurrent(first));
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1213141);
	expect_no_finding();
}

struct first_call {
	CUfunction function;
	CUstream stream;
	trail_t *trail;
};

static void launch_as_first_call(void *argument)
{
	struct first_call *call = argument;

	CHECK(kernel_launch_function(call->function, trail_call(call->trail, 1), call->stream));
}

TEST_REPAIRED(launch_may_be_the_first_call_of_a_thread)
{
	gpu_open(0);
	struct first_call call = {kernel_function(KERNEL_UPDATE), nullptr, trail_new()};

	run_on_thread(launch_as_first_call, &call);
	call.stream = gpu_stream(CU_STREAM_DEFAULT);
	run_on_thread(launch_as_first_call, &call);
	CHECK(cuCtxSynchronize());
	EXPECT_EQ(*call.trail, 11);
	expect_finding("no_context", KERNEL_UPDATE);
}

static void launch_recorder(void *record)
{
	CHECK(kernel_launch(record_call(record), nullptr));
}

TEST(launch_as_the_first_call_of_a_thread_stays_in_the_cap, IN_A_CAP)
{
	gpu_open(0);
	struct sm_record *record = record_new();

	run_on_thread(launch_recorder, record);
	EXPECT_EQ(record_take(record, nullptr), CAP);
}
