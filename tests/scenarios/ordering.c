/*
 * The legacy rules for the default stream hold, although the streams behind it never block.
 */
#include "tests/scenarios/common/scenario.h"

#define GROUPS 3

TEST_UNCHANGED(default_and_blocking_streams_wait_for_each_other)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);

	trail_append(trail, 1, blocking);
	trail_append(trail, 2, nullptr);
	trail_append(trail, 1, nullptr);
	trail_append(trail, 3, blocking);
	CHECK(cuStreamSynchronize(blocking));
	EXPECT_EQ(*trail, 1213);
}

TEST_UNCHANGED(other_streams_do_not_wait_for_each_other)
{
	scenario_open();
	CUstream free_running = gpu_stream(CU_STREAM_NON_BLOCKING);

	EXPECT(run_side_by_side(nullptr, free_running));
	EXPECT(run_side_by_side(free_running, nullptr));
	EXPECT(run_side_by_side(gpu_stream(CU_STREAM_DEFAULT), gpu_stream(CU_STREAM_DEFAULT)));
}

TEST_UNCHANGED(waiting_for_the_default_stream_covers_blocking_streams)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	CUresult state;

	trail_append(trail, 1, blocking);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1);

	trail_append(trail, 1, blocking);
	while ((state = cuStreamQuery(nullptr)) == CUDA_ERROR_NOT_READY)
		continue;
	CHECK(state);
	EXPECT_EQ(*trail, 11);
}

TEST_UNCHANGED(events_on_the_default_stream_reach_blocking_streams)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	CUstream free_running = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUevent event = gpu_event();

	trail_append(trail, 1, free_running);
	CHECK(cuEventRecord(event, free_running));
	CHECK(cuStreamWaitEvent(nullptr, event, 0));
	trail_append(trail, 2, blocking);
	trail_append(trail, 1, blocking);
	CHECK(cuEventRecord(event, nullptr));
	CHECK(cuEventSynchronize(event));
	EXPECT_EQ(*trail, 121);
}

TEST_UNCHANGED(graphs_follow_the_legacy_rules)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);
	CUgraphExec slow = gpu_capture(trail_call(trail, 1), blocking);

	CHECK(cuGraphLaunch(slow, blocking));
	trail_append(trail, 2, nullptr);
	CHECK(cuGraphLaunch(slow, nullptr));
	trail_append(trail, 3, blocking);
	CHECK(cuStreamSynchronize(blocking));
	EXPECT_EQ(*trail, 1213);
}

TEST_UNCHANGED(default_stream_waits_for_a_destroyed_blocking_stream)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUstream blocking = gpu_stream(CU_STREAM_DEFAULT);

	trail_append(trail, 1, blocking);
	CHECK(cuStreamDestroy(blocking));
	trail_append(trail, 2, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 12);
}

/* Caffe's grouped convolutions: a blocking stream per group, and an empty kernel as the join. */
TEST_UNCHANGED(empty_default_stream_kernel_joins_blocking_streams)
{
	scenario_open();
	CUstream streams[GROUPS];
	trail_t *trails[GROUPS];

	for (int group = 0; group < GROUPS; group++) {
		streams[group] = gpu_stream(CU_STREAM_DEFAULT);
		trails[group] = trail_new();
	}
	for (int layer = 0; layer < 4; layer++) {
		for (int group = 0; group < GROUPS; group++)
			trail_append(trails[(group + layer) % GROUPS], group + 1, streams[group]);
		CHECK(kernel_launch(call_empty(), nullptr));
	}
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trails[0], 1321);
	EXPECT_EQ(*trails[1], 2132);
	EXPECT_EQ(*trails[2], 3213);
}

struct prefetch {
	CUcontext context;
	trail_t *trail;
};

static void append_on_a_new_stream(void *argument)
{
	struct prefetch *prefetch = argument;

	CHECK(cuCtxSetCurrent(prefetch->context));
	trail_append(prefetch->trail, 2, gpu_stream(CU_STREAM_DEFAULT));
}

TEST_UNCHANGED(threads_share_one_default_stream)
{
	struct prefetch prefetch = {.context = scenario_open()};

	prefetch.trail = trail_new();
	trail_append(prefetch.trail, 1, nullptr);
	run_on_thread(append_on_a_new_stream, &prefetch);
	trail_append(prefetch.trail, 3, nullptr);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*prefetch.trail, 123);
}
