/*
 * Every launch call stays on the granted SMs, on every kind of stream.
 */
#include "tests/scenarios/common/scenario.h"

#include <pthread.h>

#define THREADS 8

static void expect_confined(launcher *launch)
{
	scenario_open();
	struct sm_record *record = record_new();
	CUstream streams[] = {nullptr, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD,
	                      gpu_stream(CU_STREAM_DEFAULT), gpu_stream(CU_STREAM_NON_BLOCKING)};

	for (size_t i = 0; i < sizeof(streams) / sizeof(*streams); i++) {
		CHECK(launch(record_call(record), streams[i]));
		unsigned seen = record_take(record, streams[i]);

		if (seen != CAP)
			FAIL("stream number %zu ran on %u SMs", i, seen);
	}
}

static CUresult launch_as_graph(struct kernel_call call, CUstream stream)
{
	return cuGraphLaunch(gpu_capture(call, gpu_stream(CU_STREAM_NON_BLOCKING)), stream);
}

TEST_CONFINED(library_kernel_is_confined)
{
	expect_confined(kernel_launch);
}

TEST_CONFINED(module_function_is_confined)
{
	expect_confined(launch_from_module);
}

TEST_CONFINED(launch_with_a_parameter_buffer_is_confined)
{
	expect_confined(launch_with_extra);
}

TEST_CONFINED(launch_with_a_config_is_confined)
{
	expect_confined(launch_with_config);
}

TEST_CONFINED(captured_graph_is_confined)
{
	expect_confined(launch_as_graph);
}

static void *launch_on_every_stream(void *context)
{
	CHECK(cuCtxSetCurrent(context));
	EXPECT_EQ(sms_seen(nullptr), CAP);
	EXPECT_EQ(sms_seen(CU_STREAM_PER_THREAD), CAP);
	EXPECT_EQ(sms_seen(gpu_stream(CU_STREAM_DEFAULT)), CAP);
	return nullptr;
}

TEST_CONFINED(threads_that_start_together_are_confined)
{
	CUcontext context = scenario_open();
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		EXPECT_EQ(pthread_create(&threads[i], nullptr, launch_on_every_stream, context), 0);
	for (int i = 0; i < THREADS; i++)
		EXPECT_EQ(pthread_join(threads[i], nullptr), 0);
}

TEST_UNCHANGED(bad_launch_keeps_its_error)
{
	scenario_open();
	struct kernel_call too_wide = call_empty();

	too_wide.threads = 4096;
	EXPECT_RESULT(kernel_launch(too_wide, nullptr), CUDA_ERROR_INVALID_VALUE);
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuCtxSynchronize());
}
