/*
 * Stream capture works as it did, and records nothing of the shim's own.
 */
#include "tests/scenarios/common/scenario.h"

#include <unistd.h>

static CUstreamCaptureStatus capture_status(CUstream stream)
{
	CUstreamCaptureStatus status;

	CHECK(cuStreamIsCapturing(stream, &status));
	return status;
}

static size_t node_count(CUgraph graph)
{
	size_t count;

	CHECK(cuGraphGetNodes(graph, nullptr, &count));
	return count;
}

TEST_UNCHANGED(default_stream_refuses_capture)
{
	scenario_open();
	EXPECT_RESULT(cuStreamBeginCapture(nullptr, CU_STREAM_CAPTURE_MODE_GLOBAL),
	              CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
	EXPECT_EQ(capture_status(nullptr), CU_STREAM_CAPTURE_STATUS_NONE);
	CHECK(kernel_launch(call_empty(), nullptr));
}

TEST_UNCHANGED(capture_on_a_blocking_stream_holds_only_the_programs_work)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);

	trail_append(trail, 1, nullptr);
	capture_begin(stream);
	trail_append(trail, 2, stream);
	trail_append(trail, 3, stream);
	EXPECT_EQ(capture_status(stream), CU_STREAM_CAPTURE_STATUS_ACTIVE);
	CUgraph graph = capture_end(stream);

	EXPECT_EQ(capture_status(stream), CU_STREAM_CAPTURE_STATUS_NONE);
	EXPECT_EQ(node_count(graph), 2);
	CHECK(cuGraphLaunch(instantiate(graph), stream));
	trail_append(trail, 4, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1234);
}

static void order_after(CUstream later, CUstream earlier)
{
	CUevent event = gpu_event();

	CHECK(cuEventRecord(event, earlier));
	CHECK(cuStreamWaitEvent(later, event, 0));
}

TEST_CONFINED(stream_that_joins_a_capture_is_confined)
{
	scenario_open();
	struct sm_record *record = record_new();
	CUstream origin = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream branch = gpu_stream(CU_STREAM_DEFAULT);

	capture_begin(origin);
	order_after(branch, origin);
	EXPECT_EQ(capture_status(branch), CU_STREAM_CAPTURE_STATUS_ACTIVE);
	CHECK(kernel_launch(record_call(record), branch));
	order_after(origin, branch);
	CHECK(cuGraphLaunch(instantiate(capture_end(origin)), nullptr));
	EXPECT_EQ(record_take(record, nullptr), CAP);
	EXPECT_EQ(sms_seen(branch), CAP);
}

TEST_UNCHANGED(default_stream_work_breaks_a_capture_on_a_blocking_stream)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);
	CUgraph graph;

	capture_begin(stream);
	trail_append(trail, 2, stream);
	EXPECT_RESULT(kernel_launch(trail_call(trail, 3), nullptr),
	              CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
	EXPECT_RESULT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
	trail_append(trail, 1, stream);
	trail_append(trail, 4, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 14);
}

static void work_on_streams_not_used_before(void *context)
{
	CHECK(cuCtxSetCurrent(context));
	CHECK(kernel_launch(call_empty(), gpu_stream(CU_STREAM_DEFAULT)));
	CHECK(kernel_launch(call_empty(), CU_STREAM_PER_THREAD));
	CHECK(kernel_launch(call_empty(), nullptr));
}

/* A global capture restricts every thread, and so the calls that the shim makes for them. */
TEST_UNCHANGED(global_capture_survives_another_threads_launches)
{
	CUcontext context = scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);

	CHECK(kernel_launch(call_empty(), stream));
	capture_begin(stream);
	CHECK(kernel_launch(call_empty(), stream));
	run_on_thread(work_on_streams_not_used_before, context);
	EXPECT_EQ(node_count(capture_end(stream)), 1);
}

TEST_UNCHANGED(relaxed_capture_survives_a_free)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUgraphExec earlier = gpu_capture(call_empty(), stream);
	CUdeviceptr scratch = gpu_alloc(4096);

	CHECK(cuGraphLaunch(earlier, stream));
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
	CHECK(kernel_launch(call_empty(), stream));
	CHECK(cuMemFree(scratch));
	EXPECT_EQ(node_count(capture_end(stream)), 1);
}

/* The watchdog asks about its markers many times in the pause, so none may have been captured. */
TEST(forked_capture_survives_the_watchdog, .env = "CUSHION_HANG_AFTER=100ms")
{
	gpu_open(0);
	CUstream origin = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream side = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUevent event = gpu_event();

	capture_begin(origin);
	CHECK(cuEventRecord(event, origin));
	CHECK(cuStreamWaitEvent(side, event, 0));
	usleep(200000);
	CHECK(kernel_launch(call_empty(), side));
	CHECK(cuEventRecord(event, side));
	CHECK(cuStreamWaitEvent(origin, event, 0));
	EXPECT_EQ(node_count(capture_end(origin)), 1);
}
