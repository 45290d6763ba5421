/*
 * A program's streams keep their properties and services when other streams do their work.
 */
#include "tests/scenarios/common/scenario.h"

static int highest_priority(void)
{
	int lowest, highest;

	CHECK(cuCtxGetStreamPriorityRange(&lowest, &highest));
	EXPECT(highest < lowest);
	return highest;
}

static void expect_properties(unsigned flags, int priority)
{
	unsigned long long id, later_id;
	unsigned seen_flags;
	int seen_priority;
	CUcontext context;
	CUstream stream;

	CHECK(cuStreamCreateWithPriority(&stream, flags, priority));
	CHECK(cuStreamGetId(stream, &id));
	CHECK(kernel_launch(call_empty(), stream));
	if (test_on_simulator())
		EXPECT_EQ(sim_last_launch()->priority, priority);
	CHECK(cuStreamGetFlags(stream, &seen_flags));
	CHECK(cuStreamGetPriority(stream, &seen_priority));
	CHECK(cuStreamGetCtx(stream, &context));
	CHECK(cuStreamGetId(stream, &later_id));
	EXPECT_EQ(seen_flags, flags);
	EXPECT_EQ(seen_priority, priority);
	EXPECT_EQ(later_id, id);
	EXPECT(context == gpu_current());
}

TEST_UNCHANGED(streams_keep_their_flags_priority_id_and_context)
{
	CUcontext context = scenario_open();
	CUcontext of_default;

	expect_properties(CU_STREAM_DEFAULT, 0);
	expect_properties(CU_STREAM_DEFAULT, highest_priority());
	expect_properties(CU_STREAM_NON_BLOCKING, highest_priority());
	CHECK(cuStreamGetCtx(nullptr, &of_default));
	EXPECT(of_default == context);
}

static void set_priority(CUstream stream, int priority)
{
	CUstreamAttrValue value = {.priority = priority};

	CHECK(cuStreamSetAttribute(stream, CU_STREAM_ATTRIBUTE_PRIORITY, &value));
}

static void expect_runs_with_priority(CUstream stream, int priority)
{
	CUstreamAttrValue value;

	CHECK(kernel_launch(call_empty(), stream));
	CHECK(cuStreamGetAttribute(stream, CU_STREAM_ATTRIBUTE_PRIORITY, &value));
	EXPECT_EQ(value.priority, priority);
	if (test_on_simulator())
		EXPECT_EQ(sim_last_launch()->priority, priority);
}

TEST_UNCHANGED(attribute_applies_whether_set_before_or_after_first_use)
{
	scenario_open();
	CUstream fresh = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream used = gpu_stream(CU_STREAM_NON_BLOCKING);

	expect_runs_with_priority(used, 0);
	set_priority(fresh, highest_priority());
	set_priority(used, highest_priority());
	expect_runs_with_priority(fresh, highest_priority());
	expect_runs_with_priority(used, highest_priority());
}

TEST_UNCHANGED(attributes_are_copied_between_used_and_unused_streams)
{
	scenario_open();
	CUstream used = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstream fresh = gpu_stream(CU_STREAM_NON_BLOCKING);
	CUstreamAttrValue value = {.syncPolicy = CU_SYNC_POLICY_YIELD};

	CHECK(kernel_launch(call_empty(), used));
	CHECK(cuStreamSetAttribute(used, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
	CHECK(cuStreamCopyAttributes(fresh, used));
	value.syncPolicy = CU_SYNC_POLICY_AUTO;
	CHECK(cuStreamGetAttribute(fresh, CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY, &value));
	EXPECT_EQ(value.syncPolicy, CU_SYNC_POLICY_YIELD);
}

struct visit {
	trail_t *trail;
	CUstream stream;
};

static void append_on_host(void *argument)
{
	struct visit *visit = argument;

	*visit->trail = *visit->trail * 10 + 2;
}

static void note_stream_and_append(CUstream stream, CUresult status, void *argument)
{
	struct visit *visit = argument;

	CHECK(status);
	visit->stream = stream;
	append_on_host(visit);
}

TEST_UNCHANGED(callbacks_run_in_order_and_get_the_programs_handle)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_DEFAULT);
	struct visit visit = {.trail = trail_new()};

	trail_append(visit.trail, 1, stream);
	CHECK(cuStreamAddCallback(stream, note_stream_and_append, &visit, 0));
	trail_append(visit.trail, 1, stream);
	CHECK(cuLaunchHostFunc(nullptr, append_on_host, &visit));
	trail_append(visit.trail, 3, stream);
	CHECK(cuStreamSynchronize(stream));
	EXPECT_EQ(*visit.trail, 12123);
	EXPECT(visit.stream == stream);
}

TEST_UNCHANGED(queries_and_timers_see_the_streams_work)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	struct rendezvous rendezvous = rendezvous_new();
	trail_t *trail = trail_new();
	CUevent start, end;
	float milliseconds;

	CHECK(cuEventCreate(&start, CU_EVENT_DEFAULT));
	CHECK(cuEventCreate(&end, CU_EVENT_DEFAULT));
	CHECK(cuEventRecord(start, stream));
	trail_append(trail, 1, stream);
	rendezvous_wait(&rendezvous, stream);
	CHECK(cuEventRecord(end, stream));
	EXPECT_RESULT(cuEventQuery(end), CUDA_ERROR_NOT_READY);
	EXPECT_RESULT(cuStreamQuery(stream), CUDA_ERROR_NOT_READY);
	rendezvous_signal(&rendezvous, nullptr);
	CHECK(cuCtxSynchronize());
	CHECK(cuStreamQuery(stream));
	CHECK(cuEventElapsedTime(&milliseconds, start, end));
	/* Simulated events are stamped when they are queued. */
	EXPECT(test_on_simulator() || milliseconds * MILLISECONDS(1) > 0.9 * SLOW);
}

TEST_UNCHANGED(stream_ordered_memory_is_not_reused_early)
{
	scenario_open();
	CUstream stream = gpu_stream(CU_STREAM_NON_BLOCKING);
	uint32_t *results = gpu_alloc_host(3 * sizeof(*results));

	for (uint32_t round = 0; round < 3; round++) {
		CUdeviceptr word;

		CHECK(cuMemAllocAsync(&word, sizeof(uint32_t), stream));
		CHECK(kernel_launch(call_spin_write(word, round + 1, SLOW), stream));
		CHECK(cuMemcpyDtoHAsync(&results[round], word, sizeof(uint32_t), stream));
		CHECK(cuMemFreeAsync(word, stream));
	}
	CHECK(cuStreamSynchronize(stream));
	for (uint32_t round = 0; round < 3; round++)
		EXPECT_EQ(results[round], round + 1);
}

static void use_short_lived_streams(void *context)
{
	CUstream stream;

	CHECK(cuCtxSetCurrent(context));
	stream = gpu_stream(CU_STREAM_DEFAULT);
	CHECK(kernel_launch(call_empty(), stream));
	CHECK(kernel_launch(call_empty(), CU_STREAM_PER_THREAD));
	CHECK(kernel_launch(call_empty(), nullptr));
	CHECK(cuStreamDestroy(stream));
	CHECK(cuCtxSynchronize());
}

TEST(streams_and_threads_that_end_leave_nothing_behind, IN_A_CAP, .needs = NEEDS_SIMULATOR)
{
	CUcontext context = gpu_open(0);

	/* The recorder keeps the history of the last few dozen, with an event each. */
	for (int i = 0; i < 40; i++)
		run_on_thread(use_short_lived_streams, context);
	unsigned streams = sim_live(SIM_STREAM);
	unsigned events = sim_live(SIM_EVENT);

	for (int i = 0; i < 100; i++)
		run_on_thread(use_short_lived_streams, context);
	EXPECT_EQ(sim_live(SIM_STREAM), streams);
	EXPECT(sim_live(SIM_EVENT) <= events + SPARE_EVENTS);
}
