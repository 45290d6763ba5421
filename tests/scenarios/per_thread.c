/*
 * A program built for per-thread default streams, whose calls are the _ptsz and _ptds forms.
 *
 * The shared helpers are built the ordinary way, so they name CU_STREAM_PER_THREAD.
 */
#define CUDA_API_PER_THREAD_DEFAULT_STREAM

#include "tests/scenarios/common/scenario.h"

TEST_CONFINED(per_thread_launch_calls_are_confined)
{
	scenario_open();
	struct sm_record *record = record_new();
	struct kernel_call call = record_call(record);
	CUlaunchConfig config = launch_config(&call, nullptr);

	CHECK(cuLaunchKernel(launchable(&call), SHAPE(call), nullptr, kernel_params(&call),
	                     nullptr));
	EXPECT_EQ(record_take(record, CU_STREAM_PER_THREAD), CAP);
	CHECK(cuLaunchKernelEx(&config, launchable(&call), kernel_params(&call), nullptr));
	EXPECT_EQ(record_take(record, CU_STREAM_PER_THREAD), CAP);
	CHECK(cuGraphLaunch(gpu_capture(call, CU_STREAM_PER_THREAD), nullptr));
	EXPECT_EQ(record_take(record, CU_STREAM_PER_THREAD), CAP);
}

TEST_UNCHANGED(null_stream_means_the_threads_own)
{
	scenario_open();
	trail_t *trail = trail_new();
	CUdeviceptr word = gpu_alloc(sizeof(uint32_t));
	uint32_t value;

	trail_append(trail, 1, CU_STREAM_PER_THREAD);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1);

	CHECK(kernel_launch(call_spin_write(word, 1, SLOW), CU_STREAM_PER_THREAD));
	CHECK(cuMemsetD32(word, 2, 1));
	CHECK(kernel_launch(call_update(word, 10, 3, SLOW), CU_STREAM_PER_THREAD));
	CHECK(cuMemcpyDtoH(&value, word, sizeof(value)));
	EXPECT_EQ(value, 23);
}

TEST_UNCHANGED(per_thread_stream_is_ordered_with_the_legacy_stream_only)
{
	scenario_open();
	trail_t *trail = trail_new();

	trail_append(trail, 1, CU_STREAM_PER_THREAD);
	trail_append(trail, 2, CU_STREAM_LEGACY);
	trail_append(trail, 1, CU_STREAM_LEGACY);
	trail_append(trail, 3, CU_STREAM_PER_THREAD);
	CHECK(cuStreamSynchronize(nullptr));
	EXPECT_EQ(*trail, 1213);
	EXPECT(run_side_by_side(CU_STREAM_PER_THREAD, gpu_stream(CU_STREAM_DEFAULT)));
}

struct errand {
	CUcontext context;
	trail_t *trail;
	struct rendezvous rendezvous;
};

static void signal_and_leave_work_behind(void *argument)
{
	struct errand *errand = argument;

	CHECK(cuCtxSetCurrent(errand->context));
	rendezvous_signal(&errand->rendezvous, CU_STREAM_PER_THREAD);
	trail_append(errand->trail, 1, CU_STREAM_PER_THREAD);
}

TEST_UNCHANGED(each_thread_has_its_own_stream_whose_work_outlives_it)
{
	struct errand errand = {.context = scenario_open()};

	errand.trail = trail_new();
	errand.rendezvous = rendezvous_new();
	rendezvous_wait(&errand.rendezvous, CU_STREAM_PER_THREAD);
	run_on_thread(signal_and_leave_work_behind, &errand);
	CHECK(cuCtxSynchronize());
	EXPECT(rendezvous_met(&errand.rendezvous));
	EXPECT_EQ(*errand.trail, 1);
}

static void note_stream(CUstream stream, CUresult status, void *seen)
{
	CHECK(status);
	*(CUstream *)seen = stream;
}

static void expect_callbacks_get_the_given_handle(void)
{
	gpu_open(0);
	CUstream given[] = {nullptr, CU_STREAM_PER_THREAD, gpu_stream(CU_STREAM_DEFAULT)};

	for (size_t i = 0; i < sizeof(given) / sizeof(*given); i++) {
		CUstream seen = CU_STREAM_LEGACY;

		CHECK(cuStreamAddCallback(given[i], note_stream, &seen, 0));
		CHECK(cuStreamSynchronize(given[i]));
		EXPECT(seen == given[i]);
	}
}

/* The header promises the stream "as passed". */
TEST_OF(callback_gets_the_given_handle_without_the_shim, expect_callbacks_get_the_given_handle,
        .without_shim = true, .needs = NEEDS_SIMULATOR)
TEST_OF(callback_gets_the_given_handle_with_no_policy, expect_callbacks_get_the_given_handle,
        .needs = NEEDS_SIMULATOR)
TEST_OF(callback_gets_the_given_handle_in_a_cap, expect_callbacks_get_the_given_handle, IN_A_CAP,
        .needs = NEEDS_SIMULATOR)
